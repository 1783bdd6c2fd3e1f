//! Has lld say which libraries and scripts a device link read.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::Result;
use crate::base::{fsutil, search};
use crate::exec::depfile;
use crate::graph::action::Job;
use crate::graph::command::{Arg, DepfileFormat, Value};
use crate::toolchain::archives;

const LIST_SUFFIX: &str = ".inputs";
/// With one of these, lld reads a file that no word names whole.
const SEARCHING_OPTIONS: [&str; 3] = ["-l", "--library=", "-T"];

#[derive(Debug)]
pub struct LinkInputs {
    /// Where lld looks for libraries and scripts, after the working folder.
    dirs: Vec<Utf8PathBuf>,
    /// It holds what the unit's own steps made.
    unit_dir: Utf8PathBuf,
}

impl LinkInputs {
    /// `None` if the link is known to read nothing but the unit's code. `from_driver` are the
    /// options that the driver gives lld, and `own` are the user's.
    pub fn of(
        from_driver: &[String],
        own: &[&str],
        names_files: bool,
        unit_dir: Utf8PathBuf,
    ) -> Option<Self> {
        let searches = |word: &String| SEARCHING_OPTIONS.iter().any(|it| word.starts_with(it));
        if own.is_empty() && !names_files && !from_driver.iter().any(searches) {
            return None;
        }
        let mut words = from_driver
            .iter()
            .map(String::as_str)
            .chain(own.iter().copied());
        let mut dirs = Vec::new();
        while let Some(word) = words.next() {
            let long = word.trim_start_matches('-').strip_prefix("library-path");
            match long.or(word.strip_prefix("-L")) {
                Some("") => dirs.extend(words.next().map(Into::into)),
                Some(dir) => dirs.push(dir.trim_start_matches('=').into()),
                None => {}
            }
        }
        Some(Self { dirs, unit_dir })
    }

    /// The option of lld that writes the list.
    pub fn option() -> Arg {
        Value::SideFile(LIST_SUFFIX).with_prefix("--dependency-file=")
    }

    /// What the job's link read, and where another file would have been read instead.
    pub fn read(&self, job: &mut dyn Job) -> Result<Listed> {
        let text = fsutil::read_text(&job.side_file(LIST_SUFFIX))?;
        // The rule's target may have a colon, and empty rules follow it.
        let rule = text.split("\n\n").next().unwrap_or_default();
        let prerequisites = rule.split_once(": \\\n").map_or("", |(_, rest)| rest);
        let args = &job.command()?.args;
        let mut listed = Listed::default();
        let (mut found, mut dirs) = (Vec::new(), self.dirs.clone());
        for name in depfile::parse(&format!("x:{prerequisites}"), DepfileFormat::Makefile) {
            let name = Utf8PathBuf::from(name);
            let path = job.dir().join(&name);
            let is_known = args
                .iter()
                .any(|arg| arg.value == Value::Input(name.clone()));
            if path.starts_with(&self.unit_dir) || is_drivers_object(&path) {
                continue;
            }
            dirs.extend(dirs_of_script(&std::fs::read(&path).unwrap_or_default()));
            if is_known {
                continue;
            }
            if !path.exists() {
                listed.missing = Some(name.clone());
            }
            listed.paths.extend(archives::thin_members(&path));
            listed.paths.push(path);
            found.push(name);
        }
        let rivals = found.iter().flat_map(|name| rivals(name, &dirs));
        listed.paths.extend(rivals.map(|it| job.dir().join(it)));
        listed.paths.sort();
        listed.paths.dedup();
        Ok(listed)
    }
}

/// The paths that lld may have tried before it found `found`.
fn rivals(found: &Utf8Path, dirs: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    let mut names = Vec::from_iter(found.file_name().map(Utf8PathBuf::from));
    names.extend(found.is_relative().then(|| found.to_owned()));
    for dir in dirs {
        let dir = dir.strip_prefix(".").unwrap_or(dir);
        names.extend(found.strip_prefix(dir).map(Utf8Path::to_owned));
    }
    if matches!(found.extension(), Some("a" | "so")) {
        let both_kinds = |name: &Utf8PathBuf| ["a", "so"].map(|it| name.with_extension(it));
        names = names.iter().flat_map(both_kinds).collect();
    }
    let in_dirs = dirs
        .iter()
        .flat_map(|dir| names.iter().map(|name| dir.join(name)));
    in_dirs.chain(names.iter().cloned()).collect()
}

/// The folders that a linker script adds to the search. lld does not list them.
fn dirs_of_script(text: &[u8]) -> Vec<Utf8PathBuf> {
    const COMMAND: &str = "SEARCH_DIR";
    let dir_at = |at: usize| {
        let rest = text[at + COMMAND.len()..].trim_ascii_start();
        let rest = rest.strip_prefix(b"(")?.trim_ascii_start();
        let name = match rest.strip_prefix(b"\"") {
            Some(quoted) => quoted.split(|&byte| byte == b'"').next()?,
            None => rest.split(|&byte| byte == b')').next()?.trim_ascii_end(),
        };
        Some(std::str::from_utf8(name).ok()?.into())
    };
    let commands = search::positions(text, COMMAND).into_iter();
    commands.filter_map(dir_at).collect()
}

#[derive(Default)]
pub struct Listed {
    pub paths: Vec<Utf8PathBuf>,
    /// A file in the list that does not exist.
    pub missing: Option<Utf8PathBuf>,
}

/// The driver links an object in a temporary folder, and removes it.
fn is_drivers_object(path: &Utf8Path) -> bool {
    matches!(path.extension(), Some("o" | "bc")) && !path.exists()
}
