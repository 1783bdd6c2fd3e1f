//! The installed HIP runtime: where the loader must look for it, and what it can load.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, Version};
use crate::base::{fsutil, os};

pub const NAME: &str = "amdhip64";
pub const LIBRARY: &str = "libamdhip64.so";
/// The first runtime that loads a compressed bundle, of format version 2.
pub const LOADS_COMPRESSED_BUNDLES: Version = Version(6, 2, 0);
/// The first runtime that loads a code object of version 6.
pub const LOADS_CODE_OBJECT_V6: Version = Version(6, 3, 0);
/// The first runtime that gives a GPU the code of a generic target.
pub const LOADS_GENERIC_TARGETS: Version = Version(6, 4, 0);
/// How the names of ROCm's libraries go on after `lib`.
const ROCM_NAMES: [&str; 8] = [
    "amd", "hip", "hsa", "roc", "rccl", "MIOpen", "migraphx", "oam",
];

/// `name` is as for `-l`.
pub fn is_rocms(name: &str) -> bool {
    ROCM_NAMES.iter().any(|start| name.starts_with(start))
}

/// The runtime's version, which may be older than the headers'. It comes from the library's file
/// name where that has one, and otherwise from the headers.
pub fn version(toolchain: &Toolchain) -> Version {
    let lib_dir = toolchain.lib_dir.as_deref();
    lib_dir
        .and_then(version_in_file_name)
        .unwrap_or(toolchain.version)
}

/// Reads a name such as `libamdhip64.so.6.3.42134`. A major version alone is not enough.
fn version_in_file_name(lib_dir: &Utf8Path) -> Option<Version> {
    let library = real_file(lib_dir);
    let suffix = library.file_name()?.strip_prefix(LIBRARY)?;
    let number = suffix.trim_start_matches('.');
    if !number.contains('.') {
        return None;
    }
    Version::find_in(number)
}

/// The runtime in `lib_dir`, with links resolved.
pub fn real_file(lib_dir: &Utf8Path) -> Utf8PathBuf {
    fsutil::canonical(&lib_dir.join(library_file(lib_dir, NAME)))
}

/// The name of the file to link for `-lNAME`. That is `libNAME.so`, unless `dir` has the library
/// only under its soname, as AMD's core wheel does.
pub fn library_file(dir: &Utf8Path, name: &str) -> String {
    let plain = format!("lib{name}.so");
    if dir.join(&plain).exists() {
        return plain;
    }
    let start = format!("{plain}.");
    let files = fsutil::children(dir);
    let names = files.iter().filter_map(|path| path.file_name());
    let versioned = names.filter(|it| it.starts_with(&start));
    let soname = versioned.min_by_key(|it| it.len());
    soname.map_or(plain, str::to_owned)
}

/// The folders that the loader must be told about to load `library` from `lib_dir`.
///
/// If the library is a link, the real file's folder comes first, because a library looks for its
/// own dependencies beside the path that it was opened by.
pub fn private_dirs(lib_dir: &Utf8Path, library: &str) -> Vec<Utf8PathBuf> {
    let real_file = fsutil::canonical(&lib_dir.join(library));
    let mut dirs = Vec::new();
    match real_file.parent() {
        Some(real_dir) if real_dir != fsutil::canonical(lib_dir) => dirs.push(real_dir.to_owned()),
        _ => {}
    }
    dirs.push(lib_dir.to_owned());
    dirs.retain(|dir| !os::is_system_library_dir(&fsutil::canonical(dir)));
    dirs
}

/// The arguments that add an rpath, for the C compiler that links a program. They avoid `-Wl,`,
/// which would split a path at its commas.
pub fn rpath_arguments(dir: &Utf8Path) -> [&str; 4] {
    ["-Xlinker", "-rpath", "-Xlinker", dir.as_str()]
}
