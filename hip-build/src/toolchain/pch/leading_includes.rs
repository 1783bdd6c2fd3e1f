//! A source's opening: the headers that it reads before anything else can change what they mean.
//!
//! It is followed through the project's own headers, and listed in the order in which the headers end. So a source that
//! starts with `a.h`, which starts with `common.h`, has the opening `common.h`, `a.h`.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::directives::{self, Directives, IncludeLine};
use crate::base::digest::Digest;
use crate::base::{fsutil, search};

/// Less code than this parses faster than it can be checked and precompiled.
pub const HEAVY_BYTES: usize = 48 << 10;
/// Headers that clang's own HIP headers already include, or that take no time.
const LIGHT: &str = "<algorithm> <assert.h> <cassert> <cfloat> <climits> <cmath> <complex> <cstddef> <cstdint> \
    <cstdio> <cstdlib> <cstring> <float.h> <limits> <limits.h> <math.h> <new> <stdbool.h> <stddef.h> <stdint.h> \
    <stdio.h> <stdlib.h> <string.h> <type_traits> <utility>";
const DEEPEST: usize = 64;

/// Where a compile looks for the project's headers. Paths are as the compiler gets them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub quoted_dirs: Vec<String>,
    pub dirs: Vec<String>,
    /// Headers that `-include` puts before the source.
    pub forced: Vec<String>,
}

#[derive(Debug, Default)]
pub struct LeadingIncludes {
    pub includes: Vec<Include>,
    /// The large or named headers that come too late to be part of it.
    pub late: Vec<LateInclude>,
    /// The size of the source, and of the project headers that it includes after its opening.
    pub other_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Include {
    pub header: Header,
    /// The file and line that include it.
    pub place: String,
    /// The index of the first include that this one encloses, or its own.
    pub first_nested: usize,
    /// Stands for the opening up to and with this header.
    pub prefix: Digest,
    /// What it adds to the includes before it.
    pub weight: Weight,
}

#[derive(Debug)]
pub struct LateInclude {
    pub header: Header,
    /// The line that ends the leading includes of the file that leads to it.
    pub place: String,
    /// The length of the opening at that point.
    pub position: usize,
}

#[derive(Clone, Debug)]
pub struct Header {
    /// The path as the compiler would spell it, or for a header that is not the project's, `<name>`.
    pub name: String,
    /// What follows `#include` to read it from another folder.
    pub argument: String,
    pub file: Option<Rc<ProjectFile>>,
}

#[derive(Debug)]
pub struct ProjectFile {
    /// With links resolved.
    pub path: Utf8PathBuf,
    /// The user has listed it under `precompile`.
    pub is_named: bool,
    size: usize,
    directives: Directives,
}

/// A guess that decides speed only.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub project_bytes: usize,
    pub has_heavy_system_header: bool,
}

impl Weight {
    pub fn bytes(self) -> usize {
        self.project_bytes
            + if self.has_heavy_system_header {
                HEAVY_BYTES
            } else {
                0
            }
    }

    fn add(&mut self, other: Self) {
        self.project_bytes += other.project_bytes;
        self.has_heavy_system_header |= other.has_heavy_system_header;
    }
}

impl Header {
    /// The same for every spelling of one file.
    pub fn identity(&self) -> &str {
        self.file
            .as_ref()
            .map_or(&self.name, |file| file.path.as_str())
    }

    pub fn label(&self) -> &str {
        if self.file.is_some() {
            self.name.trim_start_matches("./")
        } else {
            &self.name[1..self.name.len() - 1]
        }
    }

    pub fn is_named(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_named)
    }

    pub fn guard(&self) -> Option<&str> {
        self.file.as_ref()?.directives.guard.as_deref()
    }

    /// Whether including it again should do nothing. The compiler is asked before that is relied on.
    pub fn looks_guarded(&self) -> bool {
        match &self.file {
            Some(file) => file.directives.is_guarded,
            None => !["<assert.h>", "<cassert>"].contains(&self.name.as_str()),
        }
    }

    /// Neither an `#include` nor a prefix map has escapes.
    pub fn can_be_spelled(&self) -> bool {
        !self.argument[1..self.argument.len() - 1].contains(['"', '\n', '\r', '\\', '='])
    }
}

/// Reads each file once, for all the sources of a unit.
pub struct Scanner<'a> {
    working_dir: &'a Utf8Path,
    named: &'a [Utf8PathBuf],
    files: HashMap<String, Option<Rc<ProjectFile>>>,
    /// For the last search that was asked for, what each file includes.
    resolved: HashMap<String, Rc<Vec<Header>>>,
    last_search: Search,
}

impl<'a> Scanner<'a> {
    pub fn new(working_dir: &'a Utf8Path, named: &'a [Utf8PathBuf]) -> Self {
        Self {
            working_dir,
            named,
            files: HashMap::new(),
            resolved: HashMap::new(),
            last_search: Search::default(),
        }
    }

    /// `source` is the path that the compiler gets.
    pub fn opening(&mut self, source: &str, search: &Search) -> LeadingIncludes {
        let Some(file) = self.file(source) else {
            return LeadingIncludes::default();
        };
        if self.last_search != *search {
            self.resolved.clear();
            self.last_search = search.clone();
        }
        let mut walk = Walk {
            scanner: self,
            search,
            opening: LeadingIncludes::default(),
            seen: HashSet::new(),
            depth: 0,
        };
        for name in &search.forced {
            let header = walk.resolve(
                &IncludeLine {
                    name: name.clone(),
                    is_quoted: true,
                    line: 0,
                },
                "",
            );
            walk.enter(header, format!("-include {name}"));
        }
        // In a source, what looks like a guard is a setting for the headers below it.
        if file.directives.guard.is_none() {
            walk.follow(source, &file);
        }
        walk.opening.other_bytes = walk.weigh_rest(source, &file, None).project_bytes;
        walk.opening
    }

    fn file(&mut self, name: &str) -> Option<Rc<ProjectFile>> {
        if let Some(known) = self.files.get(name) {
            return known.clone();
        }
        let path = self.working_dir.join(name);
        let text = if path.is_file() {
            fsutil::read_text(&path).ok()
        } else {
            None
        };
        let file = text.map(|text| {
            let path = fsutil::canonical(&path);
            let is_named = self.named.contains(&path);
            Rc::new(ProjectFile {
                path,
                is_named,
                size: text.len(),
                directives: directives::read(&text),
            })
        });
        self.files.insert(name.to_owned(), file.clone());
        file
    }
}

struct Walk<'s, 'a> {
    scanner: &'s mut Scanner<'a>,
    search: &'s Search,
    opening: LeadingIncludes,
    /// The identities of the headers that have been weighed.
    seen: HashSet<String>,
    depth: usize,
}

impl Walk<'_, '_> {
    fn resolve(&mut self, line: &IncludeLine, includer: &str) -> Header {
        let name = &line.name;
        let join = |dir: &str| {
            if name.starts_with('/') {
                name.clone()
            } else {
                format!("{}/{name}", dir.trim_end_matches('/'))
            }
        };
        if line.is_quoted {
            let beside = join(includer.rsplit_once('/').map_or(".", |(dir, _)| dir));
            if let Some(file) = self.scanner.file(&beside) {
                let argument = format!("\"{}\"", self.scanner.working_dir.join(&beside));
                return Header {
                    name: beside,
                    argument,
                    file: Some(file),
                };
            }
        }
        let argument = if line.is_quoted {
            format!("\"{name}\"")
        } else {
            format!("<{name}>")
        };
        let quoted_dirs = if line.is_quoted {
            &self.search.quoted_dirs[..]
        } else {
            &[]
        };
        for dir in quoted_dirs.iter().chain(&self.search.dirs) {
            if let Some(file) = self.scanner.file(&join(dir)) {
                return Header {
                    name: join(dir),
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

    /// What each of a file's includes finds, the leading ones first.
    fn resolve_all(&mut self, name: &str, file: &ProjectFile) -> Rc<Vec<Header>> {
        if let Some(known) = self.scanner.resolved.get(name) {
            return known.clone();
        }
        let lines = file.directives.leading.iter().chain(&file.directives.later);
        let headers = Rc::new(
            lines
                .map(|line| self.resolve(line, name))
                .collect::<Vec<_>>(),
        );
        self.scanner
            .resolved
            .insert(name.to_owned(), headers.clone());
        headers
    }

    fn follow(&mut self, name: &str, file: &ProjectFile) {
        for (line, header) in file
            .directives
            .leading
            .iter()
            .zip(self.resolve_all(name, file).iter())
        {
            self.enter(
                header.clone(),
                format!("{}:{}", name.trim_start_matches("./"), line.line),
            );
        }
    }

    fn enter(&mut self, header: Header, place: String) {
        let is_listed = self
            .opening
            .includes
            .iter()
            .any(|other| other.header.identity() == header.identity());
        if is_listed && header.looks_guarded() {
            return;
        }
        let first_nested = self.opening.includes.len();
        let mut weight = Weight::default();
        let is_new = self.seen.insert(header.identity().to_owned());
        if is_new {
            match &header.file {
                Some(file) if self.depth < DEEPEST => {
                    self.depth += 1;
                    self.follow(&header.name, file);
                    self.depth -= 1;
                    weight = self.weigh_rest(&header.name, file, None);
                }
                Some(_) => {}
                None => weight = system_weight(&header),
            }
        }
        let before = self
            .opening
            .includes
            .last()
            .map(|include| include.prefix)
            .unwrap_or_default();
        // If an earlier header can lead to this one, it matters which of the two a source opens first.
        let prefix = Digest::of(format!("{before}{is_new}{}", header.name).as_bytes());
        self.opening.includes.push(Include {
            header,
            place,
            first_nested,
            prefix,
            weight,
        });
    }

    /// Weighs a file with the headers of it that are not weighed yet, and notes those as late.
    fn weigh_rest(&mut self, name: &str, file: &ProjectFile, late_place: Option<&str>) -> Weight {
        let own_place = format!(
            "{}:{}",
            name.trim_start_matches("./"),
            file.directives.stop_line
        );
        let place = late_place.unwrap_or(&own_place);
        let mut weight = Weight {
            project_bytes: file.size,
            has_heavy_system_header: false,
        };
        for header in self.resolve_all(name, file).iter() {
            if !self.seen.insert(header.identity().to_owned()) {
                continue;
            }
            let inner = match &header.file {
                Some(file) => self.weigh_rest(&header.name, file, Some(place)),
                None => system_weight(header),
            };
            weight.add(inner);
            if inner.bytes() >= HEAVY_BYTES || header.is_named() {
                let position = self.opening.includes.len();
                self.opening.late.push(LateInclude {
                    header: header.clone(),
                    place: place.to_owned(),
                    position,
                });
            }
        }
        weight
    }
}

fn system_weight(header: &Header) -> Weight {
    let is_light = search::contains(LIGHT.as_bytes(), &header.name);
    Weight {
        project_bytes: 0,
        has_heavy_system_header: !is_light,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(files: &[(&str, &str)], search: &Search) -> LeadingIncludes {
        let dir = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(dir.path()).unwrap();
        for (name, text) in files {
            fsutil::write(&dir.join(name), text.as_bytes()).unwrap();
        }
        Scanner::new(dir, &[]).opening(files[0].0, search)
    }

    fn names(opening: &LeadingIncludes) -> Vec<&str> {
        opening
            .includes
            .iter()
            .map(|include| include.header.name.as_str())
            .collect()
    }

    #[test]
    fn it_is_followed_through_the_projects_headers() {
        let files = [
            (
                "src/deep/a.hip",
                "#include \"a.h\"\n#include <vector>\nint a;\n#include <map>",
            ),
            (
                "src/deep/a.h",
                "#include \"../common.h\"\n#include \"api.h\"\n#define A\n#include <set>",
            ),
            (
                "src/common.h",
                "#ifndef COMMON\n#define COMMON\n#include <api.h>\n#include <vector>\n#endif",
            ),
            ("include/api.h", "#pragma once"),
        ];
        let opening = opening(
            &files,
            &Search {
                dirs: vec!["include".into()],
                ..Search::default()
            },
        );
        assert_eq!(
            names(&opening),
            [
                "include/api.h",
                "<vector>",
                "src/deep/../common.h",
                "src/deep/a.h"
            ]
        );
        assert_eq!(
            opening
                .includes
                .iter()
                .map(|include| include.first_nested)
                .collect::<Vec<_>>(),
            [0, 1, 0, 0]
        );
        let late: Vec<_> = opening
            .late
            .iter()
            .map(|late| (late.header.label(), late.place.as_str()))
            .collect();
        assert_eq!(
            late,
            [("set", "src/deep/a.h:3"), ("map", "src/deep/a.hip:3")]
        );
    }

    #[test]
    fn headers_that_include_each_other_end() {
        let files = [
            ("a.hip", "#include \"a.h\""),
            ("a.h", "#include \"b.h\""),
            ("b.h", "#include \"a.h\""),
        ];
        assert_eq!(
            names(&opening(&files, &Search::default())),
            ["./a.h", "./b.h", "./a.h"]
        );
    }
}
