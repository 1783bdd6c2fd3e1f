//! Gives each compile and link all that it reads: what is known now, and the means to learn the
//! rest when it runs.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::planner::Planner;
use crate::config::flags::Flag;
use crate::graph::StepId;
use crate::graph::command::{Command, Value};
use crate::protocol::step::Obstacle;
use crate::toolchain::actions::assembly;
use crate::toolchain::actions::link_inputs::LinkInputs;
use crate::toolchain::actions::tracked::{FrontEnd, Tracked};
use crate::toolchain::flags;
use crate::toolchain::host::HostPass;
use crate::toolchain::resolved::ResolvedPass;

/// The files that the options of a front end name.
pub fn header_inputs(planner: &Planner<'_>, pass: &ResolvedPass) -> Vec<Value> {
    as_inputs(&[&pass.named_files, &planner.capabilities.llvm_files])
}

/// The same with the user's own list, for a compile of a source.
pub fn compile_inputs(planner: &Planner<'_>, pass: &ResolvedPass) -> Vec<Value> {
    let mut inputs = header_inputs(planner, pass);
    inputs.extend(as_inputs(&[&planner.config.extra_inputs]));
    inputs
}

pub fn link_inputs(planner: &Planner<'_>) -> Vec<Value> {
    let (capabilities, extra) = (planner.capabilities, &planner.config.extra_inputs);
    as_inputs(&[&capabilities.llvm_files, &capabilities.linker_files, extra])
}

fn as_inputs(lists: &[&[Utf8PathBuf]]) -> Vec<Value> {
    lists.concat().into_iter().map(Value::Input).collect()
}

/// How to learn what else a device link reads. `from_driver` are the driver's options for lld.
pub fn of_link(
    planner: &Planner<'_>,
    from_driver: &[String],
    flags: &[Flag],
) -> Option<LinkInputs> {
    let own: Vec<&str> = flags.iter().filter_map(Flag::linker_option).collect();
    let names_files = !planner.capabilities.linker_files.is_empty();
    LinkInputs::of(from_driver, &own, names_files, planner.in_unit_dir(""))
}

/// Why a compile with these options reads files that nothing lists.
pub fn blind_spot(pass: &ResolvedPass) -> Option<Obstacle> {
    let option = pass.find(&["-ivfsoverlay", "-vfsoverlay", "--vfsoverlay"])?;
    Some(Obstacle::new(
        option,
        "the compiler does not say which real files an overlay led it to",
        "name their folders with `-I` instead",
    ))
}

pub struct TrackedCompile<'a> {
    pub source: Utf8PathBuf,
    pub pass: &'a ResolvedPass,
    pub flags: &'a [Flag],
    /// `None` if the call has several passes.
    pub up_to_source: Option<Command>,
    pub is_exported: bool,
    pub link: Option<LinkInputs>,
}

pub fn has_assembly_in_a_define(pass: &ResolvedPass, flags: &[Flag]) -> bool {
    let mut defines = flags
        .iter()
        .filter_map(Flag::definition)
        .chain(pass.defines());
    defines.any(|definition| assembly::may_read_files(definition.as_bytes()))
}

pub fn track_compile(planner: &mut Planner<'_>, id: StepId, compile: TrackedCompile<'_>) {
    let tracked = Tracked {
        front_end: Some(FrontEnd {
            source: compile.source,
            up_to_source: compile.up_to_source,
            search: compile.pass.search.clone(),
            scanner: planner.assembly_scanner.clone(),
            has_assembly_in_a_define: has_assembly_in_a_define(compile.pass, compile.flags),
            is_exported: compile.is_exported,
        }),
        link: compile.link,
        blind_spot: blind_spot(compile.pass),
        has_extra_inputs: !planner.config.extra_inputs.is_empty(),
        ..Tracked::default()
    };
    planner.tracked.push((id, tracked));
}

pub fn track_host_source(
    planner: &mut Planner<'_>,
    id: StepId,
    source: Utf8PathBuf,
    pass: &HostPass,
) {
    let mut words = pass.flags.iter().flat_map(flags::words);
    let tracked = Tracked {
        front_end: Some(FrontEnd {
            source,
            up_to_source: None,
            search: pass.search.clone(),
            scanner: planner.assembly_scanner.clone(),
            has_assembly_in_a_define: words.any(|it| assembly::may_read_files(it.as_bytes())),
            is_exported: false,
        }),
        has_extra_inputs: !planner.config.extra_inputs.is_empty(),
        tool: Some(pass.identity),
        ..Tracked::default()
    };
    planner.tracked.push((id, tracked));
}

pub fn track_link(planner: &mut Planner<'_>, id: StepId, link: Option<LinkInputs>) {
    if link.is_some() {
        let tracked = Tracked {
            link,
            ..Tracked::default()
        };
        planner.tracked.push((id, tracked));
    }
}

/// Puts the tracking around each step's action, once no step can get another.
pub fn finish(planner: &mut Planner<'_>) {
    for (id, mut tracked) in std::mem::take(&mut planner.tracked) {
        let step = &mut planner.graph.steps[id];
        tracked.action = step.action.take();
        step.action = Some(Arc::new(tracked));
    }
}
