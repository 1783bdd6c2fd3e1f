//! The executor's way to files, to the clock that their times come from, and to variables.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::{IoContext, Result};
use crate::base::fsutil;
use crate::base::os::{self, Stamp};
use crate::base::paths::Roots;

#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    pub stamp: Stamp,
    pub is_file: bool,
}

/// `write` and `copy` create the folder, and replace the file in one step. The methods that return
/// no `Result` are for work that may be left undone.
pub trait Disk: Send + Sync {
    /// In nanoseconds since the epoch.
    fn now(&self) -> i64;

    /// `None` if nothing is there.
    fn stat(&self, path: &Utf8Path) -> Option<FileInfo>;

    fn is_link(&self, path: &Utf8Path) -> bool;

    /// Whether a link may have been made or a folder moved, at `time` or later, on the way to one of
    /// `paths`. The file's own stamp does not show that.
    fn is_rerouted_since(&self, paths: Vec<Utf8PathBuf>, roots: &Roots, time: i64) -> bool;

    fn digest(&self, path: &Utf8Path) -> Option<Digest>;

    /// A hash of the variable's value, if it is set.
    fn variable(&self, name: &str) -> Option<Digest>;

    fn read(&self, path: &Utf8Path) -> Result<Vec<u8>>;

    /// In order. A folder that cannot be read has none.
    fn children(&self, dir: &Utf8Path) -> Vec<Utf8PathBuf>;

    fn write(&self, path: &Utf8Path, bytes: &[u8]) -> Result<()>;

    fn copy(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()>;

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()>;

    fn create_dir(&self, dir: &Utf8Path) -> Result<()>;

    /// Does nothing if the file does not exist.
    fn append(&self, path: &Utf8Path, bytes: &[u8]);

    /// Sets the time of modification to now.
    fn touch(&self, path: &Utf8Path);

    /// Returns whether it was removed.
    fn remove_file(&self, path: &Utf8Path) -> bool;

    fn remove_dir_if_empty(&self, dir: &Utf8Path);

    /// Removes a folder, if there is one, and all that it holds.
    fn remove_tree(&self, dir: &Utf8Path) -> io::Result<()>;
}

pub struct RealDisk;

impl Disk for RealDisk {
    fn now(&self) -> i64 {
        os::now()
    }

    fn stat(&self, path: &Utf8Path) -> Option<FileInfo> {
        let metadata = fs::metadata(path).ok()?;
        Some(FileInfo {
            stamp: os::stamp(&metadata),
            is_file: metadata.is_file(),
        })
    }

    fn variable(&self, name: &str) -> Option<Digest> {
        Env::of_process().bytes(name).map(Digest::of)
    }

    fn is_link(&self, path: &Utf8Path) -> bool {
        path.is_symlink()
    }

    fn is_rerouted_since(&self, paths: Vec<Utf8PathBuf>, roots: &Roots, time: i64) -> bool {
        let is_recent = |metadata: &Metadata| os::stamp(metadata).changed >= time;
        // These change all the time, and no build would survive their move.
        let is_busy = |dir: &Utf8Path| {
            let Roots { dir: own, out_dir } = roots;
            own.starts_with(dir) || out_dir.starts_with(dir) || dir.starts_with(out_dir)
        };
        let (mut left, mut seen) = (paths, HashSet::new());
        while let Some(path) = left.pop() {
            let (Ok(metadata), Some(parent)) = (path.symlink_metadata(), path.parent()) else {
                continue;
            };
            let mut next = vec![parent.to_owned()];
            if metadata.is_symlink() {
                if is_recent(&metadata) {
                    return true;
                }
                // A `/` at the end would hide that the target is a link too.
                let target = path.read_link_utf8().unwrap_or_default();
                next.push(parent.join(target).components().collect());
            } else if metadata.is_dir() && is_recent(&metadata) && path.file_name().is_some() {
                // A move changes both the folder and its new parent.
                if !is_busy(&path) && parent.metadata().is_ok_and(|it| is_recent(&it)) {
                    return true;
                }
            }
            left.extend(next.into_iter().filter(|it| seen.insert(it.to_string())));
        }
        false
    }

    fn digest(&self, path: &Utf8Path) -> Option<Digest> {
        Digest::of_file(path).ok()
    }

    fn read(&self, path: &Utf8Path) -> Result<Vec<u8>> {
        fsutil::read(path)
    }

    fn children(&self, dir: &Utf8Path) -> Vec<Utf8PathBuf> {
        fsutil::children(dir)
    }

    fn write(&self, path: &Utf8Path, bytes: &[u8]) -> Result<()> {
        fsutil::write(path, bytes)
    }

    fn copy(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        fsutil::copy(from, to)
    }

    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> Result<()> {
        fs::rename(from, to).cannot("put in place", to)
    }

    fn create_dir(&self, dir: &Utf8Path) -> Result<()> {
        fsutil::create_dir(dir)
    }

    fn append(&self, path: &Utf8Path, bytes: &[u8]) {
        if let Ok(mut file) = File::options().append(true).open(path) {
            let _ = file.write_all(bytes);
        }
    }

    fn touch(&self, path: &Utf8Path) {
        if let Ok(file) = File::open(path) {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    fn remove_file(&self, path: &Utf8Path) -> bool {
        fs::remove_file(path).is_ok()
    }

    fn remove_dir_if_empty(&self, dir: &Utf8Path) {
        let _ = fs::remove_dir(dir);
    }

    fn remove_tree(&self, dir: &Utf8Path) -> io::Result<()> {
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        Ok(())
    }
}
