//! The installed HIP runtime: where the loader must look for it, and what it can load.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, Version};
use crate::base::fsutil;

pub const LIBRARY: &str = "libamdhip64.so";
/// In hip-build's part of `OUT_DIR`: a link to each of the `private_dirs`.
pub const LINKS_FOLDER: &str = "runtime";
/// The first runtime that loads a compressed bundle, of format version 2.
pub const LOADS_COMPRESSED_BUNDLES: Version = Version(6, 2, 0);
pub const LOADS_CODE_OBJECT_V6: Version = Version(6, 3, 0);

/// From the library's file name, since it may be older than the headers.
pub fn version(toolchain: &Toolchain) -> Version {
    let from_name = || {
        let library = fsutil::canonical(&toolchain.lib_dir.as_ref()?.join(LIBRARY));
        let number = library
            .file_name()?
            .strip_prefix(LIBRARY)?
            .trim_start_matches('.');
        Version::find_in(number).filter(|_| number.contains('.'))
    };
    from_name().unwrap_or(toolchain.version)
}

/// The folders that a program must be told about to load `library` from `lib_dir`. The real file's folder comes
/// first, because a library finds its own dependencies beside the path it was opened by.
pub fn private_dirs(lib_dir: &Utf8Path, library: &str) -> Vec<Utf8PathBuf> {
    let real = fsutil::canonical(&lib_dir.join(library))
        .parent()
        .map(Utf8Path::to_owned);
    let mut dirs: Vec<Utf8PathBuf> = real
        .into_iter()
        .filter(|real| *real != fsutil::canonical(lib_dir))
        .collect();
    dirs.push(lib_dir.to_owned());
    dirs.retain(|dir| !is_system_dir(&fsutil::canonical(dir)));
    dirs
}

fn is_system_dir(dir: &Utf8Path) -> bool {
    let dir = if dir.as_str().ends_with("-linux-gnu") {
        dir.parent().unwrap_or(dir)
    } else {
        dir
    };
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].contains(&dir.as_str())
}

/// For the C compiler that links a program. `-Wl,` would split a path at its commas.
pub fn rpath_arguments(dir: &Utf8Path) -> [&str; 4] {
    ["-Xlinker", "-rpath", "-Xlinker", dir.as_str()]
}
