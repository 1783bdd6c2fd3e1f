//! Finds a unit's source files.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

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
    /// HIP sources by label, then OpenMP sources in the order given.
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
        search.add_matches(given)?;
    }
    let openmp_paths = std::mem::take(&mut search.paths);
    for given in &settings.files {
        search.add_file(package.resolve(&given.value), given)?;
    }
    for given in &settings.globs {
        search.add_matches(given)?;
    }
    // Taken now, because a default pattern that matches nothing is no mistake.
    let unmatched = std::mem::take(&mut search.unmatched);
    if settings.keep_default_sources || (settings.files.is_empty() && settings.globs.is_empty()) {
        let origin = Origin::new("the default sources");
        for folder in DEFAULT_FOLDERS {
            search.add_matches(&origin.gives(format!("{folder}/{FOLDER_PATTERN}")))?;
        }
    }

    let source = |path: Utf8PathBuf, language| Source {
        label: package.label(&path),
        path,
        language,
    };
    let mut sources = Vec::new();
    for path in search.paths {
        sources.push(source(path, Language::Hip));
    }
    sources.sort_by(|a, b| a.label.cmp(&b.label));
    for path in openmp_paths {
        let language = match path.extension() {
            Some("c") => Language::OpenMpC,
            _ => Language::OpenMpCxx,
        };
        sources.push(source(path, language));
    }

    if sources.is_empty() {
        return Err(no_sources(package, &unmatched));
    }
    warnings.extend(unmatched.iter().map(selector::matches_no_file));
    Ok(Found {
        sources,
        searched_dirs: search.searched_dirs,
    })
}

fn no_sources(package: &Package, unmatched: &[Given]) -> Error {
    let mut error = Error::new(format!("no HIP sources found in {}", package.dir));
    for Given { value, origin } in unmatched {
        error = error.at(format_args!("{origin}: `{value}` matches nothing"));
    }
    error.help(
        "put .hip files under kernels/ or src/, or list them in `sources`, and check `exclude`",
    )
}

struct Search<'a> {
    package: &'a Package,
    exclude: Vec<Selector>,
    paths: Vec<Utf8PathBuf>,
    /// Every file added so far, with links resolved.
    seen: BTreeSet<Utf8PathBuf>,
    searched_dirs: BTreeSet<Utf8PathBuf>,
    /// The patterns that matched no file.
    unmatched: Vec<Given>,
}

impl<'a> Search<'a> {
    fn new(settings: &Settings, package: &'a Package) -> Result<Self> {
        let mut exclude = Vec::new();
        for given in &settings.exclude {
            exclude.push(Selector::new(given, package)?);
        }
        Ok(Self {
            package,
            exclude,
            paths: Vec::new(),
            seen: BTreeSet::new(),
            searched_dirs: BTreeSet::new(),
            unmatched: Vec::new(),
        })
    }

    /// Adds a file, unless it is excluded or was added before.
    fn add_file(&mut self, path: Utf8PathBuf, given: &Given) -> Result<()> {
        if self.exclude.iter().any(|selector| selector.covers(&path)) {
            return Ok(());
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
        Ok(())
    }

    /// Adds a file, the `.hip` files under a folder, or the files that match a pattern.
    fn add_matches(&mut self, given: &Given) -> Result<()> {
        let mut selector = Selector::new(given, self.package)?;
        if selector.is_one_file() {
            return self.add_file(selector.base, given);
        }
        selector.narrow_folder(FOLDER_PATTERN);
        let paths = selector.matching_files(self.package)?;
        self.searched_dirs.insert(selector.base);
        if paths.is_empty() {
            self.unmatched.push(given.clone());
        }
        for path in paths {
            self.add_file(path, given)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use super::*;
    use crate::base::env::Env;
    use crate::base::os;
    use crate::base::testing::folder_with;
    use crate::config::manifest;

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
