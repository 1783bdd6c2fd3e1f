//! Generates code again only when the front end's IR has changed.
//!
//! The driver says how it would run the compiler. That command is run up to the IR, which is the key to earlier
//! results, and if there is none, again from the IR. Only a whole compile knows the source lines of the back end's
//! messages, so one that has any is done whole, and the messages are kept with the key.

use camino::{Utf8Path, Utf8PathBuf};

use super::driver::DriverCommands;
use super::pch::is_system;
use super::{anchors, ir_digest};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{search, words};
use crate::graph::action::{Exit, Job, Stage, Work};

/// A shorter back end saves less than starting the compiler twice costs. All times here are CPU time.
const SHORTEST_BACK_END_MILLIS: u64 = 300;
/// A whole compile that took this long gets a run of its front end afterwards, so that the first edit has a key.
const SLOW_MILLIS: u64 = 1500;
/// The same, for one that also parsed its headers.
const SLOW_WITH_HEADERS_MILLIS: u64 = 6000;

/// With these, the back end reads or writes other files, or reports on itself.
const NOT_KEYED_BY_IR: &str = "-fsanitize -fprofile -fcoverage-mapping -ftest-coverage -coverage -fmemory-profile -fxray \
    -opt-record -ftime- -stack-usage -split-dwarf -fembed -fpass-plugin -load -plugin -add-plugin -print-stats \
    -stats-file -R -mlink-builtin-bitcode-postopt -fbasic-block-sections -record-command-line -dwarf-debug-flags";
/// The back end reads these from the language's options, which a compile that starts from IR does not have.
const NOT_RESUMED: &str = "-ffast-math -cl-fast -fno-builtin -ffreestanding -exception-model -mthread-model \
    --hipstdpar -flto -fopenmp";
/// The groups that the back end's messages belong to.
const BACK_END_WARNINGS: &str = "-Wpass-failed -Wframe-larger -Winline-asm -Wsource-mgr -Wbackend-plugin \
    -Wattribute-warning -Weverything -Rpass";
/// Options of the front end, each with a value, that would act a second time.
const FRONT_END_ONLY: [&str; 6] = [
    "-mlink-builtin-bitcode",
    "-mlink-bitcode-file",
    "-include",
    "-include-pch",
    "-dependency-file",
    "-MT",
];

#[derive(Debug)]
pub struct BackEnd {
    /// The driver runs a linker on the compiler's output.
    pub links: bool,
    /// A guess, for a source that was not compiled here before.
    pub is_probably_slow: bool,
    pub system_dirs: Vec<Utf8PathBuf>,
}

/// The driver's commands, cut at the IR.
struct Parts {
    driver_log: String,
    front: Vec<String>,
    ir: Utf8PathBuf,
    /// The compiler, then any linker. Empty if those would not give what a whole compile gives.
    back: Vec<Vec<String>>,
}

/// A front end that succeeded.
struct Front {
    /// `None` if the IR does not settle the output.
    key: Option<Digest>,
    log: String,
    millis: u64,
    headers: Vec<String>,
}

impl BackEnd {
    /// `whole` compiles in one go, as `command` does.
    pub fn run(
        &self,
        job: &mut dyn Job,
        command: &[String],
        has_best_layer: bool,
        whole: &mut dyn FnMut(&mut dyn Job) -> Result<Exit>,
    ) -> Result<Work> {
        let last = job.last_stage().map(Option::<&Stage>::cloned);
        let is_worth_a_key = match &last {
            Some(Some(last)) => {
                last.millis_after >= SHORTEST_BACK_END_MILLIS.max(last.millis_before / 4)
            }
            Some(None) => false,
            None => self.is_probably_slow,
        };
        let last = last.flatten();
        if is_worth_a_key {
            // Where a miss repeats the front end, a hit has to save more.
            let pays = |parts: &Parts| {
                !parts.back.is_empty()
                    || last
                        .as_ref()
                        .is_some_and(|last| last.millis_after >= last.millis_before)
            };
            if let Some(parts) = self.ask(job, command).filter(pays) {
                return self.run_in_parts(job, &parts, last.as_ref(), whole);
            }
        }

        let exit = whole(job)?;
        let slow_millis = if has_best_layer {
            SLOW_MILLIS
        } else {
            SLOW_WITH_HEADERS_MILLIS
        };
        let mut stage = None;
        if let Some(Stage { millis_before, .. }) = last {
            // If the whole is now quicker than the front end was, the old times say nothing.
            let millis_after = exit.cpu_millis.checked_sub(millis_before);
            stage = millis_after.map(|millis_after| Stage {
                millis_before,
                millis_after,
                ..Stage::default()
            });
        } else if exit.failure.is_none() && exit.cpu_millis >= slow_millis {
            if let Some(parts) = self.ask(job, command) {
                stage = parts
                    .run_front(job)?
                    .ok()
                    .map(|front| self.stage_of_whole(&front, &exit, job.dir()));
            }
        }
        Ok(Work {
            stage,
            ..exit.into()
        })
    }

    fn run_in_parts(
        &self,
        job: &mut dyn Job,
        parts: &Parts,
        last: Option<&Stage>,
        whole: &mut dyn FnMut(&mut dyn Job) -> Result<Exit>,
    ) -> Result<Work> {
        let front = match parts.run_front(job)? {
            Ok(front) => front,
            Err(exit) => {
                return Ok(Work {
                    stage: Some(Stage::default()),
                    ..exit.into()
                });
            }
        };
        if let Some(earlier) = front.key.and_then(|key| job.recall(key)) {
            let has_same_pragmas =
                earlier.late_inputs == self.diagnostic_pragmas(&front, job.dir());
            let late_log = anchors::follow(&earlier.late_log, &earlier.late_anchors, job.dir());
            if let (true, Some(late_log)) = (has_same_pragmas, late_log) {
                let stage = Some(Stage {
                    millis_before: front.millis,
                    ..earlier
                });
                return Ok(Work {
                    log: front.log + &late_log,
                    stage,
                    is_recalled: true,
                    ..Work::default()
                });
            }
        }
        if last.is_none_or(|last| last.late_log.is_empty()) {
            if let Some(millis) = parts.run_back(job)? {
                let stage = Some(self.stage(&front, millis, "", job.dir()));
                return Ok(Work {
                    log: front.log,
                    stage,
                    ..Work::default()
                });
            }
        }
        let exit = whole(job)?;
        Ok(Work {
            stage: Some(self.stage_of_whole(&front, &exit, job.dir())),
            ..exit.into()
        })
    }

    fn stage_of_whole(&self, front: &Front, whole: &Exit, dir: &Utf8Path) -> Stage {
        let millis_after = whole.cpu_millis.saturating_sub(front.millis);
        match without_counts(&whole.log).strip_prefix(&front.log) {
            Some(late_log) => self.stage(front, millis_after, late_log, dir),
            None => Stage {
                millis_before: front.millis,
                millis_after,
                ..Stage::default()
            },
        }
    }

    fn stage(&self, front: &Front, millis_after: u64, late_log: &str, dir: &Utf8Path) -> Stage {
        let anchors = anchors::of(late_log, dir);
        Stage {
            key: front.key.filter(|_| anchors.is_some()),
            millis_before: front.millis,
            millis_after,
            late_log: late_log.to_owned(),
            late_anchors: anchors.unwrap_or_default(),
            late_inputs: self.diagnostic_pragmas(front, dir),
        }
    }

    /// The project's files in which a pragma could turn a message of the back end on or off.
    fn diagnostic_pragmas(&self, front: &Front, dir: &Utf8Path) -> Digest {
        let is_own =
            |name: &&String| !is_system(name, &self.system_dirs) && !name.ends_with(".pch");
        let mut digests = String::new();
        for header in front.headers.iter().filter(is_own) {
            let text = std::fs::read(dir.join(header)).unwrap_or_default();
            if BACK_END_WARNINGS
                .split_whitespace()
                .any(|group| search::contains(&text, group))
            {
                digests += &Digest::of(&text).to_string();
            }
        }
        Digest::of(digests.as_bytes())
    }

    /// `None` if the driver would do anything but compile, and perhaps link.
    fn ask(&self, job: &mut dyn Job, command: &[String]) -> Option<Parts> {
        let jobs = DriverCommands::ask(command, job.dir(), job.output().parent()?).ok()?;
        let compiler = jobs.frontends().next()?;
        let has = |options: &str| {
            options
                .split_whitespace()
                .any(|option| compiler.iter().any(|word| word.starts_with(option)))
        };
        if jobs.commands.len() != 1 + usize::from(self.links)
            || !jobs.errors.is_empty()
            || has(NOT_KEYED_BY_IR)
        {
            return None;
        }
        let [options @ .., dash_o, output, dash_x, _, _] = &compiler[..] else {
            return None;
        };
        let action = options
            .iter()
            .position(|word| word == "-emit-obj" || word == "-emit-llvm-bc")?;
        if dash_o != "-o" || dash_x != "-x" {
            return None;
        }

        let ir = job.side_file(".ll");
        let mut front = compiler.clone();
        front[options.len() + 1] = ir.to_string();
        front.splice(
            action..=action,
            words::owned(&["-emit-llvm", "-emit-llvm-uselists", "-disable-llvm-passes"]),
        );

        let mut back = Vec::new();
        if !has(NOT_RESUMED) && !options.iter().any(|word| word == "-ffp-contract=fast") {
            let object = if self.links {
                job.side_file(super::compile::OBJECT_SUFFIX).into()
            } else {
                output.clone()
            };
            back.push(
                [
                    without_front_end(options),
                    words::owned(&["-o", &object, "-x", "ir", ir.as_str()]),
                ]
                .concat(),
            );
            for linker in &jobs.commands[1..] {
                back.push(
                    linker
                        .iter()
                        .map(|word| if word == output { &object } else { word }.clone())
                        .collect(),
                );
            }
        }
        Some(Parts {
            driver_log: jobs.log,
            front,
            ir,
            back,
        })
    }
}

impl Parts {
    fn run_front(&self, job: &mut dyn Job) -> Result<Result<Front, Exit>> {
        let exit = job.run(&self.front)?;
        if exit.failure.is_some() {
            return Ok(Err(exit));
        }
        let digest = ir_digest::of_file(&self.ir)?;
        Ok(Ok(Front {
            key: digest
                .map(|digest| Digest::of(format!("{}{digest}", job.command_key()).as_bytes())),
            log: self.driver_log.clone() + &without_counts(&exit.log),
            millis: exit.cpu_millis,
            headers: job.listed()?,
        }))
    }

    /// Returns its time, or `None` if the compile must be done whole.
    fn run_back(&self, job: &mut dyn Job) -> Result<Option<u64>> {
        let mut millis = None;
        for command in &self.back {
            let exit = job.run_while_quiet(command)?;
            if exit.failure.is_some() || !exit.log.is_empty() {
                return Ok(None);
            }
            *millis.get_or_insert(0) += exit.cpu_millis;
        }
        Ok(millis)
    }
}

fn without_front_end(options: &[String]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), options.iter());
    while let Some(word) = words.next() {
        if FRONT_END_ONLY.contains(&word.as_str()) {
            words.next();
        } else if word != "-discard-value-names" {
            kept.push(word.clone());
        }
    }
    kept
}

/// Without clang's closing "2 warnings generated".
fn without_counts(log: &str) -> String {
    let is_count =
        |line: &&str| line.starts_with(|c: char| c.is_ascii_digit()) && line.contains(" generated");
    log.split_inclusive('\n')
        .filter(|line| !is_count(line))
        .collect()
}
