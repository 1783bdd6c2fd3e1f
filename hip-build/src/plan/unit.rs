//! Plans one unit, from its compiles to its product.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::planner::{Planner, STEPS_DIR, THIN_LTO_DIR};
use super::result::{Notes, Plan};
use super::{compile, image, openmp, precompile, products, reference};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::Config;
use crate::graph::Graph;
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::{flags, includes};

/// In the unit's folder. It holds the precompiled headers if the cache cannot.
const OWN_PCH_DIR: &str = "precompiled";

/// `shared_pch_dir` is the cache's folder for precompiled headers, if there is one.
pub fn plan(
    config: &Config,
    capabilities: &Capabilities,
    shared_pch_dir: Option<&Utf8Path>,
    warnings: &mut Vec<String>,
) -> Result<Plan> {
    let mut planner = Planner {
        config,
        capabilities,
        graph: Graph {
            roots: config.package.roots(),
            search: includes::search_rules(&capabilities.compiler.system_includes),
            context: context(config, capabilities),
            ..Graph::default()
        },
        notes: Notes::default(),
        warnings: Vec::new(),
        driver_commands: BTreeMap::new(),
        uses_thin_lto_dir: false,
    };
    let own_pch_dir = planner.in_unit_dir(OWN_PCH_DIR);
    planner.graph.on_demand_dir = shared_pch_dir.unwrap_or(&own_pch_dir).to_owned();

    let mut candidates = Vec::new();
    let mut sources = Vec::new();
    for (index, source) in config.hip_sources().enumerate() {
        sources.push(compile::plan(&mut planner, index, source, &mut candidates)?);
    }
    let images = image::plan_all(&mut planner, sources)?;
    let openmp_object = openmp::plan(&mut planner)?;
    precompile::plan(&mut planner, candidates);
    let reference = reference::plan(&planner, &images)?;
    let product = products::plan(&mut planner, &images, openmp_object);

    warnings.append(&mut planner.warnings);
    let mut unused_dirs = Vec::new();
    if !planner.uses_thin_lto_dir {
        unused_dirs.push(planner.in_unit_dir(THIN_LTO_DIR));
    }
    Ok(Plan {
        step_dirs: vec![planner.in_unit_dir(STEPS_DIR), own_pch_dir],
        unused_dirs,
        graph: planner.graph,
        product,
        notes: planner.notes,
        reference,
    })
}

/// The part of a key that all steps share.
///
/// Headers in the package are recorded by relative path. If a flag or a search folder names the
/// package by its absolute path, another checkout would read these headers but check its own. Such
/// a build must not share its results, so the path joins the key.
fn context(config: &Config, capabilities: &Capabilities) -> Digest {
    let package = &config.package;
    let mut texts: Vec<String> = config.all_flags().flat_map(flags::words).collect();
    let system_dirs = capabilities.compiler.system_includes.iter();
    let dirs = system_dirs.chain(&capabilities.environment.include_dirs);
    texts.extend(dirs.map(Utf8PathBuf::to_string));
    let names_package = |text: &String| {
        text.contains(package.dir.as_str()) && !text.contains(package.out_dir.as_str())
    };
    let mut facts = vec![capabilities.identity.to_string()];
    if texts.iter().any(names_package) {
        facts.push(package.dir.to_string());
    }
    Digest::of_list(facts)
}
