//! Looks for files and records each attempt. Errors and `cargo hip doctor` show the attempts, and
//! cargo watches them.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::toolchain::Version;

/// A part of a toolchain.
#[derive(Clone, Copy)]
pub enum Part {
    Headers,
    Compiler,
    DeviceLibraries,
    Runtime,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Headers => "headers",
            Self::Compiler => "compiler",
            Self::DeviceLibraries => "device libraries",
            Self::Runtime => "runtime",
        }
    }
}

/// One file that was looked for.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The name of the [`Part`] that the file belongs to.
    pub wanted: &'static str,
    pub path: Utf8PathBuf,
    pub found: bool,
}

pub struct Choice {
    pub path: Utf8PathBuf,
    /// The variable that named the path, or else the folder in which it was found.
    pub chosen_by: String,
}

impl Choice {
    pub fn found_at(path: Utf8PathBuf) -> Self {
        Self {
            chosen_by: path.to_string(),
            path,
        }
    }

    /// The error for a variable whose folder is not what it should be.
    pub fn is_not(&self, expected: &str) -> Error {
        bad_variable(&self.chosen_by, self.path.as_str(), expected)
    }
}

pub struct Search<'a> {
    pub env: &'a Env,
    pub memo_dir: Option<&'a Utf8Path>,
    pub tried: &'a mut Vec<Attempt>,
    pub warnings: &'a mut Vec<String>,
}

impl Search<'_> {
    /// Returns whether the file exists.
    pub fn try_file(&mut self, part: Part, path: &Utf8Path) -> bool {
        let found = path.is_file();
        self.tried.push(Attempt {
            wanted: part.name(),
            path: path.to_owned(),
            found,
        });
        found
    }

    /// The first of `dirs` that holds `file`.
    pub fn first_with(
        &mut self,
        part: Part,
        dirs: Vec<Utf8PathBuf>,
        file: &str,
    ) -> Option<Utf8PathBuf> {
        dirs.into_iter()
            .find(|dir| self.try_file(part, &dir.join(file)))
    }

    /// An error that lists the places where the part was not found.
    pub fn not_found(&self, part: Part, message: impl Into<String>) -> Error {
        let mut error = Error::new(message);
        for attempt in self.tried.iter() {
            if attempt.wanted == part.name() && !attempt.found {
                error = error.at(format_args!("tried {}", attempt.path));
            }
        }
        error
    }

    /// The folder that a variable names, if it is set. The folder must exist.
    pub fn folder_variable(&self, variable: &str) -> Result<Option<Choice>> {
        let Some(value) = self.env.get(variable)? else {
            return Ok(None);
        };
        let path = fsutil::normalize(&fsutil::absolute(Utf8Path::new(&value)));
        if !path.is_dir() {
            return Err(bad_variable(variable, &value, "a folder"));
        }
        Ok(Some(Choice {
            path,
            chosen_by: variable.to_owned(),
        }))
    }
}

pub fn bad_variable(variable: &str, value: &str, expected: &str) -> Error {
    Error::new(format!("{variable} is `{value}`, which is not {expected}"))
        .help(format!("correct {variable}, or unset it"))
}

/// The entries of `dir` whose names are `prefix` and then a version, from the highest version down.
pub fn newest_first(dir: &Utf8Path, prefix: &str) -> Vec<Utf8PathBuf> {
    let version = |path: &Utf8Path| Version::find_in(path.file_name()?.strip_prefix(prefix)?);
    let mut entries = fsutil::children(dir);
    entries.retain(|path| version(path).is_some());
    entries.sort_by_key(|path| std::cmp::Reverse(version(path)));
    entries
}

/// The folder above the one that holds `program`: `/opt/rocm` for `/opt/rocm/bin/hipcc`. Links are
/// resolved first.
pub fn install_prefix(program: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(fsutil::canonical(program).parent()?.parent()?.to_owned())
}
