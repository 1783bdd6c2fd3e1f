//! Files, links and sockets.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use camino::Utf8Path;

use crate::base::os::types::Stamp;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;
/// The execute permission for the owner, the group and others.
const ANY_EXECUTE_BIT: u32 = 0o111;

pub fn stamp(metadata: &Metadata) -> Stamp {
    let nanos = |seconds: i64, nanos: i64| {
        seconds
            .saturating_mul(NANOS_PER_SECOND)
            .saturating_add(nanos)
    };
    Stamp {
        size: metadata.len(),
        modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
        changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
        inode: metadata.ino(),
    }
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & ANY_EXECUTE_BIT != 0
}

pub fn symlink(target: &Utf8Path, at: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// Makes a link, not its target, newer than any file written so far. Returns whether that worked.
pub fn touch_link(link: &Utf8Path) -> bool {
    let Ok(path) = std::ffi::CString::new(link.as_str()) else {
        return false;
    };
    let set_times = |times: *const libc::timespec| {
        let flags = libc::AT_SYMLINK_NOFOLLOW;
        // SAFETY: the path ends in a zero. The times are a live pair, or null, which means now.
        unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times, flags) == 0 }
    };
    // The file system's clock may not be ours, and stands still for milliseconds at a time.
    set_times(std::ptr::null())
        && link.symlink_metadata().is_ok_and(|metadata| {
            let later = stamp(&metadata).modified + NANOS_PER_MILLI;
            // SAFETY: zeroes are a valid `timespec`.
            let mut time: libc::timespec = unsafe { std::mem::zeroed() };
            time.tv_sec = (later / NANOS_PER_SECOND) as _;
            time.tv_nsec = (later % NANOS_PER_SECOND) as _;
            set_times([time; 2].as_ptr())
        })
}

pub fn connect(socket: &Utf8Path) -> io::Result<Box<dyn io::Write>> {
    Ok(Box::new(UnixStream::connect(socket)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    #[test]
    fn a_touched_link_is_newer_than_a_file_of_the_same_moment() {
        let dir = folder_with(&["file"]);
        let (file, link) = (dir.join("file"), dir.join("link"));
        std::os::unix::fs::symlink("absent", &link).unwrap();
        let modified = |path: &Utf8Path| path.symlink_metadata().unwrap().modified().unwrap();
        for _ in 0..20 {
            std::fs::write(&file, "text").unwrap();
            assert!(touch_link(&link));
            assert!(modified(&link) > modified(&file));
        }
    }
}
