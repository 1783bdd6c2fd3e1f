//! A unit's steps and their outcomes. `cargo hip` reads this instead of planning again.
//!
//! `Journal::save` and `Journal::load` are in `journal_files.rs`.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use super::step::{self, Outcome, Pass, Role, SlowPath};
use crate::base::os::Stamp;
use crate::base::words;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub package: String,
    pub unit: String,
    /// Where the commands run.
    pub dir: Utf8PathBuf,
    /// The archive, the bundle, or the Rust file of several modules. Empty if the build failed.
    pub product: Utf8PathBuf,
    /// The bundle of each source, if it has one of its own.
    pub modules: Vec<Utf8PathBuf>,
    /// The label and the language of each source.
    pub sources: Vec<(String, String)>,
    /// For each device crate's package, the features that this one gives it on either side.
    pub crate_features: BTreeMap<String, Vec<String>>,
    /// In nanoseconds since the epoch.
    pub started: i64,
    /// The same for all units of one run of the script. A unit that the script no longer builds
    /// has an earlier one.
    pub script_started: i64,
    /// What `--offload-arch` asked for, if anything.
    pub requested_archs: String,
    /// The built-in steps come after all the others.
    pub steps: Vec<SavedStep>,
    /// The steps that each flag reaches, by its origin and its text.
    pub routes: BTreeMap<(String, String), Vec<usize>>,
    /// What cargo watches by modification time alone.
    pub watched: Vec<(Utf8PathBuf, Stamp)>,
    pub slow_paths: Vec<SlowPath>,
    /// A run that plans no steps keeps that of the run before, if there is one.
    pub variant: Option<Variant>,
    /// As cargo is told them. Each is a tool's whole message, or a sentence of hip-build's.
    pub warnings: Vec<String>,
    /// Why the unit failed: the tools' messages, then hip-build's own. Empty if it did not.
    pub error: String,
}

/// What tells one build of a package from another, besides the profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// A Rust triple.
    pub target: String,
    pub features: Vec<String>,
    pub archs: Vec<String>,
    /// The variables that had a say in the archs, with their values.
    pub arch_variables: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedStep {
    pub role: Role,
    /// The source, header or unit that it works on.
    pub subject: String,
    pub pass: Pass,
    pub outcome: Outcome,
    pub reason: String,
    /// In milliseconds since the epoch.
    pub started: u64,
    pub millis: u64,
    pub slot: usize,
    /// The step that made the precompiled header that it used.
    pub pch: Option<usize>,
    pub after: Vec<usize>,
    /// Each is `NAME=VALUE`.
    pub environment: Vec<String>,
    /// Without the launcher and the precompiled header, neither of which changes the output. A
    /// built-in step may have none.
    pub command: Vec<String>,
    pub launcher: Vec<String>,
    pub pch_arguments: Vec<String>,
    /// Only the front end ran, and the machine code of an earlier run was reused.
    pub code_reused: bool,
    /// The place of the compiled source among the words of `command`.
    pub source_index: Option<usize>,
    /// Empty if the unit's hip-build does not record it.
    pub output: Utf8PathBuf,
    /// Work that hip-build does itself.
    pub is_built_in: bool,
}

/// A journal as it was read, with what is known of its writer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoadedJournal {
    pub journal: Journal,
    /// The version of hip-build. `None` for the first release, which wrote no details.
    pub writer: Option<String>,
    /// The details are in a later format, so built-in steps and slow paths are missing.
    pub has_later_details: bool,
    /// The details are damaged, with the same effect.
    pub has_damaged_details: bool,
}

/// The language of a device crate among the sources.
pub const RUST_LANGUAGE: &str = "Rust";

impl Journal {
    /// The steps that are not built in. They keep their indices, since they come first.
    pub fn tool_steps(&self) -> &[SavedStep] {
        &self.steps[..self.steps.partition_point(|step| !step.is_built_in)]
    }

    pub fn built_in_steps(&self) -> &[SavedStep] {
        &self.steps[self.tool_steps().len()..]
    }

    /// Those of `indices` that belong to [`Self::tool_steps`].
    pub fn without_built_in(&self, indices: &[usize]) -> Vec<usize> {
        let count = self.tool_steps().len();
        indices.iter().copied().filter(|&at| at < count).collect()
    }
}

impl SavedStep {
    pub fn title(&self) -> String {
        step::title(&self.role, &self.subject, &self.pass)
    }

    /// The command as it last ran, ready to paste. `None` if the step has no command.
    pub fn command_line(&self) -> Option<String> {
        if self.command.is_empty() {
            return None;
        }
        let mut line = String::new();
        // A shell takes a word for a program if the name in it is quoted.
        for (name, value) in self.environment.iter().filter_map(|it| it.split_once('=')) {
            line += &format!("{name}={} ", words::join([value]));
        }
        let parts = [&self.launcher, &self.command, &self.pch_arguments];
        Some(line + &words::join(parts.into_iter().flatten()))
    }
}
