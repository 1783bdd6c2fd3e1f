//! Plans one unit, from its compiles to its product.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;

use super::planner::{Planner, STEPS_DIR, THIN_LTO_DIR};
use super::result::{Notes, Plan};
use super::{compile, descriptions, host_sources, image, modules, openmp, path_maps};
use super::{precompile, products, reference, tracking};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::Config;
use crate::config::flags::Flag;
use crate::config::settings::Output;
use crate::graph::Graph;
use crate::product::prebuilt::Prebuilt;
use crate::protocol::layout::SIDE_FILES_DIR;
use crate::toolchain::actions::assembly;
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::resolved::ResolvedPass;
use crate::toolchain::{flags, includes};

/// In the unit's folder. It holds the precompiled headers if the cache cannot.
const OWN_PCH_DIR: &str = "precompiled";

/// `shared_pch_dir` is the cache's folder for precompiled headers, if there is one.
pub fn plan(
    config: &Config,
    capabilities: &Capabilities,
    prebuilt: &Prebuilt,
    shared_pch_dir: Option<&Utf8Path>,
    warnings: &mut Vec<String>,
) -> Result<Plan> {
    let system_dirs = &capabilities.compiler.system_includes;
    let hidden_defines = capabilities.resolved.all().flat_map(ResolvedPass::defines);
    let defines = config.all_flags().filter_map(Flag::definition);
    let mut planner = Planner {
        config,
        capabilities,
        prebuilt,
        graph: Graph {
            roots: config.package.roots(),
            search: includes::search_rules(system_dirs, defines.chain(hidden_defines)),
            context: context(config, capabilities),
            ..Graph::default()
        },
        notes: Notes::default(),
        warnings: Vec::new(),
        driver_commands: BTreeMap::new(),
        uses_thin_lto_dir: false,
        tracked: Vec::new(),
        described: Vec::new(),
        assembly_scanner: Arc::new(assembly::Scanner::new(system_dirs.clone())),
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
    let mut plain_objects = Vec::new();
    for source in config.host_sources() {
        plain_objects.push(host_sources::plan(&mut planner, source));
    }
    precompile::plan(&mut planner, candidates);
    descriptions::finish(&mut planner);
    tracking::finish(&mut planner);
    let reference = reference::plan(&planner, &images, &plain_objects)?;
    let (parts, verified) = products::verify(&mut planner, &images);
    let (product, public_files) = match config.output {
        Output::Static => {
            let objects = (openmp_object, &plain_objects[..]);
            products::library(&mut planner, parts, &images, objects, &verified)
        }
        Output::Module => modules::one(&mut planner, parts, &verified),
        Output::Modules => modules::one_for_each_source(&mut planner, &parts, &verified)?,
    };

    warnings.append(&mut planner.warnings);
    let mut unused_dirs = Vec::new();
    if !planner.uses_thin_lto_dir {
        unused_dirs.push(planner.in_unit_dir(THIN_LTO_DIR));
    }
    Ok(Plan {
        step_dirs: [STEPS_DIR, SIDE_FILES_DIR, OWN_PCH_DIR]
            .map(|name| planner.in_unit_dir(name))
            .into(),
        unused_dirs,
        public_files,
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
/// a build must not share its results, so the path joins the key. So it does if the user's map of a
/// folder above it leaves part of it in the output.
fn context(config: &Config, capabilities: &Capabilities) -> Digest {
    let package = &config.package;
    let names_package = |text: &str| {
        text.contains(package.dir.as_str()) && !text.contains(package.out_dir.as_str())
    };
    let depends_on_place = |pass: &ResolvedPass| {
        pass.search.paths().any(|path| names_package(path.as_str()))
            || path_maps::user_maps_folder(pass, &package.dir)
    };
    let mut words = config.all_flags().flat_map(flags::words);
    let mut facts = vec![capabilities.identity.to_string()];
    if words.any(|word| names_package(&word)) || capabilities.resolved.all().any(depends_on_place) {
        facts.push(package.dir.to_string());
    }
    Digest::of_list(facts)
}
