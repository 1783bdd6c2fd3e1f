//! Runs a graph of steps under the jobserver, leaving out those that are fresh or cached.

pub mod cache;
mod coordinator;
pub mod files;
mod inputs;
mod ledger;
pub mod process;
mod queue;
mod record;
pub mod slots;
pub mod state;
mod worker;

use camino::{Utf8Path, Utf8PathBuf};

use self::cache::Cache;
use self::coordinator::Coordinator;
use self::ledger::Ledger;
use self::state::State;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::graph::{Graph, StepId};
use crate::protocol::step::Obstacle;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// A helper that would not pay, or a step that a failure cut off.
    #[default]
    Skipped,
    Fresh,
    Cached,
    Ran,
    /// A helper that must not be used, whether that was found out now or before.
    Refused,
    /// With how it ended.
    Failed(String),
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Fresh | Self::Cached | Self::Ran | Self::Refused)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Fresh => "fresh",
            Self::Cached => "cached",
            Self::Ran => "ran",
            Self::Refused => "refused",
            Self::Failed(_) => "failed",
        }
    }
}

/// What became of one step.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub outcome: Outcome,
    pub reason: String,
    /// What it printed, now or when it last ran.
    pub log: String,
    pub output: Digest,
    pub helper: Option<StepId>,
    pub obstacle: Option<Obstacle>,
    /// It stopped half way, and took its output from an earlier run.
    pub is_recalled: bool,
    /// How long it took up to its stage, or else in all, now or when it last ran.
    pub early_millis: u64,
    /// Milliseconds since the epoch.
    pub started: u64,
    pub millis: u64,
    pub slot: usize,
}

pub enum Event<'a> {
    Started(StepId),
    Finished(StepId, &'a Report),
}

pub struct Execution {
    pub reports: Vec<Report>,
    /// The paths that the outputs depend on, and whether each exists.
    pub dependencies: Vec<(Utf8PathBuf, bool)>,
    pub cache_problem: Option<String>,
}

pub struct Executor<'a> {
    pub graph: &'a Graph,
    pub cache: Option<&'a Cache>,
    pub state_path: &'a Utf8Path,
    pub jobserver: jobserver::Client,
    /// When the plan's sources were read, in nanoseconds since the epoch. A later save outdates the plan.
    pub planned_at: i64,
}

impl Executor<'_> {
    pub fn run(self, observer: &mut dyn FnMut(Event<'_>)) -> Result<Execution> {
        let state = std::fs::read(self.state_path)
            .ok()
            .and_then(|bytes| State::decode(&bytes))
            .unwrap_or_default();
        let mut ledger = Ledger::new(self.graph, self.cache, state);
        let reports = Coordinator::new(
            self.graph,
            &mut ledger,
            self.jobserver,
            self.planned_at,
            observer,
        )
        .run();
        let (dependencies, cache_problem) = (ledger.dependencies(), ledger.cache_problem.take());
        let saved = ledger.save(self.state_path);
        let reports = reports?;
        if let Some(cache) = self
            .cache
            .filter(|_| reports.iter().any(|report| report.outcome == Outcome::Ran))
        {
            cache.trim();
        }
        // A step's own failure says more than a state that could not be written.
        if !reports
            .iter()
            .any(|report| matches!(report.outcome, Outcome::Failed(_)))
        {
            saved?;
        }
        Ok(Execution {
            reports,
            dependencies,
            cache_problem,
        })
    }
}
