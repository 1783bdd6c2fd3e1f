//! Where Linux keeps things.

use camino::{Utf8Path, Utf8PathBuf};

pub const NULL_DEVICE: &str = "/dev/null";
/// Separates the folders in a list such as `PATH`.
pub const PATH_LIST_SEPARATOR: char = ':';
/// Where a distribution installs its packages.
pub const SYSTEM_PREFIX: &str = "/usr";
/// Where vendors install their packages, each in a folder of its own.
pub const ADD_ON_DIR: &str = "/opt";

const LIBRARY_DIRS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// Ends the name of a multiarch folder, such as `/usr/lib/x86_64-linux-gnu`.
const MULTIARCH_SUFFIX: &str = "-linux-gnu";

/// The folders in which the dynamic loader finds this machine's libraries by default.
pub fn system_library_dirs() -> Vec<Utf8PathBuf> {
    let multiarch = format!("{}{MULTIARCH_SUFFIX}", std::env::consts::ARCH);
    let mut dirs = Vec::new();
    for dir in LIBRARY_DIRS.map(Utf8PathBuf::from) {
        dirs.push(dir.join(&multiarch));
        dirs.push(dir);
    }
    dirs
}

/// Whether the dynamic loader searches `dir` by default.
pub fn is_system_library_dir(dir: &Utf8Path) -> bool {
    let dir = if dir.as_str().ends_with(MULTIARCH_SUFFIX) {
        dir.parent().unwrap_or(dir)
    } else {
        dir
    };
    LIBRARY_DIRS.contains(&dir.as_str())
}
