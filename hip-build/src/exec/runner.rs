//! The executor's way to processes and to the machine that they run on.

use crate::base::error::{Error, Result};
use crate::base::os;
use crate::base::process::{self, Finished, Invocation, Until};

pub trait Runner: Sync {
    /// Called from each step's own thread.
    fn run(&self, invocation: &Invocation, until: Until) -> Result<Finished>;

    /// Whether the process that started the build has gone.
    fn is_abandoned(&self) -> bool;

    /// Kills every process that is running.
    fn kill_all(&self);

    /// In bytes, right now.
    fn available_memory(&self) -> u64;

    fn allowed_cpus(&self) -> Vec<usize>;

    /// Keeps the calling thread, and the processes that it starts, on these CPUs.
    fn confine_thread(&self, cpus: &[usize]);
}

/// Runs real processes, in a group that does not outlive this one.
pub struct ProcessRunner {
    group: os::Group,
}

impl ProcessRunner {
    pub fn start() -> Result<Self> {
        match os::Group::start() {
            Ok(group) => Ok(Self { group }),
            Err(cause) => Err(Error::new(format!("cannot start a process: {cause}"))),
        }
    }
}

impl Runner for ProcessRunner {
    fn run(&self, invocation: &Invocation, until: Until) -> Result<Finished> {
        // An action may answer the kill of one command by starting another.
        if self.is_abandoned() {
            return Err(Error::new("cargo has gone"));
        }
        process::run(invocation, Some(&self.group), until)
    }

    fn is_abandoned(&self) -> bool {
        self.group.is_orphaned()
    }

    fn kill_all(&self) {
        self.group.kill();
    }

    fn available_memory(&self) -> u64 {
        os::available_memory()
    }

    fn allowed_cpus(&self) -> Vec<usize> {
        os::allowed_cpus()
    }

    fn confine_thread(&self, cpus: &[usize]) {
        os::confine_thread(cpus);
    }
}
