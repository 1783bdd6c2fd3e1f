//! Finds the project file that an `#include` line names, in the order that the compiler searches.

use std::collections::HashMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::header::{Header, ProjectFile};
use crate::base::fsutil;
use crate::toolchain::pch::directives::{self, IncludeLine};

/// Where a compile looks for the project's headers. Paths are as the compiler gets them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// Searched first, and only for `#include "…"`.
    pub quoted_dirs: Vec<String>,
    pub dirs: Vec<String>,
    /// Headers that `-include` puts before the source.
    pub forced: Vec<String>,
}

pub struct Resolver<'a> {
    files: Files<'a>,
    search: Search,
    /// What each file includes, under `search`.
    included: HashMap<String, Rc<Vec<Header>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(working_dir: &'a Utf8Path, named: &'a [Utf8PathBuf]) -> Self {
        Self {
            files: Files {
                working_dir,
                named,
                by_name: HashMap::new(),
            },
            search: Search::default(),
            included: HashMap::new(),
        }
    }

    pub fn set_search(&mut self, search: &Search) {
        if self.search != *search {
            self.search = search.clone();
            self.included.clear();
        }
    }

    pub fn file(&mut self, name: &str) -> Option<Rc<ProjectFile>> {
        self.files.get(name)
    }

    /// The header that `-include name` finds.
    pub fn forced_header(&mut self, name: &str) -> Header {
        let line = IncludeLine {
            name: name.to_owned(),
            is_quoted: true,
            line: 0,
        };
        self.resolve(&line, ".")
    }

    /// The header for each of a file's includes, the leading ones first.
    pub fn included_by(&mut self, name: &str, file: &ProjectFile) -> Rc<Vec<Header>> {
        if let Some(known) = self.included.get(name) {
            return known.clone();
        }
        let dir = name.rsplit_once('/').map_or(".", |(dir, _)| dir);
        let lines = file.directives.leading.iter().chain(&file.directives.later);
        let headers: Rc<Vec<Header>> = Rc::new(lines.map(|line| self.resolve(line, dir)).collect());
        self.included.insert(name.to_owned(), headers.clone());
        headers
    }

    /// `own_dir` is the folder of the file that has the line.
    fn resolve(&mut self, line: &IncludeLine, own_dir: &str) -> Header {
        let name = &line.name;
        let mut argument = format!("<{name}>");
        let mut quoted_dirs: &[String] = &[];
        if line.is_quoted {
            let path = join(own_dir, name);
            if let Some(file) = self.files.get(&path) {
                return Header {
                    argument: format!("\"{}\"", self.files.working_dir.join(&path)),
                    name: path,
                    file: Some(file),
                };
            }
            argument = format!("\"{name}\"");
            quoted_dirs = &self.search.quoted_dirs;
        }
        for dir in quoted_dirs.iter().chain(&self.search.dirs) {
            let path = join(dir, name);
            if let Some(file) = self.files.get(&path) {
                return Header {
                    name: path,
                    argument,
                    file: Some(file),
                };
            }
        }
        Header {
            name: format!("<{name}>"),
            argument,
            file: None,
        }
    }
}

/// Joins paths as the compiler does, which keeps each `.` and `..`.
fn join(dir: &str, name: &str) -> String {
    if name.starts_with('/') {
        name.to_owned()
    } else {
        format!("{}/{name}", dir.trim_end_matches('/'))
    }
}

/// Reads each file once.
struct Files<'a> {
    working_dir: &'a Utf8Path,
    /// The headers listed under `precompile`, with links resolved.
    named: &'a [Utf8PathBuf],
    by_name: HashMap<String, Option<Rc<ProjectFile>>>,
}

impl Files<'_> {
    fn get(&mut self, name: &str) -> Option<Rc<ProjectFile>> {
        if let Some(known) = self.by_name.get(name) {
            return known.clone();
        }
        let file = self.read(name).map(Rc::new);
        self.by_name.insert(name.to_owned(), file.clone());
        file
    }

    fn read(&self, name: &str) -> Option<ProjectFile> {
        let path = self.working_dir.join(name);
        if !path.is_file() {
            return None;
        }
        let text = fsutil::read_text(&path).ok()?;
        let path = fsutil::canonical(&path);
        Some(ProjectFile {
            is_named: self.named.contains(&path),
            path,
            size: text.len(),
            directives: directives::read(&text),
        })
    }
}
