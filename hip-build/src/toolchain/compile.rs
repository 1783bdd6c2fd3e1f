//! One pass over one source, by the quickest way that gives what its plain command gives.

use super::back_end::BackEnd;
use super::pch::usage::{self, LayerUse};
use crate::base::error::Result;
use crate::graph::action::{Action, Exit, Job, Work};
use crate::protocol::step::Obstacle;

/// What the object that `InProcess` passes to the linker adds to the output's name.
pub const OBJECT_SUFFIX: &str = ".o";

#[derive(Debug, Default)]
pub struct Compile {
    /// The plain command.
    pub command: Vec<String>,
    pub in_process: Option<InProcess>,
    /// Set if the output may be taken from an earlier compile whose front end gave the same IR.
    pub back_end: Option<BackEnd>,
    /// The best first.
    pub layers: Vec<LayerUse>,
    pub missed: Vec<Missed>,
    /// The headers under `precompile`. They decide which errors can be hidden.
    pub named: Vec<String>,
}

/// The driver starts a process for the compiler if a link follows. Told to stop before that, it compiles in its own.
#[derive(Debug)]
pub struct InProcess {
    pub compile: Vec<String>,
    pub link: Vec<String>,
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
        let choice = usage::choose(job, &self.layers, &self.command);
        let is_best_layer = choice.layer.is_some() && choice.obstacle.is_none();
        let mut whole = |job: &mut dyn Job| self.compile_whole(job, &choice.arguments);
        let mut work = match &self.back_end {
            Some(back_end) => {
                let command = [&self.command[..], &choice.arguments].concat();
                back_end.run(job, &command, is_best_layer, &mut whole)?
            }
            None => whole(job)?.into(),
        };
        if work.failure.is_none() {
            work.headers = job.listed()?;
        }
        work.log.insert_str(0, &choice.log);
        work.helper = choice.layer.map(|layer| layer.step);
        work.obstacle = choice.obstacle;

        // No shortcut may be the cause of a failure, and a layer's files can be evicted or damaged at any time.
        let blames_layer = ["PCH", "precompiled"]
            .iter()
            .any(|word| work.log.contains(word));
        let took_shortcut =
            choice.layer.is_some() || self.in_process.is_some() || work.stage.is_some();
        let must_repeat = match (&work.failure, choice.layer) {
            (Some(_), _) => took_shortcut && (blames_layer || !job.build_has_failed()),
            (None, Some(layer)) => !layer.is_confirmed_by(&work.headers, job.dir()),
            (None, None) => false,
        };
        if must_repeat {
            let obstacle = choice.layer.map(|_| repeated(&work));
            work = Work {
                obstacle,
                ..job.run_plainly()?
            };
        }
        if work.obstacle.is_none() {
            let is_read = |missed: &&Missed| {
                work.headers
                    .iter()
                    .any(|header| header.ends_with(&missed.name))
            };
            work.obstacle = self
                .missed
                .iter()
                .find(is_read)
                .map(|missed| missed.obstacle.clone());
        }
        Ok(work)
    }
}

impl Compile {
    fn compile_whole(&self, job: &mut dyn Job, layer_arguments: &[String]) -> Result<Exit> {
        let Some(InProcess { compile, link }) = &self.in_process else {
            return job.run(&[&self.command, layer_arguments].concat());
        };
        job.side_file(OBJECT_SUFFIX);
        let compiled = job.run(&[compile, layer_arguments].concat())?;
        if compiled.failure.is_some() {
            Ok(compiled)
        } else {
            Ok(compiled.then(job.run(link)?))
        }
    }
}

/// Why a compile that started from a layer had to be repeated without it.
fn repeated(first_try: &Work) -> Obstacle {
    let cure =
        "if it happens again after `cargo hip cache clear`, run `cargo hip verify` and report it";
    match first_try
        .log
        .lines()
        .find_map(|line| line.split_once("error: "))
    {
        Some((place, message)) => {
            let place = place.trim_end_matches("fatal ").trim_end_matches(": ");
            let place = if place.is_empty() {
                "the precompiled header"
            } else {
                place
            };
            Obstacle::new(
                place,
                format!("it did not compile from the precompiled header: {message}"),
                cure,
            )
        }
        None if first_try.failure.is_some() => {
            Obstacle::new("the precompiled header", "the compiler failed on it", cure)
        }
        None => Obstacle::new(
            "the include path",
            "the compiler found other headers than those that were precompiled",
            "name include folders with `include` or `-I`",
        ),
    }
}
