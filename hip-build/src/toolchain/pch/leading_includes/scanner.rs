//! Walks a source's includes, to list the leading ones and weigh the rest.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::header::{Header, ProjectFile};
use super::list::{HEAVY_BYTES, Include, LateInclude, LeadingIncludes, Weight};
use super::resolver::{Resolver, Search};
use crate::base::digest::Digest;

/// Leading includes are not followed through more headers than this.
const MAX_DEPTH: usize = 64;

/// Reads each file once, for all the sources of a unit.
pub struct Scanner<'a> {
    resolver: Resolver<'a>,
}

impl<'a> Scanner<'a> {
    /// `named` are the headers listed under `precompile`, with links resolved.
    pub fn new(working_dir: &'a Utf8Path, named: &'a [Utf8PathBuf]) -> Self {
        Self {
            resolver: Resolver::new(working_dir, named),
        }
    }

    /// The leading includes of `source`, which is the path that the compiler gets.
    pub fn leading_includes(&mut self, source: &str, search: &Search) -> LeadingIncludes {
        let Some(file) = self.resolver.file(source) else {
            return LeadingIncludes::default();
        };
        self.resolver.set_search(search);
        let mut walk = Walk {
            resolver: &mut self.resolver,
            found: LeadingIncludes::default(),
            weighed: HashSet::new(),
        };
        for name in &search.forced {
            let header = walk.resolver.forced_header(name);
            walk.add(header, format!("-include {name}"), 0);
        }
        // In a source, what looks like a guard defines a macro that the headers below it may read.
        if file.directives.guard.is_none() {
            walk.add_leading_includes(source, &file, 0);
        }
        walk.found.other_bytes = walk.weigh_after_leading(source, &file).project_bytes;
        walk.found
    }
}

struct Walk<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    found: LeadingIncludes,
    /// The identities of the headers that have been weighed.
    weighed: HashSet<String>,
}

impl Walk<'_, '_> {
    fn add_leading_includes(&mut self, name: &str, file: &ProjectFile, depth: usize) {
        let headers = self.resolver.included_by(name, file);
        for (line, header) in file.directives.leading.iter().zip(headers.iter()) {
            self.add(header.clone(), place(name, line.line), depth);
        }
    }

    /// Lists the header's own leading includes, and then the header.
    fn add(&mut self, header: Header, place: String, depth: usize) {
        let mut listed = self.found.includes.iter();
        if header.looks_guarded() && listed.any(|it| it.header.identity() == header.identity()) {
            return;
        }
        let first_nested = self.found.includes.len();
        let is_new = self.weighed.insert(header.identity().to_owned());
        let weight = match &header.file {
            Some(file) if is_new && depth < MAX_DEPTH => {
                self.add_leading_includes(&header.name, file, depth + 1);
                self.weigh_after_leading(&header.name, file)
            }
            None if is_new => Weight::of_system_header(&header),
            _ => Weight::default(),
        };
        let before = match self.found.includes.last() {
            Some(include) => include.prefix,
            None => Digest::default(),
        };
        // `is_new` counts too. If an earlier header can lead to this one, it matters which of the
        // two a source opens first.
        let prefix = Digest::of(format!("{before}{is_new}{}", header.name).as_bytes());
        self.found.includes.push(Include {
            header,
            place,
            first_nested,
            prefix,
            weight,
        });
    }

    /// Weighs a file whose leading includes have been listed.
    fn weigh_after_leading(&mut self, name: &str, file: &ProjectFile) -> Weight {
        self.weigh(name, file, &place(name, file.directives.stop_line))
    }

    /// Weighs a file together with those of its headers that are not weighed yet. Each of them that
    /// is heavy or named is recorded as late, because of the line `late_place`.
    fn weigh(&mut self, name: &str, file: &ProjectFile, late_place: &str) -> Weight {
        let mut total = Weight {
            project_bytes: file.size,
            has_heavy_system_header: false,
        };
        for header in self.resolver.included_by(name, file).iter() {
            if !self.weighed.insert(header.identity().to_owned()) {
                continue;
            }
            let weight = match &header.file {
                Some(file) => self.weigh(&header.name, file, late_place),
                None => Weight::of_system_header(header),
            };
            total.add(weight);
            if weight.bytes() >= HEAVY_BYTES || header.is_named() {
                self.found.late.push(LateInclude {
                    header: header.clone(),
                    place: late_place.to_owned(),
                    position: self.found.includes.len(),
                });
            }
        }
        total
    }
}

fn place(file: &str, line: usize) -> String {
    format!("{}:{line}", file.trim_start_matches("./"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fsutil;

    fn scan(files: &[(&str, &str)], search: &Search) -> LeadingIncludes {
        let dir = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(dir.path()).unwrap();
        for (name, text) in files {
            fsutil::write(&dir.join(name), text.as_bytes()).unwrap();
        }
        Scanner::new(dir, &[]).leading_includes(files[0].0, search)
    }

    fn names(found: &LeadingIncludes) -> Vec<&str> {
        found
            .includes
            .iter()
            .map(|include| include.header.name.as_str())
            .collect()
    }

    #[test]
    fn includes_are_followed_through_the_projects_headers() {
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
        let found = scan(
            &files,
            &Search {
                dirs: vec!["include".into()],
                ..Search::default()
            },
        );
        assert_eq!(
            names(&found),
            [
                "include/api.h",
                "<vector>",
                "src/deep/../common.h",
                "src/deep/a.h"
            ]
        );
        assert_eq!(
            found
                .includes
                .iter()
                .map(|include| include.first_nested)
                .collect::<Vec<_>>(),
            [0, 1, 0, 0]
        );
        let late: Vec<_> = found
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
            names(&scan(&files, &Search::default())),
            ["./a.h", "./b.h", "./a.h"]
        );
    }
}
