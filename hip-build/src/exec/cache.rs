//! The content-addressed cache. docs/caching.md describes its layout.
//!
//! Every file appears by rename and is checked when it is read, so builds share the cache without
//! locks. Nothing that goes wrong here fails a build: the step runs instead.

use std::cmp::Reverse;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::disk::Disk;
use super::record::Record;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{fsutil, table};
use crate::protocol::layout::CACHE_LAYOUT;

const OBJECTS_DIR: &str = "objects";
const RECORDS_DIR: &str = "records";
const IN_PLACE_DIR: &str = "precompiled";
/// A line for each file that was added, with its size. It spares most builds from measuring the
/// whole cache.
const TALLY_FILE: &str = "usage";
const LONGEST_TALLY: usize = 1 << 18;

const RECORD_FORMAT: &str = "hip-build record 3";

const MINUTE_NANOS: i64 = 60_000_000_000;
/// A touch changes a file's stamp and has it hashed again, so a file is touched at most this often.
const TOUCH_INTERVAL_NANOS: i64 = 10 * MINUTE_NANOS;
/// Trimming goes this far below the limit, so that it is not needed again at once.
const TRIMMED_PERCENT: u64 = 90;

#[derive(Clone)]
pub struct Cache {
    pub root: Utf8PathBuf,
    /// In bytes.
    pub limit: u64,
    disk: Arc<dyn Disk>,
}

pub struct Entry {
    pub path: Utf8PathBuf,
    pub size: u64,
    /// In nanoseconds since the epoch.
    last_used: i64,
}

impl Cache {
    pub(crate) fn new(root: Utf8PathBuf, limit: u64, disk: Arc<dyn Disk>) -> Self {
        Self { root, limit, disk }
    }

    fn path(&self, name: &str) -> Utf8PathBuf {
        self.root.join(CACHE_LAYOUT).join(name)
    }

    /// The folder for outputs that are used where they lie.
    pub fn in_place_dir(&self) -> Utf8PathBuf {
        self.path(IN_PLACE_DIR)
    }

    /// That folder, if it can be written to.
    pub(crate) fn writable_in_place_dir(&self) -> Option<Utf8PathBuf> {
        let dir = self.in_place_dir();
        let trial = fsutil::scratch_beside(&dir.join("probe"));
        self.disk.write(&trial, b"").ok()?;
        self.disk.remove_file(&trial).then_some(dir)
    }

    fn object(&self, digest: Digest) -> Utf8PathBuf {
        self.path(OBJECTS_DIR).join(digest.to_string())
    }

    fn records_dir(&self, key: Digest) -> Utf8PathBuf {
        self.path(RECORDS_DIR).join(key.to_string())
    }

    /// The results for a key, with their files: one for each version of what the step found.
    pub(crate) fn records(&self, key: Digest) -> Vec<(Utf8PathBuf, Record)> {
        let mut records = Vec::new();
        for path in self.disk.children(&self.records_dir(key)) {
            match self.read_record(&path) {
                Some(record) if record.key == key => records.push((path, record)),
                _ => {}
            }
        }
        records
    }

    fn read_record(&self, path: &Utf8Path) -> Option<Record> {
        let bytes = self.disk.read(path).ok()?;
        let rows = table::read(RECORD_FORMAT, &bytes)?;
        Record::from_fields(table::fields(rows.first()?).get(1..)?)
    }

    pub(crate) fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        let path = self.object(digest);
        let bytes = self.disk.read(&path).ok()?;
        if Digest::of(&bytes) != digest {
            return None;
        }
        self.mark_used(&path);
        Some(bytes)
    }

    /// Copies an object to `path`, and returns whether it was there and undamaged.
    pub(crate) fn restore(&self, digest: Digest, path: &Utf8Path) -> bool {
        self.has(digest) && self.disk.copy(&self.object(digest), path).is_ok()
    }

    fn has(&self, digest: Digest) -> bool {
        let path = self.object(digest);
        let is_undamaged = self.disk.digest(&path) == Some(digest);
        if is_undamaged {
            self.mark_used(&path);
        }
        is_undamaged
    }

    pub(crate) fn mark_used(&self, path: &Utf8Path) {
        let Some(info) = self.disk.stat(path) else {
            return;
        };
        if self.disk.now() - info.stamp.modified > TOUCH_INTERVAL_NANOS {
            self.disk.touch(path);
        }
    }

    /// Also replaces a damaged copy, as `put_file` does.
    pub(crate) fn put_object(&self, bytes: &[u8]) -> Result<()> {
        let digest = Digest::of(bytes);
        if self.has(digest) {
            return Ok(());
        }
        self.put(&self.object(digest), bytes)
    }

    pub(crate) fn put_file(&self, path: &Utf8Path, digest: Digest) -> Result<()> {
        if !self.has(digest) {
            self.disk.copy(path, &self.object(digest))?;
            self.count_file(path);
        }
        Ok(())
    }

    pub(crate) fn put_record(&self, record: &Record) -> Result<()> {
        let mut writer = table::Writer::default();
        writer.list("record", record.fields());
        let variant = Digest::of_list(record.sets.iter().map(Digest::to_string));
        let path = self.records_dir(record.key).join(variant.to_string());
        self.put(&path, writer.finish(RECORD_FORMAT).as_bytes())
    }

    fn put(&self, path: &Utf8Path, bytes: &[u8]) -> Result<()> {
        self.disk.write(path, bytes)?;
        self.count_bytes(bytes.len() as u64);
        Ok(())
    }

    /// Adds a file's size to the tally.
    pub(crate) fn count_file(&self, path: &Utf8Path) {
        self.count_bytes(self.disk.stat(path).map_or(0, |info| info.stamp.size));
    }

    fn count_bytes(&self, bytes: u64) {
        let line = format!("{bytes}\n");
        self.disk.append(&self.path(TALLY_FILE), line.as_bytes());
    }

    /// `None` if the tally is missing, damaged or due to be shortened.
    fn tally(&self) -> Option<u64> {
        let text = String::from_utf8(self.disk.read(&self.path(TALLY_FILE)).ok()?).ok()?;
        if text.len() >= LONGEST_TALLY {
            return None;
        }
        text.lines()
            .try_fold(0u64, |sum, line| sum.checked_add(line.parse().ok()?))
    }

    pub fn entries(&self) -> Vec<Entry> {
        let mut dirs = vec![self.path(OBJECTS_DIR), self.in_place_dir()];
        dirs.extend(self.disk.children(&self.path(RECORDS_DIR)));
        let mut entries = Vec::new();
        for path in dirs.iter().flat_map(|dir| self.disk.children(dir)) {
            if let Some(info) = self.disk.stat(&path) {
                entries.push(Entry {
                    path,
                    size: info.stamp.size,
                    last_used: info.stamp.modified,
                });
            }
        }
        entries
    }

    /// If the cache is over its limit, removes what was used longest ago.
    pub(crate) fn trim(&self) {
        if self.tally().is_some_and(|bytes| bytes <= self.limit) {
            return;
        }
        let entries = self.entries();
        let mut size: u64 = entries.iter().map(|entry| entry.size).sum();
        if size > self.limit {
            let goal = self.limit / 100 * TRIMMED_PERCENT;
            for entry in self.in_eviction_order(entries) {
                if size > goal && self.evict(&entry) {
                    size -= entry.size;
                }
            }
        }
        let line = format!("{size}\n");
        let _ = self.disk.write(&self.path(TALLY_FILE), line.as_bytes());
    }

    /// Among entries used in the same minute, the in-place ones go first, from the largest down.
    /// They only speed up steps that are not cached.
    fn in_eviction_order(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let in_place_dir = self.in_place_dir();
        entries.sort_by_cached_key(|entry| {
            let is_in_place = entry.path.starts_with(&in_place_dir);
            let in_place_size = if is_in_place { entry.size } else { 0 };
            let minute = entry.last_used / MINUTE_NANOS;
            (minute, Reverse(in_place_size), entry.last_used)
        });
        entries
    }

    /// Returns whether the entry was removed.
    fn evict(&self, entry: &Entry) -> bool {
        let is_recent = self.disk.now() - entry.last_used < TOUCH_INTERVAL_NANOS;
        let is_being_written = is_recent && fsutil::is_scratch(&entry.path);
        if is_being_written || !self.disk.remove_file(&entry.path) {
            return false;
        }
        match entry.path.parent() {
            Some(dir) if dir.starts_with(self.path(RECORDS_DIR)) => {
                self.disk.remove_dir_if_empty(dir);
            }
            _ => {}
        }
        true
    }

    /// Removes only what hip-build put there, since the folder may hold other things too.
    pub fn clear(&self) -> std::io::Result<()> {
        for name in [RECORDS_DIR, OBJECTS_DIR, IN_PLACE_DIR] {
            self.disk.remove_tree(&self.path(name))?;
        }
        self.disk.remove_file(&self.path(TALLY_FILE));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::fakes::FakeDisk;

    #[test]
    fn what_was_used_longest_ago_is_evicted_first() {
        let disk = Arc::new(FakeDisk::default());
        let cache = Cache::new("/cache".into(), 2500, disk.clone());
        let digests = [0u8, 1, 2].map(|index| {
            let bytes = [index; 1000];
            cache.put_object(&bytes).unwrap();
            disk.wait(60 * MINUTE_NANOS);
            Digest::of(&bytes)
        });
        cache.read(digests[0]).unwrap();
        cache.trim();
        assert_eq!(
            digests.map(|digest| cache.read(digest).is_some()),
            [true, false, true]
        );
    }
}
