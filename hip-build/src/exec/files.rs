//! The contents of files, as hashes. A file is read again only when its stamp has changed.

use std::collections::HashMap;

use camino::Utf8PathBuf;

use crate::base::digest::Digest;
use crate::base::os::{self, Stamp};
use crate::config::package::OUT_DIR_LABEL;

/// How far the kernel's file times can lag its clock.
const TICK_NANOS: i64 = 12_000_000;

/// `None` is a path where nothing is. A folder, or a file that cannot be read, has the default digest.
pub type Content = Option<Digest>;

/// Whether a write at `time` or later would have left another stamp.
fn predates(stamp: Stamp, time: i64) -> bool {
    let has_whole_seconds_only = stamp.changed % 1_000_000_000 == 0;
    stamp.changed
        < time
            - if has_whole_seconds_only {
                2_000_000_000
            } else {
                TICK_NANOS
            }
}

/// Files are named as they are in every checkout: from the package's folder, from `$OUT_DIR`, or absolutely.
pub struct Files {
    dir: String,
    out_dir: String,
    pub remembered: HashMap<String, (Stamp, Digest)>,
    /// Each file as this run first saw it.
    seen: HashMap<String, Option<(Stamp, Digest)>>,
    /// Those of `seen` whose stamps are too new to be trusted next time.
    recent: Vec<String>,
}

impl Files {
    pub fn new(dir: &str, out_dir: &str, remembered: HashMap<String, (Stamp, Digest)>) -> Self {
        Self {
            dir: format!("{dir}/"),
            out_dir: out_dir.to_owned(),
            remembered,
            seen: HashMap::new(),
            recent: Vec::new(),
        }
    }

    pub fn name(&self, path: &str) -> String {
        match path.strip_prefix(&self.out_dir) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{OUT_DIR_LABEL}{rest}")
            }
            _ if path == &self.dir[..self.dir.len() - 1] => String::new(),
            _ => path
                .strip_prefix(&self.dir)
                .unwrap_or(path)
                .trim_start_matches("./")
                .to_owned(),
        }
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        match name.strip_prefix(OUT_DIR_LABEL) {
            Some(rest) => format!("{}{rest}", self.out_dir).into(),
            None if name.starts_with('/') => name.into(),
            None => format!("{}{name}", self.dir).into(),
        }
    }

    pub fn content(&mut self, name: &str) -> Content {
        if let Some(seen) = self.seen.get(name) {
            return seen.map(|(_, digest)| digest);
        }
        self.look_again(name)
    }

    /// For a file that this run has written.
    pub fn look_again(&mut self, name: &str) -> Content {
        let path = self.path(name);
        let time = os::now();
        let observed = self
            .stamp(name)
            .map(|(stamp, is_file)| match self.remembered.get(name) {
                Some(&(old, digest)) if old == stamp => (stamp, digest),
                _ => (
                    stamp,
                    is_file
                        .then(|| Digest::of_file(&path).ok())
                        .flatten()
                        .unwrap_or_default(),
                ),
            });
        if observed.is_some_and(|(stamp, _)| !predates(stamp, time)) {
            self.recent.push(name.to_owned());
        }
        self.seen.insert(name.to_owned(), observed);
        observed.map(|(_, digest)| digest)
    }

    fn stamp(&self, name: &str) -> Option<(Stamp, bool)> {
        std::fs::metadata(self.path(name))
            .ok()
            .map(|metadata| (os::stamp(&metadata), metadata.is_file()))
    }

    /// Whether a command that started at `time` read the content that this run knows, and not a save in between.
    pub fn was_steady_since(&mut self, name: &str, time: i64) -> bool {
        self.content(name);
        match (self.seen[name], self.stamp(name)) {
            (Some((seen, _)), Some((stamp, is_file))) => {
                !is_file || (seen == stamp && predates(stamp, time))
            }
            _ => false,
        }
    }

    pub fn changed_since_last_run(&mut self, name: &str) -> bool {
        self.remembered.get(name).map(|(_, digest)| *digest) != self.content(name)
    }

    /// What the next run can rely on. An output of ours is replaced whole or not at all, so it is never too new.
    pub fn into_memory(
        mut self,
        is_output: impl Fn(&str) -> bool,
    ) -> HashMap<String, (Stamp, Digest)> {
        for name in self.recent.iter().filter(|name| !is_output(name)) {
            self.seen.remove(name);
        }
        self.seen
            .into_iter()
            .filter_map(|(name, seen)| Some((name, seen?)))
            .collect()
    }
}
