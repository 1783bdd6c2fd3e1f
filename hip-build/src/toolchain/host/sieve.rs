//! Sorts flags that were written for HIP by whether a host source's compiler takes them.

use std::collections::{BTreeMap, BTreeSet};

use super::compiler::HostCompiler;
use super::trial::{Trial, language_word};
use crate::base::error::Result;
use crate::base::os;
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::package::Package;
use crate::toolchain::driver::{DriverCommands, QUESTION_FLAGS};
use crate::toolchain::{Toolchain, flags};

/// Parts of flags that clang hands on for plain code too, where they change nothing but messages.
const HARMLESS: [&str; 7] = [
    "gpulib",
    "offload",
    "fp-atomics",
    "-fatomic-",
    "diagnostics",
    "error-limit",
    "-Rpass",
];

/// What became of the flags that have no kind of their own, in all languages.
#[derive(Default)]
pub struct Outcomes {
    taken: BTreeSet<Kind>,
    /// Those that were refused, and are not only about the GPU or about warnings.
    missed: BTreeSet<Kind>,
}

impl Outcomes {
    /// A flag that only one language's compiler takes is for that language.
    pub fn warning_for(&self, flag: &Flag) -> Option<String> {
        let is_lost = self.missed.contains(&flag.kind) && !self.taken.contains(&flag.kind);
        (is_lost && flag.reaches(None)).then(|| {
            format!(
                "`{}` ({}) does not reach the host sources, whose compiler refuses it: move it to \
                 an override for the HIP sources, or name a clang in CC and CXX",
                flags::words(flag).join(" "),
                flag.origin
            )
        })
    }
}

pub struct Sieve<'a> {
    compiler: &'a HostCompiler,
    toolchain: &'a Toolchain,
    package: &'a Package,
    outcomes: &'a mut Outcomes,
    /// What the compiler prints with some flags, or `None` if it fails.
    logs: BTreeMap<Vec<Kind>, Option<String>>,
    /// How HIP's clang would compile a host source with some flags.
    clangs_commands: BTreeMap<Vec<Kind>, Vec<Vec<String>>>,
}

impl<'a> Sieve<'a> {
    pub fn new(
        compiler: &'a HostCompiler,
        toolchain: &'a Toolchain,
        package: &'a Package,
        outcomes: &'a mut Outcomes,
    ) -> Self {
        Self {
            compiler,
            toolchain,
            package,
            outcomes,
            logs: BTreeMap::new(),
            clangs_commands: BTreeMap::new(),
        }
    }

    /// Those of `layer` that the compiler takes without a word, after the flags in `earlier`.
    pub fn sift(&mut self, earlier: &[Flag], layer: Vec<Flag>) -> Result<Vec<Flag>> {
        let mut is_taken = Vec::new();
        for flag in &layer {
            is_taken.push(flag.other_words().is_empty() || self.takes(flag)?);
        }
        // One flag may need another, as `-Werror=format-security` needs `-Wformat`.
        for (index, flag) in layer.iter().enumerate() {
            if !is_taken[index] {
                let without = deciding(earlier, &layer, &is_taken);
                is_taken[index] = true;
                let with = deciding(earlier, &layer, &is_taken);
                is_taken[index] = self.is_silent(&without, &with)?;
                if !is_taken[index] && self.is_missed(flag, &without, &with)? {
                    self.outcomes.missed.insert(flag.kind.clone());
                }
            }
        }
        let taken: Vec<Flag> = marked(&layer, &is_taken).cloned().collect();
        self.outcomes.taken.extend(flags::kinds(&taken));
        Ok(taken)
    }

    /// Whether the compiler takes the flag on its own.
    pub fn takes(&mut self, flag: &Flag) -> Result<bool> {
        let defaults = &self.compiler.defaults;
        self.is_silent(defaults, &[defaults, std::slice::from_ref(flag)].concat())
    }

    fn is_silent(&mut self, without: &[Flag], with: &[Flag]) -> Result<bool> {
        let log = self.log(with)?;
        Ok(log.is_some() && log == self.log(without)?)
    }

    fn log(&mut self, flags: &[Flag]) -> Result<Option<String>> {
        let key = flags::kinds(flags);
        if !self.logs.contains_key(&key) {
            let trial = Trial::run(self.compiler, flags, &[], self.package)?;
            let log = trial.succeeded.then_some(trial.log);
            self.logs.insert(key.clone(), log);
        }
        Ok(self.logs[&key].clone())
    }

    /// Whether the flag was given for the host, or clang would compile plain code otherwise with it.
    fn is_missed(&mut self, flag: &Flag, without: &[Flag], with: &[Flag]) -> Result<bool> {
        if flag.scope == Scope::Host {
            return Ok(true);
        }
        if !flags::is_opaque(flag) || HARMLESS.iter().any(|part| flags::mentions(flag, part)) {
            return Ok(false);
        }
        let commands = self.clangs_commands(with)?;
        Ok(!commands.is_empty() && commands != self.clangs_commands(without)?)
    }

    fn clangs_commands(&mut self, flags: &[Flag]) -> Result<Vec<Vec<String>>> {
        let key = flags::kinds(flags);
        if !self.clangs_commands.contains_key(&key) {
            // cc's own flags and those of CFLAGS may be only GCC's.
            let for_clang = flags.iter().filter(|it| !self.compiler.is_own(it));
            let mut question = self.toolchain.command().with(QUESTION_FLAGS);
            question.args(for_clang.flat_map(flags::args));
            question.args(["-x", language_word(self.compiler), "-c", os::NULL_DEVICE]);
            let scratch = self.package.work_dir().join("probe");
            let answer = DriverCommands::ask(&question, &self.package.dir, &scratch)?;
            let commands = answer.frontends().cloned().collect();
            self.clangs_commands.insert(key.clone(), commands);
        }
        Ok(self.clangs_commands[&key].clone())
    }
}

/// The flags so far on which it may depend whether another is taken.
fn deciding(earlier: &[Flag], layer: &[Flag], is_taken: &[bool]) -> Vec<Flag> {
    let decides = |flag: &&Flag| {
        matches!(
            flag.kind,
            Kind::Other(_) | Kind::Standard(_) | Kind::OptLevel(_)
        )
    };
    let all = earlier.iter().chain(marked(layer, is_taken));
    all.filter(decides).cloned().collect()
}

fn marked<'f>(flags: &'f [Flag], marks: &[bool]) -> impl Iterator<Item = &'f Flag> {
    let pairs = flags.iter().zip(marks);
    pairs.filter_map(|(flag, is_marked)| is_marked.then_some(flag))
}
