//! What the executor tells its caller.

use camino::Utf8PathBuf;

use crate::base::digest::Digest;
use crate::graph::StepId;
use crate::graph::action::Failure;
use crate::protocol::step::{Obstacle, Outcome};

/// What became of one step.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub outcome: Outcome,
    /// Why it had to run, or why it did not.
    pub reason: String,
    pub failure: Option<Failure>,
    /// What it printed, now or when it last ran.
    pub log: String,
    pub warnings: Vec<String>,
    pub output: Digest,
    pub speedup: Option<StepId>,
    pub obstacle: Option<Obstacle>,
    pub output_reused: bool,
    /// Its time up to its checkpoint, or its whole time if it has none, now or when it last ran.
    pub early_millis: u64,
    /// In milliseconds since the epoch.
    pub started: u64,
    pub millis: u64,
    /// Its row in a timeline.
    pub lane: usize,
}

pub enum Event<'a> {
    Started(StepId),
    Finished(StepId, &'a Report),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Found {
    Nothing,
    File,
    Folder,
}

pub struct Execution {
    /// One for each step.
    pub reports: Vec<Report>,
    /// The paths that the outputs or the failure depend on, and what is at each.
    pub dependencies: Vec<(Utf8PathBuf, Found)>,
    /// The variables that they depend on.
    pub variables: Vec<String>,
    /// A step's result could change although none of those does.
    pub must_run_again: bool,
    /// The first thing that went wrong in writing to the cache.
    pub cache_problem: Option<String>,
}
