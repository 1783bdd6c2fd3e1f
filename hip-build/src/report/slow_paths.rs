//! Sums up which sources were compiled without the precompiled headers that they could have had,
//! and why.

use crate::exec::Report;
use crate::plan::Plan;
use crate::protocol::step::{Obstacle, Role, SlowPath};

/// The estimated saving, as a part of the quickest compile that met the obstacle. Headers are most
/// of that compile, and take as long in the others.
const SAVED_PERCENT: u64 = 75;

pub fn collect(plan: &Plan, reports: &[Report]) -> Vec<SlowPath> {
    let mut obstacles = plan.notes.obstacles.clone();
    for (id, report) in reports.iter().enumerate() {
        obstacles.extend(report.obstacle.clone().map(|obstacle| (id, obstacle)));
    }
    let mut slow_paths = Vec::new();
    for (id, obstacle) in obstacles {
        let (step, report) = (&plan.graph.steps[id], &reports[id]);
        if step.role != Role::Compile || !report.outcome.succeeded() {
            continue;
        }
        let source = step.subject.to_string();
        let slow = entry_for(&mut slow_paths, obstacle, &source);
        if slow.sources.last() != Some(&source) {
            slow.sources.push(source);
        }
        slow.compiles += 1;
        let saving = report.early_millis * SAVED_PERCENT / 100;
        slow.saving_millis = slow.saving_millis.min(saving);
    }
    slow_paths
}

fn entry_for<'a>(
    slow_paths: &'a mut Vec<SlowPath>,
    obstacle: Obstacle,
    source: &String,
) -> &'a mut SlowPath {
    // The passes over one source may each meet the same kind of obstacle at another line.
    let is_same = |slow: &SlowPath| {
        let is_same_source = slow.sources.last() == Some(source);
        slow.obstacle == obstacle || (is_same_source && slow.obstacle.cure == obstacle.cure)
    };
    let index = slow_paths.iter().position(is_same).unwrap_or_else(|| {
        slow_paths.push(SlowPath {
            obstacle,
            saving_millis: u64::MAX,
            ..SlowPath::default()
        });
        slow_paths.len() - 1
    });
    &mut slow_paths[index]
}
