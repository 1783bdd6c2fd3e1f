//! Runs the reference commands, with which clang's own driver builds a unit.

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::layout::SIDE_FILES_DIR;
use hip_build::__private::protocol::reference::{Input, Job, Reference};
use hip_build::__private::run_tool;

use super::parallel::in_parallel;
use crate::inspect::container::BUNDLE;

pub enum Outcome {
    Built {
        output: Utf8PathBuf,
        log: String,
    },
    Failed {
        status: String,
        log: String,
    },
    /// It was not chosen, or a job that it reads from failed.
    Skipped,
}

impl Outcome {
    pub fn output(&self) -> Option<&Utf8Path> {
        match self {
            Self::Built { output, .. } => Some(output),
            Self::Failed { .. } | Self::Skipped => None,
        }
    }
}

pub struct Driver<'a> {
    pub reference: &'a Reference,
    /// Where the commands run.
    pub dir: &'a Utf8Path,
    pub scratch: &'a Utf8Path,
}

impl Driver<'_> {
    /// Returns an outcome for each job.
    pub fn run(&self, chosen: &[bool], threads: usize) -> Result<Vec<Outcome>> {
        let jobs = &self.reference.jobs;
        let mut outcomes: Vec<Outcome> = jobs.iter().map(|_| Outcome::Skipped).collect();
        let (compiles, links): (Vec<usize>, Vec<usize>) = (0..jobs.len())
            .filter(|&index| chosen[index])
            .partition(|&index| jobs[index].inputs.is_empty());
        for stage in [compiles, links] {
            let finished = in_parallel(&stage, threads, |&index| self.run_job(index, &outcomes))?;
            for (index, outcome) in stage.into_iter().zip(finished) {
                outcomes[index] = outcome;
            }
        }
        Ok(outcomes)
    }

    fn run_job(&self, index: usize, outcomes: &[Outcome]) -> Result<Outcome> {
        let job = &self.reference.jobs[index];
        // Side files are named after the source, and two sources may have the same name.
        let own_dir = self.scratch.join(SIDE_FILES_DIR).join(index.to_string());
        std::fs::create_dir_all(&own_dir).with_context(|| format!("cannot create {own_dir}"))?;
        let output = own_dir.join("output.o");
        let mut command = job.command.clone();
        command.extend(["-o".into(), output.to_string()]);
        for (number, input) in job.inputs.iter().enumerate() {
            let path = match input {
                Input::File(path) => Some(path.as_path()),
                Input::OutputOf(earlier) => outcomes[*earlier].output(),
            };
            let Some(path) = path else {
                return Ok(Outcome::Skipped);
            };
            let prepared = self.prepare_input(job, path, &format!("{index}-{number}.o"))?;
            command.push(prepared.into_string());
        }
        command.extend(job.last_words.iter().cloned());

        // Some drivers leave their temporary folders behind.
        let mut environment = self.reference.environment.clone();
        environment.push(("TMPDIR".into(), self.scratch.to_string()));
        let (status, log) = run_tool(&command, &environment, self.dir, &output)?;
        if status.success() {
            Ok(Outcome::Built { output, log })
        } else {
            let status = status.to_string();
            Ok(Outcome::Failed { status, log })
        }
    }

    /// Wraps the input in an offload bundle called `name`, if the job needs that.
    fn prepare_input(&self, job: &Job, path: &Utf8Path, name: &str) -> Result<Utf8PathBuf> {
        let path = self.dir.join(path);
        if job.bundle_entries.is_empty() {
            return Ok(path);
        }
        let bitcode = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        let wrapped = self.scratch.join(name);
        std::fs::write(&wrapped, bundle(&job.bundle_entries, &bitcode))
            .with_context(|| format!("cannot write {wrapped}"))?;
        Ok(wrapped)
    }
}

/// An offload bundle whose last entry holds `content`.
fn bundle(entries: &[String], content: &[u8]) -> Vec<u8> {
    /// An offset, a size and the length of the name.
    const ENTRY_HEADER: usize = 24;
    let mut bytes = [BUNDLE, &(entries.len() as u64).to_le_bytes()].concat();
    let table_size: usize = entries.iter().map(|name| ENTRY_HEADER + name.len()).sum();
    let start = bytes.len() + table_size;
    for (index, name) in entries.iter().enumerate() {
        let is_last = index + 1 == entries.len();
        let size = if is_last { content.len() } else { 0 };
        for field in [start, size, name.len()] {
            bytes.extend((field as u64).to_le_bytes());
        }
        bytes.extend(name.as_bytes());
    }
    bytes.extend(content);
    bytes
}
