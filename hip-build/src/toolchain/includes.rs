//! How clang searches for headers.

use camino::Utf8PathBuf;

use super::pch::is_system;
use super::pch::leading_includes::Search;
use crate::base::paths;
use crate::config::flags::{Flag, Kind, SearchList};
use crate::graph::SearchRules;

pub fn search_rules(system_dirs: &[Utf8PathBuf]) -> SearchRules {
    SearchRules {
        system_dirs: system_dirs.to_vec(),
        // A quoted include is first looked for beside the file that has it.
        searches_beside_readers: true,
        probed_names: Some(probed_names),
    }
}

/// The names that `text` asks about with `__has_include`.
fn probed_names(text: &str) -> Vec<String> {
    let argument = |rest: &str| {
        let call = rest.trim_start_matches("_next").trim_start();
        let quoted = call.strip_prefix('(')?.trim_start();
        let (name, _) = quoted
            .strip_prefix(['<', '"'])?
            .split_once(['>', '"', '\n'])?;
        Some(name.to_owned())
    };
    let uses = text.split("__has_include").skip(1);
    uses.filter_map(argument).collect()
}

/// Where a compile with these flags finds the project's headers.
pub fn project_search(flags: &[Flag], system_dirs: &[Utf8PathBuf]) -> Search {
    let mut search = Search::default();
    for flag in flags {
        match &flag.kind {
            Kind::SearchDir(SearchList::Quoted, dir) => search.quoted_dirs.push(dir.clone()),
            Kind::SearchDir(SearchList::Ordinary, dir)
                if !is_system(&paths::as_prefix(dir), system_dirs) =>
            {
                search.dirs.push(dir.clone());
            }
            Kind::ForceInclude(name) => search.forced.push(name.clone()),
            _ => {}
        }
    }
    search
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_is_tested_for_is_found() {
        let text = "#if __has_include(<a/b.h>) || __has_include_next ( \"c.h\" )\r\n\
                    #if defined(__has_include) && __has_include(NAME)";
        assert_eq!(probed_names(text), ["a/b.h", "c.h"]);
    }
}
