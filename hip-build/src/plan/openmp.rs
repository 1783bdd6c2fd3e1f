//! OpenMP target offload.
//!
//! Its device passes read what its first host pass wrote, so each source stays one call of clang.

use super::planner::Planner;
use super::{link, path_maps};
use crate::base::error::{Error, Result};
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::sources::{Language, Source};
use crate::graph::command::{Command, Value};
use crate::graph::{Step, StepId, Subject};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::pass_flags::merge_llvm_options;
use crate::toolchain::{flags, tools};

/// Returns the step that links the OpenMP sources into one object, if there are any.
pub fn plan(planner: &mut Planner<'_>) -> Result<Option<StepId>> {
    let Some(runtime) = &planner.capabilities.openmp else {
        return Ok(None);
    };
    let mut all_device_flags = Vec::new();
    let mut objects = Vec::new();
    for source in planner.config.openmp_sources() {
        let device_flags = device_flags(planner, source)?;
        objects.push(compile(planner, source, &device_flags)?);
        all_device_flags.extend(device_flags);
    }

    let mut flags = merge_llvm_options(&all_device_flags)?;
    for flag in planner.flags(None, planner.archs().first())? {
        if let Kind::Linker(_) | Kind::OptLevel(_) | Kind::Target(_) = flag.kind {
            flags.push(flag);
        }
    }
    let mut command = driver(planner);
    for flag in &flags {
        match flag.llvm_option() {
            // The linker wrapper generates the code, and takes its LLVM options from here.
            Some(option) => command.args(["-mllvm", option]),
            None => command.args(flags::args(flag)),
        };
    }
    command
        .arg("-r")
        .args(tools::output())
        .args(objects.iter().map(|&step| planner.graph.output_of(step)))
        .args(runtime.device_archive.clone().map(Value::Input));
    let id = planner.graph.add(Step {
        role: Role::Link,
        subject: Subject::Unit(planner.config.name.clone()),
        pass: Pass::OpenMp,
        command: Some(command),
        implicit_inputs: planner.flag_files(),
        output: planner.output(None, "openmp", "o"),
        threads: link::DEFAULT_PARTITIONS,
        ..Step::default()
    });
    planner.route(id, flags);
    Ok(Some(id))
}

fn driver(planner: &Planner<'_>) -> Command {
    let mut command = planner.capabilities.toolchain.command();
    command.args(["-fopenmp", tools::ALLOW_UNUSED_FLAGS]);
    for arch in planner.archs() {
        command.arg(format!("--offload-arch={arch}"));
    }
    command
}

/// One call serves every arch, so all must have the same flags.
fn device_flags(planner: &Planner<'_>, source: &Source) -> Result<Vec<Flag>> {
    let first = planner.flags(Some(source), planner.archs().first())?;
    for arch in planner.archs().iter().skip(1) {
        let other = planner.flags(Some(source), Some(arch))?;
        let kinds = other.iter().map(|flag| &flag.kind);
        if !kinds.eq(first.iter().map(|flag| &flag.kind)) {
            let message = format!(
                "{} is OpenMP, where one clang call serves all archs, but their flags differ",
                source.label
            );
            return Err(Error::new(message).help(
                "limit the per-arch override to HIP sources with `files`, or build the OpenMP \
                 sources as a separate unit",
            ));
        }
    }
    Ok(first)
}

/// The passes of one call that a flag is for.
#[derive(Clone, Copy)]
enum Side {
    Both,
    Host,
    Device,
}

fn by_side(host_flags: &[Flag], device_flags: &[Flag]) -> Vec<(Side, Flag)> {
    let is_shared_with = |list: &[Flag], flag: &Flag| {
        flag.scope == Scope::Both && list.iter().any(|other| other.kind == flag.kind)
    };
    let mut flags = Vec::new();
    for flag in host_flags {
        if is_shared_with(device_flags, flag) {
            flags.push((Side::Both, flag.clone()));
        } else {
            flags.push((Side::Host, flag.clone()));
        }
    }
    for flag in device_flags {
        if flag.is_for_compile() && !is_shared_with(host_flags, flag) {
            flags.push((Side::Device, flag.clone()));
        }
    }
    flags
}

fn add_flag(command: &mut Command, side: Side, flag: &Flag) {
    let selector = match side {
        Side::Both => {
            command.args(flags::args(flag));
            return;
        }
        Side::Host => "-Xarch_host",
        Side::Device => "-Xarch_device",
    };
    // The selector applies to one word, so an option and its value are joined.
    command.arg(selector);
    match &flag.kind {
        Kind::Llvm(option) => command.arg(format!("-mllvm={option}")),
        Kind::Other(words) => command.arg(words.concat()),
        _ => command.args(flags::args(&Flag {
            has_separate_value: false,
            ..flag.clone()
        })),
    };
}

fn compile(planner: &mut Planner<'_>, source: &Source, device_flags: &[Flag]) -> Result<StepId> {
    let mut sided = by_side(&planner.flags(Some(source), None)?, device_flags);
    let mut language = "c++";
    if source.language == Language::OpenMpC {
        language = "c";
        sided.retain(|(_, flag)| !matches!(&flag.kind, Kind::Standard(it) if it.contains("++")));
    }
    let mut command = driver(planner);
    for (side, flag) in &sided {
        add_flag(&mut command, *side, flag);
    }
    let flags: Vec<Flag> = sided.into_iter().map(|(_, flag)| flag).collect();
    let file = planner.argument(&source.path);
    let maps = path_maps::for_compile(planner, &flags, Some(&file));
    command
        .args(["-x", language, "-c"])
        .arg(Value::Source(file))
        .args(maps)
        .args(tools::output())
        .args(tools::shared_depfile());
    let id = planner.graph.add(Step {
        role: Role::Compile,
        subject: Subject::Source(source.label.clone()),
        pass: Pass::OpenMp,
        command: Some(command),
        implicit_inputs: planner.implicit_compile_inputs(),
        output: planner.output(Some(source), "openmp", "o"),
        ..Step::default()
    });
    planner.route(id, flags);
    Ok(id)
}
