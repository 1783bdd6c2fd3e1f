//! Tells one version of a program from another, without reading a large one.

use camino::Utf8Path;

use crate::base::digest::Digest;
use crate::base::os;

/// Wrapper scripts and `.cfg` files are smaller than this, and are read. Programs are not.
const LARGEST_TOOL_TO_READ: u64 = 64 << 10;

/// Text that changes when the program or configuration file does.
pub fn of(tool: &Utf8Path) -> String {
    match size_and_time(tool) {
        Some((size, _)) if size < LARGEST_TOOL_TO_READ => {
            format!("{tool} {:?}", Digest::of_file(tool).ok())
        }
        other => format!("{tool} {other:?}"),
    }
}

pub fn size_and_time(path: &Utf8Path) -> Option<(u64, i64)> {
    Some(size_and_time_of(&path.metadata().ok()?))
}

pub fn size_and_time_of(metadata: &std::fs::Metadata) -> (u64, i64) {
    let stamp = os::stamp(metadata);
    (stamp.size, stamp.modified)
}
