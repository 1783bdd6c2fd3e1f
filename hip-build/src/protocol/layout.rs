//! The names on disk and in the environment that both hip-build and `cargo hip` know.

use camino::{Utf8Path, Utf8PathBuf};

/// In `OUT_DIR`. It holds a folder for each unit.
pub const WORK_DIR: &str = "hip";
/// In [`WORK_DIR`], if the HIP runtime is in a private prefix. It holds links to that prefix.
pub const RUNTIME_LINKS_DIR: &str = "runtime";

/// In a unit's folder. Each run of the build script writes it, even one that fails.
pub const JOURNAL_FILE: &str = "journal";
/// In a unit's folder: the part of a journal that [`JOURNAL_FILE`] has no rows for.
pub const DETAILS_FILE: &str = "details";
/// In a unit's folder. It describes the last build that succeeded.
pub const REFERENCE_FILE: &str = "reference";
/// In a unit's folder: a link to each path where a file would have been read, had it existed.
/// Cargo always watches this folder, so touching it reruns the build script.
pub const ABSENT_PATHS_DIR: &str = "missing";
/// In a unit's folder. It holds a folder for each step that writes files for the user.
pub const SIDE_FILES_DIR: &str = "side-files";

/// In the target directory, unless the user puts the cache elsewhere.
pub const CACHE_DIR: &str = "hip-cache";
/// In the cache's folder. Each layout has its own folder: `v` and a number.
pub const CACHE_LAYOUT: &str = "v1";

/// The archs that `--offload-arch` asks for.
pub const ARCH_VARIABLE: &str = "HIP_OFFLOAD_ARCH";
/// The path of the socket for progress events. It is not declared to cargo, so `cargo hip build`
/// leaves a plain `cargo build` fresh.
pub const PROGRESS_VARIABLE: &str = "CARGO_HIP_PROGRESS";
/// Set for cargo's `--keep-going`, which a build script cannot see. It is not declared either.
pub const KEEP_GOING_VARIABLE: &str = "CARGO_HIP_KEEP_GOING";
/// With [`SKIP_VARIABLE`], has the steps planned and recorded. A hip-build that does not know it
/// still compiles nothing.
pub const DRY_RUN_VARIABLE: &str = "CARGO_HIP_DRY_RUN";
pub const SKIP_VARIABLE: &str = "HIP_BUILD_SKIP";
/// The user's own `RUSTC_WRAPPER`, or empty, while cargo-hip takes its place.
pub const RUSTC_WRAPPER_VARIABLE: &str = "CARGO_HIP_RUSTC_WRAPPER";

const UNIT_DIR_PREFIX: &str = "unit-";

pub fn unit_dir(out_dir: &Utf8Path, name: &str) -> Utf8PathBuf {
    out_dir
        .join(WORK_DIR)
        .join(format!("{UNIT_DIR_PREFIX}{name}"))
}

/// The name of the unit that `dir` belongs to, or `None` if it is not a unit's folder.
pub fn unit_name(dir: &Utf8Path) -> Option<&str> {
    dir.file_name()?.strip_prefix(UNIT_DIR_PREFIX)
}

/// Whether a later hip-build made the folder of this name in the cache's folder.
pub fn is_later_cache_layout(name: &str) -> bool {
    let number = |name: &str| name.strip_prefix('v')?.parse::<u32>().ok();
    number(name) > number(CACHE_LAYOUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_units_folder_gives_its_name() {
        let dir = unit_dir("out".as_ref(), "unit-a");
        assert_eq!(dir, "out/hip/unit-unit-a");
        assert_eq!(unit_name(&dir), Some("unit-a"));
        assert_eq!(unit_name(&dir.with_file_name(RUNTIME_LINKS_DIR)), None);
    }

    #[test]
    fn cache_layouts_are_compared_by_number() {
        assert!(is_later_cache_layout("v10"));
        for name in [CACHE_LAYOUT, "v0", "vendor", "v", "20"] {
            assert!(!is_later_cache_layout(name), "{name}");
        }
    }
}
