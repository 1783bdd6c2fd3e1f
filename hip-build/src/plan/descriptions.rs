//! Turns a compile into the step that describes its source, for bindings.

use std::sync::Arc;

use super::planner::Planner;
use crate::bindings::archs::{self, Scanner};
use crate::config::flags::Flag;
use crate::graph::StepId;
use crate::graph::command::{Arg, Value};
use crate::product::describe::{Describe, LAYOUTS_SUFFIX, PROBES_SUFFIX};
use crate::protocol::step::Role;
use crate::toolchain::resolved::ResolvedPass;
use crate::toolchain::{flags, tools};

/// What follows `-c`.
pub fn args() -> Vec<Arg> {
    // Linking the device libraries would take a third of the time. A precompiled header was made
    // with them, and the source's real compile checks that it fits.
    let options = [
        "-S",
        "-emit-llvm",
        "-w",
        "-g0",
        "-ffile-compilation-dir=.",
        "-nogpulib",
    ];
    let mut args = options.map(Arg::from).to_vec();
    args.extend(tools::for_frontend([
        "-fno-validate-pch",
        "-disable-llvm-passes",
        "-disable-lifetime-markers",
        "-debug-info-kind=standalone",
        "-dwarf-version=5",
        "-fdump-record-layouts-simple",
    ]));
    args
}

/// A compile with [`args`].
pub struct Described<'a> {
    pub step: StepId,
    pub flags: Vec<Flag>,
    pub pass: &'a ResolvedPass,
}

impl Described<'_> {
    /// Whether the flags give the front end no means to tell this arch from the other.
    fn has_flags_of(&self, other: &Self) -> bool {
        let words: String = self.flags.iter().flat_map(flags::words).collect();
        flags::kinds(&self.flags) == flags::kinds(&other.flags)
            && self.pass.defines() == other.pass.defines()
            && self.pass.search.paths().eq(other.pass.search.paths())
            && !archs::is_mentioned_in((words + &self.pass.defines().concat()).as_bytes())
    }
}

/// `first` is the same source's for the first arch, unless `own` is that.
pub fn add(planner: &mut Planner<'_>, own: &Described<'_>, first: Option<&Described<'_>>) {
    let first = first.filter(|first| own.has_flags_of(first));
    let first = first.map(|first| planner.artifact(first.step));
    let step = &mut planner.graph.steps[own.step];
    step.role = Role::Describe;
    if let Some(first) = &first {
        let input = Value::OutputOf(first.step, first.path.clone());
        step.implicit_inputs.push(input);
    }
    let has_probes = !planner.config.binding_options.constants.is_empty();
    if let Some(command) = &mut step.command {
        command.stdout = Some(LAYOUTS_SUFFIX);
        let is_source = |arg: &Arg| matches!(arg.value, Value::Source(_));
        // The probes must follow the source, so they are the main file and it is included.
        if let (Some(at), true) = (command.args.iter().position(is_source), has_probes) {
            command
                .args
                .insert(at + 1, Value::SideFile(PROBES_SUFFIX).into());
            command.args.insert(at, "-include".into());
            command.arg("-ferror-limit=0");
        }
    }
    planner.described.push((own.step, first.map(|it| it.path)));
}

/// Puts the description around each step's action, once that has its layers.
pub fn finish(planner: &mut Planner<'_>) {
    let version = planner.capabilities.runtime_version;
    let scanner = Arc::new(Scanner::new(planner.system_dirs(), version));
    let constants = &planner.config.binding_options.constants;
    for (id, first) in std::mem::take(&mut planner.described) {
        let step = &mut planner.graph.steps[id];
        step.action = Some(Arc::new(Describe {
            compile: step.action.take(),
            constants: constants.iter().map(|it| it.value.clone()).collect(),
            first,
            scanner: scanner.clone(),
        }));
    }
}
