//! Runs one step, on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use camino::Utf8PathBuf;

use super::files;
use super::process::{self, Finished};
use crate::config::package::OUT_DIR_LABEL;
use crate::error::{IoContext, Result};
use crate::fsutil;
use crate::graph::{Gate, Graph, Step, StepId};
use crate::headers::{depfile, vet};
use crate::os::Group;

#[derive(Default)]
pub struct Ran {
    /// How it ended, if that was not well.
    pub failure: Option<String>,
    pub log: String,
    pub headers: Vec<String>,
    /// The helper that it used in the end.
    pub helper: Option<StepId>,
    pub started: i64,
    pub millis: u64,
    pub peak_memory: u64,
}

pub fn write_generated(step: &Step) -> Result<()> {
    step.generated.iter().try_for_each(|(path, text)| fsutil::write_if_changed(path, text.as_bytes()))
}

/// `build_failed` says that some step has failed with no helper involved.
pub fn run(graph: &Graph, id: StepId, helper: Option<StepId>, build_failed: &AtomicBool, group: &Group) -> Ran {
    let (step, clock) = (&graph.steps[id], Instant::now());
    // The output appears whole or not at all, even if a compiler from a killed build is still writing.
    let mut job = Job {
        graph,
        step,
        group,
        scratch: fsutil::scratch_beside(&step.output),
        ran: Ran { started: files::now(), helper, ..Ran::default() },
    };
    let mut result = job.attempt();
    // A helper must never be the cause of a failure, and its files can be evicted or damaged at any time.
    let could_be_the_helper =
        !build_failed.load(Ordering::Relaxed) || ["PCH", "precompiled"].iter().any(|word| job.ran.log.contains(word));
    if job.ran.failure.is_some() && helper.is_some() && step.helps.is_none() && could_be_the_helper {
        job.ran = Ran { started: job.ran.started, ..Ran::default() };
        result = job.attempt();
    }
    for side_file in ["", Step::LISTING, Step::PREPROCESSED] {
        let _ = std::fs::remove_file(job.side_file(side_file));
    }
    let mut ran = job.ran;
    if let Err(error) = result {
        ran.failure = Some(error.to_string());
    }
    if ran.failure.is_some() && !step.may_fail {
        build_failed.store(true, Ordering::Relaxed);
    }
    // The log is replayed in other checkouts and profiles.
    ran.log = ran.log.replace(graph.out_dir.as_str(), OUT_DIR_LABEL).replace(&format!("{}/", graph.dir), "");
    ran.millis = clock.elapsed().as_millis() as u64;
    ran
}

/// The command as it is run, given the helper in use.
pub fn command_line(graph: &Graph, step: &Step, helper: Option<StepId>) -> Vec<String> {
    let launcher = if step.through_launcher { &graph.launcher[..] } else { &[] };
    let help = helper.and_then(|helper| graph.steps[helper].helps.as_ref());
    [launcher, &step.command, help.map_or(&[], |help| &help.arguments)].concat()
}

struct Job<'a> {
    graph: &'a Graph,
    step: &'a Step,
    group: &'a Group,
    scratch: Utf8PathBuf,
    ran: Ran,
}

impl Job<'_> {
    fn side_file(&self, suffix: &str) -> Utf8PathBuf {
        format!("{}{suffix}", self.scratch).into()
    }

    fn attempt(&mut self) -> Result<()> {
        let step = self.step;
        fsutil::create_dir(step.output.parent().unwrap_or(&self.graph.dir))?;
        write_generated(step)?;
        let mut is_usable = true;
        if let Some(prelude) = &step.prelude {
            if !self.execute(prelude)? {
                return Ok(());
            }
            if let Some(Gate::Vetted(trusted)) = step.helps.as_ref().map(|help| &help.gate) {
                is_usable = vet::is_safe(&fsutil::read_text(&self.side_file(Step::PREPROCESSED))?, trusted);
            }
        }
        if is_usable && !self.execute(&command_line(self.graph, step, self.ran.helper))? {
            return Ok(());
        }
        // A helper's warnings belong in the compiles that would use it, where they have their context.
        if !is_usable || (step.helps.is_some() && self.ran.log.contains(": warning: ")) {
            fsutil::write(&self.scratch, b"")?;
        }
        if let Some(listing) = &step.listing {
            let text = fsutil::read_text(&self.side_file(Step::LISTING))?;
            self.ran.headers = if listing.is_plain { depfile::parse_plain(&text) } else { depfile::parse(&text) };
        }
        std::fs::rename(&self.scratch, &step.output).cannot("put in place", &step.output)
    }

    /// Returns whether it succeeded.
    fn execute(&mut self, command: &[String]) -> Result<bool> {
        let output = self.step.output.as_str();
        let redirect = |word: &String| {
            if word.len() < output.len() { word.clone() } else { word.replace(output, self.scratch.as_str()) }
        };
        let command: Vec<String> = command.iter().map(redirect).collect();
        let Finished { status, log, peak_memory } =
            process::run(&command, &self.step.environment, &self.graph.dir, &self.scratch, Some(self.group))?;
        self.ran.log = log;
        self.ran.peak_memory = self.ran.peak_memory.max(peak_memory);
        self.ran.failure = (!status.success()).then(|| status.to_string());
        Ok(status.success())
    }
}
