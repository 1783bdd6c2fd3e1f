//! A step's work as a function: one that runs several commands, judges what one printed, or needs
//! no tool at all.

use std::fmt::{self, Debug};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::command::{Command, DepfileFormat, StepId};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::process::Status;
use crate::protocol::step::Obstacle;

pub trait Action: Debug + Send + Sync {
    /// What the result depends on, other than the step's command and the files that it reads.
    fn identity(&self) -> String {
        String::new()
    }

    /// Writes `job.output()`, unless the work fails or is refused.
    fn run(&self, job: &mut dyn Job) -> Result<Work>;
}

/// Work that hip-build does itself. Its result depends on all of its fields, and on the program
/// that runs it.
#[derive(Debug)]
pub struct BuiltIn {
    pub action: Arc<dyn Action>,
    /// Identifies that program.
    pub program: Digest,
}

impl Action for BuiltIn {
    fn identity(&self) -> String {
        format!("{} {:?}", self.program, self.action)
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        self.action.run(job)
    }
}

/// What the executor offers to a running action.
pub trait Job {
    /// Where commands run.
    fn dir(&self) -> &Utf8Path;

    /// The step's own command.
    fn command(&self) -> Result<&Command>;

    /// A scratch file, which becomes the step's output.
    fn output(&self) -> &Utf8Path;

    /// The path of `Value::SideFile(suffix)`. The file is removed when the step ends.
    fn side_file(&mut self, suffix: &'static str) -> Utf8PathBuf;

    fn run(&mut self, command: &Command) -> Result<Exit>;

    /// Runs a command, but kills it as soon as it prints anything.
    fn run_while_quiet(&mut self, command: &Command) -> Result<Exit>;

    /// Runs the step's own command, as if the step had no action.
    fn run_plainly(&mut self) -> Result<Work>;

    /// The files in the depfile that the last command wrote.
    fn read_depfile(&mut self, format: DepfileFormat) -> Result<Vec<String>>;

    /// A step that this one waited for. `None` if it was skipped, or if it is an on-demand step
    /// whose inputs changed while it ran.
    fn prerequisite(&self, id: StepId) -> Option<&Prerequisite>;

    /// The same, but also `None` if that step failed or was refused.
    fn built(&self, id: StepId) -> Option<&Built> {
        match self.prerequisite(id)? {
            Prerequisite::Built(built) => Some(built),
            _ => None,
        }
    }

    /// Whether the build has already failed, whatever becomes of this step.
    fn build_has_failed(&self) -> bool;

    /// A hash of the command, the tools, and the step's known inputs other than its source.
    fn command_key(&self) -> Digest;

    fn last_run(&self) -> LastRun;

    /// If an earlier run had a checkpoint with this key, writes that run's output and returns it.
    fn reuse_output(&mut self, key: Digest) -> Option<Checkpoint>;
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// A command ended this way.
    Exit(Status),
    Error(Error),
}

impl Failure {
    /// Whether a tool ended as one does that has reported errors in its input.
    pub fn is_ordinary(&self) -> bool {
        matches!(self, Self::Exit(status) if status.code == Some(1))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "{status}"),
            Self::Error(error) => write!(f, "{error}"),
        }
    }
}

/// The result of one command.
pub struct Exit {
    pub failure: Option<Failure>,
    pub log: String,
    pub cpu_millis: u64,
}

impl Exit {
    /// This command and the one that ran after it, as one.
    pub fn then(self, next: Self) -> Self {
        Self {
            failure: next.failure,
            log: self.log + &next.log,
            cpu_millis: self.cpu_millis + next.cpu_millis,
        }
    }
}

/// The result of one step.
#[derive(Default)]
pub struct Work {
    pub failure: Option<Failure>,
    /// What its commands printed.
    pub log: String,
    /// Its own messages for the user. They are repeated for as long as the step stays fresh.
    pub warnings: Vec<String>,
    /// The files that its tool searched for and found, as the depfile lists them. After a failure,
    /// also the names that it did not find.
    pub files_found: Vec<String>,
    /// The other files that it opened, or tried to. A step that reads a command's output may open
    /// them in its turn, so they join that step's key.
    pub files_opened: Vec<Utf8PathBuf>,
    /// The folders in which a new file could change its result.
    pub folders_listed: Vec<Utf8PathBuf>,
    /// The variables that it read from the build script's environment.
    pub variables_read: Vec<String>,
    /// Why those lists may be incomplete. Such a step runs in every build, and is never cached.
    pub untracked: Option<Obstacle>,
    /// The files that it wrote beside its output. The step is stale if one changes, and is not
    /// cached.
    pub other_outputs: Vec<Utf8PathBuf>,
    /// The on-demand step that it used. It depends on all the files that that one read.
    pub speedup: Option<StepId>,
    /// For an on-demand step, why it is refused. For another, why it lacked a better speed-up.
    pub obstacle: Option<Obstacle>,
    pub checkpoint: Option<Checkpoint>,
    /// It stopped at its checkpoint, and took the output from an earlier run.
    pub output_reused: bool,
}

impl Work {
    pub fn failed(failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::default()
        }
    }

    pub fn refused(obstacle: Obstacle) -> Self {
        Self {
            obstacle: Some(obstacle),
            ..Self::default()
        }
    }
}

impl From<Exit> for Work {
    fn from(exit: Exit) -> Self {
        Self {
            failure: exit.failure,
            log: exit.log,
            ..Self::default()
        }
    }
}

/// A finished step, as a step that waited for it sees it.
#[derive(Debug)]
pub enum Prerequisite {
    Built(Built),
    Refused(Obstacle),
    Failed { failure: Failure, log: String },
}

#[derive(Debug)]
pub struct Built {
    pub output: Utf8PathBuf,
    /// Of the output.
    pub digest: Digest,
    /// Given for an on-demand step only.
    pub files_read: Vec<Utf8PathBuf>,
    pub log: String,
}

/// The step's last run in this `OUT_DIR`.
pub enum LastRun {
    Never,
    WithoutCheckpoint,
    With(Checkpoint),
}

/// A point part way through a step that decides its output. For a compile, it is the front end's
/// IR.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// `None` if only the times are known.
    pub key: Option<Digest>,
    pub millis_before: u64,
    pub millis_after: u64,
    /// What the step printed after this point.
    pub late_log: String,
    /// Finds the source lines that `late_log` names, after they have moved.
    pub late_anchors: String,
    /// A hash of what `late_log` depends on, other than the key.
    pub late_inputs: Digest,
}
