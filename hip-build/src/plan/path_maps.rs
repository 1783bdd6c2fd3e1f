//! Keeps this checkout's and this profile's paths out of the output, so that it can be shared.
//!
//! The user's maps win over these. A precompiled header needs more. A plain compile reaches the
//! package's headers by relative paths, and a layer by absolute ones, which would show in
//! `__FILE__` and in debug information. So the package's folder is mapped away, and each of the
//! user's maps of a relative path gets a copy for the absolute one.

use camino::Utf8Path;

use super::planner::Planner;
use crate::base::paths;
use crate::config::flags::{Flag, Kind};
use crate::config::package::Package;
use crate::graph::command::{Arg, Value};
use crate::toolchain::flags;
use crate::toolchain::host::HostPass;
use crate::toolchain::resolved::ResolvedPass;

const FILE_MAP: &str = "-ffile-prefix-map=";
const MAP_OPTIONS: [&str; 4] = [
    FILE_MAP,
    "-fmacro-prefix-map=",
    "-fdebug-prefix-map=",
    "-fcoverage-prefix-map=",
];

/// The paths by which one compile reaches files.
#[derive(Clone, Copy)]
pub struct Paths<'a> {
    pub flags: &'a [Flag],
    pub pass: &'a ResolvedPass,
    pub source: Option<&'a Utf8Path>,
}

impl Paths<'_> {
    /// What the compile puts before the user's flags. It gets only the maps that it needs.
    pub fn maps(&self, planner: &Planner<'_>) -> Vec<Arg> {
        let package = &planner.config.package;
        let mut args = Vec::new();
        if self.are_read_by_tools() {
            return args;
        }
        if !user_maps_folder(self.pass, &package.dir) {
            if self.may_record_working_dir() {
                args.push("-ffile-compilation-dir=.".into());
            }
            if self.name(&package.dir, planner) {
                args.push(package_map(package));
            }
        }
        // This comes last, since `OUT_DIR` is often inside the package and the last match wins.
        if self.name(&package.out_dir, planner) && !user_maps_folder(self.pass, &package.out_dir) {
            args.push(out_dir_map(package));
        }
        args
    }

    /// Whether the output depends on where `OUT_DIR` or the package is, in a way that no key shows.
    pub fn stay_in_output(&self, planner: &Planner<'_>) -> bool {
        let out_dir = &planner.config.package.out_dir;
        self.are_read_by_tools()
            || (user_maps_folder(self.pass, out_dir) && self.name(out_dir, planner))
    }

    /// A debugger or a coverage tool will follow them, from any folder.
    fn are_read_by_tools(&self) -> bool {
        self.pass.writes_side_files() || self.pass.find(&["-fcoverage-mapping"]).is_some()
    }

    /// Whether any goes through `dir` by its absolute path.
    fn name(&self, dir: &Utf8Path, planner: &Planner<'_>) -> bool {
        let dir = dir.as_str();
        let mut paths = planner.capabilities.toolchain.paths().to_vec();
        paths.extend(self.source);
        paths.extend(self.pass.search.paths().map(|path| path.as_path()));
        let names_it = |flag: &Flag| {
            let is_map = MAP_OPTIONS.iter().any(|it| flag.other_value(it).is_some());
            flag.is_for_compile() && !is_map && flags::mentions(flag, dir)
        };
        paths.iter().any(|path| path.as_str().contains(dir)) || self.flags.iter().any(names_it)
    }

    fn may_record_working_dir(&self) -> bool {
        let may_ask_for_it = |flag: &Flag| match &flag.kind {
            Kind::DebugInfo => true,
            Kind::Llvm(option) => option.contains("coverage"),
            _ => flags::is_opaque(flag),
        };
        self.flags.iter().any(may_ask_for_it) || self.pass.find(&["-debug-info-kind"]).is_some()
    }

    /// A user's map that would give a layer's files other names than a plain compile gives them,
    /// whatever absolute copies it had.
    pub fn map_that_rules_out_layers(&self, planner: &Planner<'_>) -> Option<String> {
        let package = &planner.config.package;
        let roots = [&package.dir, &package.out_dir];
        let names_package = self.name_more_than_out_dir(package);
        let conflicts = |from: &str| {
            let hides_ours = |dir: &Utf8Path| covers(from, dir) && self.name(dir, planner);
            // If a plain compile has absolute names too, the copy would map those as well.
            let has_wrong_copy = Utf8Path::new(from).is_relative() && names_package;
            from.is_empty()
                || has_wrong_copy
                || roots
                    .iter()
                    .any(|dir| paths::is_inside(from, dir.as_str()) || hides_ours(dir))
        };
        let (option, from, to) = user_maps(self.pass).find(|(_, from, _)| conflicts(from))?;
        Some(format!("{option}{from}={to}"))
    }

    fn name_more_than_out_dir(&self, package: &Package) -> bool {
        let (dir, out_dir) = (package.dir.as_str(), package.out_dir.as_str());
        let mut texts: Vec<String> = self.flags.iter().flat_map(flags::words).collect();
        texts.extend(self.pass.search.paths().map(ToString::to_string));
        texts
            .iter()
            .any(|it| it.contains(dir) && !it.contains(out_dir))
    }
}

/// The option of each, what it maps, and to what.
fn user_maps(pass: &ResolvedPass) -> impl Iterator<Item = (&'static str, &str, &str)> {
    pass.words.iter().filter_map(|word| {
        let option = MAP_OPTIONS.into_iter().find(|it| word.starts_with(it))?;
        let (from, to) = word[option.len()..].split_once('=')?;
        Some((option, from, to))
    })
}

fn covers(prefix: &str, dir: &Utf8Path) -> bool {
    format!("{dir}/").starts_with(prefix)
}

/// Whether one of the user's maps applies to all that is in `dir`.
pub fn user_maps_folder(pass: &ResolvedPass, dir: &Utf8Path) -> bool {
    user_maps(pass).any(|(_, from, _)| covers(from, dir))
}

fn package_map(package: &Package) -> Arg {
    Value::PathMap(format!("{}/", package.dir), String::new()).with_prefix(FILE_MAP)
}

fn out_dir_map(package: &Package) -> Arg {
    Value::PathMap(package.out_dir.to_string(), "OUT_DIR".into()).with_prefix(FILE_MAP)
}

/// What a host source's compile puts before its flags. `None` if its output must hold the real
/// paths, or may hold them whatever the maps.
pub fn for_host_source(pass: &HostPass, source: &Utf8Path, package: &Package) -> Option<Vec<Arg>> {
    let (dir, out_dir) = (package.dir.as_str(), package.out_dir.as_str());
    let mut words: Vec<String> = pass.flags.iter().flat_map(flags::words).collect();
    words.extend(pass.search.paths().map(ToString::to_string));
    let fixes_paths = |word: &String| {
        MAP_OPTIONS.iter().any(|option| word.starts_with(option))
            || word == "-fcoverage-mapping"
            || (word.contains(dir) && !word.contains(out_dir))
    };
    // A map ends at the first `=` for clang, and at the last for GCC.
    let can_be_mapped = !dir.contains('=') && !out_dir.contains('=');
    if pass.writes_side_files || !can_be_mapped || words.iter().any(fixes_paths) {
        return None;
    }
    let mut maps = vec![Value::PathMap(dir.into(), ".".into()).with_prefix(FILE_MAP)];
    if source.starts_with(out_dir) || words.iter().any(|word| word.contains(out_dir)) {
        maps.push(out_dir_map(package));
    }
    Some(maps)
}

/// What a layer adds to the end of its command, and so does each compile that uses it.
pub fn for_layer(pass: &ResolvedPass, package: &Package) -> Vec<Arg> {
    let mut maps = vec![package_map(package)];
    for (option, from, to) in user_maps(pass) {
        if Utf8Path::new(from).is_relative() {
            maps.push(format!("{option}{}/{from}={to}", package.dir).into());
        }
    }
    maps.push(out_dir_map(package));
    maps
}
