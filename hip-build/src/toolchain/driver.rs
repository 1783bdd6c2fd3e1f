//! What `clang -###` says it would run.

use camino::{Utf8Path, Utf8PathBuf};

use super::Version;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, words};
use crate::exec::process;

#[derive(Debug, Default)]
pub struct DriverCommands {
    /// The line that names the compiler, with its vendor and revision.
    pub banner: String,
    pub config_files: Vec<Utf8PathBuf>,
    pub commands: Vec<Vec<String>>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The warnings as they were printed.
    pub log: String,
}

impl DriverCommands {
    /// The driver makes its temporary files even when it runs nothing, so they go in a folder under `scratch_dir`.
    pub fn ask(command: &[String], dir: &Utf8Path, scratch_dir: &Utf8Path) -> Result<Self> {
        let temporary = fsutil::scratch_beside(&scratch_dir.join("probe"));
        fsutil::create_dir(&temporary)?;
        let command = [command, &["-###".into()]].concat();
        let finished = process::run(
            &command,
            &[("TMPDIR".into(), temporary.to_string())],
            dir,
            &temporary.join("probe"),
            None,
        );
        let _ = std::fs::remove_dir_all(&temporary);
        let finished = finished?;
        let jobs = Self::parse(&finished.log);
        if jobs.banner.is_empty() && jobs.errors.is_empty() {
            return Err(Error::new(format!(
                "{} does not answer as clang does ({})",
                command[0], finished.status
            ))
            .after(&finished.log)
            .help("set HIPCXX to the clang++ of a HIP installation"));
        }
        Ok(jobs)
    }

    fn parse(text: &str) -> Self {
        let mut jobs = Self::default();
        for line in text.lines() {
            if line.starts_with(" \"") {
                jobs.commands.extend(words::split(line));
            } else if let Some(path) = line.strip_prefix("Configuration file: ") {
                jobs.config_files.push(path.into());
            } else if let Some((_, message)) = line.split_once("error: ") {
                jobs.errors.push(message.into());
            } else if let Some((_, message)) = line.split_once("warning: ") {
                jobs.warnings.push(message.into());
                jobs.log.extend([line, "\n"]);
            } else if line.contains("clang version ") {
                jobs.banner = line.into();
            }
        }
        jobs.errors.dedup();
        jobs
    }

    pub fn version(&self) -> Version {
        self.banner
            .split_once("clang version ")
            .and_then(|(_, rest)| Version::find_in(rest))
            .unwrap_or_default()
    }

    /// The commands whose program's name holds `name`.
    pub fn running<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Vec<String>> {
        self.commands.iter().filter(move |command| {
            Utf8Path::new(&command[0])
                .file_name()
                .is_some_and(|file| file.contains(name))
        })
    }

    pub fn frontends(&self) -> impl Iterator<Item = &Vec<String>> {
        self.commands
            .iter()
            .filter(|command| command.get(1).is_some_and(|word| word == "-cc1"))
    }
}

/// Each word that follows `option` in a command.
pub fn values<'a>(command: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    command
        .windows(2)
        .filter(move |pair| pair[0] == option)
        .map(|pair| pair[1].as_str())
}
