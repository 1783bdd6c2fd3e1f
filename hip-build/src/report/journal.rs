//! Tells `cargo hip` about the steps: live as they start and end, and afterwards in the journal.

use std::collections::BTreeSet;

use super::slow_paths;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::words;
use crate::config::target_id::TargetId;
use crate::config::{Config, archs};
use crate::exec::{Event, Report};
use crate::graph::command::Arg;
use crate::graph::{Graph, Step, StepId};
use crate::plan::rust::RustPlan;
use crate::plan::{Notes, Plan};
use crate::protocol::journal::{Journal, RUST_LANGUAGE, SavedStep, Variant};
use crate::protocol::progress::{self, Progress};
use crate::protocol::step::Role;
use crate::toolchain::flags;
use crate::toolchain::rust::tree;

/// How many steps the live progress counts. Like the summary after it, it leaves out built-in ones.
pub fn progress_total(graph: &Graph) -> usize {
    graph.steps.iter().filter(|step| !is_built_in(step)).count()
}

pub fn send_progress(sender: &mut progress::Sender, graph: &Graph, event: Event<'_>) {
    let (Event::Started(step) | Event::Finished(step, _)) = event;
    if is_built_in(&graph.steps[step]) {
        return;
    }
    sender.send(|| match event {
        Event::Started(_) => Progress::Started {
            step,
            title: graph.steps[step].title(),
        },
        Event::Finished(_, report) => Progress::Finished {
            step,
            outcome: report.outcome.clone(),
        },
    });
}

/// A header's check runs a command too, but only hip-build can judge what that prints.
fn is_built_in(step: &Step) -> bool {
    step.command.is_none() || step.role == Role::Check
}

pub fn add_sources(journal: &mut Journal, config: &Config) {
    for source in &config.sources {
        let language = source.language.name().to_owned();
        journal.sources.push((source.label.clone(), language));
    }
    for device_crate in config.device_crates.iter().flat_map(|it| &it.crates) {
        let label = device_crate.label.clone();
        journal.sources.push((label, RUST_LANGUAGE.to_owned()));
    }
}

pub fn add_variant(
    journal: &mut Journal,
    config: &Config,
    archs: &[TargetId],
    env: &Env,
) -> Result<()> {
    // An arch from a variable such as HIPFLAGS has that variable's name as its origin.
    let origins = config
        .requested_archs
        .iter()
        .map(|it| it.origin.to_string());
    let mut names: BTreeSet<String> = origins.collect();
    names.extend(archs::VARIABLES.map(String::from));
    let mut arch_variables = Vec::new();
    for name in names {
        arch_variables.extend(env.undeclared(&name)?.map(|value| (name, value)));
    }
    let features = env.undeclared("CARGO_CFG_FEATURE")?.unwrap_or_default();
    journal.variant = Some(Variant {
        target: config.package.target.clone(),
        features: features.split_terminator(',').map(String::from).collect(),
        archs: archs.iter().map(TargetId::to_string).collect(),
        arch_variables,
    });
    Ok(())
}

/// The reports of a dry run.
pub fn not_run(graph: &Graph) -> Vec<Report> {
    let report = Report {
        reason: "this is a dry run".into(),
        ..Report::default()
    };
    vec![report; graph.steps.len()]
}

/// These come before the others.
pub fn add_rust_steps(journal: &mut Journal, plan: &RustPlan, reports: &[Report]) {
    insert_steps(journal, &plan.graph, reports, &Notes::default());
    let report = &reports[plan.cargo_step];
    if report.outcome.succeeded() {
        for package in tree::packages(&report.log) {
            let features = journal.crate_features.entry(package.name).or_default();
            features.extend(package.features);
        }
    }
}

pub fn add_steps(journal: &mut Journal, plan: &Plan, reports: &[Report]) {
    let index_of = insert_steps(journal, &plan.graph, reports, &plan.notes);
    for (id, flag) in &plan.notes.routes {
        let key = (flag.origin.to_string(), words::join(flags::words(flag)));
        journal.routes.entry(key).or_default().push(index_of[*id]);
    }
    journal.slow_paths = slow_paths::collect(plan, reports);
}

/// The journal has the built-in steps last, so its indices differ from the graph's. Returns them.
fn insert_steps(
    journal: &mut Journal,
    graph: &Graph,
    reports: &[Report],
    notes: &Notes,
) -> Vec<usize> {
    let first = journal.tool_steps().len();
    let mut built_in = journal.steps.split_off(first);
    let (own_built_in, tools): (Vec<StepId>, Vec<StepId>) =
        (0..graph.steps.len()).partition(|&id| is_built_in(&graph.steps[id]));
    let earlier = journal.steps.iter_mut().chain(&mut built_in);
    for index in earlier.flat_map(|step| &mut step.after) {
        if *index >= first {
            *index += tools.len();
        }
    }
    let mut index_of = vec![0; graph.steps.len()];
    let first_built_in = first + tools.len() + built_in.len();
    for (ids, first) in [(&tools, first), (&own_built_in, first_built_in)] {
        for (index, &id) in ids.iter().enumerate() {
            index_of[id] = first + index;
        }
    }
    let saved = |id: StepId| saved_step(&graph.steps[id], &reports[id], notes, &index_of);
    journal.steps.extend(tools.into_iter().map(saved));
    journal.steps.append(&mut built_in);
    journal.steps.extend(own_built_in.into_iter().map(saved));
    index_of
}

fn saved_step(step: &Step, report: &Report, notes: &Notes, index_of: &[usize]) -> SavedStep {
    let mut saved = SavedStep {
        role: step.role.clone(),
        subject: step.subject.to_string(),
        pass: step.pass.clone(),
        outcome: report.outcome.clone(),
        reason: report.reason.clone(),
        started: report.started,
        millis: report.millis,
        slot: report.lane,
        output: step.output.clone(),
        code_reused: report.output_reused,
        after: step.after().into_iter().map(|id| index_of[id]).collect(),
        is_built_in: is_built_in(step),
        ..SavedStep::default()
    };
    if let Some(command) = &step.command {
        saved.command = command.words(step.output.as_str());
        saved.source_index = command.source_index();
        saved.launcher = command.launcher.clone();
        for (name, value) in &command.environment {
            saved.environment.push(format!("{name}={value}"));
        }
    }
    if let Some(pch) = report.speedup {
        saved.pch = Some(index_of[pch]);
        let args = notes.pch_args.get(&pch).into_iter().flatten();
        saved.pch_arguments = args.map(Arg::word_without_output).collect();
    }
    saved
}
