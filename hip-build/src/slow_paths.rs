//! Sums up which sources were compiled without the precompiled headers that they could have had, and why.

use crate::exec::Report;
use crate::graph::Role;
use crate::plan::Plan;
use crate::protocol::step::SlowPath;

/// Of the quickest such compile. Headers are most of that one, and take as long in the others.
const SAVED_PERCENT: u64 = 75;

pub fn collect(plan: &Plan, reports: &[Report]) -> Vec<SlowPath> {
    let found = reports
        .iter()
        .enumerate()
        .filter_map(|(id, report)| Some((id, report.obstacle.as_ref()?)));
    let mut slow_paths: Vec<SlowPath> = Vec::new();
    for (id, obstacle) in plan
        .obstacles
        .iter()
        .map(|(id, obstacle)| (*id, obstacle))
        .chain(found)
    {
        let (step, report) = (&plan.graph.steps[id], &reports[id]);
        if step.role != Role::Compile || !report.outcome.succeeded() {
            continue;
        }
        // The passes may each meet the same kind of obstacle at another line.
        let is_same = |slow: &SlowPath| {
            let is_same_source =
                slow.sources.last() == Some(&step.subject) && slow.obstacle.cure == obstacle.cure;
            slow.obstacle == *obstacle || is_same_source
        };
        let index = slow_paths
            .iter()
            .position(is_same)
            .unwrap_or(slow_paths.len());
        if index == slow_paths.len() {
            slow_paths.push(SlowPath {
                obstacle: obstacle.clone(),
                saving_millis: u64::MAX,
                ..SlowPath::default()
            });
        }
        let slow = &mut slow_paths[index];
        if slow.sources.last() != Some(&step.subject) {
            slow.sources.push(step.subject.clone());
        }
        slow.compiles += 1;
        slow.saving_millis = slow
            .saving_millis
            .min(report.early_millis * SAVED_PERCENT / 100);
    }
    slow_paths
}
