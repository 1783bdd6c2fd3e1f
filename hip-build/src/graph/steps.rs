//! The steps of one unit, and what they have in common.

use camino::Utf8PathBuf;

use super::command::{StepId, Value};
use super::search::SearchRules;
use super::step::Step;
use crate::base::digest::Digest;
use crate::base::paths::Roots;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub steps: Vec<Step>,
    pub roots: Roots,
    /// Holds the files of on-demand steps. A step that uses one does not depend on it.
    pub on_demand_dir: Utf8PathBuf,
    pub search: SearchRules,
    /// A hash of the tools and the environment. It is part of every step's key.
    pub context: Digest,
}

impl Graph {
    pub fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// A step's output, as an input of another.
    pub fn output_of(&self, id: StepId) -> Value {
        Value::OutputOf(id, self.steps[id].output.clone())
    }
}
