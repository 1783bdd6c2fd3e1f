//! The few of cargo's options that `cargo hip` also acts on. Cargo still gets them all.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use lexopt::Arg::{Long, Short, Value};

/// The options by which one of our own commands finds the project and its build directory.
#[derive(clap::Args)]
pub struct Location {
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The target directory
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
    /// A setting for cargo, or a file of them (repeatable)
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    config: Vec<OsString>,
    #[arg(short = 'Z', hide = true)]
    unstable: Vec<OsString>,
}

impl Location {
    pub fn words(&self) -> Vec<OsString> {
        let mut words: Vec<OsString> = Vec::new();
        let mut add = |option: &str, value: &OsStr| words.extend([option.into(), value.into()]);
        for (option, path) in [
            ("--manifest-path", &self.manifest_path),
            ("--target-dir", &self.target_dir),
        ] {
            if let Some(path) = path {
                add(option, path.as_os_str());
            }
        }
        for (option, values) in [("--config", &self.config), ("-Z", &self.unstable)] {
            for value in values {
                add(option, value);
            }
        }
        words
    }
}

#[derive(Clone, Debug, Default)]
pub struct CargoOptions {
    pub help: bool,
    pub quiet: bool,
    pub verbose: bool,
    pub timings: bool,
    pub keep_going: bool,
    pub color: Option<String>,
    /// The items of `--message-format`, in lower case.
    pub formats: Vec<String>,

    /// `-C`.
    pub directory: Option<PathBuf>,
    pub manifest_path: Option<PathBuf>,
    pub is_install: bool,
    pub install_path: Option<PathBuf>,
    pub target_dir: Option<PathBuf>,
    /// Each is `KEY=VALUE` or the path of a file.
    pub config: Vec<String>,
    /// The values of `-Z`.
    pub unstable: Vec<String>,

    pub packages: Vec<String>,
    pub whole_workspace: bool,
    pub excluded: Vec<String>,
    pub names_features: bool,
    pub profile: Option<String>,
    pub targets: Vec<String>,
}

impl CargoOptions {
    /// Never fails: cargo reports a bad command line itself.
    pub fn read(words: &[OsString]) -> Self {
        let path = |parser: &mut lexopt::Parser| parser.value().ok().map(PathBuf::from);
        let text = |parser: &mut lexopt::Parser| parser.value().ok()?.into_string().ok();
        let mut options = Self::default();
        let parser = &mut lexopt::Parser::from_args(words);
        loop {
            let argument = match parser.next() {
                Ok(Some(argument)) => argument,
                Ok(None) => return options,
                // An option had an `=VALUE` that was not asked for. The parser has skipped it.
                Err(_) => continue,
            };
            match argument {
                Short('h') | Long("help") => options.help = true,
                Short('q') | Long("quiet") => options.quiet = true,
                Short('v') | Long("verbose") => options.verbose = true,
                Long("timings") => options.timings = true,
                Long("keep-going") => options.keep_going = true,
                Long("color") => options.color = text(parser),
                Long("message-format") => {
                    let list = text(parser).unwrap_or_default().to_lowercase();
                    options.formats.extend(list.split(',').map(String::from));
                }
                Short('C') => options.directory = path(parser),
                Short('m') | Long("manifest-path") => options.manifest_path = path(parser),
                Long("path") => options.install_path = path(parser),
                Long("target-dir") => options.target_dir = path(parser),
                Long("config") => options.config.extend(text(parser)),
                Short('Z') => options.unstable.extend(text(parser)),
                Short('p') | Long("package") => options.packages.extend(text(parser)),
                Long("workspace" | "all") => options.whole_workspace = true,
                Long("exclude") => options.excluded.extend(text(parser)),
                Short('F') | Long("features" | "all-features" | "no-default-features") => {
                    options.names_features = true;
                    parser.optional_value();
                }
                Short('r') | Long("release") => options.profile = Some("release".into()),
                Long("profile") => options.profile = text(parser),
                Long("target") => options.targets.extend(text(parser)),
                Long(_) | Value(_) => {}
                // The rest of the word is this option's value, as in `-j2`.
                Short(_) => drop(parser.optional_value()),
            }
        }
    }

    pub fn has_format(&self, format: &str) -> bool {
        self.formats.iter().any(|it| it == format)
    }

    pub fn wants_json(&self) -> bool {
        self.formats.iter().any(|it| it.starts_with("json"))
    }

    /// The folder that cargo works in, which relative paths start from.
    pub fn working_dir(&self) -> PathBuf {
        let current = std::env::current_dir().unwrap_or_default();
        current.join(self.directory.clone().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_read_as_options() {
        let line = "-pquux -Fhv --features=-q --timings=html --config a=1 --config=b=2 -j2 --path";
        let options = CargoOptions::read(&line.split(' ').map(Into::into).collect::<Vec<_>>());
        assert!(options.timings && !options.quiet && !options.help && !options.verbose);
        assert_eq!(options.config, ["a=1", "b=2"]);
        assert_eq!(options.packages, ["quux"]);
        assert_eq!(options.install_path, None);
    }
}
