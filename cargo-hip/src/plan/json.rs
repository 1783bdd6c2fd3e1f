//! The plan as JSON. A key that has been released keeps its name and its meaning.
//!
//! The journal has one list of steps. Here the built-in steps have their own, so every list of
//! indices is split in two.

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::protocol::step::SlowPath;
use serde::Serialize;

use crate::selection::{Selected, UnitBuild};
use crate::unit::{Details, Unit};

#[derive(Serialize)]
pub struct Report<'a> {
    units: Vec<UnitPlan<'a>>,
    builds: Vec<UnitBuild<'a>>,
}

#[derive(Serialize)]
struct UnitPlan<'a> {
    package: &'a str,
    unit: &'a str,
    /// `None` if the journal's details are missing, and with them `built_in_steps` and
    /// `slow_paths`.
    hip_build_version: Option<&'a str>,
    directory: &'a Utf8Path,
    product: Option<&'a Utf8Path>,
    modules: &'a [Utf8PathBuf],
    sources: Vec<Source<'a>>,
    steps: Vec<Step<'a>>,
    built_in_steps: Vec<Step<'a>>,
    flags: Vec<Flag<'a>>,
    slow_paths: Vec<SlowSources<'a>>,
}

#[derive(Serialize)]
struct Source<'a> {
    path: &'a str,
    language: &'a str,
}

#[derive(Serialize)]
struct Step<'a> {
    role: String,
    subject: &'a str,
    pass: String,
    outcome: String,
    reason: &'a str,
    milliseconds: u64,
    after: Vec<usize>,
    after_built_in: Vec<usize>,
    command: &'a [String],
    environment: &'a [String],
    launcher: &'a [String],
    precompiled_header: Option<usize>,
    shell: Option<String>,
    code_reused: bool,
}

#[derive(Serialize)]
struct Flag<'a> {
    flag: &'a str,
    origin: &'a str,
    steps: Vec<usize>,
    built_in_steps: Vec<usize>,
}

#[derive(Serialize)]
struct SlowSources<'a> {
    sources: &'a [String],
    place: &'a str,
    reason: &'a str,
    cure: &'a str,
    compiles: usize,
    milliseconds_saved_each: u64,
}

impl<'a> Report<'a> {
    pub fn of(selected: &'a Selected) -> Self {
        Self {
            units: selected.units.iter().map(unit_plan).collect(),
            builds: selected.builds(),
        }
    }
}

fn unit_plan(unit: &Unit) -> UnitPlan<'_> {
    let journal = &unit.journal;
    let mut flags = Vec::new();
    for ((origin, flag), steps) in &journal.routes {
        flags.push(Flag {
            flag,
            origin,
            steps: journal.without_built_in(steps),
            built_in_steps: built_in_indices(journal, steps),
        });
    }
    let convert = |saved| step(journal, saved);
    let sources = journal.sources.iter();
    UnitPlan {
        package: &journal.package,
        unit: &journal.unit,
        hip_build_version: match &unit.details {
            Details::Read(version) => Some(version),
            _ => None,
        },
        directory: &journal.dir,
        product: unit.product(),
        modules: &journal.modules,
        sources: sources
            .map(|(path, language)| Source { path, language })
            .collect(),
        steps: journal.tool_steps().iter().map(convert).collect(),
        built_in_steps: journal.built_in_steps().iter().map(convert).collect(),
        flags,
        slow_paths: journal.slow_paths.iter().map(slow_sources).collect(),
    }
}

fn step<'a>(journal: &Journal, step: &'a SavedStep) -> Step<'a> {
    Step {
        role: step.role.to_string(),
        subject: &step.subject,
        pass: step.pass.to_string(),
        outcome: step.outcome.to_string(),
        reason: &step.reason,
        milliseconds: step.millis,
        after: journal.without_built_in(&step.after),
        after_built_in: built_in_indices(journal, &step.after),
        command: &step.command,
        environment: &step.environment,
        launcher: &step.launcher,
        precompiled_header: step.pch.filter(|&index| index < journal.tool_steps().len()),
        shell: step.command_line(),
        code_reused: step.code_reused,
    }
}

/// Picks the built-in steps out of `indices`, and gives their positions in `built_in_steps`.
fn built_in_indices(journal: &Journal, indices: &[usize]) -> Vec<usize> {
    let first = journal.tool_steps().len();
    indices
        .iter()
        .filter_map(|index| index.checked_sub(first))
        .collect()
}

fn slow_sources(slow: &SlowPath) -> SlowSources<'_> {
    SlowSources {
        sources: &slow.sources,
        place: &slow.obstacle.place,
        reason: &slow.obstacle.reason,
        cure: &slow.obstacle.cure,
        compiles: slow.compiles,
        milliseconds_saved_each: slow.saving_millis,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn built_in_steps_have_their_own_list_and_indices() {
        let tool = SavedStep {
            command: vec!["clang++".into(), "a b.hip".into()],
            after: vec![2],
            ..SavedStep::default()
        };
        let built_in = |after: &[usize]| SavedStep {
            is_built_in: true,
            after: after.into(),
            ..SavedStep::default()
        };
        let journal = Journal {
            steps: vec![tool, built_in(&[0, 2]), built_in(&[])],
            routes: [(("HIPFLAGS".into(), "-g".into()), vec![0, 1])].into(),
            ..Journal::default()
        };
        let unit = Unit {
            dir: "unit-a".into(),
            journal,
            details: Details::Read("1.2.3".into()),
        };
        let plan = serde_json::to_value(unit_plan(&unit)).unwrap();
        let expected = json!([{
            "role": "compile", "subject": "", "pass": "host", "outcome": "skipped", "reason": "",
            "milliseconds": 0, "after": [], "after_built_in": [1],
            "command": ["clang++", "a b.hip"],
            "environment": [], "launcher": [], "precompiled_header": null,
            "shell": "clang++ 'a b.hip'", "code_reused": false,
        }]);
        assert_eq!(plan["steps"], expected);
        let first = &plan["built_in_steps"][0];
        assert_eq!(first["after"], json!([0]));
        assert_eq!(first["after_built_in"], json!([1]));
        assert!(first["shell"].is_null() && plan["product"].is_null());
        assert_eq!(
            plan["flags"],
            json!([{ "flag": "-g", "origin": "HIPFLAGS", "steps": [0], "built_in_steps": [0] }])
        );
    }
}
