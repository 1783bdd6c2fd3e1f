//! The lines at the start of a plan: which build it is, and where the time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::protocol::step::Outcome;

use crate::slow_paths;
use crate::terminal::{count, seconds};

const SLOWEST_STEPS: usize = 3;

pub fn lines(journal: &Journal) -> Vec<String> {
    let mut lines = Vec::new();
    if !journal.sources.is_empty() {
        let languages = journal.sources.iter().map(|(_, it)| it.clone());
        let sources = count(journal.sources.len(), "source");
        lines.push(format!("{sources}: {}", tally(languages)));
    }
    let steps = journal.tool_steps();
    let outcomes = steps.iter().map(|step| step.outcome.to_string());
    let total = count(steps.len(), "step");
    lines.push(format!("{total}: {}", tally(outcomes)));

    let with = |outcome: Outcome| journal.steps.iter().filter(move |it| it.outcome == outcome);
    lines.extend(with(Outcome::Failed).map(|step| format!("failed: {}", step.title())));
    let mut ran: Vec<&SavedStep> = with(Outcome::Ran).filter(|it| !it.is_built_in).collect();
    ran.sort_by_key(|step| Reverse(step.millis));
    if !ran.is_empty() {
        let total = seconds(ran.iter().map(|step| step.millis).sum());
        lines.push(format!("those that ran took {total:.1}s in all, led by"));
    }
    for step in ran.iter().take(SLOWEST_STEPS) {
        lines.push(format!("  {:.1}s {}", seconds(step.millis), step.title()));
    }
    if !journal.slow_paths.is_empty() {
        lines.push(slow_paths::headline(&journal.slow_paths));
    }
    lines
}

/// As in "2 cached, 5 ran".
fn tally(words: impl Iterator<Item = String>) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for word in words {
        *counts.entry(word).or_default() += 1;
    }
    let parts = counts.iter().map(|(word, count)| format!("{count} {word}"));
    parts.collect::<Vec<_>>().join(", ")
}
