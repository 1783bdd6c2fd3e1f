//! The state that all parts of planning share.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::result::Notes;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::Config;
use crate::config::flags::{Flag, Kind};
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::graph::action::{Action, BuiltIn};
use crate::graph::command::{Command, Value};
use crate::graph::{Graph, Reuse, Step, StepId, Subject};
use crate::product::parts::Artifact;
use crate::product::prebuilt::Prebuilt;
use crate::protocol::layout;
use crate::toolchain::actions::assembly;
use crate::toolchain::actions::tracked::Tracked;
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::{flags, pass_flags, tools};

/// Folders in the unit's own.
pub const STEPS_DIR: &str = "steps";
pub const THIN_LTO_DIR: &str = "thin-lto";

const LONGEST_STEM: usize = 40;

pub struct Planner<'a> {
    pub config: &'a Config,
    pub capabilities: &'a Capabilities,
    pub prebuilt: &'a Prebuilt,
    pub graph: Graph,
    pub notes: Notes,
    pub warnings: Vec<String>,
    /// Each compile of a HIP or host source as a user would run it, without `-o`.
    pub driver_commands: BTreeMap<StepId, Command>,
    pub uses_thin_lto_dir: bool,
    /// What will go around each step's action.
    pub tracked: Vec<(StepId, Tracked)>,
    /// Each step that describes a source, with the first arch's output if that may serve for it.
    pub described: Vec<(StepId, Option<Utf8PathBuf>)>,
    pub assembly_scanner: Arc<assembly::Scanner>,
}

impl<'a> Planner<'a> {
    pub fn archs(&self) -> &'a [TargetId] {
        &self.capabilities.compiler.archs
    }

    pub fn prebuilt_bitcode(&self, arch: &TargetId) -> &'a [Utf8PathBuf] {
        self.prebuilt.bitcode.get(arch).map_or(&[], Vec::as_slice)
    }

    /// The source with this label, or else the unit.
    pub fn subject(&self, source: Option<&str>) -> Subject {
        match source {
            Some(label) => Subject::Source(label.to_owned()),
            None => Subject::Unit(self.config.name.clone()),
        }
    }

    pub fn system_dirs(&self) -> Vec<Utf8PathBuf> {
        self.capabilities.compiler.system_includes.clone()
    }

    /// The flags for `arch`, or for the host. Without a source, those that all sources share.
    pub fn flags(&self, source: Option<&Source>, arch: Option<&TargetId>) -> Result<Vec<Flag>> {
        pass_flags::for_pass(self.config, source, arch)
    }

    pub fn in_unit_dir(&self, name: &str) -> Utf8PathBuf {
        layout::unit_dir(&self.config.package.out_dir, &self.config.name).join(name)
    }

    /// A path that says what it is for, and that no other source or `purpose` has.
    pub fn output(&self, source: Option<&Source>, purpose: &str, extension: &str) -> Utf8PathBuf {
        let stem = source.map_or("unit".into(), unique_stem);
        let name = format!("{stem}.{}.{extension}", as_file_name(purpose));
        self.in_unit_dir(STEPS_DIR).join(name)
    }

    /// The path for what another step makes of this step's output.
    pub fn beside_steps(&self, step: &Step, extension: &str) -> Utf8PathBuf {
        let own_folder = step.output.parent().filter(|_| step.keeps_side_files);
        let stem = own_folder.map_or(step.output.file_stem(), Utf8Path::file_name);
        let name = format!("{}.{extension}", stem.unwrap_or_default());
        self.in_unit_dir(STEPS_DIR).join(name)
    }

    /// A path as a tool gets it.
    pub fn argument(&self, path: &Utf8Path) -> Utf8PathBuf {
        self.config.package.argument(path).into()
    }

    pub fn artifact(&self, step: StepId) -> Artifact {
        Artifact::of(&self.graph, step)
    }

    /// Compiles C code of hip-build's own for the host, once it is given a source and an output.
    pub fn host_c_compiler(&self) -> Command {
        let mut command = tools::command(&self.capabilities.toolchain.compiler);
        command.args(["-x", "c", "-O2", "-fPIC", "-c"]);
        // An error in the flags has already stopped the probe.
        for flag in self.flags(None, None).unwrap_or_default() {
            if matches!(flag.kind, Kind::Target(_)) {
                command.args(flags::args(&flag));
            }
        }
        command
    }

    /// The compiler, and the arguments that select one pass over a HIP source.
    pub fn pass_command(&self, arch: Option<&TargetId>) -> Command {
        let mut command = self.capabilities.toolchain.command();
        if let Some(arch) = arch {
            command
                .args(["--cuda-device-only", "--no-gpu-bundle-output"])
                .arg(format!("--offload-arch={arch}"));
        } else {
            command.arg("--cuda-host-only");
        }
        if self.config.rdc {
            command.arg("-fgpu-rdc");
        }
        command.arg(tools::ALLOW_UNUSED_FLAGS);
        command
    }

    /// Notes that these flags reach this step.
    pub fn route(&mut self, step: StepId, flags: impl IntoIterator<Item = Flag>) {
        let routes = flags.into_iter().map(|flag| (step, flag));
        self.notes.routes.extend(routes);
    }
}

/// A step that hip-build does itself. `program` identifies the build script.
pub fn built_in(
    program: Digest,
    action: Arc<dyn Action>,
    inputs: Vec<Value>,
    output: Utf8PathBuf,
) -> Step {
    Step {
        action: Some(Arc::new(BuiltIn { action, program })),
        implicit_inputs: inputs,
        output,
        reuse: Reuse::ThisOutDir,
        ..Step::default()
    }
}

/// A target ID has colons.
pub fn as_file_name(text: &str) -> String {
    text.replace(':', "_")
}

pub fn unique_stem(source: &Source) -> String {
    let stem = source.path.file_stem().unwrap_or_default().chars();
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let stem: String = stem.take(LONGEST_STEM).map(plain).collect();
    format!("{stem}-{}", Digest::of(source.label.as_bytes()).short())
}
