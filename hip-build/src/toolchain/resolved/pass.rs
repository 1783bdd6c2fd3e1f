//! The commands that the driver would run for one pass, and what they read and write.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::search_path::HeaderSearch;
use super::{named_files, side_files};
use crate::base::paths;
use crate::config::flags::SearchList;
use crate::graph::search::SearchPath;
use crate::toolchain::driver::values;
use crate::toolchain::pch::is_system;
use crate::toolchain::pch::leading_includes::Search;

/// The driver reads a precompiled header with one of these suffixes in place of an `-include`.
const PCH_SUFFIXES: [&str; 2] = [".pch", ".gch"];
/// The values of `-x` for a front end that reads the source itself.
const SOURCE_LANGUAGES: [&str; 3] = ["hip", "c", "c++"];

#[derive(Debug, Default)]
pub struct ResolvedPass {
    /// The arguments of its front ends, one after another, with response files expanded.
    pub words: Vec<String>,
    /// Those of the device linker, if the pass ends with one.
    pub link_words: Vec<String>,
    /// It runs the front end in stages. Each would write the depfile, and only the first reads any
    /// header.
    pub has_stages: bool,
    pub search: Arc<SearchPath>,
    /// Where it finds the project's headers.
    pub project_search: Search,
    /// What its options name, other than the toolchain's own files.
    pub named_files: Vec<Utf8PathBuf>,
    /// The first option that has it write another file than its output.
    pub side_file_option: Option<String>,
}

impl ResolvedPass {
    /// `dir` is where the commands run.
    pub fn of(
        frontends: &[&Vec<String>],
        link: Option<&Vec<String>>,
        dir: &Utf8Path,
        system_dirs: &[Utf8PathBuf],
    ) -> Self {
        let mut pass = Self::default();
        let mut searches = Vec::new();
        for command in frontends {
            let words = named_files::expand(&command[1..], dir, &mut pass.named_files);
            if values(&words, "-x").any(|language| SOURCE_LANGUAGES.contains(&language)) {
                searches.push(HeaderSearch::of(&words));
            } else {
                pass.has_stages = true;
            }
            pass.words.extend(words);
        }
        if let Some(link) = link {
            pass.link_words = named_files::expand(&link[1..], dir, &mut pass.named_files);
        }
        for words in [&pass.words, &pass.link_words] {
            pass.named_files.extend(named_files::possible(words, dir));
        }
        pass.named_files.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        pass.named_files.dedup();
        pass.named_files.retain(|path| path.is_file());
        let side_files = side_files::in_command(&pass.words);
        pass.side_file_option = side_files.first().map(|(option, _)| option.to_string());

        searches.dedup();
        pass.search = Arc::new(search_path(&searches));
        if let Some(search) = searches.first() {
            pass.project_search = project_search(search, system_dirs);
        }
        pass
    }

    /// The first word that starts with one of `prefixes`.
    pub fn find(&self, prefixes: &[&str]) -> Option<&str> {
        let mut words = self.words.iter().map(String::as_str);
        words.find(|word| prefixes.iter().any(|it| word.starts_with(it)))
    }

    /// `NAME` or `NAME=VALUE`, for each macro.
    pub fn defines(&self) -> Vec<&str> {
        let joined = self.words.iter().filter_map(|it| it.strip_prefix("-D"));
        let joined = joined.filter(|definition| !definition.is_empty());
        values(&self.words, "-D").chain(joined).collect()
    }

    pub fn writes_side_files(&self) -> bool {
        self.side_file_option.is_some()
    }
}

/// A call with several passes has a search for each. Joined, they look in more places than any.
fn search_path(searches: &[HeaderSearch]) -> SearchPath {
    let mut path = SearchPath::default();
    for search in searches {
        path.dirs
            .extend(search.all_dirs().into_iter().map(Into::into));
        for name in search.forced.iter().chain(&search.macro_files) {
            path.tried_first.push(name.into());
            let precompiled = PCH_SUFFIXES.map(|suffix| format!("{name}{suffix}").into());
            path.tried_first.extend(precompiled);
        }
    }
    path
}

fn project_search(search: &HeaderSearch, system_dirs: &[Utf8PathBuf]) -> Search {
    let mut dirs: Vec<String> = search.dirs_in(SearchList::Ordinary).cloned().collect();
    dirs.retain(|dir| !is_system(&paths::as_prefix(dir), system_dirs));
    Search {
        quoted_dirs: search.dirs_in(SearchList::Quoted).cloned().collect(),
        dirs,
        forced: search.forced.clone(),
    }
}
