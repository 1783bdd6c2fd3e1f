//! Describes the sources that were compiled without a precompiled header, and why.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hip_build::__private::protocol::step::SlowPath;

use crate::terminal::{self, VERB_WIDTH, count};

/// The limits for the summary of a build. `cargo hip plan` shows everything.
const MAX_OBSTACLES: usize = 3;
const MAX_SOURCES: usize = 3;

/// A line each for the cause, the cure and the gain.
pub fn explanation(slow: &SlowPath) -> [String; 3] {
    let seconds = terminal::seconds(slow.saving_millis);
    let compiles = count(slow.compiles, "compile");
    [
        slow.obstacle.to_string(),
        format!("help: {}", slow.obstacle.cure),
        format!("that would save up to {seconds:.1}s a compile, in {compiles}"),
    ]
}

pub fn headline(slow_paths: &[SlowPath]) -> String {
    let sources: BTreeSet<&String> = slow_paths.iter().flat_map(|slow| &slow.sources).collect();
    format!("{} took the slow path", count(sources.len(), "source"))
}

/// The text to append to a unit's summary line. The obstacles that cost the most come first.
pub fn summary(slow_paths: &[SlowPath]) -> String {
    if slow_paths.is_empty() {
        return String::new();
    }
    let mut costliest: Vec<&SlowPath> = slow_paths.iter().collect();
    costliest.sort_by_key(|slow| Reverse(slow.saving_millis.saturating_mul(slow.compiles as u64)));
    let mut lines = Vec::new();
    for slow in costliest.iter().take(MAX_OBSTACLES) {
        let (shown, others) = slow.sources.split_at(slow.sources.len().min(MAX_SOURCES));
        if others.is_empty() {
            lines.push(format!("{}:", shown.join(", ")));
        } else {
            lines.push(format!("{} and {} more:", shown.join(", "), others.len()));
        }
        lines.extend(explanation(slow).map(|line| format!("  {line}")));
    }
    if costliest.len() > MAX_OBSTACLES {
        lines.push("`cargo hip plan` shows the other causes".into());
    }

    let mut text = format!("; {}", headline(slow_paths));
    for line in lines {
        text += &format!("\n{:VERB_WIDTH$} {}", "", terminal::printable(&line));
    }
    text
}
