//! Runs one step, on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::Cache;
use super::process::{self, Until};
use super::record::Record;
use crate::base::digest::Digest;
use crate::base::error::{IoContext, Result};
use crate::base::fsutil;
use crate::base::os::{self, Group};
use crate::config::package::OUT_DIR_LABEL;
use crate::graph::action::{Exit, Helper, Job, Stage, Work};
use crate::graph::{Graph, Step, StepId};
use crate::headers::depfile;

/// What the coordinator knows about a step, for the thread that runs it.
pub struct Briefing<'a> {
    pub cache: Option<&'a Cache>,
    pub previous: Option<Record>,
    pub command_key: Digest,
    pub helpers: Vec<(StepId, Arc<Helper>)>,
}

#[derive(Default)]
pub struct Ran {
    pub work: Work,
    pub started: i64,
    pub millis: u64,
    pub peak_memory: u64,
}

impl Ran {
    pub fn failed(ending: String) -> Self {
        Self {
            work: Work {
                failure: Some(ending),
                ..Work::default()
            },
            ..Self::default()
        }
    }
}

pub fn write_generated(step: &Step) -> Result<()> {
    step.generated
        .iter()
        .try_for_each(|(path, text)| fsutil::write_if_changed(path, text.as_bytes()))
}

pub fn run(
    graph: &Graph,
    id: StepId,
    briefing: Briefing<'_>,
    build_failed: &AtomicBool,
    group: &Group,
) -> Ran {
    let (step, started, clock) = (&graph.steps[id], os::now(), Instant::now());
    // The output appears whole or not at all, even if a compiler from a killed build is still writing.
    let scratch = fsutil::scratch_beside(&step.output);
    let side_files = vec![scratch.clone()];
    let mut worker = Worker {
        graph,
        step,
        briefing,
        build_failed,
        group,
        scratch,
        side_files,
        peak_memory: 0,
    };
    worker.side_file(Step::LISTING);
    let work = worker
        .work()
        .unwrap_or_else(|error| Ran::failed(error.to_string()).work);
    for path in &worker.side_files {
        let _ = std::fs::remove_file(path);
    }
    if work.failure.is_some() && !step.may_fail {
        build_failed.store(true, Ordering::Relaxed);
    }
    Ran {
        work,
        started,
        millis: clock.elapsed().as_millis() as u64,
        peak_memory: worker.peak_memory,
    }
}

struct Worker<'a> {
    graph: &'a Graph,
    step: &'a Step,
    briefing: Briefing<'a>,
    build_failed: &'a AtomicBool,
    group: &'a Group,
    scratch: Utf8PathBuf,
    side_files: Vec<Utf8PathBuf>,
    peak_memory: u64,
}

impl Worker<'_> {
    fn work(&mut self) -> Result<Work> {
        let step = self.step;
        fsutil::create_dir(step.output.parent().unwrap_or(&self.graph.dir))?;
        write_generated(step)?;
        let mut work = match &step.action {
            Some(action) => action.run(self)?,
            None => self.run_plainly()?,
        };
        if work.failure.is_some() {
            return Ok(work);
        }
        if let Some(obstacle) = &mut work.obstacle {
            for text in [
                &mut obstacle.place,
                &mut obstacle.reason,
                &mut obstacle.cure,
            ] {
                *text = self.portable(text);
            }
            if step.helps.is_some() {
                fsutil::write(&self.scratch, format!("refused: {obstacle}\n").as_bytes())?;
            }
        }
        std::fs::rename(&self.scratch, &step.output).cannot("put in place", &step.output)?;
        Ok(work)
    }

    /// Messages are replayed in other checkouts and profiles.
    fn portable(&self, text: &str) -> String {
        text.replace(self.graph.out_dir.as_str(), OUT_DIR_LABEL)
            .replace(&format!("{}/", self.graph.dir), "")
    }

    fn execute(&mut self, command: &[String], until: Until) -> Result<Exit> {
        let output = self.step.output.as_str();
        let redirect = |word: &String| {
            if word.len() < output.len() {
                word.clone()
            } else {
                word.replace(output, self.scratch.as_str())
            }
        };
        let command: Vec<String> = command.iter().map(redirect).collect();
        let environment = &self.step.environment;
        let finished = process::run_until(
            &command,
            environment,
            &self.graph.dir,
            &self.scratch,
            Some(self.group),
            until,
        )?;
        self.peak_memory = self.peak_memory.max(finished.usage.peak_memory);
        let failure = (!finished.status.success()).then(|| finished.status.to_string());
        Ok(Exit {
            failure,
            log: self.portable(&finished.log),
            cpu_millis: finished.usage.cpu_millis,
        })
    }
}

impl Job for Worker<'_> {
    fn dir(&self) -> &Utf8Path {
        &self.graph.dir
    }

    fn output(&self) -> &Utf8Path {
        &self.scratch
    }

    fn side_file(&mut self, suffix: &str) -> Utf8PathBuf {
        let path = Utf8PathBuf::from(format!("{}{suffix}", self.scratch));
        if !self.side_files.contains(&path) {
            self.side_files.push(path.clone());
        }
        path
    }

    fn run(&mut self, command: &[String]) -> Result<Exit> {
        self.execute(command, Until::ItEnds)
    }

    fn run_while_quiet(&mut self, command: &[String]) -> Result<Exit> {
        self.execute(command, Until::ItPrints)
    }

    fn run_plainly(&mut self) -> Result<Work> {
        let step = self.step;
        if let Some(prelude) = &step.prelude {
            let exit = self.run(prelude)?;
            if exit.failure.is_some() {
                return Ok(exit.into());
            }
        }
        let launcher = if step.through_launcher {
            &self.graph.launcher[..]
        } else {
            &[]
        };
        let mut work = Work::from(self.run(&[launcher, &step.command].concat())?);
        if work.failure.is_none() && step.listing.is_some() {
            work.headers = self.listed()?;
        }
        Ok(work)
    }

    fn listed(&mut self) -> Result<Vec<String>> {
        let text = fsutil::read_text(&self.side_file(Step::LISTING))?;
        let is_plain = self
            .step
            .listing
            .as_ref()
            .is_some_and(|listing| listing.is_plain);
        Ok(if is_plain {
            depfile::parse_plain(&text)
        } else {
            depfile::parse(&text)
        })
    }

    fn helper(&self, id: StepId) -> Option<&Helper> {
        self.briefing
            .helpers
            .iter()
            .find(|(other, _)| *other == id)
            .map(|(_, helper)| &**helper)
    }

    fn build_has_failed(&self) -> bool {
        self.build_failed.load(Ordering::Relaxed)
    }

    fn command_key(&self) -> Digest {
        self.briefing.command_key
    }

    fn last_stage(&self) -> Option<Option<&Stage>> {
        self.briefing
            .previous
            .as_ref()
            .map(|record| record.stage.as_ref())
    }

    fn recall(&mut self, key: Digest) -> Option<Stage> {
        if let Some(Record {
            stage: Some(stage),
            output,
            ..
        }) = &self.briefing.previous
        {
            let is_intact =
                || Digest::of_file(&self.step.output).is_ok_and(|found| found == *output);
            if stage.key == Some(key)
                && is_intact()
                && fsutil::copy(&self.step.output, &self.scratch).is_ok()
            {
                return Some(stage.clone());
            }
        }
        let cache = self.briefing.cache?;
        let (_, record) = cache.records(key).pop()?;
        if cache.restore(record.output, &self.scratch) {
            record.stage
        } else {
            None
        }
    }
}
