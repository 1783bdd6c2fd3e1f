//! The plan as a shell script. Everything but the commands is a comment, so it can be pasted whole.

use std::collections::BTreeMap;

use console::style;
use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::protocol::step::{Outcome, Pass, Role};
use hip_build::__private::shell_line;

use crate::unit::Unit;
use crate::{slow_paths, terminal};

/// If a flag reaches more sources than this, they are counted instead of named.
const MAX_NAMED_SOURCES: usize = 3;

pub fn of(unit: &Unit) -> String {
    let journal = &unit.journal;
    let mut text = comment(&unit.title());
    for slow in &journal.slow_paths {
        text += &comment(&format!("Slow path: {}", slow.sources.join(", ")));
        for line in slow_paths::explanation(slow) {
            text += &comment(&format!("  {line}"));
        }
    }
    text += &format!("cd {}\n\n", shell_line([&journal.dir]));

    // Precompiled headers are planned after the compiles that use them, and must be built before.
    let (precompiles, others): (Vec<_>, Vec<_>) = journal
        .steps
        .iter()
        .partition(|step| step.role == Role::Precompile);
    let precompiles = precompiles
        .into_iter()
        .filter(|it| it.outcome != Outcome::Skipped);
    for step in precompiles.chain(others) {
        text += &step_text(step);
        text += "\n";
    }

    text += &comment("Where each flag came from, and the steps that it reaches:");
    // A project's many defines all reach the same steps.
    let mut groups: Vec<(&[usize], String)> = Vec::new();
    for ((origin, flag), steps) in &journal.routes {
        let line = comment(&format!("  {flag}  from {origin}"));
        match groups.iter_mut().find(|(reached, _)| reached == steps) {
            Some((_, lines)) => *lines += &line,
            None => groups.push((steps, line)),
        }
    }
    for (steps, lines) in groups {
        text += &lines;
        for line in steps_reached(journal, steps) {
            text += &comment(&format!("      {line}"));
        }
    }
    text
}

/// The unit's sources, by language.
pub fn sources(unit: &Unit) -> String {
    let mut by_language: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (label, language) in &unit.journal.sources {
        by_language.entry(language).or_default().push(label);
    }
    let mut text = String::new();
    for (language, labels) in by_language {
        let count = terminal::count(labels.len(), &format!("{language} source"));
        text += &comment(&format!("{} has {count}:", unit.title()));
        text.extend(labels.iter().map(|label| comment(&format!("  {label}"))));
    }
    text
}

pub fn comment(text: &str) -> String {
    let line = format!("# {}", terminal::printable(text));
    format!("{}\n", style(line).cyan())
}

fn step_text(step: &SavedStep) -> String {
    let SavedStep {
        outcome, reason, ..
    } = step;
    let title = step.title();
    if *outcome == Outcome::Refused {
        return comment(&format!("{title}: refused at {reason}"));
    }
    let mut result = outcome.to_string();
    if *outcome == Outcome::Ran {
        result += &format!(" in {:.2}s", terminal::seconds(step.millis));
    }
    if step.code_reused {
        result += " (its front end only, as the code is the same)";
    }
    let heading = comment(&format!("{title}: {result}, since {reason}"));
    match step.command_line() {
        // Running it would overwrite the step's output, which is hip-build's verdict.
        Some(line) if step.is_built_in => {
            heading + &comment(&format!("  hip-build judges the output of: {line}"))
        }
        Some(line) => format!("{heading}{line}\n"),
        None => heading + &comment("  hip-build does this itself, with no command"),
    }
}

/// The steps of one role on the host, or of one role on the device.
#[derive(Default)]
struct Group<'a> {
    subjects: Vec<&'a str>,
    device_passes: Vec<String>,
}

/// A line for each kind of step, such as "device compile of 12 sources for gfx90a, gfx942".
fn steps_reached(journal: &Journal, steps: &[usize]) -> Vec<String> {
    let mut groups: BTreeMap<String, Group<'_>> = BTreeMap::new();
    for step in steps.iter().filter_map(|&index| journal.steps.get(index)) {
        let is_host = step.pass == Pass::Host;
        let side = if is_host { "host" } else { "device" };
        let group = groups.entry(format!("{side} {}", step.role)).or_default();
        if !group.subjects.contains(&step.subject.as_str()) {
            group.subjects.push(&step.subject);
        }
        let pass = step.pass.to_string();
        if !is_host && !group.device_passes.contains(&pass) {
            group.device_passes.push(pass);
        }
    }

    let mut lines = Vec::new();
    for (kind, group) in groups {
        let subjects = if group.subjects.len() > MAX_NAMED_SOURCES {
            terminal::count(group.subjects.len(), "source")
        } else {
            group.subjects.join(", ")
        };
        let mut line = format!("{kind} of {subjects}");
        if !group.device_passes.is_empty() {
            line += &format!(" for {}", group.device_passes.join(", "));
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_of_a_built_in_step_is_a_comment() {
        let step = SavedStep {
            role: Role::Check,
            command: vec!["clang++".into(), "-E".into()],
            is_built_in: true,
            ..SavedStep::default()
        };
        let text = step_text(&step);
        let text = console::strip_ansi_codes(&text);
        assert!(text.lines().all(|line| line.starts_with('#')) && text.contains("clang++ -E"));
    }

    #[test]
    fn a_step_with_no_command_is_all_comments() {
        let step = SavedStep {
            role: Role::Archive,
            subject: "two\nlines".into(),
            pass: Pass::AllArchs,
            outcome: Outcome::Fresh,
            reason: "nothing changed".into(),
            environment: vec!["NAME=value".into()],
            is_built_in: true,
            ..SavedStep::default()
        };
        assert_eq!(
            console::strip_ansi_codes(&step_text(&step)),
            "# archive two?lines [all archs]: fresh, since nothing changed\n\
             #   hip-build does this itself, with no command\n"
        );
    }
}
