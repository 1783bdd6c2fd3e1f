//! A file, a folder or a pattern from the settings, and the files that it stands for.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use glob::{MatchOptions, Pattern};

use super::package::Package;
use super::settings::Given;
use crate::base::error::{Error, IoContext, Result};
use crate::base::fsutil;

pub const PATHS_ARE_RELATIVE: &str = "paths are relative to the folder that holds Cargo.toml";

/// A wildcard never matches a leading dot, which keeps out editors' lock files and macOS's `._*`.
const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The warning for an entry that selects nothing.
pub fn matches_no_file(Given { value, origin }: &Given) -> String {
    format!("`{value}` ({origin}) matches no file: correct it or remove it; {PATHS_ARE_RELATIVE}")
}

/// Refuses a path that cargo's directives or a depfile cannot hold.
pub fn check_trackable(path: &Utf8Path) -> Result<()> {
    if path.as_str().contains(['\n', '\r', '\\']) {
        let message = format!("cannot track {path:?}: its path has a line break or a backslash");
        return Err(Error::new(message).help("rename it"));
    }
    Ok(())
}

pub struct Selector {
    /// The path up to its first component with a wildcard.
    pub base: Utf8PathBuf,
    /// The rest of the path, if there is any.
    pattern: Option<Pattern>,
    is_one_file: bool,
}

impl Selector {
    pub fn new(given: &Given, package: &Package) -> Result<Self> {
        let whole = package.resolve(&given.value);
        let literal = |base: Utf8PathBuf| Self {
            is_one_file: !base.is_dir(),
            base,
            pattern: None,
        };
        if whole.exists() {
            return Ok(literal(whole));
        }
        // The names of these two folders are text, even when they hold `[` or `*`.
        let root = [&package.out_dir, &package.dir]
            .into_iter()
            .find(|root| whole.starts_with(root));
        let mut base = root.cloned().unwrap_or_default();
        let mut rest = Vec::new();
        for part in whole.iter().skip(base.iter().count()) {
            if rest.is_empty() && !has_wildcard(part) {
                base.push(part);
            } else {
                rest.push(part);
            }
        }
        if rest.is_empty() {
            return Ok(literal(base));
        }
        let pattern = Pattern::new(&rest.join("/")).map_err(|error| {
            let message = format!("`{}` is not a valid pattern: {}", given.value, error.msg);
            Error::new(message)
                .at(&given.origin)
                .help("close each `[`, and give `**` a part of its own, as in `src/**/*.hip`")
        })?;
        Ok(Self {
            base,
            pattern: Some(pattern),
            is_one_file: false,
        })
    }

    /// A path that is never read as a folder or a pattern.
    pub fn file(path: Utf8PathBuf) -> Self {
        Self {
            base: path,
            pattern: None,
            is_one_file: true,
        }
    }

    /// Whether it is neither a pattern nor a folder. The file need not exist.
    pub fn is_one_file(&self) -> bool {
        self.is_one_file
    }

    pub fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Makes a plain folder stand for the files in it that match `pattern`.
    pub fn narrow_folder(&mut self, pattern: &str) {
        if self.pattern.is_none() {
            self.pattern = Pattern::new(pattern).ok();
        }
    }

    fn matches(&self, path: &Utf8Path) -> bool {
        let Ok(rest) = path.strip_prefix(&self.base) else {
            return false;
        };
        match &self.pattern {
            Some(pattern) => pattern.matches_with(rest.as_str(), OPTIONS),
            None => true,
        }
    }

    /// Whether it matches the file, or a folder that holds it.
    pub fn covers(&self, file: &Utf8Path) -> bool {
        let mut folders = file.ancestors().skip(1).take_while(|dir| *dir != self.base);
        self.matches(file) || (self.takes_folders() && folders.any(|dir| self.matches(dir)))
    }

    /// `kernels/*` means the files directly in that folder, as it does in a list of sources.
    fn takes_folders(&self) -> bool {
        let pattern = self.pattern.as_ref().map(Pattern::as_str);
        pattern.is_none_or(|pattern| pattern.rsplit('/').next() != Some("*"))
    }

    /// How many levels below `base` a match can be.
    fn depth(&self) -> usize {
        match self.pattern.as_ref().map(Pattern::as_str) {
            Some(pattern) if !pattern.contains("**") => pattern.split('/').count(),
            _ => usize::MAX,
        }
    }

    /// The files that it matches, outside hidden folders. Real names come before links.
    pub fn matching_files(&self, package: &Package) -> Result<Vec<Utf8PathBuf>> {
        let mut files = Walk::list(&self.base, self.depth(), Purpose::Sources, package)?;
        files.retain(|path| self.matches(path));
        Ok(files)
    }

    /// The files that it [covers](Self::covers), under every name that they have.
    pub fn covered_files(&self, package: &Package) -> Result<Vec<Utf8PathBuf>> {
        let depth = if self.takes_folders() {
            usize::MAX
        } else {
            self.depth()
        };
        let mut files = Walk::list(&self.base, depth, Purpose::Inputs, package)?;
        files.retain(|path| self.covers(path));
        Ok(files)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Hidden folders are skipped, and a folder with several names is entered once.
    Sources,
    /// A compile may open a file by any name, so only a circle of links is cut short.
    Inputs,
}

struct Walk<'a> {
    package: &'a Package,
    purpose: Purpose,
    /// The folders not to enter again, with links resolved.
    entered: BTreeSet<Utf8PathBuf>,
    files: Vec<Utf8PathBuf>,
}

impl<'a> Walk<'a> {
    /// The files up to `depth` levels below `dir`, which may be missing.
    fn list(
        dir: &Utf8Path,
        depth: usize,
        purpose: Purpose,
        package: &'a Package,
    ) -> Result<Vec<Utf8PathBuf>> {
        let mut walk = Self {
            package,
            purpose,
            entered: BTreeSet::new(),
            files: Vec::new(),
        };
        if dir.is_dir() {
            walk.enter(dir, depth)?;
        }
        Ok(walk.files)
    }

    fn enter(&mut self, dir: &Utf8Path, depth: usize) -> Result<()> {
        let real_dir = fsutil::canonical(dir);
        if !self.entered.insert(real_dir.clone()) {
            return Ok(());
        }
        for path in self.entries(dir)? {
            if path.is_file() {
                self.files.push(path);
            } else if depth > 1 && path.is_dir() && !self.skips(&path) {
                self.enter(&path, depth - 1)?;
            }
        }
        if self.purpose == Purpose::Inputs {
            self.entered.remove(&real_dir);
        }
        Ok(())
    }

    fn entries(&self, dir: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let mut entries = Vec::new();
        for entry in dir.read_dir().cannot("list", dir)? {
            let path = entry.cannot("list", dir)?.path();
            let is_hip = path.extension().is_some_and(|extension| extension == "hip");
            match fsutil::utf8(&path) {
                Ok(path) => entries.push(path.to_owned()),
                Err(error) if is_hip || self.purpose == Purpose::Inputs => return Err(error),
                Err(_) => {}
            }
        }
        // Real names first, so that a link to a sibling does not take its place.
        entries.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
        Ok(entries)
    }

    fn skips(&self, dir: &Utf8Path) -> bool {
        let is_hidden = dir.file_name().is_some_and(|name| name.starts_with('.'));
        let is_build_tree = self.package.out_dir.starts_with(dir)
            || dir == self.package.work_dir()
            || dir.join("CACHEDIR.TAG").exists();
        is_build_tree || (is_hidden && self.purpose == Purpose::Sources)
    }
}
