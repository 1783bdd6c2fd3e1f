//! Cuts a compile in two at the front end's IR, using the commands that the driver would run.

use camino::Utf8PathBuf;

use super::ir_digest;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words;
use crate::graph::action::{Exit, Job};
use crate::graph::command::{Command, DepfileFormat};
use crate::toolchain::driver::DriverCommands;
use crate::toolchain::{log, tools};

/// With these, the back end reads or writes other files, or reports on itself.
const NOT_KEYED_BY_IR: &str = "-fsanitize -fprofile -fcoverage-mapping -ftest-coverage -coverage \
    -fmemory-profile -fxray -opt-record -ftime- -stack-usage -split-dwarf -fembed -fpass-plugin \
    -load -plugin -add-plugin -print-stats -stats-file -R -mlink-builtin-bitcode-postopt \
    -fbasic-block-sections -record-command-line -dwarf-debug-flags";
/// The back end reads these from the language's options, which a compile from IR does not have.
const NOT_RESUMED: &str = "-ffast-math -cl-fast -fno-builtin -ffreestanding -exception-model \
    -mthread-model --hipstdpar -flto -fopenmp";
/// Options of the front end, each with a value, that would act a second time.
const FRONT_END_ONLY: [&str; 6] = [
    "-mlink-builtin-bitcode",
    "-mlink-bitcode-file",
    "-include",
    "-include-pch",
    "-dependency-file",
    "-MT",
];
const STOP_AT_IR: [&str; 3] = ["-emit-llvm", "-emit-llvm-uselists", "-disable-llvm-passes"];

pub struct SplitCompile {
    driver_log: String,
    front: Command,
    ir: Utf8PathBuf,
    /// The compiler, then any linker. Empty if those would not give what a whole compile gives.
    back: Vec<Command>,
}

/// A front end that succeeded.
pub struct Front {
    /// `None` if the IR does not decide the output.
    pub key: Option<Digest>,
    pub log: String,
    pub millis: u64,
    pub headers: Vec<String>,
}

impl SplitCompile {
    /// `None` if the driver would do anything but compile and, with `links`, link.
    pub fn ask(job: &mut dyn Job, command: &Command, links: bool) -> Option<Self> {
        let driver = DriverCommands::ask(command, job.dir(), job.output()).ok()?;
        let compiler = driver.frontends().next()?;
        let has_any = |prefixes: &str| {
            let mut prefixes = prefixes.split_whitespace();
            prefixes.any(|prefix| compiler.iter().any(|word| word.starts_with(prefix)))
        };
        let expected_commands = if links { 2 } else { 1 };
        let is_plain = driver.commands.len() == expected_commands && driver.errors.is_empty();
        if !is_plain || has_any(NOT_KEYED_BY_IR) {
            return None;
        }
        let [options @ .., dash_o, output, dash_x, language, source] = &compiler[..] else {
            return None;
        };
        if dash_o != "-o" || dash_x != "-x" {
            return None;
        }
        let is_action = |word: &String| word == "-emit-obj" || word == "-emit-llvm-bc";
        let action = options.iter().position(is_action)?;

        let ir = job.side_file(".ll");
        let mut front = options.to_vec();
        front.splice(action..=action, words::owned(&STOP_AT_IR));
        let mut front = tools::command_from_words(&front);
        front.args(["-o", ir.as_str(), "-x", language, source]);

        let mut back = Vec::new();
        if !has_any(NOT_RESUMED) && !options.iter().any(|word| word == "-ffp-contract=fast") {
            // The driver's own name for the object is in a folder that is gone.
            let object = if links {
                job.side_file(tools::OBJECT_SUFFIX).into_string()
            } else {
                output.clone()
            };
            let mut generate = tools::command_from_words(&without_front_end(options));
            generate.args(["-o", &object, "-x", "ir", ir.as_str()]);
            back.push(generate);
            for linker in &driver.commands[1..] {
                back.push(with_word_replaced(linker, output, &object));
            }
        }
        Some(Self {
            driver_log: driver.log,
            front,
            ir,
            back,
        })
    }

    /// Whether the back end can start from the IR.
    pub fn can_resume(&self) -> bool {
        !self.back.is_empty()
    }

    /// The inner error is a front end that failed.
    pub fn run_front(&self, job: &mut dyn Job) -> Result<Result<Front, Exit>> {
        let exit = job.run(&self.front)?;
        if exit.failure.is_some() {
            return Ok(Err(exit));
        }
        let with_command = |ir| Digest::of(format!("{}{ir}", job.command_key()).as_bytes());
        Ok(Ok(Front {
            key: ir_digest::of_file(&self.ir)?.map(with_command),
            log: self.driver_log.clone() + &log::without_counts(&exit.log),
            millis: exit.cpu_millis,
            headers: job.read_depfile(DepfileFormat::Makefile)?,
        }))
    }

    /// Returns its time, or `None` if the compile must be done whole.
    pub fn run_back(&self, job: &mut dyn Job) -> Result<Option<u64>> {
        if !self.can_resume() {
            return Ok(None);
        }
        let mut millis = 0;
        for command in &self.back {
            let exit = job.run_while_quiet(command)?;
            if exit.failure.is_some() || !exit.log.is_empty() {
                return Ok(None);
            }
            millis += exit.cpu_millis;
        }
        Ok(Some(millis))
    }
}

fn without_front_end(options: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = options.iter();
    while let Some(word) = words.next() {
        if FRONT_END_ONLY.contains(&word.as_str()) {
            words.next();
        } else if word != "-discard-value-names" {
            kept.push(word.clone());
        }
    }
    kept
}

fn with_word_replaced(words: &[String], old: &str, new: &str) -> Command {
    let mut words = words.to_vec();
    for word in words.iter_mut().filter(|word| *word == old) {
        *word = new.to_owned();
    }
    tools::command_from_words(&words)
}
