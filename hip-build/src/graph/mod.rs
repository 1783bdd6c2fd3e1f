//! The steps of a build, as plain data.

pub mod action;

use std::sync::Arc;

use camino::Utf8PathBuf;

use self::action::Action;
use crate::base::digest::Digest;

/// A step's index in its plan. A step comes after all that it waits for.
pub type StepId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Precompile,
    #[default]
    Compile,
    Link,
    Bundle,
    /// It gives the types for bindings.
    Describe,
    /// Its output is only looked at.
    Examine,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Precompile => "precompile",
            Self::Compile => "compile",
            Self::Link => "link",
            Self::Bundle => "bundle",
            Self::Describe => "describe",
            Self::Examine => "examine",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub role: Role,
    /// The source, header or unit that it works on.
    pub subject: String,
    /// An arch, or "host".
    pub pass: String,
    pub command: Vec<String>,
    /// Runs in place of `command`, and gives the same output.
    pub action: Option<Arc<dyn Action>>,
    pub environment: Vec<(String, String)>,
    /// Runs before `command`, and never through the launcher.
    pub prelude: Option<Vec<String>>,
    /// Also the step's name from run to run. Its side files are named by adding to it.
    pub output: Utf8PathBuf,
    /// Files to write before it runs.
    pub generated: Vec<(Utf8PathBuf, String)>,
    /// Files that it is known to read.
    pub reads: Vec<Utf8PathBuf>,
    /// Steps whose outputs it reads.
    pub after: Vec<StepId>,
    /// How it tells which headers it read.
    pub listing: Option<Listing>,
    /// Steps that make this one faster, and without which it gives the same result.
    pub helpers: Vec<StepId>,
    /// Set on such a helper, which runs only when enough steps need it.
    pub helps: Option<Help>,
    pub through_launcher: bool,
    /// How many threads it starts, when that is more than one and no flag limits it.
    pub threads: usize,
    /// Its failure does not fail the build.
    pub may_fail: bool,
}

impl Step {
    pub const LISTING: &str = ".d";

    pub fn title(&self) -> String {
        format!("{} {} [{}]", self.role.name(), self.subject, self.pass)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// A path on each line, instead of a Makefile rule.
    pub is_plain: bool,
    /// The user's include folders, where a new file could take a listed header's place.
    pub search: Vec<Utf8PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Help {
    /// What a step adds to its command to use the helper's output.
    pub arguments: Vec<String>,
    /// Even for one step, which it does not pay for.
    pub is_always_built: bool,
}

/// Steps, and what they have in common.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub steps: Vec<Step>,
    /// Where commands run, and what relative paths start from.
    pub dir: Utf8PathBuf,
    pub out_dir: Utf8PathBuf,
    /// Holds the helpers' files, which are no inputs of the steps that they help.
    pub helper_dir: Utf8PathBuf,
    pub system_includes: Vec<Utf8PathBuf>,
    pub launcher: Vec<String>,
    /// Stands for the tools and the environment.
    pub context: Digest,
}

impl Graph {
    pub fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// The helpers that a step can use, with all that those are built from.
    pub fn all_helpers(&self, id: StepId) -> Vec<StepId> {
        let mut found = self.steps[id].helpers.clone();
        let mut next = 0;
        while let Some(&helper) = found.get(next) {
            for before in &self.steps[helper].after {
                if !found.contains(before) {
                    found.push(*before);
                }
            }
            next += 1;
        }
        found
    }
}
