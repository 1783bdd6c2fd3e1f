//! The content-addressed cache. docs/caching.md describes its layout.
//!
//! Every file appears by rename and is checked when read, so builds share it without locks. Nothing that goes wrong
//! here fails a build: the step runs instead.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::record::Record;
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, table};
use crate::config::cache::CacheSettings;

const LAYOUT: &str = crate::protocol::layout::CACHE_LAYOUT;
const RECORD_FORMAT: &str = "hip-build record 2";
/// A touch changes a file's stamp and has it hashed again, so the time of last use is only this exact.
const USE_TIME_STEP: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Cache {
    pub root: Utf8PathBuf,
    pub limit: u64,
}

pub struct Entry {
    pub path: Utf8PathBuf,
    pub size: u64,
    used: SystemTime,
}

impl Cache {
    /// `None` means that the cache is off. `default_parent` holds it when no variable says otherwise.
    pub fn locate(env: &Env, default_parent: &Utf8Path) -> Result<Option<Self>> {
        Ok(CacheSettings::locate(env, default_parent)?.map(Self::new))
    }

    pub(crate) fn new(CacheSettings { root, limit }: CacheSettings) -> Self {
        Self { root, limit }
    }

    fn dir(&self, name: &str) -> Utf8PathBuf {
        self.root.join(LAYOUT).join(name)
    }

    /// Precompiled headers hold absolute paths to each other, so they are used where they lie.
    pub fn precompiled_dir(&self) -> Utf8PathBuf {
        self.dir("precompiled")
    }

    pub(crate) fn is_writable(&self) -> bool {
        let probe = fsutil::scratch_beside(&self.precompiled_dir().join("probe"));
        fsutil::create_dir(&self.precompiled_dir()).is_ok()
            && File::create(&probe).is_ok()
            && fs::remove_file(&probe).is_ok()
    }

    fn object(&self, digest: Digest) -> Utf8PathBuf {
        self.dir("objects").join(digest.to_string())
    }

    /// The results for a key, one for each version of the headers.
    pub(crate) fn records(&self, key: Digest) -> Vec<(Utf8PathBuf, Record)> {
        let read = |path: Utf8PathBuf| {
            let bytes = fs::read(&path).ok()?;
            let record = Record::from_fields(
                table::fields(table::read(RECORD_FORMAT, &bytes)?.first()?).get(1..)?,
            )?;
            (record.key == key).then_some((path, record))
        };
        fsutil::children(&self.dir("records").join(key.to_string()))
            .into_iter()
            .filter_map(read)
            .collect()
    }

    pub(crate) fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        let path = self.object(digest);
        let bytes = fs::read(&path)
            .ok()
            .filter(|bytes| Digest::of(bytes) == digest)?;
        mark_used(&path);
        Some(bytes)
    }

    /// Copies an object to `path`, and returns whether it was there and whole.
    pub(crate) fn restore(&self, digest: Digest, path: &Utf8Path) -> bool {
        self.has(digest) && fsutil::copy(&self.object(digest), path).is_ok()
    }

    fn has(&self, digest: Digest) -> bool {
        let path = self.object(digest);
        let is_whole = Digest::of_file(&path).is_ok_and(|found| found == digest);
        if is_whole {
            mark_used(&path);
        }
        is_whole
    }

    /// Also replaces a damaged copy, as `put_file` does.
    pub(crate) fn put_object(&self, bytes: &[u8]) -> Result<()> {
        let digest = Digest::of(bytes);
        if self.has(digest) {
            Ok(())
        } else {
            self.put(&self.object(digest), bytes)
        }
    }

    pub(crate) fn put_file(&self, path: &Utf8Path, digest: Digest) -> Result<()> {
        if !self.has(digest) {
            fsutil::copy(path, &self.object(digest))?;
            self.note_growth(path.metadata().map_or(0, |metadata| metadata.len()));
        }
        Ok(())
    }

    pub(crate) fn put_record(&self, record: &Record) -> Result<()> {
        let mut writer = table::Writer::default();
        writer.list("record", record.fields());
        let variant = Digest::of_list(record.sets.iter().map(Digest::to_string));
        self.put(
            &self
                .dir("records")
                .join(format!("{}/{variant}", record.key)),
            writer.finish(RECORD_FORMAT).as_bytes(),
        )
    }

    fn put(&self, path: &Utf8Path, bytes: &[u8]) -> Result<()> {
        fsutil::write(path, bytes)?;
        self.note_growth(bytes.len() as u64);
        Ok(())
    }

    /// Adds to a tally, which spares most builds from measuring the whole cache.
    pub(crate) fn note_growth(&self, bytes: u64) {
        if let Ok(mut tally) = File::options().append(true).open(self.dir("usage")) {
            let _ = tally.write_all(format!("{bytes}\n").as_bytes());
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        let record_dirs = fsutil::children(&self.dir("records"));
        let dirs = [self.dir("objects"), self.precompiled_dir()]
            .into_iter()
            .chain(record_dirs);
        let entry = |path: Utf8PathBuf| {
            let metadata = path.symlink_metadata().ok()?;
            Some(Entry {
                size: metadata.len(),
                used: metadata.modified().ok()?,
                path,
            })
        };
        dirs.flat_map(|dir| fsutil::children(&dir))
            .filter_map(entry)
            .collect()
    }

    /// Once the cache is over its limit, removes what was used longest ago.
    pub(crate) fn trim(&self) {
        let tally = fs::read_to_string(self.dir("usage"))
            .ok()
            .filter(|text| text.len() < 1 << 18);
        let estimate = tally.and_then(|text| {
            text.lines()
                .try_fold(0u64, |sum, line| sum.checked_add(line.parse().ok()?))
        });
        if estimate.is_some_and(|bytes| bytes <= self.limit) {
            return;
        }
        let mut entries = self.entries();
        // Of equals, precompiled headers go first: they are large, and only needed for what is not cached.
        let minute = |entry: &Entry| {
            entry
                .used
                .duration_since(SystemTime::UNIX_EPOCH)
                .map_or(0, |time| time.as_secs() / 60)
        };
        entries.sort_by_cached_key(|entry| {
            (
                minute(entry),
                entry.path.extension() != Some("pch"),
                entry.used,
            )
        });
        let mut size: u64 = entries.iter().map(|entry| entry.size).sum();
        let goal = if size > self.limit {
            self.limit / 10 * 9
        } else {
            size
        };
        for entry in entries {
            let is_scratch = entry
                .path
                .file_name()
                .is_some_and(|name| name.starts_with("tmp-"));
            let is_being_written =
                is_scratch && entry.used.elapsed().is_ok_and(|age| age < USE_TIME_STEP);
            if size > goal && !is_being_written && fs::remove_file(&entry.path).is_ok() {
                size -= entry.size;
                let _ = entry
                    .path
                    .parent()
                    .filter(|dir| dir.starts_with(self.dir("records")))
                    .map(fs::remove_dir);
            }
        }
        let _ = fsutil::write(&self.dir("usage"), format!("{size}\n").as_bytes());
    }

    /// Removes only what hip-build put there, since the folder may be shared with other things.
    pub fn clear(&self) -> std::io::Result<()> {
        for name in ["records", "objects", "precompiled"]
            .map(|name| self.dir(name))
            .iter()
            .filter(|dir| dir.exists())
        {
            fs::remove_dir_all(name)?;
        }
        let _ = fs::remove_file(self.dir("usage"));
        Ok(())
    }
}

pub(crate) fn mark_used(path: &Utf8Path) {
    let age = path
        .metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age > USE_TIME_STEP) {
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_is_evicted_first() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache {
            root: Utf8Path::from_path(dir.path()).unwrap().into(),
            limit: 2500,
        };
        let digests = [0u8, 1, 2].map(|index| {
            let bytes = [index; 1000];
            cache.put_object(&bytes).unwrap();
            let stored = SystemTime::now() - Duration::from_secs(3600 * (9 - u64::from(index)));
            File::open(cache.object(Digest::of(&bytes)))
                .unwrap()
                .set_modified(stored)
                .unwrap();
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
