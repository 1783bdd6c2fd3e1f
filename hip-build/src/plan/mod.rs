//! Turns a configuration into steps. It runs nothing, and holds every clang and lld flag.

mod compile;
mod header_steps;
mod layers;
mod link;
mod missed;
mod openmp;
pub mod pass;
mod path_maps;
mod precompile;
pub mod reference;
mod shortcuts;
mod toolchain_layers;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words::owned as words;
use crate::config::Config;
use crate::config::flags::Flag;
use crate::config::settings::Output;
use crate::config::sources::Source;
use crate::graph::{Graph, StepId};
use crate::protocol::step::Obstacle;
use crate::toolchain::Toolchain;
use crate::toolchain::pch::leading_includes::{LeadingIncludes, Search};
use crate::toolchain::probe::CompilerProbe;

#[derive(Default)]
pub struct Plan {
    pub graph: Graph,
    /// One for each source, or with RDC one for the unit.
    pub images: Vec<Image>,
    /// One for each HIP source, in their order. A module has none.
    pub host_objects: Vec<StepId>,
    /// With the new driver, the code that registers what the host objects list.
    pub registration: Option<StepId>,
    pub openmp_object: Option<StepId>,
    /// With RDC, one for each arch.
    pub links: Vec<DeviceLink>,
    /// An exporter's bitcode as text, which shows whether it has variables.
    pub disassemblies: Vec<StepId>,
    pub host_checks: Vec<HostCheck>,
    /// For bindings: a source's index, and its IR with debug information.
    pub descriptions: Vec<(usize, StepId)>,
    /// Each flag, with a step that it reaches.
    pub routes: Vec<(StepId, Flag)>,
    /// The compiles for which a setting rules precompiled headers out.
    pub obstacles: Vec<(StepId, Obstacle)>,
    /// Each compile of a HIP source as a user would run it, less `-o`.
    pub driver_commands: BTreeMap<StepId, Vec<String>>,
}

/// What becomes one bundle.
pub struct Image {
    /// In the order of the archs.
    pub code_objects: Vec<StepId>,
    pub compressed: Option<StepId>,
}

pub struct DeviceLink {
    /// The unit's own bitcode, and the options that its sources ask of any link they join.
    pub bitcode: Vec<StepId>,
    pub llvm_options: Vec<Flag>,
    pub imported_bitcode: Vec<Utf8PathBuf>,
    /// All the LLVM and linker options of this link.
    pub flags: Vec<Flag>,
}

/// A host object compiled again with one arch's defines. If the two differ, host code depends on them.
pub struct HostCheck {
    pub object: StepId,
    pub again: StepId,
    pub defines: Vec<Flag>,
}

pub struct Inputs<'a> {
    pub config: &'a Config,
    pub toolchain: &'a Toolchain,
    pub survey: &'a CompilerProbe,
    /// How each HIP source starts, for each of the ways in which its passes search for headers.
    pub openings: &'a [Vec<(Search, LeadingIncludes)>],
    /// The files that flags name, such as a linker script.
    pub flag_files: &'a [Utf8PathBuf],
    pub unit_dir: &'a Utf8Path,
    pub precompiled_dir: &'a Utf8Path,
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    config: &'a Config,
    plan: Plan,
    warnings: &'a mut Vec<String>,
    /// The compiles that can take a shortcut.
    candidates: Vec<precompile::Candidate<'a>>,
}

pub fn plan<'a>(inputs: &'a Inputs<'a>, warnings: &'a mut Vec<String>) -> Result<Plan> {
    let config = inputs.config;
    let mut planner = Planner {
        inputs,
        config,
        plan: Plan::default(),
        warnings,
        candidates: Vec::new(),
    };
    let mut device_steps = Vec::new();
    for index in 0..config.hip_sources().count() {
        device_steps.push(
            config
                .requested_archs
                .iter()
                .map(|arch| planner.device_compile(index, &arch.id))
                .collect::<Result<Vec<_>>>()?,
        );
        if config.output == Output::Static {
            planner.host_compile(index)?;
        }
        if config.bindings {
            planner.describe(index)?;
        }
    }
    if !config.rdc {
        device_steps
            .into_iter()
            .try_for_each(|code_objects| planner.image(code_objects))?;
    } else if !device_steps.is_empty() {
        let link = |column: usize| {
            planner.device_link(
                &config.requested_archs[column].id,
                device_steps.iter().map(|row| row[column]).collect(),
            )
        };
        let code_objects = (0..config.requested_archs.len())
            .map(link)
            .collect::<Result<_>>()?;
        planner.image(code_objects)?;
        if inputs.survey.new_driver && config.output == Output::Static {
            planner.registration()?;
        }
    }
    planner.openmp()?;
    planner.precompile();
    Ok(planner.finish())
}

/// The folder of ThinLTO's caches, in a unit's folder.
pub const THIN_LTO_DIR: &str = "thin-lto";

impl Planner<'_> {
    /// A path in the unit's folder that says what it is for, and that no other source or pass has.
    fn output(&self, source: Option<&Source>, pass: &str, extension: &str) -> Utf8PathBuf {
        let stem = source.map_or("unit".into(), |source| {
            let stem = source.path.file_stem().unwrap_or_default().chars().take(40);
            let stem: String = stem
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
                .collect();
            format!("{stem}-{}", Digest::of(source.label.as_bytes()).short())
        });
        self.inputs
            .unit_dir
            .join("steps")
            .join(format!("{stem}.{}.{extension}", pass.replace(':', "_")))
    }

    fn route(&mut self, step: StepId, flags: impl IntoIterator<Item = Flag>) {
        self.plan
            .routes
            .extend(flags.into_iter().map(|flag| (step, flag)));
    }

    fn finish(mut self) -> Plan {
        let (package, survey) = (&self.config.package, self.inputs.survey);
        // Headers in the package are recorded by relative path. Once something names the package by its absolute
        // path, another checkout would read these headers and check its own, so it must not share the results.
        let words = self.config.all_flags().flat_map(Flag::words);
        let mut named = words.chain(
            survey
                .system_includes
                .iter()
                .chain(&survey.environment_includes)
                .map(Utf8PathBuf::to_string),
        );
        let is_pinned = named.any(|word| {
            word.contains(package.dir.as_str()) && !word.contains(package.out_dir.as_str())
        });
        let graph = &mut self.plan.graph;
        graph.context = Digest::of_list([
            survey.identity.to_string().as_str(),
            if is_pinned { package.dir.as_str() } else { "" },
        ]);
        graph.dir = package.dir.clone();
        graph.out_dir = package.out_dir.clone();
        graph.helper_dir = self.inputs.precompiled_dir.to_owned();
        graph.system_includes = survey.system_includes.clone();
        graph.launcher = self.config.launcher.clone();
        self.plan
    }
}
