//! The content-addressed cache. docs/caching.md describes its layout.
//!
//! Every file appears by rename and is checked when it is read, so builds share the cache without
//! locks. Nothing that goes wrong here fails a build: the step runs instead.
//!
//! Its folders may hold other things too. It counts and removes only plain files with its own names.

use std::cmp::Reverse;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache_names;
use super::disk::Disk;
use super::record::Record;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::{fsutil, table};
use crate::protocol::layout::CACHE_LAYOUT;

const OBJECTS_DIR: &str = "objects";
const RECORDS_DIR: &str = "records";
const IN_PLACE_DIR: &str = "precompiled";
/// A line for each file that was added, with its size. It spares most builds from measuring the
/// whole cache.
const TALLY_FILE: &str = "usage";
const LONGEST_TALLY: usize = 1 << 18;

const RECORD_FORMAT: &str = "hip-build record 5";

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
        if let Some(path) = self.tally_file() {
            self.disk.append(&path, line.as_bytes());
        }
    }

    /// `None` if a link has taken its name.
    fn tally_file(&self) -> Option<Utf8PathBuf> {
        Some(self.path(TALLY_FILE)).filter(|path| !self.disk.is_link(path))
    }

    /// `None` if the tally is missing, damaged or due to be shortened.
    fn tally(&self) -> Option<u64> {
        let text = String::from_utf8(self.disk.read(&self.tally_file()?).ok()?).ok()?;
        if text.len() >= LONGEST_TALLY {
            return None;
        }
        text.lines()
            .try_fold(0u64, |sum, line| sum.checked_add(line.parse().ok()?))
    }

    /// The folders of the keys that have records.
    fn key_dirs(&self) -> Vec<Utf8PathBuf> {
        let mut dirs = self.disk.children(&self.path(RECORDS_DIR));
        dirs.retain(|dir| has_name(dir, cache_names::is_digest) && !self.disk.is_link(dir));
        dirs
    }

    /// The files that the cache wrote, except for the tally.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = self.entries_in(&self.in_place_dir(), cache_names::is_in_place_output);
        for dir in self.key_dirs().iter().chain([&self.path(OBJECTS_DIR)]) {
            entries.extend(self.entries_in(dir, cache_names::is_digest));
        }
        entries
    }

    fn entries_in(&self, dir: &Utf8Path, is_own: fn(&str) -> bool) -> Vec<Entry> {
        let mut entries = Vec::new();
        for path in self.disk.children(dir) {
            let has_own_name = has_name(&path, is_own) || has_name(&path, cache_names::is_scratch);
            if !has_own_name || self.disk.is_link(&path) {
                continue;
            }
            if let Some(info) = self.disk.stat(&path).filter(|info| info.is_file) {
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
        if let Some(path) = self.tally_file() {
            let _ = self.disk.write(&path, line.as_bytes());
        }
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
        let is_being_written = is_recent && has_name(&entry.path, cache_names::is_scratch);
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

    /// Removes the cache's own files, and the folders that this leaves empty.
    pub fn clear(&self) -> Result<()> {
        if let Some(tally) = self.tally_file() {
            self.disk.remove_file(&tally);
        }
        for Entry { path, .. } in self.entries() {
            // Another build may have removed it first.
            if !self.disk.remove_file(&path) && self.disk.stat(&path).is_some() {
                return Err(Error::new(format!("cannot remove {path}"))
                    .help("check that you may write to its folder"));
            }
        }
        let dirs = [RECORDS_DIR, OBJECTS_DIR, IN_PLACE_DIR].map(|name| self.path(name));
        for dir in self.key_dirs().iter().chain(&dirs) {
            self.disk.remove_dir_if_empty(dir);
        }
        Ok(())
    }
}

fn has_name(path: &Utf8Path, is_right: fn(&str) -> bool) -> bool {
    path.file_name().is_some_and(is_right)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::os;
    use crate::base::testing::folder_with;
    use crate::exec::disk::RealDisk;
    use crate::exec::fakes::FakeDisk;

    const DIGEST: &str = "0123456789abcdef0123456789abcdef";
    const OTHER_DIGEST: &str = "ffffffffffffffffffffffffffffffff";

    /// Writes 100 bytes with an old time. `#` stands for a digest.
    fn write_old(root: &Utf8Path, name: &str) -> Utf8PathBuf {
        let path = root.join(name.replace('#', DIGEST));
        fsutil::write(&path, &[b'x'; 100]).unwrap();
        let file = std::fs::File::open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        path
    }

    #[test]
    fn clearing_and_trimming_remove_only_the_caches_own_files() {
        let clear: fn(&Cache) = |cache| cache.clear().unwrap();
        for empty in [clear, Cache::trim] {
            let root = folder_with(&[]);
            let own = [
                "v1/objects/#",
                "v1/objects/tmp-1-2-3.tmp",
                "v1/records/#/#",
                "v1/precompiled/#.h",
                "v1/precompiled/#.pch",
                "v1/precompiled/tmp-1-2-3.pch.d",
                "v1/precompiled/tmp-1-2-3-0a1b2c3d.pch.tmp",
            ];
            let foreign = [
                "v1/objects/photo.jpg",
                "v1/objects/tmp-2024-11-15.txt",
                "v1/objects/mine/#",
                "v1/objects/ffffffffffffffffffffffffffffff00/#",
                "v1/records/mine/a.txt",
                "v1/records/mine/#",
                "v1/records/#/notes",
                "v1/precompiled/mine.pch",
                "v1/precompiled/#.jpg",
                "elsewhere/#",
            ];
            let own = own.map(|name| write_old(&root, name));
            let foreign = foreign.map(|name| write_old(&root, name));
            let elsewhere = root.join("elsewhere");
            let links = [
                (format!("v1/records/{OTHER_DIGEST}"), elsewhere.clone()),
                (format!("v1/objects/{OTHER_DIGEST}"), elsewhere.join(DIGEST)),
                ("v1/usage".to_owned(), elsewhere.join(DIGEST)),
            ];
            for (link, target) in &links {
                os::symlink(target, &root.join(link)).unwrap();
            }

            let cache = Cache::new(root.to_path_buf(), 0, Arc::new(RealDisk));
            assert_eq!(cache.entries().len(), own.len());
            cache.put_object(b"new").unwrap();
            empty(&cache);
            assert!(cache.entries().is_empty() && !own.iter().any(|path| path.exists()));
            for path in foreign {
                assert_eq!(fsutil::read(&path).unwrap().len(), 100, "{path}");
            }
            assert!(links.iter().all(|(link, _)| root.join(link).is_symlink()));
        }
    }

    #[test]
    fn other_files_do_not_count_even_in_a_folder_that_is_a_link() {
        let root = folder_with(&["v1/readme"]);
        let photo = write_old(&root, "big disk/photo.jpg");
        os::symlink(&root.join("big disk"), &root.join("v1/objects")).unwrap();
        let cache = Cache::new(root.to_path_buf(), 50, Arc::new(RealDisk));
        cache.put_object(b"new").unwrap();
        cache.trim();
        assert!(cache.read(Digest::of(b"new")).is_some());
        cache.clear().unwrap();
        assert_eq!(fsutil::children(&root.join("big disk")), [photo]);
        assert!(root.join("v1/objects").is_symlink());
    }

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
