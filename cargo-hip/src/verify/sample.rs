//! Narrows a unit's reference build to some of its sources.

use glob::Pattern;
use hip_build::__private::protocol::reference::{Input, Reference};

use crate::plan::filter::names_source;

/// Whether to run each job. With no pattern, all run. A device link needs all of its sources, so
/// one of them brings the others.
pub fn chosen_jobs(reference: &Reference, patterns: &[Pattern]) -> Vec<bool> {
    let jobs = &reference.jobs;
    let is_named =
        |subject: &str| patterns.is_empty() || patterns.iter().any(|it| names_source(it, subject));
    let mut chosen: Vec<bool> = jobs.iter().map(|job| is_named(&job.subject)).collect();
    for (index, job) in jobs.iter().enumerate() {
        let earlier = job.inputs.iter().filter_map(|input| match input {
            Input::OutputOf(earlier) => Some(*earlier),
            Input::File(_) => None,
        });
        let group: Vec<usize> = earlier.chain([index]).collect();
        if group.iter().any(|&member| chosen[member]) {
            group.iter().for_each(|&member| chosen[member] = true);
        }
    }
    chosen
}
