//! A header, as an `#include` line finds it.

use std::rc::Rc;

use camino::Utf8PathBuf;

use crate::toolchain::pch::directives::Directives;

/// The standard headers that have an effect each time they are included.
const UNGUARDED: [&str; 2] = ["<assert.h>", "<cassert>"];

#[derive(Clone, Debug)]
pub struct Header {
    /// For a project header, its path as the compiler would spell it. For any other, `<name>`.
    pub name: String,
    /// What follows `#include` to read it from another folder, with its quotes or brackets.
    pub argument: String,
    /// `None` if it is not the project's.
    pub file: Option<Rc<ProjectFile>>,
}

#[derive(Debug)]
pub struct ProjectFile {
    /// With links resolved.
    pub path: Utf8PathBuf,
    /// The user has listed it under `precompile`.
    pub is_named: bool,
    pub(super) size: usize,
    pub(super) directives: Directives,
}

impl Header {
    /// The same for every spelling of one file.
    pub fn identity(&self) -> &str {
        match &self.file {
            Some(file) => file.path.as_str(),
            None => &self.name,
        }
    }

    /// Its name in messages.
    pub fn label(&self) -> &str {
        match self.file {
            Some(_) => self.name.trim_start_matches("./"),
            None => without_delimiters(&self.name),
        }
    }

    pub fn is_named(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_named)
    }

    /// The macro of its include guard.
    pub fn guard(&self) -> Option<&str> {
        self.file.as_ref()?.directives.guard.as_deref()
    }

    /// Whether including it again should do nothing. The compiler is asked before that is relied
    /// on.
    pub fn looks_guarded(&self) -> bool {
        match &self.file {
            Some(file) => file.directives.is_guarded,
            None => !UNGUARDED.contains(&self.name.as_str()),
        }
    }

    /// Whether its path can be written in an `#include` line and in a prefix map. Neither has
    /// escapes.
    pub fn can_be_spelled(&self) -> bool {
        !without_delimiters(&self.argument).contains(['"', '\n', '\r', '\\', '='])
    }
}

/// Takes the quotes or angle brackets off.
fn without_delimiters(name: &str) -> &str {
    &name[1..name.len() - 1]
}
