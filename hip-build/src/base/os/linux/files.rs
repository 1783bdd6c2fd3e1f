//! Files, links and sockets.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use camino::Utf8Path;

use crate::base::os::types::Stamp;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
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

/// Sets the times of a link, not of its target, to now. Returns whether that worked.
pub fn touch_link(link: &Utf8Path) -> bool {
    let Ok(path) = std::ffi::CString::new(link.as_str()) else {
        return false;
    };
    // SAFETY: the path ends in a zero, and null times mean now.
    unsafe {
        libc::utimensat(
            libc::AT_FDCWD,
            path.as_ptr(),
            std::ptr::null(),
            libc::AT_SYMLINK_NOFOLLOW,
        ) == 0
    }
}

pub fn connect(socket: &Utf8Path) -> io::Result<Box<dyn io::Write>> {
    Ok(Box::new(UnixStream::connect(socket)?))
}
