//! A compile through a launcher such as ccache.

use crate::base::error::Result;
use crate::graph::action::{Action, Job, Work};
use crate::graph::command::{Command, DepfileFormat};

/// A launcher's cache does not bring the depfile back, so the preprocessor writes it first.
#[derive(Debug)]
pub struct LaunchedCompile {
    /// Writes the depfile and nothing else. It does not go through the launcher.
    pub list_headers: Command,
}

impl Action for LaunchedCompile {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let listed = job.run(&self.list_headers)?;
        if listed.failure.is_some() {
            return Ok(listed.into());
        }
        let mut work = job.run_plainly()?;
        if work.failure.is_none() {
            work.files_found = job.read_depfile(DepfileFormat::Makefile)?;
        }
        Ok(work)
    }
}
