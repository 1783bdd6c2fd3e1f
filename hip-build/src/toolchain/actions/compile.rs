//! One pass over one source, by the quickest way that gives what its plain command gives.

use super::back_end::BackEnd;
use crate::base::error::Result;
use crate::graph::action::{Action, Exit, Job, Work};
use crate::graph::command::{Arg, Command, DepfileFormat};
use crate::protocol::step::Obstacle;
use crate::toolchain::log;
use crate::toolchain::pch::usage::{self, Choice, LayerUse};

#[derive(Debug)]
pub struct Compile {
    pub in_process: Option<InProcess>,
    /// Set if the output may be taken from an earlier compile whose front end gave the same IR.
    pub back_end: Option<BackEnd>,
    /// The best first.
    pub layers: Vec<LayerUse>,
    pub missed: Vec<Missed>,
    /// The headers under `precompile`. They are in the key, because precompiling one can drop an
    /// error that clang defers, as in an inline device function.
    pub named: Vec<String>,
}

/// The compile and its link as two commands. When a link follows, the driver starts a second
/// process for the compiler. With `-S` it runs the compiler in its own process, which is quicker.
#[derive(Debug)]
pub struct InProcess {
    pub compile: Command,
    pub link: Command,
}

/// A header that would be worth precompiling, and that no layer of this compile holds.
#[derive(Debug)]
pub struct Missed {
    /// How its path ends. Only the compiler knows whether it is read at all.
    pub name: String,
    pub obstacle: Obstacle,
}

impl Action for Compile {
    fn identity(&self) -> String {
        self.named.join("\0")
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let choice = usage::choose(job, &self.layers);
        let mut work = self.run_with_shortcuts(job, &choice)?;
        if self.must_repeat_plainly(&work, choice.layer, job) {
            let obstacle = choice.layer.map(|_| why_repeated(&work));
            work = job.run_plainly()?;
            work.obstacle = obstacle;
        }
        if work.obstacle.is_none() {
            let was_read = |missed: &&Missed| {
                let mut headers = work.files_found.iter();
                headers.any(|header| header.ends_with(&missed.name))
            };
            let missed = self.missed.iter().find(was_read);
            work.obstacle = missed.map(|missed| missed.obstacle.clone());
        }
        Ok(work)
    }
}

impl Compile {
    fn run_with_shortcuts(&self, job: &mut dyn Job, choice: &Choice<'_>) -> Result<Work> {
        let whole = |job: &mut dyn Job| self.compile_whole(job, choice.args());
        let mut work = match &self.back_end {
            Some(back_end) => {
                let has_best_layer = choice.layer.is_some() && choice.obstacle.is_none();
                let command = job.command()?.with(choice.args());
                back_end.run(job, &command, has_best_layer, &whole)?
            }
            None => whole(job)?.into(),
        };
        if work.failure.is_none() {
            work.files_found = job.read_depfile(DepfileFormat::Makefile)?;
        }
        work.log.insert_str(0, &choice.log);
        work.speedup = choice.layer.map(|layer| layer.step);
        work.obstacle = choice.obstacle.clone();
        Ok(work)
    }

    fn compile_whole(&self, job: &mut dyn Job, layer_args: &[Arg]) -> Result<Exit> {
        let Some(InProcess { compile, link }) = &self.in_process else {
            return job.run(&job.command()?.with(layer_args));
        };
        let compiled = job.run(&compile.with(layer_args))?;
        if compiled.failure.is_some() {
            return Ok(compiled);
        }
        Ok(compiled.then(job.run(link)?))
    }

    /// A shortcut must never be the cause of a failure or of a different result.
    fn must_repeat_plainly(&self, work: &Work, layer: Option<&LayerUse>, job: &dyn Job) -> bool {
        if work.failure.is_none() {
            return layer.is_some_and(|layer| !layer.is_confirmed_by(&work.files_found, job.dir()));
        }
        let took_shortcut =
            layer.is_some() || self.in_process.is_some() || work.checkpoint.is_some();
        // Once the build has failed, a repeat is worth its time only to replace a misleading error.
        // A layer's files can be evicted or damaged at any time.
        let blames_layer = work.log.contains("PCH") || work.log.contains("precompiled");
        took_shortcut && (blames_layer || !job.build_has_failed())
    }
}

/// Why a compile that started from a layer had to be repeated without it.
fn why_repeated(first_try: &Work) -> Obstacle {
    const LAYER: &str = "the precompiled header";
    const CURE: &str =
        "if it happens again after `cargo hip cache clear`, run `cargo hip verify` and report it";
    if let Some(error) = log::errors(&first_try.log).next() {
        let place = if error.place.is_empty() {
            LAYER
        } else {
            error.place
        };
        let reason = format!("it did not compile from {LAYER}: {}", error.message);
        Obstacle::new(place, reason, CURE)
    } else if first_try.failure.is_some() {
        Obstacle::new(LAYER, "the compiler failed on it", CURE)
    } else {
        Obstacle::new(
            "the include path",
            "the compiler found other headers than those that were precompiled",
            "name include folders with `include` or `-I`",
        )
    }
}
