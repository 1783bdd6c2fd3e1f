//! File operations whose errors name their path, and whose writes are atomic.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::{Error, IoContext, Result};
use crate::base::os;

const SCRATCH_PREFIX: &str = "tmp-";

pub fn utf8(path: &Path) -> Result<&Utf8Path> {
    Utf8Path::from_path(path).ok_or_else(|| {
        Error::new(format!("the path {} is not valid UTF-8", path.display())).help("rename it")
    })
}

/// Makes a path absolute without following links.
pub fn absolute(path: &Utf8Path) -> Utf8PathBuf {
    camino::absolute_utf8(path).unwrap_or_else(|_| path.to_owned())
}

/// Drops repeated and trailing separators, and each `.` but a leading one. It keeps `..`, and does
/// not look at the disk.
pub fn normalize(path: &Utf8Path) -> Utf8PathBuf {
    path.components().collect()
}

/// Resolves links. A path that does not exist is returned as it is.
pub fn canonical(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned())
}

/// Where a path in `dir` leaves it through a link, if it does. Links beyond that are not followed.
pub fn link_out_of(dir: &Utf8Path, path: &Utf8Path) -> Option<Utf8PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(below) = path.strip_prefix(dir) else {
            return Some(path);
        };
        let mut at = dir.to_owned();
        let mut parts = below.components();
        let target = loop {
            match parts.next()?.as_str() {
                ".." if at == dir => return Some(canonical(&dir.join("..")).join(parts.as_path())),
                ".." => _ = at.pop(),
                name => at.push(name),
            }
            if let Ok(target) = at.read_link_utf8() {
                at.pop();
                break at.join(target);
            }
        };
        path = normalize(&target.join(parts.as_path()));
    }
    None
}

pub fn is_executable(path: &Utf8Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && os::is_executable(&metadata))
}

pub fn read(path: &Utf8Path) -> Result<Vec<u8>> {
    fs::read(path).cannot("read", path)
}

/// Reads text for scanning: no byte-order mark, and bytes that are not UTF-8 are replaced.
pub fn read_text(path: &Utf8Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?)
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// A folder's entries, sorted. The list is empty if the folder cannot be read.
pub fn children(dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(entries) = dir.read_dir_utf8() else {
        return Vec::new();
    };
    let mut paths: Vec<Utf8PathBuf> = entries.flatten().map(|entry| entry.into_path()).collect();
    paths.sort_by(|a, b| a.as_str().cmp(b.as_str()));
    paths
}

pub fn create_dir(dir: &Utf8Path) -> Result<()> {
    fs::create_dir_all(dir).cannot("create", dir)
}

/// A name beside `path` that no other thread, build or container uses.
pub fn scratch_beside(path: &Utf8Path) -> Utf8PathBuf {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let nanos = SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.subsec_nanos());
    let process = std::process::id();
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let extension = path.extension().unwrap_or("tmp");
    path.with_file_name(format!(
        "{SCRATCH_PREFIX}{process}-{nanos}-{count}.{extension}"
    ))
}

pub fn write(path: &Utf8Path, bytes: &[u8]) -> Result<()> {
    replace(path, &mut |file| file.write_all(bytes))
}

pub fn copy(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    let mut source = File::open(from).cannot("read", from)?;
    replace(to, &mut |file| io::copy(&mut source, file).map(drop))
}

/// Calls `fill` to write a new file, then renames that to `path`. Missing folders are created.
pub fn replace(path: &Utf8Path, fill: &mut dyn FnMut(&mut File) -> io::Result<()>) -> Result<()> {
    if let Some(dir) = path.parent() {
        create_dir(dir)?;
    }
    let scratch = scratch_beside(path);
    let result = File::create(&scratch)
        .and_then(|mut file| fill(&mut file))
        .and_then(|()| fs::rename(&scratch, path));
    if result.is_err() {
        let _ = fs::remove_file(&scratch);
    }
    result.cannot("write", path)
}

/// Leaves an equal file alone, since a new time makes cargo rebuild whatever reads it.
pub fn write_if_changed(path: &Utf8Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        Ok(())
    } else {
        write(path, bytes)
    }
}

/// Makes `at` a symbolic link to `target`, unless it already is one.
pub fn link(target: &Utf8Path, at: &Utf8Path) -> Result<()> {
    if at.read_link_utf8().is_ok_and(|old| old == target) {
        return Ok(());
    }
    let _ = fs::remove_file(at);
    os::symlink(target, at).cannot("create the link", at)
}

/// Removes the files and links in `dir` for which `keep` returns false.
pub fn prune(dir: &Utf8Path, keep: impl Fn(&Utf8Path) -> bool) {
    for path in children(dir).iter().filter(|path| !keep(path)) {
        let _ = fs::remove_file(path);
    }
}
