//! Decides which on-demand steps are worth running.

use crate::graph::{Graph, Need, Step, StepId};

/// For each on-demand step, the stale steps that could use it.
pub struct Demand<'a> {
    graph: &'a Graph,
    /// For each step, its `after()`.
    after: Vec<Vec<StepId>>,
    users: Vec<usize>,
    is_worth_running: Vec<bool>,
}

impl<'a> Demand<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            after: graph.steps.iter().map(Step::after).collect(),
            users: vec![0; graph.steps.len()],
            is_worth_running: vec![false; graph.steps.len()],
        }
    }

    /// Counts a stale step. One that was built before is being edited, and will be stale again.
    pub fn add_user(&mut self, user: StepId, was_built_before: bool) {
        for id in self.with_prerequisites(&self.graph.steps[user].speedups) {
            self.users[id] += 1;
            let Need::OnDemand { min_users } = self.graph.steps[id].need else {
                continue;
            };
            if !self.is_worth_running[id] && (was_built_before || self.users[id] >= min_users) {
                for needed in self.with_prerequisites(&[id]) {
                    self.is_worth_running[needed] = true;
                }
            }
        }
    }

    pub fn has_users(&self, id: StepId) -> bool {
        self.users[id] > 0
    }

    pub fn is_worth_running(&self, id: StepId) -> bool {
        self.is_worth_running[id]
    }

    /// These steps and all that they are built from, each once.
    fn with_prerequisites(&self, steps: &[StepId]) -> Vec<StepId> {
        let mut found = Vec::new();
        let mut pending = steps.to_vec();
        while let Some(id) = pending.pop() {
            if !found.contains(&id) {
                found.push(id);
                pending.extend(&self.after[id]);
            }
        }
        found
    }
}
