//! The command line for one of cargo's verbs. `--offload-arch` is removed, and every other word
//! reaches cargo unchanged.

use std::ffi::OsString;

use anyhow::{Result, bail};
use lexopt::Arg::{Long, Short, Value};

/// How far a verb takes the build.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Check,
    Link,
    Run,
}

const VERBS: [(&str, Stage); 13] = [
    ("check", Stage::Check),
    ("c", Stage::Check),
    ("clippy", Stage::Check),
    ("doc", Stage::Check),
    ("d", Stage::Check),
    ("build", Stage::Link),
    ("b", Stage::Link),
    ("install", Stage::Link),
    ("run", Stage::Run),
    ("r", Stage::Run),
    ("test", Stage::Run),
    ("t", Stage::Run),
    ("bench", Stage::Run),
];
const ARCH_OPTION: &str = "--offload-arch";
/// Cargo's options that can come before the verb and take the next word as their value.
const GLOBAL_OPTIONS_WITH_VALUE: [&str; 3] = ["--color", "--config", "-Z"];

fn stage_of(verb: &str) -> Option<Stage> {
    let entry = VERBS.iter().find(|(name, _)| *name == verb);
    entry.map(|(_, stage)| *stage)
}

#[derive(Debug)]
pub struct Invocation {
    pub verb: String,
    /// The values of `--offload-arch`. Each may be a list.
    pub archs: Vec<String>,
    /// The words that cargo gets after the verb.
    pub arguments: Vec<OsString>,
    pub options: CargoOptions,
}

impl Invocation {
    pub fn new(verb: &str, archs: &[String], arguments: Vec<OsString>) -> Self {
        Self {
            verb: verb.to_owned(),
            archs: archs.to_vec(),
            options: CargoOptions::read(&arguments),
            arguments,
        }
    }

    /// Returns `None` if the words name none of cargo's verbs.
    pub fn parse(words: &[OsString]) -> Result<Option<Self>> {
        let mut verb = None;
        let mut archs = Vec::new();
        let mut arguments = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            if let Some((ARCH_OPTION, list)) = text.split_once('=') {
                archs.push(arch_list(Some(list))?);
            } else if text == ARCH_OPTION {
                archs.push(arch_list(words.next().and_then(|list| list.to_str()))?);
            } else if text == "--" {
                arguments.push(word.clone());
                arguments.extend(words.by_ref().cloned());
            } else if verb.is_some() {
                arguments.push(word.clone());
            } else if stage_of(text).is_some() {
                verb = Some(text);
            } else if text == "help" {
                arguments.push("--help".into());
            } else if text.starts_with('-') {
                arguments.push(word.clone());
                if GLOBAL_OPTIONS_WITH_VALUE.contains(&text) {
                    arguments.extend(words.next().cloned());
                }
            } else {
                return Ok(None);
            }
        }
        Ok(verb.map(|verb| Self::new(verb, &archs, arguments)))
    }

    pub fn links_programs(&self) -> bool {
        stage_of(&self.verb) != Some(Stage::Check)
    }

    /// Whether cargo goes on to start a program, which then shares its stderr.
    pub fn starts_a_program(&self) -> bool {
        stage_of(&self.verb) == Some(Stage::Run) && !self.options.no_run
    }
}

fn arch_list(value: Option<&str>) -> Result<String> {
    match value {
        Some(list) if !list.trim().is_empty() && !list.starts_with('-') => Ok(list.to_owned()),
        _ => bail!(
            "{ARCH_OPTION} needs a value\n  \
             help: name a GPU architecture, as in `{ARCH_OPTION} gfx90a`"
        ),
    }
}

/// The few of cargo's options that `cargo hip` also acts on.
#[derive(Debug, Default)]
pub struct CargoOptions {
    pub help: bool,
    pub quiet: bool,
    pub verbose: bool,
    pub timings: bool,
    pub no_run: bool,
    pub color: Option<String>,
    pub manifest_path: Option<String>,
    /// The `--path` of `cargo install`.
    pub install_path: Option<String>,
    pub target_dir: Option<String>,
    /// Each is `KEY=VALUE` or the path of a file.
    pub config: Vec<String>,
}

impl CargoOptions {
    /// Never fails: cargo reports a bad command line itself.
    fn read(arguments: &[OsString]) -> Self {
        let value = |parser: &mut lexopt::Parser| parser.value().ok()?.into_string().ok();
        let mut options = Self::default();
        let mut parser = lexopt::Parser::from_args(arguments);
        loop {
            match parser.next() {
                Ok(None) => return options,
                Ok(Some(argument)) => match argument {
                    Short('h') | Long("help") => options.help = true,
                    Short('q') | Long("quiet") => options.quiet = true,
                    Short('v') | Long("verbose") => options.verbose = true,
                    Long("timings") => options.timings = true,
                    Long("no-run") => options.no_run = true,
                    Long("color") => options.color = value(&mut parser),
                    Long("manifest-path") => options.manifest_path = value(&mut parser),
                    Long("path") => options.install_path = value(&mut parser),
                    Long("target-dir") => options.target_dir = value(&mut parser),
                    Long("config") => options.config.extend(value(&mut parser)),
                    Short('r') | Long(_) | Value(_) => {}
                    // The rest of the word is this option's value, as in `-pquux`.
                    Short(_) => drop(parser.optional_value()),
                },
                // An option had an `=VALUE` that was not asked for. The parser has skipped it.
                Err(_) => {}
            }
        }
    }

    /// Whether `--config` sets `build.rustc-wrapper`, or names a file that could.
    pub fn may_name_rustc_wrapper(&self) -> bool {
        let may_name =
            |setting: &String| setting.contains("rustc-wrapper") || !setting.contains('=');
        self.config.iter().any(may_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Option<Invocation>> {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn takes_out_the_archs_and_keeps_the_rest_in_order() {
        let line = "--color never run --offload-arch a -rq --offload-arch=b,c --bin x \
                    -- --offload-arch d -v";
        let invocation = parse(line).unwrap().unwrap();
        assert_eq!(invocation.verb, "run");
        assert_eq!(invocation.archs, ["a", "b,c"]);
        assert_eq!(
            invocation.arguments.join(" ".as_ref()),
            "--color never -rq --bin x -- --offload-arch d -v"
        );
        assert_eq!(invocation.options.color.as_deref(), Some("never"));
        assert!(invocation.options.quiet && !invocation.options.verbose);
    }

    #[test]
    fn a_value_is_not_read_as_options() {
        let line =
            "build -pquux -Fhv --features=-q --timings=html --config a=1 --config=b=2 --path";
        let options = parse(line).unwrap().unwrap().options;
        assert!(options.timings && !options.quiet && !options.help && !options.verbose);
        assert_eq!(options.config, ["a=1", "b=2"]);
        assert_eq!(options.install_path, None);
    }

    #[test]
    fn leaves_our_own_commands_alone() {
        for line in [
            "new build",
            "inspect --offload-arch gfx90a",
            "--help",
            "--color never plan",
            "help new",
        ] {
            assert!(parse(line).unwrap().is_none(), "{line}");
        }
        assert!(parse("build --offload-arch --release").is_err());
    }
}
