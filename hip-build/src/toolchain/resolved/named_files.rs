//! Finds the files that a tool's options name, such as a plugin or a profile. No depfile lists
//! those.
//!
//! Any part of any word may be a path. A file too many costs at most a rebuild.

use camino::{Utf8Path, Utf8PathBuf};

use super::side_files;
use crate::base::response_file;

/// Options whose value is no input, or one that the depfile lists.
const NAME_NO_INPUT: &str = "-o -D -U -x -main-file-name -include -imacros \
    -fprofile-instrument-path -fmemory-profile -record-command-line -dwarf-debug-flags \
    -fmacro-prefix-map -fdebug-prefix-map -fcoverage-prefix-map -info-output-file -dependency-file";

/// Replaces each `@file` by its words, as the tool will. Those files are added to `files`.
pub fn expand(words: &[String], dir: &Utf8Path, files: &mut Vec<Utf8PathBuf>) -> Vec<String> {
    let mut expanded = Vec::new();
    for word in words {
        // If the file cannot be read, the tool will say so.
        match response_file::expand(word, dir, files) {
            Ok(words) => expanded.extend(words),
            Err(_) => expanded.push(word.clone()),
        }
    }
    expanded
}

/// Every path that the words might name, whether or not it exists.
pub fn possible(words: &[String], dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let (option, has_value) = match word.split_once('=') {
            Some((option, _)) => (option, true),
            None => (word.as_str(), false),
        };
        if names_no_input(option) || side_files::named_by_linker_option(word).is_some() {
            if !has_value {
                words.next();
            }
            continue;
        }
        // A path may have these characters too, so the whole rest of the word is tried.
        let starts = word.match_indices(['=', ',', '@']).map(|(at, _)| at + 1);
        for rest in starts.chain([0]).map(|start| &word[start..]) {
            let first = rest.split(',').next().filter(|first| *first != rest);
            for name in first.into_iter().chain([rest]) {
                if !name.is_empty() && !name.starts_with('-') {
                    paths.push(dir.join(name));
                }
            }
        }
    }
    paths
}

fn names_no_input(option: &str) -> bool {
    let option = option
        .strip_prefix('-')
        .filter(|it| it.starts_with('-'))
        .unwrap_or(option);
    option.starts_with('-')
        && (NAME_NO_INPUT.split(' ').any(|listed| listed == option)
            || side_files::is_option(option))
}

/// The files that the words name, through response files too.
pub fn existing(words: &[String], dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::new();
    let words = expand(words, dir, &mut paths);
    paths.extend(possible(&words, dir));
    paths.retain(|path| path.is_file());
    paths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;
    use crate::base::{fsutil, words};

    #[test]
    fn a_file_is_found_in_any_part_of_a_word_unless_it_is_an_output() {
        let dir = folder_with(&["a", "b", "c=d", "e", "f", "out", "folder/x"]);
        fsutil::write(&dir.join("list"), b"-load f").unwrap();
        let line = "-one=a -two=x=b,e -I c=d @list folder -none=z -D A=out -o out --Map=out \
                    -stats-file=out";
        let mut found = existing(&words::split(line).unwrap(), &dir);
        found.sort();
        let expected = ["a", "b", "c=d", "e", "f", "list"];
        assert_eq!(found, expected.map(|name| dir.join(name)));
    }
}
