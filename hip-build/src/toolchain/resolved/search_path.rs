//! Reads from a front end's command where it looks for headers, and in what order.

use crate::base::paths;
use crate::config::flags::SearchList;

/// What the driver has every HIP source start with.
const RUNTIME_WRAPPER: &str = "__clang_hip_runtime_wrapper.h";

/// The longest names come first, since a value may be joined to its option.
const OPTIONS: [(&str, Meaning); 17] = [
    ("-internal-externc-isystem", Meaning::Dir(List::Internal)),
    ("-internal-isystem", Meaning::Dir(List::Internal)),
    ("-iwithprefixbefore", Meaning::WithPrefix(List::Ordinary)),
    ("-iwithprefix", Meaning::WithPrefix(List::AfterSystem)),
    ("-iwithsysroot", Meaning::WithSysroot),
    ("-iprefix", Meaning::Prefix),
    ("-isysroot", Meaning::Sysroot),
    ("-isystem-after", Meaning::Nothing),
    ("-isystem", Meaning::Dir(List::System)),
    ("-cxx-isystem", Meaning::Dir(List::Language)),
    ("-c-isystem", Meaning::Dir(List::Language)),
    ("-idirafter", Meaning::Dir(List::AfterSystem)),
    ("-iquote", Meaning::Dir(List::Quoted)),
    ("--embed-dir=", Meaning::Dir(List::Embed)),
    ("-include-pch", Meaning::Nothing),
    ("-include", Meaning::Include),
    ("-imacros", Meaning::Macros),
];
/// What the front end takes besides, from `-Xclang` or `-Wp,`.
const ALIASES: [(&str, Meaning); 4] = [
    ("-I", Meaning::Dir(List::Ordinary)),
    ("--include-directory=", Meaning::Dir(List::Ordinary)),
    ("--include=", Meaning::Include),
    ("--imacros=", Meaning::Macros),
];

/// In the order in which they are searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Quoted,
    Ordinary,
    System,
    Language,
    Internal,
    AfterSystem,
    Embed,
}

#[derive(Clone, Copy)]
enum Meaning {
    Dir(List),
    WithPrefix(List),
    WithSysroot,
    Prefix,
    Sysroot,
    Include,
    Macros,
    Nothing,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct HeaderSearch {
    dirs: Vec<(List, String)>,
    /// The headers that `-include` puts before the source.
    pub forced: Vec<String>,
    /// Those of `-imacros`.
    pub macro_files: Vec<String>,
}

impl HeaderSearch {
    pub fn of(command: &[String]) -> Self {
        let options = options(command);
        let mut sysroot = "";
        for (meaning, value) in &options {
            if let Meaning::Sysroot = meaning {
                sysroot = value;
            }
        }
        let mut search = Self::default();
        let mut prefix = "";
        for (meaning, value) in options {
            let (list, dir) = match meaning {
                Meaning::Dir(list) => match value.strip_prefix('=') {
                    Some(rest) if !sysroot.is_empty() => (list, below(sysroot, rest)),
                    _ => (list, value.to_owned()),
                },
                Meaning::WithPrefix(list) => (list, [prefix, value].concat()),
                Meaning::WithSysroot if value.starts_with('/') => {
                    (List::System, below(sysroot, value))
                }
                Meaning::WithSysroot => (List::System, value.to_owned()),
                other => {
                    match other {
                        Meaning::Prefix => prefix = value,
                        Meaning::Include if value != RUNTIME_WRAPPER => {
                            search.forced.push(value.to_owned());
                        }
                        Meaning::Macros => search.macro_files.push(value.to_owned()),
                        _ => {}
                    }
                    continue;
                }
            };
            search.dirs.push((list, dir));
        }
        search.dirs.sort_by_key(|(list, _)| *list);
        search
    }

    /// A folder that is named twice may be searched at the later place only, as when `-I` names one
    /// of the system's. So it stays in both, unless both are the system's.
    pub fn all_dirs(&self) -> Vec<&str> {
        let mut dirs: Vec<&str> = Vec::new();
        let mut system = Vec::new();
        for (list, dir) in &self.dirs {
            if (List::System..List::Embed).contains(list) {
                if system.contains(&dir) {
                    continue;
                }
                system.push(dir);
            }
            dirs.push(dir);
        }
        dirs
    }

    pub fn dirs_in(&self, wanted: SearchList) -> impl Iterator<Item = &String> {
        let wanted = match wanted {
            SearchList::Quoted => List::Quoted,
            SearchList::Ordinary => List::Ordinary,
            SearchList::System => List::System,
            SearchList::AfterSystem => List::AfterSystem,
        };
        let dirs = self.dirs.iter().filter(move |(list, _)| *list == wanted);
        dirs.map(|(_, dir)| dir)
    }
}

fn below(sysroot: &str, dir: &str) -> String {
    paths::as_prefix(sysroot)
        + dir
            .strip_prefix('/')
            .filter(|_| !sysroot.is_empty())
            .unwrap_or(dir)
}

fn options(command: &[String]) -> Vec<(Meaning, &str)> {
    let mut found = Vec::new();
    let mut words = command.iter();
    while let Some(word) = words.next() {
        let mut known = OPTIONS.iter().chain(&ALIASES);
        match known.find_map(|(name, meaning)| Some((*meaning, word.strip_prefix(name)?))) {
            Some((meaning, "")) => found.extend(words.next().map(|it| (meaning, it.as_str()))),
            Some(joined) => found.push(joined),
            // LLVM has options that start as these do.
            None if word == "-mllvm" => _ = words.next(),
            None => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    #[test]
    fn folders_come_in_the_order_of_the_search() {
        let line = "clang -cc1 --embed-dir=e -internal-isystem i -idirafter late -idirafter i \
                    -isystem s -I one -Ii -I=/r -iprefix p/ -iwithprefixbefore b -iwithprefix a \
                    -iwithsysroot /w -cxx-isystem x -iquote q -isysroot /R -mllvm -include-x \
                    -include __clang_hip_runtime_wrapper.h -include f.h -include-pch p -imacros m";
        let search = HeaderSearch::of(&words::split(line).unwrap());
        let expected = "q one i /R/r p/b s /R/w x i late p/a e";
        assert_eq!(search.all_dirs().join(" "), expected);
        assert_eq!(search.forced, ["f.h"]);
        assert_eq!(search.macro_files, ["m"]);
    }
}
