//! Finds a unit's source files.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

pub use super::language::Language;
use super::language::List;
use super::package::Package;
use super::selector::{self, PATHS_ARE_RELATIVE, Selector};
use super::settings::{Given, Origin, Rank, Settings};
use crate::base::error::{Error, Result};
use crate::base::fsutil;

const DEFAULT_FOLDERS: [&str; 2] = ["kernels", "src"];
/// What a folder stands for in a list of sources.
const FOLDER_PATTERN: &str = "**/*.hip";

#[derive(Clone, Debug)]
pub struct Source {
    pub path: Utf8PathBuf,
    /// Its name in messages and in every checkout.
    pub label: String,
    pub language: Language,
    /// The entry that added it.
    pub origin: Origin,
}

#[derive(Default)]
pub struct Found {
    /// HIP, OpenMP and then host sources, each in the order given. One entry's matches are sorted.
    pub sources: Vec<Source>,
    /// The files that would be sources with other features, or in the other profile.
    pub dormant: Vec<(List, Utf8PathBuf)>,
    /// Where a new file could join the unit. A folder here may not exist yet.
    pub searched_dirs: BTreeSet<Utf8PathBuf>,
}

pub fn discover(
    settings: &Settings,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Found> {
    let hip_entries = hip_entries(settings, package)?;
    let mut search = Search::new(settings, &hip_entries, package)?;
    // A file belongs to the first list that has it, so a HIP pattern cannot take any other source.
    for (list, entries) in [
        (List::OpenMp, &settings.openmp_sources),
        (List::Host, &settings.host_sources),
    ] {
        for given in entries {
            search.add_entry(list, given, Selector::new(given, package)?)?;
        }
    }
    let unmatched_before_hip = search.unmatched.len();
    let mut others = std::mem::take(&mut search.sources);
    if has_default_sources(settings) {
        let origin = Origin::new("the default sources");
        for folder in DEFAULT_FOLDERS {
            let given = origin.gives(format!("{folder}/{FOLDER_PATTERN}"));
            let mut paths = search.list(List::Hip, Selector::new(&given, package)?)?;
            paths.retain(|path| search.exclude(List::Hip, path, &[]).is_none());
            search.add_files(List::Hip, paths, &given)?;
        }
    }
    for (given, selector) in hip_entries {
        search.add_entry(List::Hip, given, selector)?;
    }
    search.sources.append(&mut others);

    // Host sources or libraries alone make a unit, unless HIP sources were expected too.
    let has_device_code = search.sources.iter().any(|it| !it.language.is_host());
    let is_empty = search.sources.is_empty() && !settings.has_other_device_code();
    if is_empty || (!has_device_code && search.unmatched.len() > unmatched_before_hip) {
        warnings.append(&mut search.warnings);
        return Err(no_sources(settings, package, &search.unmatched));
    }
    search.add_dormant(&settings.dormant_sources);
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
        sources: search.sources,
        dormant: search.dormant,
        searched_dirs: search.searched_dirs,
    })
}

/// Where a new source could appear, for a build that compiles nothing and need not have any.
pub fn searched_dirs(settings: &Settings, package: &Package) -> BTreeSet<Utf8PathBuf> {
    let found = discover(settings, package, &mut Vec::new());
    found.unwrap_or_default().searched_dirs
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
    /// The files that `sources` names one by one, which no pattern of host sources takes.
    named_as_hip: Vec<Utf8PathBuf>,
    sources: Vec<Source>,
    dormant: Vec<(List, Utf8PathBuf)>,
    /// Every file added so far, with links resolved, and the list that has it.
    seen: BTreeMap<Utf8PathBuf, List>,
    searched_dirs: BTreeSet<Utf8PathBuf>,
    /// The patterns that matched no file.
    unmatched: Vec<Given>,
    warnings: Vec<String>,
}

impl<'a> Search<'a> {
    fn new(
        settings: &'a Settings,
        hip_entries: &[(&Given, Selector)],
        package: &'a Package,
    ) -> Result<Self> {
        let mut exclusions = Vec::new();
        for given in &settings.exclude {
            exclusions.push(Exclusion {
                given,
                selector: Selector::new(given, package)?,
                was_used: false,
            });
        }
        let named = hip_entries.iter().filter(|(_, it)| it.is_one_file());
        Ok(Self {
            package,
            exclusions,
            named_as_hip: named.map(|(_, it)| it.base.clone()).collect(),
            sources: Vec::new(),
            dormant: Vec::new(),
            seen: BTreeMap::new(),
            searched_dirs: BTreeSet::new(),
            unmatched: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Adds what an entry stands for, and notes if that is nothing.
    fn add_entry(&mut self, list: List, given: &Given, selector: Selector) -> Result<()> {
        let Given { value, origin } = given;
        let paths = self.list(list, selector)?;
        if paths.is_empty() {
            self.unmatched.push(given.clone());
            return Ok(());
        }
        let owner = |path: &Utf8PathBuf| self.seen.get(&fsutil::canonical(path)).copied();
        let owners: Option<Vec<List>> = paths.iter().map(owner).collect();
        if let Some(owners) = owners.filter(|owners| !owners.contains(&list)) {
            let meant = match list {
                List::Host => "a host source",
                _ => "HIP",
            };
            self.warnings.push(format!(
                "`{value}` ({origin}) is not compiled as {meant}, since `{}` has it too: keep it \
                 in one list",
                owners[0].key()
            ));
        }

        // An entry that an earlier exclusion would leave with nothing takes its files back.
        let is_overruled = |it: &Exclusion<'_>| {
            origin.outranks(&it.given.origin) && paths.iter().all(|path| it.selector.covers(path))
        };
        let overruled: Vec<bool> = self.exclusions.iter().map(is_overruled).collect();
        let (mut kept, mut excluded_at) = (Vec::new(), Vec::new());
        for path in paths {
            match self.exclude(list, &path, &overruled) {
                Some(place) => excluded_at.push(place),
                None => kept.push(path),
            }
        }
        // A later call may take back what was listed before it.
        let rival = excluded_at.into_iter().find(|it| !it.outranks(origin));
        if let (true, Some(exclude)) = (kept.is_empty(), rival) {
            self.warnings.push(format!(
                "`{value}` ({origin}) adds no source, since `exclude` ({exclude}) wins: narrow \
                 that, or remove this"
            ));
        }
        self.add_files(list, kept, given)
    }

    /// A file, the list's own kind of files under a folder, or the files that match a pattern.
    fn list(&mut self, list: List, mut selector: Selector) -> Result<Vec<Utf8PathBuf>> {
        if selector.is_one_file() {
            return Ok(vec![selector.base]);
        }
        let is_host = list == List::Host;
        selector.narrow_folder(if is_host { "**/*" } else { FOLDER_PATTERN });
        let mut paths = selector.matching_files(self.package)?;
        if is_host {
            paths.retain(|it| list.language_of(it).is_some() && !self.named_as_hip.contains(it));
        }
        self.searched_dirs.insert(selector.base);
        Ok(paths)
    }

    /// Adds the files in the order of their names, unless they were added before.
    fn add_files(&mut self, list: List, paths: Vec<Utf8PathBuf>, given: &Given) -> Result<()> {
        let first_new = self.sources.len();
        for path in paths {
            if !path.is_file() {
                return Err(Error::new(format!("the source {path} does not exist"))
                    .at(&given.origin)
                    .help(PATHS_ARE_RELATIVE));
            }
            selector::check_trackable(&path)?;
            let label = self.package.label(&path);
            let Some(language) = list.language_of(&path) else {
                return Err(Error::new(format!("{label} is named as neither C nor C++"))
                    .at(&given.origin)
                    .help("a host source ends in .c, .cc, .cpp or .cxx; HIP goes in `sources`"));
            };
            if let Entry::Vacant(unseen) = self.seen.entry(fsutil::canonical(&path)) {
                unseen.insert(list);
                let origin = given.origin.clone();
                self.sources.push(Source {
                    path,
                    label,
                    language,
                    origin,
                });
            }
        }
        self.sources[first_new..].sort_by(|a, b| a.label.cmp(&b.label));
        Ok(())
    }

    /// Their files need not be there, as with a submodule that only one feature uses.
    fn add_dormant(&mut self, entries: &[(List, Given)]) {
        for (list, given) in entries {
            let Ok(selector) = Selector::new(given, self.package) else {
                continue;
            };
            let mut paths = selector.matching_files(self.package).unwrap_or_default();
            if selector.is_one_file() {
                paths.push(selector.base);
            }
            for path in paths {
                self.exclude(*list, &path, &[]);
                self.dormant.push((*list, path));
            }
        }
    }

    /// The place of the last entry of `exclude` that covers the file, other than those that
    /// `overruled` marks. Each that covers it counts as used.
    fn exclude(&mut self, list: List, path: &Utf8Path, overruled: &[bool]) -> Option<&'a Origin> {
        let mut place = None;
        for (index, exclusion) in self.exclusions.iter_mut().enumerate() {
            if exclusion.selector.covers(path) {
                exclusion.was_used = true;
                if overruled.get(index) != Some(&true) {
                    place = Some(&exclusion.given.origin);
                }
            }
        }
        if place.is_some_and(|it| matches!(it.rank(), Rank::Table(_))) {
            self.dormant.push((list, path.to_owned()));
        }
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::env::Env;
    use crate::base::os;
    use crate::base::testing::folder_with;
    use crate::config::testing::{assert_quiet, assert_warns};

    fn find(dir: &Utf8Path, table: &str, warnings: &mut Vec<String>) -> Result<Found> {
        let env = Env::from_pairs([
            ("CARGO_MANIFEST_DIR", dir.as_str()),
            ("OUT_DIR", dir.join("target/out").as_str()),
            ("TARGET", "x86_64-unknown-linux-gnu"),
        ]);
        let settings = crate::config::testing::settings(table)?;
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
    fn a_host_source_has_the_language_of_its_ending_and_a_named_kernel_stays_hip() {
        let names = [
            "a.c", "a.cpp", "b.C", "c.CXX", "d.h", "e.hip", "k.cpp", "lib.rs", "x/f.cc",
        ];
        let dir = folder_with(&names);
        let table = "sources = ['k.cpp', '*.hip']\nhost-sources = ['*', 'x']";
        let sources = find(&dir, table, &mut Vec::new()).unwrap().sources;
        let describe = |it: &Source| format!("{} {}", it.label, it.language.name());
        assert_eq!(
            Vec::from_iter(sources.iter().map(describe)).join(", "),
            "k.cpp HIP, e.hip HIP, a.c C, a.cpp C++, b.C C++, c.CXX C++, x/f.cc C++"
        );
        assert_eq!(labels(&dir, "host-sources = ['a.c']"), "a.c");
        let text = error(&dir, "sources = ['gpu/*.cu']\nhost-sources = ['a.c']");
        assert!(text.starts_with("no HIP sources"), "{text}");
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
