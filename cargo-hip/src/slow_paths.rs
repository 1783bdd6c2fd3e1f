//! Tells which sources were compiled without the precompiled headers that they could have had.

use std::collections::BTreeSet;

use hip_build::__private::protocol::step::SlowPath;
use serde_json::{Value, json};

use crate::terminal;

/// In the summary of a build. `cargo hip plan` has all.
const MOST_OBSTACLES: usize = 3;
const MOST_SOURCES: usize = 3;

/// The cause, the cure and the gain, a line each.
pub fn explanation(slow: &SlowPath) -> [String; 3] {
    let seconds = slow.saving_millis as f64 / 1000.0;
    [
        slow.obstacle.to_string(),
        format!("help: {}", slow.obstacle.cure),
        format!(
            "that would save up to {seconds:.1}s a compile, in {}",
            terminal::count(slow.compiles, "compile")
        ),
    ]
}

/// What a unit's summary line ends with. The obstacles that cost the most come first.
pub fn summary(slow_paths: &[SlowPath]) -> String {
    if slow_paths.is_empty() {
        return String::new();
    }
    let sources: BTreeSet<&String> = slow_paths.iter().flat_map(|slow| &slow.sources).collect();
    let mut lines = vec![format!(
        "; {} took the slow path",
        terminal::count(sources.len(), "source")
    )];
    let mut costliest: Vec<&SlowPath> = slow_paths.iter().collect();
    costliest.sort_by_key(|slow| std::cmp::Reverse(slow.saving_millis * slow.compiles as u64));
    for slow in costliest.iter().take(MOST_OBSTACLES) {
        let (shown, others) = slow.sources.split_at(slow.sources.len().min(MOST_SOURCES));
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(" and {} more", others.len())
        };
        lines.push(format!("{}{more}:", shown.join(", ")));
        lines.extend(explanation(slow).map(|line| format!("  {line}")));
    }
    if costliest.len() > MOST_OBSTACLES {
        lines.push("`cargo hip plan` shows the other causes".into());
    }
    let plain: Vec<String> = lines
        .iter()
        .map(|line| line.replace(char::is_control, "?"))
        .collect();
    plain.join(&format!("\n{:13}", ""))
}

pub fn as_json(slow: &SlowPath) -> Value {
    json!({
        "sources": slow.sources, "place": slow.obstacle.place, "reason": slow.obstacle.reason,
        "cure": slow.obstacle.cure, "compiles": slow.compiles, "milliseconds_saved_each": slow.saving_millis,
    })
}
