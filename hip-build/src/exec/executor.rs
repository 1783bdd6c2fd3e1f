//! One run of a graph: loads the state, schedules the steps, and saves the state.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::Cache;
use super::disk::Disk;
use super::freshness::Freshness;
use super::results::{Event, Execution};
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::state::State;
use crate::base::error::Result;
use crate::graph::Graph;
use crate::protocol::step::Outcome;

pub struct Executor<'a> {
    pub graph: &'a Graph,
    pub runner: &'a dyn Runner,
    pub disk: &'a dyn Disk,
    pub cache: Option<&'a Cache>,
    pub state_path: &'a Utf8Path,
    pub jobserver: jobserver::Client,
    /// When the planner read the sources to choose their speed-ups, in nanoseconds since the epoch.
    pub planned_at: i64,
    /// After a failure, every step that does not need the failed one still runs.
    pub keeps_going: bool,
}

impl Executor<'_> {
    pub fn run(self, observer: &mut dyn FnMut(Event<'_>)) -> Result<Execution> {
        let saved_state = self.disk.read(self.state_path).unwrap_or_default();
        let state = State::decode(&saved_state).unwrap_or_default();
        let mut freshness =
            Freshness::new(self.graph, self.disk, self.cache, state, self.planned_at);
        let reports = Scheduler::new(
            self.graph,
            self.runner,
            self.disk,
            &mut freshness,
            self.jobserver,
            self.keeps_going,
            observer,
        )
        .run();

        let (dependencies, variables) = freshness.dependencies();
        let must_run_again = freshness.must_run_again;
        let cache_problem = freshness.cache_problem.take();
        let saved = match freshness.into_state() {
            Some(state) => self.disk.write(self.state_path, state.encode().as_bytes()),
            None => Ok(()),
        };
        let reports = reports?;
        let any = |outcome: Outcome| reports.iter().any(|report| report.outcome == outcome);
        if let (Some(cache), true) = (self.cache, any(Outcome::Ran)) {
            cache.trim();
        }
        // A step's own failure tells the user more than a state that could not be written.
        if !any(Outcome::Failed) {
            saved?;
        }
        Ok(Execution {
            reports,
            dependencies,
            variables,
            must_run_again,
            cache_problem,
        })
    }

    /// Removes what no step makes from `step_dirs`, and all of `unused_dirs`.
    pub fn remove_outdated(&self, step_dirs: &[Utf8PathBuf], unused_dirs: &[Utf8PathBuf]) {
        let mut planned = HashSet::new();
        for step in &self.graph.steps {
            planned.insert(step.output.as_str());
            if step.keeps_side_files {
                planned.extend(step.output.parent().map(Utf8Path::as_str));
            }
            planned.extend(step.generated().into_iter().map(|(path, _)| path.as_str()));
        }
        for path in step_dirs.iter().flat_map(|dir| self.disk.children(dir)) {
            if !planned.contains(path.as_str()) && !self.disk.remove_file(&path) {
                let _ = self.disk.remove_tree(&path);
            }
        }
        for dir in unused_dirs {
            let _ = self.disk.remove_tree(dir);
        }
    }
}
