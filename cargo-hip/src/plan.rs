//! `cargo hip plan`.

use std::collections::BTreeMap;

use anyhow::Result;
use console::style;
use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::protocol::step::{Outcome, Pass, Role};
use hip_build::__private::shell_line;
use serde_json::{Value, json};

use crate::units::{Selection, Unit, command_line, step_title};
use crate::{slow_paths, terminal};

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let units = options.selection.build()?.units;
    if options.json {
        return terminal::print_json(
            &json!({ "version": 1, "units": units.iter().map(as_json).collect::<Vec<_>>() }),
        );
    }
    Ok(terminal::print(
        &units.iter().map(as_script).collect::<Vec<_>>().join("\n"),
    )?)
}

fn as_json(unit: &Unit) -> Value {
    let journal = &unit.journal;
    let step = |(_, step): (usize, &SavedStep)| {
        json!({
            "role": step.role.to_string(), "subject": step.subject, "pass": step.pass.to_string(), "outcome": step.outcome.to_string(),
            "reason": step.reason, "milliseconds": step.millis, "after": step.after, "command": step.command,
            "environment": step.environment, "launcher": step.launcher, "precompiled_header": step.pch,
            "shell": command_line(step), "code_reused": step.code_reused,
        })
    };
    let flags = journal
        .routes
        .iter()
        .map(|((origin, flag), steps)| json!({ "flag": flag, "origin": origin, "steps": steps }));
    json!({
        "package": journal.package, "unit": journal.unit, "directory": journal.dir,
        "product": Some(&journal.product).filter(|path| !path.as_str().is_empty()),
        "steps": journal.steps.iter().enumerate().map(step).collect::<Vec<_>>(), "flags": flags.collect::<Vec<_>>(),
        "slow_paths": journal.slow_paths.iter().map(slow_paths::as_json).collect::<Vec<_>>(),
    })
}

/// All but the commands are comments, so the whole text can be pasted.
fn as_script(unit: &Unit) -> String {
    let journal = &unit.journal;
    let comment = |text: String| {
        format!(
            "{}\n",
            style(format!("# {}", text.replace(char::is_control, "?"))).cyan()
        )
    };
    let mut text = comment(unit.title());
    for slow in &journal.slow_paths {
        text += &comment(format!("Slow path: {}", slow.sources.join(", ")));
        text.extend(slow_paths::explanation(slow).map(|line| comment(format!("  {line}"))));
    }
    text += &format!("cd {}\n\n", shell_line([&journal.dir]));
    // A precompiled header must exist before the compiles that use it, and is planned after them.
    let (precompiles, others): (Vec<_>, Vec<_>) = journal
        .steps
        .iter()
        .enumerate()
        .partition(|(_, step)| step.role == Role::Precompile);
    for (_, step) in precompiles
        .into_iter()
        .filter(|(_, step)| step.outcome != Outcome::Skipped)
        .chain(others)
    {
        if step.outcome == Outcome::Refused {
            text += &comment(format!("{}: refused at {}", step_title(step), step.reason));
            text += "\n";
            continue;
        }
        let mut outcome = step.outcome.to_string();
        if step.outcome == Outcome::Ran {
            outcome += &format!(" in {:.2}s", step.millis as f64 / 1000.0);
        }
        if step.code_reused {
            outcome += " (its front end only, as the code is the same)";
        }
        text += &comment(format!(
            "{}: {outcome}, since {}",
            step_title(step),
            step.reason
        ));
        text += &format!("{}\n\n", command_line(step));
    }
    text += &comment("Where each flag came from, and the steps that it reaches:".into());
    for ((origin, flag), steps) in &journal.routes {
        text += &comment(format!("  {flag}  from {origin}"));
        text.extend(
            reach(journal, steps)
                .into_iter()
                .map(|line| comment(format!("      {line}"))),
        );
    }
    text
}

/// A line for each kind of step, such as "device compile of 12 sources for gfx90a, gfx942".
fn reach(journal: &Journal, steps: &[usize]) -> Vec<String> {
    let mut kinds: BTreeMap<String, [Vec<String>; 2]> = BTreeMap::new();
    for step in steps.iter().filter_map(|&index| journal.steps.get(index)) {
        let side = if step.pass == Pass::Host {
            "host"
        } else {
            "device"
        };
        let lists = kinds.entry(format!("{side} {}", step.role)).or_default();
        for (list, word) in lists
            .iter_mut()
            .zip([step.subject.clone(), step.pass.to_string()])
        {
            list.extend(Some(word).filter(|word| *word != "host" && !list.contains(word)));
        }
    }
    let line = |(kind, [subjects, passes]): (String, [Vec<String>; 2])| {
        let subjects = if subjects.len() > 3 {
            terminal::count(subjects.len(), "source")
        } else {
            subjects.join(", ")
        };
        format!(
            "{kind} of {subjects}{}{}",
            if passes.is_empty() { "" } else { " for " },
            passes.join(", ")
        )
    };
    kinds.into_iter().map(line).collect()
}
