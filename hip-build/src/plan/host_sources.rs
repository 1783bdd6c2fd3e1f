//! The compile of one plain C or C++ source.

use std::sync::Arc;

use super::planner::Planner;
use super::{path_maps, side_files, tracking};
use crate::config::sources::Source;
use crate::graph::command::{Arg, DepfileFormat, Value};
use crate::graph::{Reuse, Step, StepId, Subject};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::actions::listed_compile::ListedCompile;
use crate::toolchain::{flags, tools};

pub fn plan(planner: &mut Planner<'_>, source: &Source) -> StepId {
    let (package, pass) = (
        &planner.config.package,
        planner.capabilities.resolved.host.of(source),
    );
    let file = planner.argument(&source.path);
    let maps = path_maps::for_host_source(pass, &file, package);
    let mut up_to_source = pass.command.with(maps.iter().flatten());
    up_to_source
        .args(flags::compile_args(&pass.flags))
        .args(["-x", pass.language]);
    let mut plain = up_to_source.with(["-c".into(), Arg::from(Value::Source(file.clone()))]);
    plain.args(pass.last_flag);
    let launcher = std::mem::take(&mut plain.launcher);

    let mut inputs = pass.named_files.clone();
    inputs.extend_from_slice(&planner.config.extra_inputs);
    let mut step = Step {
        role: Role::Compile,
        subject: Subject::Source(source.label.clone()),
        pass: Pass::Host,
        implicit_inputs: inputs.into_iter().map(Value::Input).collect(),
        search: pass.search.clone(),
        output: planner.output(Some(source), "host", "o"),
        ..Step::default()
    };
    let mut command = plain.with(tools::output());
    // A launcher's cache would lack the side files.
    if launcher.is_empty() || pass.writes_side_files {
        command.args(depfile("-MD"));
    } else {
        command.launcher = launcher;
        let mut list_headers = up_to_source.with(depfile("-M"));
        list_headers
            .arg(Value::Source(file.clone()))
            .args(pass.last_flag);
        list_headers.launcher.clear();
        step.action = Some(Arc::new(ListedCompile {
            list_headers,
            roots: package.roots(),
        }));
    }
    step.command = Some(command);
    if maps.is_none() {
        step.reuse = Reuse::ThisOutDir;
    }
    if pass.writes_side_files {
        side_files::give_folder(planner, &mut step, Some(source));
    }
    let id = planner.graph.add(step);
    planner.driver_commands.insert(id, plain);
    tracking::track_host_source(planner, id, file, pass);
    planner.route(id, pass.flags.clone());
    id
}

/// `option` says whether to compile too.
fn depfile(option: &str) -> [Arg; 5] {
    let file = Value::Depfile(DepfileFormat::Makefile);
    [
        option.into(),
        "-MT".into(),
        "x".into(),
        "-MF".into(),
        file.into(),
    ]
}
