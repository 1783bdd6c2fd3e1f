//! Generates code again only when the front end's IR has changed.
//!
//! The front end runs first, and its IR is the key to earlier results. If there is none, the back
//! end goes on from the IR. Only a whole compile knows the source lines of the back end's messages.
//! So a compile that has any is done whole, and its messages are kept with the key.

use camino::{Utf8Path, Utf8PathBuf};

use super::anchors;
use super::split_compile::{Front, SplitCompile};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::search;
use crate::graph::action::{Checkpoint, Exit, Job, LastRun, Work};
use crate::graph::command::Command;
use crate::toolchain::log;
use crate::toolchain::pch::is_system;

/// A shorter back end saves less than it costs to start the compiler twice. All times here are CPU
/// time.
const SHORTEST_BACK_END_MILLIS: u64 = 300;
/// Nor is the back end worth saving if the front end takes this many times as long.
const LONGEST_FRONT_END_RATIO: u64 = 4;
/// After a whole compile that took this long, the front end runs again, so that the first edit has
/// a key to match.
const SLOW_MILLIS: u64 = 1500;
/// The same, for a compile that also parsed its headers.
const SLOW_WITH_HEADERS_MILLIS: u64 = 6000;

/// The groups that the back end's messages belong to.
const BACK_END_WARNINGS: &str = "-Wpass-failed -Wframe-larger -Winline-asm -Wsource-mgr \
    -Wbackend-plugin -Wattribute-warning -Weverything -Rpass";

/// Compiles in one go.
type CompileWhole<'a> = &'a dyn Fn(&mut dyn Job) -> Result<Exit>;

#[derive(Debug)]
pub struct BackEnd {
    /// The driver runs a linker on the compiler's output.
    pub links: bool,
    /// A guess, for a source that was not compiled here before.
    pub is_probably_slow: bool,
    pub system_dirs: Vec<Utf8PathBuf>,
}

impl BackEnd {
    /// `whole` gives the same result as `command`.
    pub fn run(
        &self,
        job: &mut dyn Job,
        command: &Command,
        has_best_layer: bool,
        whole: CompileWhole<'_>,
    ) -> Result<Work> {
        let (is_worth_a_key, last) = match job.last_run() {
            LastRun::Never => (self.is_probably_slow, None),
            LastRun::WithoutCheckpoint => (false, None),
            LastRun::With(last) => (has_long_back_end(&last), Some(last)),
        };
        if is_worth_a_key {
            // If a miss has to repeat the front end, a hit must save at least as much.
            let saves_more = |last: &Checkpoint| last.millis_after >= last.millis_before;
            match SplitCompile::ask(job, command, self.links) {
                Some(split) if split.can_resume() || last.as_ref().is_some_and(saves_more) => {
                    return self.run_in_parts(job, &split, last.as_ref(), whole);
                }
                _ => {}
            }
        }

        let exit = whole(job)?;
        let slow_millis = if has_best_layer {
            SLOW_MILLIS
        } else {
            SLOW_WITH_HEADERS_MILLIS
        };
        let mut checkpoint = None;
        if let Some(last) = last {
            checkpoint = times_only(last.millis_before, &exit);
        } else if exit.failure.is_none() && exit.cpu_millis >= slow_millis {
            if let Some(split) = SplitCompile::ask(job, command, self.links) {
                if let Ok(front) = split.run_front(job)? {
                    checkpoint = Some(self.checkpoint_of_whole(&front, &exit, job.dir()));
                }
            }
        }
        Ok(Work {
            checkpoint,
            ..exit.into()
        })
    }

    fn run_in_parts(
        &self,
        job: &mut dyn Job,
        split: &SplitCompile,
        last: Option<&Checkpoint>,
        whole: CompileWhole<'_>,
    ) -> Result<Work> {
        let front = match split.run_front(job)? {
            Ok(front) => front,
            // The checkpoint tells the caller that this was not the plain command.
            Err(exit) => {
                return Ok(Work {
                    checkpoint: Some(Checkpoint::default()),
                    ..exit.into()
                });
            }
        };
        if let Some(work) = self.reuse_earlier_code(job, &front) {
            return Ok(work);
        }
        let expects_messages = last.is_some_and(|last| !last.late_log.is_empty());
        if !expects_messages {
            if let Some(millis) = split.run_back(job)? {
                return Ok(Work {
                    checkpoint: Some(self.checkpoint(&front, millis, "", job.dir())),
                    log: front.log,
                    ..Work::default()
                });
            }
        }
        let exit = whole(job)?;
        Ok(Work {
            checkpoint: Some(self.checkpoint_of_whole(&front, &exit, job.dir())),
            ..exit.into()
        })
    }

    /// `None` if no compile had this IR, or if its messages cannot be told for the present source.
    fn reuse_earlier_code(&self, job: &mut dyn Job, front: &Front) -> Option<Work> {
        let earlier = job.reuse_output(front.key?)?;
        if earlier.late_inputs != self.diagnostic_pragmas(front, job.dir()) {
            return None;
        }
        let late_log = anchors::follow(&earlier.late_log, &earlier.late_anchors, job.dir())?;
        Some(Work {
            log: front.log.clone() + &late_log,
            checkpoint: Some(Checkpoint {
                millis_before: front.millis,
                ..earlier
            }),
            output_reused: true,
            ..Work::default()
        })
    }

    fn checkpoint_of_whole(&self, front: &Front, whole: &Exit, dir: &Utf8Path) -> Checkpoint {
        let millis_after = whole.cpu_millis.saturating_sub(front.millis);
        match log::without_counts(&whole.log).strip_prefix(&front.log) {
            Some(late_log) => self.checkpoint(front, millis_after, late_log, dir),
            None => Checkpoint {
                millis_before: front.millis,
                millis_after,
                ..Checkpoint::default()
            },
        }
    }

    fn checkpoint(
        &self,
        front: &Front,
        millis_after: u64,
        late_log: &str,
        dir: &Utf8Path,
    ) -> Checkpoint {
        let mut checkpoint = Checkpoint {
            millis_before: front.millis,
            millis_after,
            late_log: late_log.to_owned(),
            late_inputs: self.diagnostic_pragmas(front, dir),
            ..Checkpoint::default()
        };
        // The output may be reused only if its messages can be moved with their lines.
        if let Some(anchors) = anchors::of(late_log, dir) {
            checkpoint.key = front.key;
            checkpoint.late_anchors = anchors;
        }
        checkpoint
    }

    /// A hash of the project's files in which a pragma could turn a back end's message on or off.
    fn diagnostic_pragmas(&self, front: &Front, dir: &Utf8Path) -> Digest {
        let mut digests = String::new();
        for header in &front.headers {
            if is_system(header, &self.system_dirs) || header.ends_with(".pch") {
                continue;
            }
            let text = std::fs::read(dir.join(header)).unwrap_or_default();
            let mut groups = BACK_END_WARNINGS.split_whitespace();
            if groups.any(|group| search::contains(&text, group)) {
                digests += &Digest::of(&text).to_string();
            }
        }
        Digest::of(digests.as_bytes())
    }
}

fn has_long_back_end(last: &Checkpoint) -> bool {
    last.millis_after >= SHORTEST_BACK_END_MILLIS
        && last.millis_after >= last.millis_before / LONGEST_FRONT_END_RATIO
}

/// Splits a whole compile's time by the front end's last known time. `None` if the whole is now
/// quicker than that.
fn times_only(millis_before: u64, whole: &Exit) -> Option<Checkpoint> {
    Some(Checkpoint {
        millis_before,
        millis_after: whole.cpu_millis.checked_sub(millis_before)?,
        ..Checkpoint::default()
    })
}
