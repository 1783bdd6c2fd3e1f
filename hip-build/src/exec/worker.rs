//! Runs one step, on a thread of its own.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::Cache;
use super::depfile;
use super::disk::Disk;
use super::record::Record;
use super::runner::Runner;
use crate::base::digest::Digest;
use crate::base::error::{Error, IoContext, Result};
use crate::base::fsutil;
use crate::base::paths::Roots;
use crate::base::process::Until;
use crate::graph::action::{Checkpoint, Exit, Failure, Job, LastRun, Prerequisite, Work};
use crate::graph::command::{Command, DEPFILE_SUFFIX, DepfileFormat};
use crate::graph::{Need, Step, StepId};

/// What all of a build's workers share.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub roots: &'a Roots,
    pub runner: &'a dyn Runner,
    pub disk: &'a dyn Disk,
    pub build_failed: &'a AtomicBool,
}

/// What is known about a step when it starts, copied for its thread.
pub struct Assignment<'a> {
    pub step: &'a Step,
    pub cache: Option<&'a Cache>,
    pub previous: Option<Record>,
    pub command_key: Digest,
    pub prerequisites: HashMap<StepId, Arc<Prerequisite>>,
}

pub struct Completed {
    pub work: Work,
    /// In nanoseconds since the epoch.
    pub started: i64,
    pub millis: u64,
    pub peak_memory: u64,
}

/// Leaves an equal file alone, since other builds may be reading it.
pub fn write_generated(step: &Step, disk: &dyn Disk) -> Result<()> {
    for (path, text) in step.generated() {
        if !disk.read(path).is_ok_and(|old| old == text.as_bytes()) {
            disk.write(path, text.as_bytes())?;
        }
    }
    Ok(())
}

pub fn run(assignment: Assignment<'_>, shared: Shared<'_>) -> Completed {
    let started = shared.disk.now();
    let clock = Instant::now();
    let step = assignment.step;
    // The output appears whole or not at all, even if a tool from a killed build still writes. But
    // side files are named after the output, and it may hold their names.
    let scratch = if step.keeps_side_files {
        step.output.clone()
    } else {
        fsutil::scratch_beside(&step.output)
    };
    let mut worker = Worker {
        step,
        assignment,
        shared,
        scratch,
        side_files: vec![DEPFILE_SUFFIX],
        peak_memory: 0,
    };
    let result = panic::catch_unwind(AssertUnwindSafe(|| worker.work()));
    let mut work = result
        .unwrap_or_else(|_| Err(Error::new("a bug in hip-build")))
        .unwrap_or_else(|error| Work::failed(Failure::Error(error)));
    worker.tidy_up(&mut work);
    if work.failure.is_some() && step.need == Need::Required {
        shared.build_failed.store(true, Ordering::Relaxed);
    }
    Completed {
        work,
        started,
        millis: clock.elapsed().as_millis() as u64,
        peak_memory: worker.peak_memory,
    }
}

struct Worker<'a> {
    step: &'a Step,
    assignment: Assignment<'a>,
    shared: Shared<'a>,
    scratch: Utf8PathBuf,
    /// Their suffixes.
    side_files: Vec<&'static str>,
    peak_memory: u64,
}

impl Worker<'_> {
    fn work(&mut self) -> Result<Work> {
        let (step, disk) = (self.step, self.shared.disk);
        if let Some(dir) = step.output.parent() {
            if step.keeps_side_files {
                disk.remove_tree(dir).cannot("empty", dir)?;
            }
            disk.create_dir(dir)?;
        }
        write_generated(step, disk)?;
        let mut work = match &step.action {
            Some(action) => action.run(self)?,
            None => self.run_plainly()?,
        };
        if work.failure.is_some() {
            return Ok(work);
        }
        if let Some(obstacle) = &mut work.obstacle {
            let roots = self.shared.roots;
            obstacle.place = roots.portable_message(&obstacle.place);
            obstacle.reason = roots.portable_message(&obstacle.reason);
            obstacle.cure = roots.portable_message(&obstacle.cure);
            // The record says that the step is refused. This text only gives it an output that
            // differs by reason, so that the steps built on it run again when the reason changes.
            if step.is_on_demand() {
                disk.write(&self.scratch, format!("refused: {obstacle}\n").as_bytes())?;
            }
        }
        if !step.keeps_side_files {
            disk.rename(&self.scratch, &step.output)?;
        }
        Ok(work)
    }

    /// Removes the scratch files, and adds those that are kept to `work`.
    fn tidy_up(&self, work: &mut Work) {
        let disk = self.shared.disk;
        for suffix in &self.side_files {
            disk.remove_file(format!("{}{suffix}", self.scratch).as_ref());
        }
        match self.scratch.parent() {
            Some(dir) if self.step.keeps_side_files && work.failure.is_none() => {
                work.other_outputs.extend(disk.children(dir));
            }
            _ => _ = disk.remove_file(&self.scratch),
        }
    }

    fn execute(&mut self, command: &Command, until: Until) -> Result<Exit> {
        let suffixes = command.args.iter().map(|it| it.value.side_file_suffix());
        for suffix in suffixes.chain([command.stdout]).flatten() {
            self.side_file(suffix);
        }
        let invocation = command.invocation(self.dir(), &self.scratch);
        let finished = self.shared.runner.run(&invocation, until)?;
        self.peak_memory = self.peak_memory.max(finished.usage.peak_memory);
        let mut failure = None;
        if !finished.status.success() {
            failure = Some(Failure::Exit(finished.status));
        }
        Ok(Exit {
            failure,
            log: self.shared.roots.portable_message(&finished.log),
            cpu_millis: finished.usage.cpu_millis,
        })
    }

    /// Copies the step's present output to the scratch file, if its checkpoint has this key.
    fn reuse_own_output(&self, key: Digest) -> Option<Checkpoint> {
        let (disk, output) = (self.shared.disk, &self.step.output);
        let previous = self.assignment.previous.as_ref()?;
        let checkpoint = previous.checkpoint.as_ref()?;
        if checkpoint.key != Some(key) || disk.digest(output) != Some(previous.output) {
            return None;
        }
        disk.copy(output, &self.scratch).ok()?;
        Some(checkpoint.clone())
    }

    fn reuse_cached_output(&self, key: Digest) -> Option<Checkpoint> {
        let cache = self.assignment.cache?;
        let (_, record) = cache.records(key).pop()?;
        if !cache.restore(record.output, &self.scratch) {
            return None;
        }
        record.checkpoint
    }
}

fn command_of(step: &Step) -> Result<&Command> {
    let missing = || Error::new("a bug in hip-build: the step has no command");
    step.command.as_ref().ok_or_else(missing)
}

impl Job for Worker<'_> {
    fn dir(&self) -> &Utf8Path {
        &self.shared.roots.dir
    }

    fn command(&self) -> Result<&Command> {
        command_of(self.step)
    }

    fn output(&self) -> &Utf8Path {
        &self.scratch
    }

    fn side_file(&mut self, suffix: &'static str) -> Utf8PathBuf {
        if !self.side_files.contains(&suffix) {
            self.side_files.push(suffix);
        }
        format!("{}{suffix}", self.scratch).into()
    }

    fn run(&mut self, command: &Command) -> Result<Exit> {
        self.execute(command, Until::ItEnds)
    }

    fn run_while_quiet(&mut self, command: &Command) -> Result<Exit> {
        self.execute(command, Until::ItPrints)
    }

    fn run_plainly(&mut self) -> Result<Work> {
        let command = command_of(self.step)?;
        let mut work = Work::from(self.run(command)?);
        if let (None, Some(format)) = (&work.failure, command.depfile_format()) {
            work.files_found = self.read_depfile(format)?;
        }
        Ok(work)
    }

    fn read_depfile(&mut self, format: DepfileFormat) -> Result<Vec<String>> {
        let path = self.side_file(DEPFILE_SUFFIX);
        let bytes = self.shared.disk.read(&path)?;
        Ok(depfile::parse(&String::from_utf8_lossy(&bytes), format))
    }

    fn prerequisite(&self, id: StepId) -> Option<&Prerequisite> {
        self.assignment.prerequisites.get(&id).map(Arc::as_ref)
    }

    fn build_has_failed(&self) -> bool {
        self.shared.build_failed.load(Ordering::Relaxed)
    }

    fn command_key(&self) -> Digest {
        self.assignment.command_key
    }

    fn last_run(&self) -> LastRun {
        let Some(previous) = &self.assignment.previous else {
            return LastRun::Never;
        };
        match &previous.checkpoint {
            Some(checkpoint) => LastRun::With(checkpoint.clone()),
            None => LastRun::WithoutCheckpoint,
        }
    }

    fn reuse_output(&mut self, key: Digest) -> Option<Checkpoint> {
        self.reuse_own_output(key)
            .or_else(|| self.reuse_cached_output(key))
    }
}
