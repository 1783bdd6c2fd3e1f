//! Finds a unit's source files.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use glob::{MatchOptions, Pattern};

use super::package::Package;
use super::settings::{Given, Origin, Settings};
use crate::base::error::{Error, IoContext, Result};
use crate::base::fsutil;

const DEFAULT_FOLDERS: [&str; 2] = ["kernels", "src"];

/// A wildcard never matches a leading dot, which keeps out editors' lock files and macOS's `._*`.
const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

#[derive(Clone, Debug)]
pub struct Source {
    pub path: Utf8PathBuf,
    /// Its name in messages and in every checkout.
    pub label: String,
}

#[derive(Debug, Default)]
pub struct Sources {
    pub hip: Vec<Source>,
    pub openmp: Vec<Source>,
    /// Where a new file could join the unit. A folder here may not exist yet.
    pub searched: BTreeSet<Utf8PathBuf>,
}

/// A file, a folder, or a pattern.
pub struct Selector {
    base: Utf8PathBuf,
    pattern: Option<Pattern>,
}

impl Selector {
    pub fn new(given: &Given, package: &Package) -> Result<Self> {
        let whole: Utf8PathBuf = package.dir.join(&given.value).components().collect();
        if whole.exists() {
            return Ok(Self {
                base: whole,
                pattern: None,
            });
        }
        // The names of these two folders are text, even when they hold `[` or `*`.
        let root = [&package.out_dir, &package.dir]
            .into_iter()
            .find(|root| whole.starts_with(root));
        let mut base = root.cloned().unwrap_or_default();
        let mut parts = whole
            .components()
            .skip(base.components().count())
            .map(|part| part.as_str())
            .peekable();
        while let Some(part) = parts.next_if(|part| !part.contains(['*', '?', '['])) {
            base.push(part);
        }
        let rest = parts.collect::<Vec<_>>().join("/");
        let pattern = (!rest.is_empty())
            .then(|| Pattern::new(&rest))
            .transpose()
            .map_err(|error| {
                Error::new(format!(
                    "`{}` is not a valid pattern: {}",
                    given.value, error.msg
                ))
                .at(&given.origin)
            })?;
        Ok(Self { base, pattern })
    }

    pub fn matches(&self, path: &Utf8Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|rest| {
            self.pattern
                .as_ref()
                .is_none_or(|pattern| pattern.matches_with(rest.as_str(), OPTIONS))
        })
    }
}

struct Search<'a> {
    package: &'a Package,
    exclude: Vec<Selector>,
    seen: BTreeSet<Utf8PathBuf>,
    searched: BTreeSet<Utf8PathBuf>,
    unmatched: Vec<Given>,
}

pub fn discover(
    settings: &Settings,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Sources> {
    let exclude = settings
        .exclude
        .iter()
        .map(|given| Selector::new(given, package))
        .collect::<Result<_>>()?;
    let mut search = Search {
        package,
        exclude,
        seen: BTreeSet::new(),
        searched: BTreeSet::new(),
        unmatched: Vec::new(),
    };
    let (mut hip, mut openmp) = (Vec::new(), Vec::new());
    for given in &settings.openmp_sources {
        openmp.extend(search.expand(given)?);
    }
    for given in &settings.files {
        hip.extend(search.file(package.dir.join(&given.value), given)?);
    }
    for given in &settings.globs {
        hip.extend(search.expand(given)?);
    }
    let unmatched = std::mem::take(&mut search.unmatched);
    if settings.keep_default_sources || (settings.files.is_empty() && settings.globs.is_empty()) {
        for folder in DEFAULT_FOLDERS {
            hip.extend(
                search.expand(
                    &Origin::new("the default sources").gives(format!("{folder}/**/*.hip")),
                )?,
            );
        }
    }

    if hip.is_empty() && openmp.is_empty() {
        let error = unmatched.iter().fold(
            Error::new(format!("no HIP sources found in {}", package.dir)),
            |error, given| {
                error.at(format_args!(
                    "{}: `{}` matches nothing",
                    given.origin, given.value
                ))
            },
        );
        return Err(error.help(
            "put .hip files under kernels/ or src/, or list them in `sources`, and check `exclude`",
        ));
    }
    warnings.extend(
        unmatched
            .iter()
            .map(|given| format!("`{}` ({}) matches no file", given.value, given.origin)),
    );
    hip.sort_by(|a, b| a.label.cmp(&b.label));
    Ok(Sources {
        hip,
        openmp,
        searched: search.searched,
    })
}

impl Search<'_> {
    fn file(&mut self, path: Utf8PathBuf, given: &Given) -> Result<Option<Source>> {
        let path: Utf8PathBuf = path.components().collect();
        if self.exclude.iter().any(|selector| selector.matches(&path)) {
            return Ok(None);
        }
        if !path.is_file() {
            self.searched.insert(path.clone());
            return Err(Error::new(format!("the source {path} does not exist"))
                .at(&given.origin)
                .help("paths are relative to the folder that holds Cargo.toml"));
        }
        if path.as_str().contains(['\n', '\r', '\\']) {
            return Err(Error::new(format!(
                "cannot track {path:?}: its path has a line break or a backslash"
            ))
            .help("rename it"));
        }
        Ok(self.seen.insert(fsutil::canonical(&path)).then(|| Source {
            label: self.package.label(&path),
            path,
        }))
    }

    fn expand(&mut self, given: &Given) -> Result<Vec<Source>> {
        let mut selector = Selector::new(given, self.package)?;
        if selector.pattern.is_none() {
            if !selector.base.is_dir() {
                return Ok(self.file(selector.base, given)?.into_iter().collect());
            }
            selector.pattern = Pattern::new("**/*.hip").ok();
        }
        self.searched.insert(selector.base.clone());
        let pattern = selector.pattern.as_ref().map_or("", Pattern::as_str);
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            pattern.split('/').count()
        };
        let mut paths = Vec::new();
        if selector.base.is_dir() {
            self.walk(&selector.base, depth, &mut BTreeSet::new(), &mut paths)?;
        }
        paths.retain(|path| selector.matches(path));
        if paths.is_empty() {
            self.unmatched.push(given.clone());
        }
        paths
            .into_iter()
            .filter_map(|path| self.file(path, given).transpose())
            .collect()
    }

    fn walk(
        &self,
        dir: &Utf8Path,
        depth: usize,
        visited: &mut BTreeSet<Utf8PathBuf>,
        files: &mut Vec<Utf8PathBuf>,
    ) -> Result<()> {
        if !visited.insert(fsutil::canonical(dir)) {
            return Ok(());
        }
        let mut entries = Vec::new();
        for entry in dir.read_dir().cannot("list", dir)? {
            let path = entry.cannot("list", dir)?.path();
            match fsutil::utf8(&path) {
                Ok(path) => entries.push(path.to_owned()),
                Err(error) if path.extension().is_some_and(|extension| extension == "hip") => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        // Real names first, so that a link to a sibling does not take its place.
        entries.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
        for path in entries {
            let is_hidden = path.file_name().is_some_and(|name| name.starts_with('.'));
            if path.is_file() {
                files.push(path);
            } else if depth > 1 && path.is_dir() && !is_hidden && !self.is_build_tree(&path) {
                self.walk(&path, depth - 1, visited, files)?;
            }
        }
        Ok(())
    }

    fn is_build_tree(&self, dir: &Utf8Path) -> bool {
        self.package.out_dir.starts_with(dir)
            || dir == self.package.work_dir()
            || dir.join("CACHEDIR.TAG").exists()
    }
}
