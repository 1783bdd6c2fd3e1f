//! The contents of files, as hashes. A file is read again only when its stamp has changed.

use std::collections::HashMap;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::disk::Disk;
use crate::base::digest::Digest;
use crate::base::os::Stamp;
use crate::base::paths::{self, Roots};

const SECOND_NANOS: i64 = 1_000_000_000;
/// How far the kernel's file times can lag behind its clock.
const TICK_NANOS: i64 = 12_000_000;
/// The same, for a file system that keeps whole seconds only.
const COARSE_TICK_NANOS: i64 = 2 * SECOND_NANOS;

/// These start the names of the inputs that are no files: a variable, and a folder's entries.
pub const VARIABLE: &str = "$ variable ";
pub const LISTING: &str = "$ listing of ";

/// `None` is a path where nothing is.
pub type Content = Option<Digest>;

/// The digest of a folder, or of a file that cannot be read.
pub const NOT_A_FILE: Digest = Digest::ZERO;

/// The stamp and the digest of each file, by its portable name.
pub type KnownFiles = HashMap<String, (Stamp, Digest)>;

/// Whether a write at `time` or later would have left another stamp.
fn predates(stamp: Stamp, time: i64) -> bool {
    let tick = if stamp.changed % SECOND_NANOS == 0 {
        COARSE_TICK_NANOS
    } else {
        TICK_NANOS
    };
    stamp.changed < time - tick
}

/// Waits until a file that was just written no longer seems to change under a step that starts.
pub fn let_files_settle() {
    std::thread::sleep(Duration::from_nanos(2 * TICK_NANOS as u64));
}

/// Files are known by their portable names.
pub struct Files<'a> {
    disk: &'a dyn Disk,
    roots: &'a Roots,
    from_last_run: KnownFiles,
    /// Each file as this run first saw it.
    seen: HashMap<String, Option<(Stamp, Digest)>>,
    /// Those of `seen` whose stamps are too new to be trusted next time.
    recent: Vec<String>,
}

impl<'a> Files<'a> {
    pub fn new(disk: &'a dyn Disk, roots: &'a Roots, from_last_run: KnownFiles) -> Self {
        Self {
            disk,
            roots,
            from_last_run,
            seen: HashMap::new(),
            recent: Vec::new(),
        }
    }

    pub fn name(&self, path: &str) -> String {
        self.roots.name(path)
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        self.roots.path(name)
    }

    /// What the name of a file in `dir` starts with.
    pub fn prefix(&self, dir: &Utf8Path) -> String {
        self.name(&paths::as_prefix(dir.as_str()))
    }

    /// Empty if the file cannot be read.
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        self.disk.read(&self.path(name)).unwrap_or_default()
    }

    pub fn content(&mut self, name: &str) -> Content {
        if let Some(seen) = self.seen.get(name) {
            return seen.map(|(_, digest)| digest);
        }
        if let Some(variable) = name.strip_prefix(VARIABLE) {
            return self.disk.variable(variable);
        }
        if let Some(dir) = name.strip_prefix(LISTING) {
            let entries = self.disk.children(&self.path(dir));
            let names = entries.iter().filter_map(|path| path.file_name());
            return Some(Digest::of_list(names));
        }
        self.look_again(name)
    }

    /// Like `content`, for a file that this run has written.
    pub fn look_again(&mut self, name: &str) -> Content {
        let path = self.path(name);
        let time = self.disk.now();
        let Some(info) = self.disk.stat(&path) else {
            self.seen.insert(name.to_owned(), None);
            return None;
        };
        let digest = match self.from_last_run.get(name) {
            Some(&(stamp, digest)) if stamp == info.stamp => digest,
            _ if info.is_file => self.disk.digest(&path).unwrap_or(NOT_A_FILE),
            _ => NOT_A_FILE,
        };
        if !predates(info.stamp, time) {
            self.recent.push(name.to_owned());
        }
        self.seen
            .insert(name.to_owned(), Some((info.stamp, digest)));
        Some(digest)
    }

    /// Whether the file has held the content that this run knows ever since `time`. If so, a
    /// command that started then read that content.
    pub fn is_unchanged_since(&mut self, name: &str, time: i64) -> bool {
        self.content(name);
        let (Some((seen, _)), Some(info)) = (self.seen[name], self.disk.stat(&self.path(name)))
        else {
            return false;
        };
        !info.is_file || (seen == info.stamp && predates(seen, time))
    }

    /// Whether one of these names may have led to another file at `time`.
    pub fn any_rerouted_since(&self, names: &[String], time: i64) -> bool {
        let paths = names.iter().map(|name| self.path(name)).collect();
        self.disk.is_rerouted_since(paths, self.roots, time)
    }

    /// Whether the file no longer holds what this run first saw.
    pub fn has_changed_since_seen(&self, name: &str) -> bool {
        let Some(&Some((stamp, digest))) = self.seen.get(name) else {
            return false;
        };
        let path = self.path(name);
        self.disk.stat(&path).is_none_or(|info| {
            info.stamp != stamp && self.disk.digest(&path).unwrap_or(NOT_A_FILE) != digest
        })
    }

    pub fn changed_since_last_run(&mut self, name: &str) -> bool {
        let last = self.from_last_run.get(name).map(|(_, digest)| *digest);
        last != self.content(name)
    }

    /// What the next run can rely on, and whether any of that is new.
    pub fn into_known(mut self, is_output: impl Fn(&str) -> bool) -> (KnownFiles, bool) {
        // An output is replaced whole and by us alone, so its stamp is never too new to trust.
        for name in self.recent.iter().filter(|name| !is_output(name)) {
            self.seen.remove(name);
        }
        let mut known = KnownFiles::new();
        let mut has_new = false;
        for (name, seen) in self.seen {
            if let Some(seen) = seen {
                has_new |= self.from_last_run.get(&name) != Some(&seen);
                known.insert(name, seen);
            }
        }
        // An output that was not needed this time keeps its digest, which takes long to compute.
        for (name, seen) in self.from_last_run {
            if is_output(&name) {
                known.entry(name).or_insert(seen);
            }
        }
        (known, has_new)
    }
}
