//! OpenMP target offload.
//!
//! Its device passes read what its first host pass wrote, so each source stays one call of clang.

use super::path_maps::Paths;
use super::planner::Planner;
use super::tracking::{self, TrackedCompile};
use super::{link, side_files};
use crate::base::error::Result;
use crate::config::flags::Kind;
use crate::config::sources::Source;
use crate::graph::command::Value;
use crate::graph::{Reuse, Step, StepId, Subject};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::actions::link_inputs::LinkInputs;
use crate::toolchain::openmp_flags::{self, Call};
use crate::toolchain::pass_flags::merge_llvm_options;
use crate::toolchain::{flags, tools};

/// Returns the step that links the OpenMP sources into one object, if there are any.
pub fn plan(planner: &mut Planner<'_>) -> Result<Option<StepId>> {
    let Some(runtime) = &planner.capabilities.resolved.openmp_runtime else {
        return Ok(None);
    };
    let mut all_device_flags = Vec::new();
    let mut objects = Vec::new();
    for source in planner.config.openmp_sources() {
        let call = Call::of(planner.config, planner.archs(), source)?;
        all_device_flags.extend_from_slice(&call.device_flags);
        objects.push(compile(planner, source, call));
    }

    let mut flags = merge_llvm_options(&all_device_flags, planner.config)?;
    for flag in planner.flags(None, planner.archs().first())? {
        if let Kind::Linker(_) | Kind::OptLevel(_) | Kind::Target(_) = flag.kind {
            flags.push(flag);
        }
    }
    let mut command = openmp_flags::driver(&planner.capabilities.toolchain, planner.archs());
    for flag in &flags {
        match flag.llvm_option() {
            // The linker wrapper generates the code, and takes its LLVM options from here.
            Some(option) => command.args(["-mllvm", option]),
            None => command.args(flags::args(flag)),
        };
    }
    let inputs = tracking::of_link(planner, &[], &flags);
    if inputs.is_some() {
        command.args(["-Xoffload-linker".into(), LinkInputs::option()]);
    }
    command
        .args(runtime.link_flag)
        .arg("-r")
        .args(tools::output())
        .args(objects.iter().map(|&step| planner.graph.output_of(step)))
        .args(runtime.device_archive.clone().map(Value::Input));
    let id = planner.graph.add(Step {
        role: Role::Link,
        subject: Subject::Unit(planner.config.name.clone()),
        pass: Pass::OpenMp,
        command: Some(command),
        implicit_inputs: tracking::link_inputs(planner),
        output: planner.output(None, "openmp", "o"),
        threads: link::DEFAULT_PARTITIONS,
        ..Step::default()
    });
    tracking::track_link(planner, id, inputs);
    planner.route(id, flags);
    Ok(Some(id))
}

fn compile(planner: &mut Planner<'_>, source: &Source, call: Call) -> StepId {
    let pass = planner.capabilities.resolved.openmp(source);
    let file = planner.argument(&source.path);
    let paths = Paths {
        flags: &call.flags,
        pass,
        source: Some(&file),
    };
    let mut command = openmp_flags::driver(&planner.capabilities.toolchain, planner.archs());
    command
        .args(paths.maps(planner))
        .args(&call.args)
        .args(side_files::redirecting_flags(pass))
        .args(["-x", call.language, "-c"])
        .arg(Value::Source(file.clone()))
        .args(tools::output())
        .args(tools::shared_depfile());
    let mut step = Step {
        role: Role::Compile,
        subject: Subject::Source(source.label.clone()),
        pass: Pass::OpenMp,
        command: Some(command),
        implicit_inputs: tracking::compile_inputs(planner, pass),
        search: pass.search.clone(),
        output: planner.output(Some(source), "openmp", "o"),
        ..Step::default()
    };
    if paths.stay_in_output(planner) {
        step.reuse = Reuse::ThisOutDir;
    }
    if pass.writes_side_files() {
        side_files::give_folder(planner, &mut step, Some(source));
    }
    let id = planner.graph.add(step);
    let tracked = TrackedCompile {
        source: file,
        pass,
        flags: &call.flags,
        up_to_source: None,
        is_exported: false,
        link: None,
    };
    tracking::track_compile(planner, id, tracked);
    planner.route(id, call.flags);
    id
}
