//! Keeps this checkout's and this profile's paths out of the output, so that it can be shared.
//!
//! A precompiled header needs more. A plain compile reaches the package's headers by relative
//! paths, and a layer by absolute ones, which would show in `__FILE__` and in debug information. So
//! the package's folder is mapped away, and each of the user's maps of a relative path gets a copy
//! for the absolute one.

use camino::Utf8Path;

use super::planner::Planner;
use crate::config::flags::{Flag, Kind};
use crate::config::package::Package;
use crate::graph::command::{Arg, Value};
use crate::toolchain::flags;

const FILE_MAP: &str = "-ffile-prefix-map=";
const MAP_OPTIONS: [&str; 4] = [
    FILE_MAP,
    "-fmacro-prefix-map=",
    "-fdebug-prefix-map=",
    "-fcoverage-prefix-map=",
];

/// What a compile with these flags adds to its command. It gets only the maps that it needs.
pub fn for_compile(planner: &Planner<'_>, flags: &[Flag], source: Option<&Utf8Path>) -> Vec<Arg> {
    let package = &planner.config.package;
    let flags: Vec<&Flag> = flags.iter().filter(|flag| flag.is_for_compile()).collect();
    let mut paths = planner.capabilities.toolchain.paths().to_vec();
    paths.extend(source);
    let is_named = |dir: &Utf8Path| {
        let dir = dir.as_str();
        paths.iter().any(|path| path.as_str().contains(dir))
            || flags.iter().any(|flag| flags::mentions(flag, dir))
    };
    let mut args = Vec::new();
    if flags.iter().any(|flag| may_record_working_dir(flag)) {
        args.push("-ffile-compilation-dir=.".into());
    }
    if is_named(&package.dir) {
        args.push(package_map(package));
    }
    // This comes last, since `OUT_DIR` is often inside the package and the last match wins.
    if is_named(&package.out_dir) {
        args.push(out_dir_map(package));
    }
    args
}

fn may_record_working_dir(flag: &Flag) -> bool {
    let asks_for_it = |word: &str| word.starts_with("-g") || word.contains("coverage");
    match &flag.kind {
        Kind::DebugInfo => true,
        Kind::Other(words) => words.iter().any(|word| asks_for_it(word)),
        Kind::Llvm(option) => asks_for_it(option),
        _ => false,
    }
}

fn package_map(package: &Package) -> Arg {
    Value::PathMap(format!("{}/", package.dir), String::new()).with_prefix(FILE_MAP)
}

fn out_dir_map(package: &Package) -> Arg {
    Value::PathMap(package.out_dir.to_string(), "OUT_DIR".into()).with_prefix(FILE_MAP)
}

/// What a layer with these flags adds to its command, and so does each compile that uses it.
pub fn for_layer(flags: &[Flag], package: &Package) -> Vec<Arg> {
    let mut maps = vec![package_map(package)];
    for word in flags.iter().flat_map(Flag::other_words) {
        for option in MAP_OPTIONS {
            match word.strip_prefix(option) {
                Some(map) if Utf8Path::new(map).is_relative() => {
                    maps.push(format!("{option}{}/{map}", package.dir).into());
                }
                _ => {}
            }
        }
    }
    maps.push(out_dir_map(package));
    maps
}

/// A user's map that would give a layer's files other names than a plain compile gives them,
/// whatever absolute copies it had.
pub fn conflicting_flag<'a>(flags: &'a [Flag], package: &Package) -> Option<&'a Flag> {
    let inside = format!("{}/", package.dir);
    let names_package = |flag: &Flag| {
        flag.is_for_compile()
            && flags::mentions(flag, &inside)
            && !flags::mentions(flag, package.out_dir.as_str())
    };
    flags.iter().find(|flag| {
        let Some(map) = MAP_OPTIONS.iter().find_map(|it| flag.other_value(it)) else {
            return false;
        };
        // If a plain compile has absolute names too, the copy would map those as well.
        let has_wrong_copy = Utf8Path::new(map).is_relative() && flags.iter().any(names_package);
        map.starts_with('=') || map.starts_with(&inside) || has_wrong_copy
    })
}
