//! A step's work as a function, for steps that run several commands or judge what one printed.

use std::fmt::Debug;

use camino::{Utf8Path, Utf8PathBuf};

use super::StepId;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::protocol::step::Obstacle;

pub trait Action: Debug + Send + Sync {
    /// What the result depends on, other than the step's command and the files that it reads.
    fn identity(&self) -> String {
        String::new()
    }

    /// Writes `job.output()`, unless the work fails or is refused.
    fn run(&self, job: &mut dyn Job) -> Result<Work>;
}

/// What the executor offers to a running action.
pub trait Job {
    /// Where commands run.
    fn dir(&self) -> &Utf8Path;

    /// A scratch file, which becomes the step's output. It also takes that output's place in every command.
    fn output(&self) -> &Utf8Path;

    /// A scratch file, which is removed when the step ends.
    fn side_file(&mut self, suffix: &str) -> Utf8PathBuf;

    fn run(&mut self, command: &[String]) -> Result<Exit>;

    /// Stops the command as soon as it prints anything.
    fn run_while_quiet(&mut self, command: &[String]) -> Result<Exit>;

    /// Runs the step's own command, as if it had no action.
    fn run_plainly(&mut self) -> Result<Work>;

    /// The headers that the last command listed beside the output.
    fn listed(&mut self) -> Result<Vec<String>>;

    /// One of the step's `helpers` or `after`. `None` if it was not built.
    fn helper(&self, id: StepId) -> Option<&Helper>;

    /// Whether the build has failed by now, whatever becomes of this step.
    fn build_has_failed(&self) -> bool;

    /// Stands for the command, the tools, and the files that it is known to read other than its source.
    fn command_key(&self) -> Digest;

    /// The stage of the step's last run here. The outer `None` means that there was no such run.
    fn last_stage(&self) -> Option<Option<&Stage>>;

    /// Writes the output that an earlier run made from the stage `key`, if there is one.
    fn recall(&mut self, key: Digest) -> Option<Stage>;
}

pub struct Exit {
    /// How it ended, if that was not well.
    pub failure: Option<String>,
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

/// A finished helper step.
#[derive(Debug)]
pub struct Helper {
    /// What a command adds to use it.
    pub arguments: Vec<String>,
    pub output: Utf8PathBuf,
    pub files_read: Vec<Utf8PathBuf>,
    pub log: String,
    /// Why it must not be used.
    pub refusal: Option<Obstacle>,
}

#[derive(Default)]
pub struct Work {
    pub failure: Option<String>,
    pub log: String,
    pub headers: Vec<String>,
    /// The helper that it used.
    pub helper: Option<StepId>,
    /// For a helper, why it is refused. For any other step, why it had to do without a better one.
    pub obstacle: Option<Obstacle>,
    pub stage: Option<Stage>,
    /// The output is that of an earlier run with the same stage.
    pub is_recalled: bool,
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

/// A point half way through a step, which settles the output: for a compile, the front end's IR.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stage {
    /// `None` if only the times are known.
    pub key: Option<Digest>,
    pub millis_before: u64,
    pub millis_after: u64,
    /// What the step printed after that point.
    pub late_log: String,
    /// What finds the lines that `late_log` points at, once they have moved.
    pub late_anchors: String,
    /// Stands for what else `late_log` depends on beyond the key.
    pub late_inputs: Digest,
}
