//! Gives the files in a precompiled header the names that they have without one, in `__FILE__` and debug information.
//!
//! A plain compile reaches the package's headers by relative paths, and a layer by absolute ones. So the package's folder
//! is mapped away, and each of the user's maps of a relative path gets a twin for the absolute one.

use super::pass;
use crate::config::flags::Flag;
use crate::config::package::Package;

const OPTIONS: [&str; 4] = [
    "-ffile-prefix-map=",
    "-fmacro-prefix-map=",
    "-fdebug-prefix-map=",
    "-fcoverage-prefix-map=",
];

/// The option, and what follows it: `OLD=NEW`.
fn split(word: &str) -> Option<(&str, &str)> {
    OPTIONS
        .iter()
        .find_map(|option| Some((*option, word.strip_prefix(option)?)))
}

/// What a layer with these flags, and each compile that uses it, adds to its command.
pub fn for_layer(words: &[String], package: &Package) -> Vec<String> {
    let [package_map, out_dir_map] = pass::prefix_maps(package);
    let mut maps = vec![package_map];
    for (option, map) in words.iter().filter_map(|word| split(word)) {
        if !map.starts_with('/') {
            maps.push(format!("{option}{}/{map}", package.dir));
        }
    }
    maps.push(out_dir_map);
    maps
}

/// A map that would tell a layer's names from a plain compile's, whatever twins it had.
pub fn conflicting_flag<'a>(flags: &'a [Flag], package: &Package) -> Option<&'a Flag> {
    let inside = format!("{}/", package.dir);
    let names_package =
        |word: &String| word.contains(&inside) && !word.contains(package.out_dir.as_str());
    flags.iter().find(|flag| {
        let Some(map) = OPTIONS.iter().find_map(|option| flag.value_of(option)) else {
            return false;
        };
        // Where a plain compile has absolute names too, the twin would map those as well.
        let has_wrong_twin =
            !map.starts_with('/') && pass::compile_words(flags).iter().any(names_package);
        map.starts_with('=') || map.starts_with(&inside) || has_wrong_twin
    })
}
