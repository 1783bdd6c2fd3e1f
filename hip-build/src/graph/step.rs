//! One piece of work, which makes one output.

use std::fmt;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::action::Action;
use super::command::{Command, StepId, Value};
use super::search::SearchPath;
use crate::protocol::step::{self, Pass, Role};

/// What a step works on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Source(String),
    /// The last of a run of headers, or words that describe the run.
    Headers(String),
    Unit(String),
}

impl Default for Subject {
    fn default() -> Self {
        Self::Unit(String::new())
    }
}

impl Subject {
    pub fn name(&self) -> &str {
        let (Self::Source(name) | Self::Headers(name) | Self::Unit(name)) = self;
        name
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// When a step runs, and what its failure means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Need {
    /// Its failure fails the build.
    #[default]
    Required,
    /// The steps that wait for it run whether or not it succeeds.
    MayFail,
    /// It only makes other steps faster, and may fail or be refused. It runs when `min_users` stale
    /// steps could use it, or one that was built before and so is likely to be built again.
    OnDemand { min_users: usize },
}

/// Which later builds may use a step's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    /// Any checkout or profile. The output is copied to the cache.
    #[default]
    Anywhere,
    /// The output holds absolute paths. It is written in the cache and used where it lies, by
    /// builds whose command has the very same words.
    InPlace,
    /// Only builds in this `OUT_DIR`. For work that is quicker to repeat than to cache, or whose
    /// output names this folder.
    ThisOutDir,
}

/// A step has a command, an action, or both.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub role: Role,
    pub subject: Subject,
    pub pass: Pass,
    /// The plain command that makes the output.
    pub command: Option<Command>,
    /// A function that runs in place of the command, and makes the same output.
    pub action: Option<Arc<dyn Action>>,
    /// What it reads without naming it in `command`.
    pub implicit_inputs: Vec<Value>,
    /// Where its tool looks for the files in its depfile.
    pub search: Arc<SearchPath>,
    /// Also identifies the step from one run to the next.
    pub output: Utf8PathBuf,
    /// The output has a folder of its own, and the tool writes it there directly. Whatever else
    /// the tool leaves in that folder is kept until the step runs again.
    pub keeps_side_files: bool,
    /// On-demand steps that make this one faster. It gives the same output without them.
    pub speedups: Vec<StepId>,
    pub need: Need,
    pub reuse: Reuse,
    /// How many threads its command starts, if no flag can limit them. Otherwise 0.
    pub threads: usize,
}

impl Step {
    pub fn title(&self) -> String {
        step::title(&self.role, self.subject.name(), &self.pass)
    }

    pub fn is_on_demand(&self) -> bool {
        matches!(self.need, Need::OnDemand { .. })
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        let args = self.command.iter().flat_map(|command| &command.args);
        args.map(|arg| &arg.value).chain(&self.implicit_inputs)
    }

    /// The steps whose outputs it reads.
    pub fn after(&self) -> Vec<StepId> {
        let mut steps = Vec::new();
        for value in self.values() {
            if let Value::OutputOf(step, _) = value {
                steps.push(*step);
            }
        }
        steps
    }

    pub fn source(&self) -> Option<&Utf8Path> {
        self.values().find_map(|value| match value {
            Value::Source(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The files that it is known to read, other than its source and other steps' outputs.
    pub fn inputs(&self) -> Vec<&Utf8Path> {
        let mut paths = Vec::new();
        for value in self.values() {
            if let Value::Input(path) = value {
                paths.push(path.as_path());
            }
        }
        paths
    }

    /// The files to write before it runs, each with its text.
    pub fn generated(&self) -> Vec<(&Utf8Path, &str)> {
        let mut files = Vec::new();
        for value in self.values() {
            if let Value::Generated(path, text) = value {
                files.push((path.as_path(), text.as_str()));
            }
        }
        files
    }
}
