//! A command line for cargo. `--offload-arch` is taken out, and every other word is kept.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Result, bail};
use hip_build::__private::protocol::layout::ARCH_VARIABLE;

use super::ask::{self, cargo_command};
use super::configuration::{self, Configuration};
use super::options::CargoOptions;

const ARCH_OPTION: &str = "--offload-arch";
/// The options that can come before the verb and take the next word as their value.
const LEADING_OPTIONS_WITH_VALUE: [&str; 6] =
    ["--color", "--config", "--explain", "-C", "-Z", ARCH_OPTION];

/// The words after `cargo hip`, split at the first that is no option.
#[derive(Clone, Debug, Default)]
pub struct CommandLine {
    pub leading: Vec<OsString>,
    pub verb: Option<OsString>,
    pub rest: Vec<OsString>,
}

impl CommandLine {
    pub fn split(words: &[OsString]) -> Self {
        let mut line = Self::default();
        let mut words = words.iter().cloned();
        while let Some(word) = words.next() {
            if !is_option(&word) {
                line.verb = Some(word);
                break;
            }
            let has_value = LEADING_OPTIONS_WITH_VALUE.iter().any(|it| word == *it);
            line.leading.push(word);
            if has_value {
                line.leading.extend(words.next());
            }
        }
        line.rest = words.collect();
        line
    }

    pub fn verb_text(&self) -> &str {
        let verb = self.verb.as_deref().and_then(OsStr::to_str);
        verb.unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub leading: Vec<OsString>,
    pub verb: Option<OsString>,
    /// The words after the verb that are meant for cargo.
    pub arguments: Vec<OsString>,
    /// The words that cargo passes on, with the `--` before them if there is one.
    pub passed_on: Vec<OsString>,
    /// The values of `--offload-arch`. Each may be a list.
    pub archs: Vec<String>,
}

impl Invocation {
    pub fn of(line: CommandLine) -> Result<Self> {
        let mut arguments = line.rest.clone();
        let end = match line.verb_text() {
            "run" => start_of_programs_words(&arguments),
            _ => arguments.iter().position(|word| word == "--"),
        };
        let passed_on = arguments.split_off(end.unwrap_or(arguments.len()));
        let mut leading = line.leading;
        let mut lists = take_option(&mut leading, ARCH_OPTION);
        lists.extend(take_option(&mut arguments, ARCH_OPTION));
        // If a `--config` follows the verb, cargo ignores those before it.
        if !CargoOptions::read(&arguments).config.is_empty() {
            take_option(&mut leading, "--config");
        }
        Ok(Self {
            leading,
            verb: line.verb,
            arguments,
            passed_on,
            archs: lists.iter().map(arch_list).collect::<Result<_>>()?,
        })
    }

    pub fn has_verb(&self, verb: &str) -> bool {
        self.verb.as_ref().is_some_and(|it| it == verb)
    }

    pub fn options(&self) -> CargoOptions {
        let mut options = CargoOptions::read(&[&self.leading[..], &self.arguments].concat());
        options.is_install = self.has_verb("install");
        options
    }

    /// Adds a `--config` that outranks the user's.
    pub fn configure(&mut self, key: &str, value: &str) {
        // Ours would displace those before the verb.
        move_config(&mut self.leading, &mut self.arguments);
        let setting = format!("--config={key}={}", configuration::quoted(value));
        self.arguments.push(setting.into());
    }

    /// Has `--offload-arch` win over a forced entry in `[env]`.
    pub fn insist_on_archs(&mut self, configuration: &Configuration) {
        if !self.archs.is_empty() && configuration.forces(ARCH_VARIABLE) {
            self.configure(&format!("env.{ARCH_VARIABLE}.value"), &self.archs.join(","));
        }
    }

    /// Cargo's own command, for the archs that were asked for.
    pub fn command(&self) -> Command {
        let mut cargo = cargo_command();
        cargo.args(&self.leading).args(&self.verb);
        cargo.args(&self.arguments).args(&self.passed_on);
        if !self.archs.is_empty() {
            cargo.env(ARCH_VARIABLE, self.archs.join(","));
        }
        cargo
    }
}

fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_encoded_bytes().starts_with(b"-")
}

/// `cargo run` gives the program every word from the first that is neither an option nor an
/// option's value. Only cargo knows which options have values.
fn start_of_programs_words(words: &[OsString]) -> Option<usize> {
    let is_programs = |index: &usize| {
        if words[*index] == "--" {
            return true;
        }
        let mut so_far = words[..=*index].to_vec();
        take_option(&mut so_far, ARCH_OPTION);
        !is_option(&words[*index]) && !ask::run_takes_options_after(&so_far)
    };
    (0..words.len()).find(is_programs)
}

/// Removes each use of a long option, and returns the values. A missing value is empty.
pub fn take_option(words: &mut Vec<OsString>, name: &str) -> Vec<OsString> {
    let mut values = Vec::new();
    let mut all = std::mem::take(words).into_iter();
    while let Some(word) = all.next() {
        match word.to_str().and_then(|text| text.split_once('=')) {
            Some((option, value)) if option == name => values.push(value.into()),
            _ if word == name => values.push(all.next().unwrap_or_default()),
            _ => words.push(word),
        }
    }
    values
}

/// Takes each `--config` from before the verb, and puts it first after the verb.
pub fn move_config(leading: &mut Vec<OsString>, rest: &mut Vec<OsString>) {
    let settings = take_option(leading, "--config").into_iter();
    rest.splice(..0, settings.flat_map(|it| ["--config".into(), it]));
}

fn arch_list(value: &OsString) -> Result<String> {
    match value.to_str() {
        Some(list) if !list.trim().is_empty() && !list.starts_with('-') => Ok(list.to_owned()),
        _ => bail!(
            "{ARCH_OPTION} needs a value\n  \
             help: name a GPU architecture, as in `{ARCH_OPTION} gfx90a`"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Invocation> {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        Invocation::of(CommandLine::split(&words))
    }

    fn joined(words: &[OsString]) -> OsString {
        words.join(" ".as_ref())
    }

    #[test]
    fn takes_out_the_archs_and_keeps_the_rest_in_order() {
        let line = "--color never --offload-arch a test x -rq --offload-arch=b,c --bin x \
                    -- --offload-arch d -v";
        let invocation = parse(line).unwrap();
        assert_eq!(invocation.archs, ["a", "b,c"]);
        let words: Vec<OsString> = invocation.command().get_args().map(Into::into).collect();
        assert_eq!(
            joined(&words),
            "--color never test x -rq --bin x -- --offload-arch d -v"
        );
        assert!(invocation.options().quiet && !invocation.options().verbose);
        assert!(parse("build --offload-arch --release").is_err());
    }

    #[test]
    fn any_options_of_run_end_where_the_programs_words_start() {
        let options = [
            "-r",
            "-qF a",
            "--bin b",
            "-j -1",
            "--locked",
            "-pc",
            "--target=d",
        ];
        let programs = ["in.png -h", "- -v", "x --offload-arch y", "-- -q", "a -- b"];
        for seed in 0..30 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut own: Vec<&str> = options.into_iter().filter(|_| rng.bool()).collect();
            rng.shuffle(&mut own);
            let expected = own.join(" ");
            own.insert(rng.usize(..=own.len()), "--offload-arch gfx90a");
            let program = rng.choice(programs).unwrap();

            let invocation = parse(&format!("run {} {program}", own.join(" "))).unwrap();
            assert_eq!(joined(&invocation.arguments), *expected, "seed {seed}");
            assert_eq!(joined(&invocation.passed_on), program, "seed {seed}");
            assert_eq!(invocation.archs, ["gfx90a"], "seed {seed}");
        }
    }

    #[test]
    fn our_setting_comes_last_and_displaces_none() {
        let mut invocation = parse("--config a=1 -q --config=b=2 build").unwrap();
        invocation.configure("c", "a \"b\"\\");
        assert_eq!(invocation.leading, ["-q"]);
        let settings = invocation.options().config;
        assert_eq!(settings[..2], ["a=1", "b=2"]);
        let ours: toml_edit::DocumentMut = settings[2].parse().unwrap();
        assert_eq!(ours["c"].as_str(), Some("a \"b\"\\"));
    }
}
