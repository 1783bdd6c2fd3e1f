//! Finds a unit's source files.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::package::Package;
use super::selector::{self, PATHS_ARE_RELATIVE, Selector};
use super::settings::{Given, Origin, Settings};
use crate::base::error::{Error, Result};
use crate::base::fsutil;

pub const DEFAULT_FOLDERS: [&str; 2] = ["kernels", "src"];
/// What a folder stands for in a list of sources.
const FOLDER_PATTERN: &str = "**/*.hip";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Hip,
    OpenMpC,
    OpenMpCxx,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: Utf8PathBuf,
    /// Its name in messages and in every checkout.
    pub label: String,
    pub language: Language,
}

pub struct Found {
    /// HIP sources, then OpenMP sources, each in the order given. One entry's matches are sorted.
    pub sources: Vec<Source>,
    /// Where a new file could join the unit. A folder here may not exist yet.
    pub searched_dirs: BTreeSet<Utf8PathBuf>,
}

pub fn discover(
    settings: &Settings,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Found> {
    let mut search = Search::new(settings, package)?;
    // A file belongs to the first list that has it, so a HIP pattern cannot take an OpenMP source.
    for given in &settings.openmp_sources {
        search.add_entry(given, Selector::new(given, package)?)?;
    }
    search.openmp_paths = std::mem::take(&mut search.paths);
    if has_default_sources(settings) {
        let origin = Origin::new("the default sources");
        for folder in DEFAULT_FOLDERS {
            let given = origin.gives(format!("{folder}/{FOLDER_PATTERN}"));
            let paths = search.list(Selector::new(&given, package)?)?;
            search.add_files(paths, &given)?;
        }
    }
    for (given, selector) in hip_entries(settings, package)? {
        search.add_entry(given, selector)?;
    }

    let source = |path: &Utf8PathBuf, language| Source {
        label: package.label(path),
        path: path.clone(),
        language,
    };
    let mut sources = Vec::new();
    for path in &search.paths {
        sources.push(source(path, Language::Hip));
    }
    for path in &search.openmp_paths {
        let language = match path.extension() {
            Some("c") => Language::OpenMpC,
            _ => Language::OpenMpCxx,
        };
        sources.push(source(path, language));
    }

    if sources.is_empty() {
        warnings.append(&mut search.warnings);
        return Err(no_sources(settings, package, &search.unmatched));
    }
    warnings.extend(search.unmatched.iter().map(selector::matches_no_file));
    warnings.append(&mut search.warnings);
    for exclusion in search.exclusions.iter().filter(|it| !it.was_used) {
        let Given { value, origin } = exclusion.given;
        warnings.push(format!(
            "`{value}` ({origin}) matches no source, so it leaves nothing out: correct it or \
             remove it; {PATHS_ARE_RELATIVE}"
        ));
    }
    Ok(Found {
        sources,
        searched_dirs: search.searched_dirs,
    })
}

/// A script that leaves out some of the manifest's sources may build them as another unit.
pub fn meant_for_this_unit(entries: &[Given], settings: &Settings) -> Vec<Given> {
    let is_shared = |entry: &Given| {
        let mut exclusions = settings.exclude.iter();
        exclusions.any(|it| it.origin.outranks(&entry.origin))
    };
    entries
        .iter()
        .filter(|it| !is_shared(it))
        .cloned()
        .collect()
}

fn has_default_sources(settings: &Settings) -> bool {
    let lists = [&settings.files, &settings.globs, &settings.openmp_sources];
    let names_none = lists.iter().all(|list| list.is_empty()) && settings.empty_sources().is_none();
    settings.keep_default_sources || names_none
}

/// In the order given, which is the order of their static initialisers.
fn hip_entries<'a>(
    settings: &'a Settings,
    package: &Package,
) -> Result<Vec<(&'a Given, Selector)>> {
    let mut entries = Vec::new();
    for given in &settings.globs {
        entries.push((given, Selector::new(given, package)?));
    }
    for given in &settings.files {
        entries.push((given, Selector::file(package.resolve(&given.value))));
    }
    entries.sort_by_key(|(given, _)| given.origin.rank());
    Ok(entries)
}

fn no_sources(settings: &Settings, package: &Package, unmatched: &[Given]) -> Error {
    let mut error = Error::new(format!("no HIP sources found in {}", package.dir));
    if let (false, Some(origin)) = (settings.keep_default_sources, settings.empty_sources()) {
        return error
            .at(format_args!("{origin}: the list is empty"))
            .help("list the sources, or give no list for every .hip file under kernels/ and src/");
    }
    for Given { value, origin } in unmatched {
        error = error.at(format_args!("{origin}: `{value}` matches nothing"));
    }
    error.help(
        "put .hip files under kernels/ or src/, or list them in `sources`, and check `exclude`",
    )
}

/// An entry of `exclude`.
struct Exclusion<'a> {
    given: &'a Given,
    selector: Selector,
    was_used: bool,
}

struct Search<'a> {
    package: &'a Package,
    exclusions: Vec<Exclusion<'a>>,
    paths: Vec<Utf8PathBuf>,
    openmp_paths: Vec<Utf8PathBuf>,
    /// Every file added so far, with links resolved.
    seen: BTreeSet<Utf8PathBuf>,
    searched_dirs: BTreeSet<Utf8PathBuf>,
    /// The patterns that matched no file.
    unmatched: Vec<Given>,
    warnings: Vec<String>,
}

impl<'a> Search<'a> {
    fn new(settings: &'a Settings, package: &'a Package) -> Result<Self> {
        let mut exclusions = Vec::new();
        for given in &settings.exclude {
            exclusions.push(Exclusion {
                given,
                selector: Selector::new(given, package)?,
                was_used: false,
            });
        }
        Ok(Self {
            package,
            exclusions,
            paths: Vec::new(),
            openmp_paths: Vec::new(),
            seen: BTreeSet::new(),
            searched_dirs: BTreeSet::new(),
            unmatched: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Adds what an entry stands for, and notes if that is nothing.
    fn add_entry(&mut self, given: &Given, selector: Selector) -> Result<()> {
        let Given { value, origin } = given;
        if selector.is_one_file() && self.openmp_paths.contains(&selector.base) {
            self.warnings.push(format!(
                "`{value}` ({origin}) is not compiled as HIP, since `openmp-sources` has it too: \
                 keep it in one list"
            ));
        }
        let paths = self.list(selector)?;
        if paths.is_empty() {
            self.unmatched.push(given.clone());
        }
        let excluded_at: Option<Vec<_>> = paths.iter().map(|it| self.excluded_at(it)).collect();
        // A later call may take back what was listed before it.
        if let Some(exclude) = excluded_at.iter().flatten().find(|it| !it.outranks(origin)) {
            let warning = format!(
                "`{value}` ({origin}) adds no source, since `exclude` ({exclude}) wins: narrow \
                 that, or remove this"
            );
            self.warnings.push(warning);
        }
        self.add_files(paths, given)
    }

    /// A file, the `.hip` files under a folder, or the files that match a pattern.
    fn list(&mut self, mut selector: Selector) -> Result<Vec<Utf8PathBuf>> {
        if selector.is_one_file() {
            return Ok(vec![selector.base]);
        }
        selector.narrow_folder(FOLDER_PATTERN);
        let paths = selector.matching_files(self.package)?;
        self.searched_dirs.insert(selector.base);
        Ok(paths)
    }

    /// The place of the last entry of `exclude` that covers the file.
    fn excluded_at(&self, path: &Utf8Path) -> Option<&'a Origin> {
        let mut exclusions = self.exclusions.iter().rev();
        let last = exclusions.find(|it| it.selector.covers(path))?;
        Some(&last.given.origin)
    }

    /// Adds the files in the order of their names, unless they are excluded or were added before.
    fn add_files(&mut self, paths: Vec<Utf8PathBuf>, given: &Given) -> Result<()> {
        let first_new = self.paths.len();
        for path in paths {
            if self.exclude(&path) {
                continue;
            }
            if !path.is_file() {
                return Err(Error::new(format!("the source {path} does not exist"))
                    .at(&given.origin)
                    .help(PATHS_ARE_RELATIVE));
            }
            selector::check_trackable(&path)?;
            if self.seen.insert(fsutil::canonical(&path)) {
                self.paths.push(path);
            }
        }
        self.paths[first_new..].sort_by_cached_key(|path| self.package.label(path));
        Ok(())
    }

    /// Returns whether the file is excluded, and marks each entry that does so as used.
    fn exclude(&mut self, path: &Utf8Path) -> bool {
        let mut is_excluded = false;
        for exclusion in &mut self.exclusions {
            if exclusion.selector.covers(path) {
                exclusion.was_used = true;
                is_excluded = true;
            }
        }
        is_excluded
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::env::Env;
    use crate::base::os;
    use crate::base::testing::folder_with;
    use crate::config::manifest;
    use crate::config::testing::{assert_quiet, assert_warns};

    fn find(dir: &Utf8Path, table: &str, warnings: &mut Vec<String>) -> Result<Found> {
        let env = Env::from_pairs([
            ("CARGO_MANIFEST_DIR", dir.as_str()),
            ("OUT_DIR", dir.join("target/out").as_str()),
            ("TARGET", "x86_64-unknown-linux-gnu"),
        ]);
        let settings = manifest::parse(&format!("[package.metadata.hip]\n{table}"))?;
        discover(&settings, &Package::read(&env)?, warnings)
    }

    /// The labels of the sources, between spaces. There must be no warning.
    #[track_caller]
    fn labels(dir: &Utf8Path, table: &str) -> String {
        let mut warnings = Vec::new();
        let sources = find(dir, table, &mut warnings).unwrap().sources;
        assert!(warnings.is_empty(), "{warnings:?}");
        let labels: Vec<String> = sources.into_iter().map(|source| source.label).collect();
        labels.join(" ")
    }

    #[track_caller]
    fn error(dir: &Utf8Path, table: &str) -> String {
        let result = find(dir, table, &mut Vec::new());
        result.err().expect("an error").to_string()
    }

    #[test]
    fn the_default_is_every_visible_hip_file_in_two_folders() {
        let dir = folder_with(&[
            "src/a.hip",
            "src/b.cu",
            "src/.#a.hip",
            "src/.old/c.hip",
            "kernels/deep/er/d.hip",
            "other/e.hip",
        ]);
        assert_eq!(labels(&dir, ""), "kernels/deep/er/d.hip src/a.hip");
    }

    #[test]
    fn an_entry_is_a_file_a_folder_or_a_pattern() {
        let dir = folder_with(&["src/a.hip", "k/b.cu", "k/c.hip", "k/sub/d.cu", "k/[e].cpp"]);
        for (list, expected) in [
            ("'./k//b.cu'", "k/b.cu"),
            ("'k'", "k/c.hip"),
            ("'k/*.cu'", "k/b.cu"),
            ("'k/**/*.cu'", "k/b.cu k/sub/d.cu"),
            ("'*/[ac].hip'", "k/c.hip src/a.hip"),
            ("'k/[e].cpp'", "k/[e].cpp"),
            ("'k/b.cu', 'k/?.cu'", "k/b.cu"),
        ] {
            assert_eq!(labels(&dir, &format!("sources = [{list}]")), expected);
        }
    }

    #[test]
    fn exclude_takes_a_file_a_folder_or_a_pattern() {
        let dir = folder_with(&["src/a.hip", "src/old/b.hip", "src/older.hip"]);
        for (entry, expected) in [
            ("src/a.hip", "src/old/b.hip src/older.hip"),
            ("src/old", "src/a.hip src/older.hip"),
            ("**/[ab].hip", "src/older.hip"),
            ("**/old", "src/a.hip src/older.hip"),
            ("*/old/", "src/a.hip src/older.hip"),
            ("src/old*", "src/a.hip"),
            ("src/*", "src/old/b.hip"),
        ] {
            assert_eq!(labels(&dir, &format!("exclude = ['{entry}']")), expected);
        }
    }

    #[test]
    fn entries_keep_their_order_and_the_matches_of_each_are_sorted() {
        let dir = folder_with(&["k/a.hip", "k/a/b.hip", "k/m.hip", "k/z.hip", "b.hip"]);
        let table = "sources = ['k/z.hip', 'k', 'b.hip', 'k/a.hip']";
        let expected = "k/z.hip k/a.hip k/a/b.hip k/m.hip b.hip";
        assert_eq!(labels(&dir, table), expected);
    }

    #[test]
    fn an_entry_with_no_effect_is_named() {
        for (table, start) in [
            ("exclude = ['**/old']", "`**/old` (Cargo.toml:2:12"),
            ("exclude = ['a.hip']", "`a.hip` (Cargo.toml:2:12"),
            ("openmp-sources = ['src/*.c']", "`src/*.c` (Cargo.toml:2:19"),
            (
                "sources = ['src/a.hip', 'src/b.*']\nexclude = ['*/b.hip']",
                "`src/b.*` (Cargo.toml:2:25",
            ),
            (
                "sources = ['src/a.hip', 'src/b.hip']\nopenmp-sources = ['src/b.hip']",
                "`src/b.hip` (Cargo.toml:2:25",
            ),
        ] {
            assert_warns(table, start);
        }
        assert_quiet("sources = ['src']\nexclude = ['src/b.hip', '**/b.*']");
    }

    #[test]
    fn an_empty_list_is_not_the_default() {
        let dir = folder_with(&["src/a.hip", "b.c"]);
        let text = error(&dir, "sources = []");
        assert!(text.contains("Cargo.toml:2:11, package.metadata.hip.sources: the list is empty"));
        assert_eq!(
            labels(&dir, "sources = []\nopenmp-sources = ['b.c']"),
            "b.c"
        );
    }

    #[test]
    fn openmp_sources_come_last_and_are_not_also_hip() {
        let dir = folder_with(&["k/a.cpp", "k/b.c", "k/c.cpp"]);
        let table = "sources = ['k/*']\nopenmp-sources = ['k/b.c', 'k/a.cpp']";
        assert_eq!(labels(&dir, table), "k/c.cpp k/b.c k/a.cpp");
        let sources = find(&dir, table, &mut Vec::new()).unwrap().sources;
        let languages: Vec<Language> = sources.iter().map(|source| source.language).collect();
        assert_eq!(
            languages,
            [Language::Hip, Language::OpenMpC, Language::OpenMpCxx]
        );
    }

    #[test]
    fn links_add_no_second_copy_and_no_endless_walk() {
        let dir = folder_with(&["src/real/a.hip"]);
        os::symlink("real".as_ref(), &dir.join("src/alias")).unwrap();
        os::symlink("..".as_ref(), &dir.join("src/real/up")).unwrap();
        os::symlink("real/a.hip".as_ref(), &dir.join("src/b.hip")).unwrap();
        assert_eq!(labels(&dir, ""), "src/real/a.hip");
    }

    #[test]
    fn build_trees_are_searched_only_where_a_pattern_starts_in_one() {
        let dir = folder_with(&[
            "a.hip",
            "cache/CACHEDIR.TAG",
            "cache/b.hip",
            "target/out/generated.hip",
            "target/out/hip/own.hip",
        ]);
        assert_eq!(labels(&dir, "sources = ['**/*.hip']"), "a.hip");
        let table = "sources = ['target/out']";
        assert_eq!(labels(&dir, table), "$OUT_DIR/generated.hip");
    }

    #[test]
    fn wildcards_in_the_packages_own_path_are_plain_text() {
        let dir = folder_with(&["[x]*/src/a.hip"]);
        assert_eq!(labels(&dir.join("[x]*"), ""), "src/a.hip");
    }

    #[test]
    fn a_pattern_that_matches_nothing_is_a_warning_and_is_still_watched() {
        let dir = folder_with(&["src/a.hip"]);
        let mut warnings = Vec::new();
        let table = "sources = ['src/a.hip', 'new/*.hip']";
        let found = find(&dir, table, &mut warnings).unwrap();
        assert_eq!(found.searched_dirs, [dir.join("new")].into());
        let start = "`new/*.hip` (Cargo.toml:2:25, package.metadata.hip.sources) matches no file";
        assert!(matches!(&warnings[..], [only] if only.starts_with(start)));
    }

    #[test]
    fn mistakes_are_errors() {
        let dir = folder_with(&["k/a\\b.hip"]);
        for (table, message) in [
            ("", "no HIP sources found in"),
            ("sources = ['k/*.cu']", "`k/*.cu` matches nothing"),
            ("sources = ['k/b.hip']", "k/b.hip does not exist"),
            ("sources = ['k/[a']", "`k/[a` is not a valid pattern"),
            ("sources = ['k']", "a line break or a backslash"),
        ] {
            let text = error(&dir, table);
            assert!(text.contains(message), "{text}");
        }
    }
}
