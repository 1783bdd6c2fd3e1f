//! Finds the device libraries and the HIP runtime.

use std::env::consts::ARCH;

use camino::{Utf8Path, Utf8PathBuf};

use super::search::{Choice, Part, Search, install_prefix, newest_first};
use crate::base::error::Result;
use crate::toolchain::runtime;

/// The math library, which every set of device libraries has.
const MATH_LIBRARY: &str = "ocml.bc";
const BITCODE_DIR: &str = "amdgcn/bitcode";

/// The folder that holds the device libraries.
pub fn device_libs(
    search: &mut Search<'_>,
    prefixes: &[Utf8PathBuf],
    compiler: &Utf8Path,
) -> Result<Choice> {
    let part = Part::DeviceLibraries;
    if let Some(named) = search.folder_variable("HIP_DEVICE_LIB_PATH")? {
        if !search.try_file(part, &named.path.join(MATH_LIBRARY)) {
            let expected = format!("a folder of device libraries: it has no {MATH_LIBRARY}");
            return Err(named.is_not(&expected));
        }
        return Ok(named);
    }
    let candidates = usual_bitcode_dirs(prefixes, compiler);
    if let Some(dir) = search.first_with(part, candidates, MATH_LIBRARY) {
        return Ok(Choice::found_at(dir));
    }
    // hipcc reads this, and conda sets it for whichever installation is active. So it comes last.
    if let Some(named) = search.folder_variable("DEVICE_LIB_PATH")? {
        if search.try_file(part, &named.path.join(MATH_LIBRARY)) {
            return Ok(named);
        }
    }
    let message = format!("no ROCm device libraries found for {compiler}");
    Err(search.not_found(part, message).help(format!(
        "install `rocm-device-libs`, or set HIP_DEVICE_LIB_PATH to the folder that holds \
         {MATH_LIBRARY}"
    )))
}

fn usual_bitcode_dirs(prefixes: &[Utf8PathBuf], compiler: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut parents = Vec::new();
    for prefix in prefixes {
        parents.extend([prefix.clone(), prefix.join("lib/llvm"), prefix.join("lib")]);
    }
    if let Some(llvm) = install_prefix(compiler) {
        for versions in ["lib/clang", "lib64/clang"] {
            for resource_dir in newest_first(&llvm.join(versions), "") {
                parents.extend([resource_dir.join("lib"), resource_dir]);
            }
        }
    }
    for prefix in prefixes {
        parents.extend([multiarch_dir(prefix, ARCH), prefix.join("lib64")]);
    }
    parents.iter().map(|dir| dir.join(BITCODE_DIR)).collect()
}

/// The folder that holds the HIP runtime for the Rust triple `target`, if it is installed.
pub fn runtime_dir(
    search: &mut Search<'_>,
    prefixes: &[Utf8PathBuf],
    target: &str,
) -> Option<Utf8PathBuf> {
    let cpu = target.split('-').next().unwrap_or_default();
    let mut candidates = Vec::new();
    for prefix in prefixes {
        candidates.push(multiarch_dir(prefix, cpu));
        // These hold libraries for this machine's CPU only.
        if cpu == ARCH {
            candidates.extend([prefix.join("lib"), prefix.join("lib64")]);
        }
    }
    let found = search.first_with(Part::Runtime, candidates.clone(), runtime::LIBRARY);
    found.or_else(|| {
        candidates.into_iter().find(|dir| {
            let file = runtime::library_file(dir, runtime::NAME);
            file != runtime::LIBRARY && search.try_file(Part::Runtime, &dir.join(file))
        })
    })
}

/// Where Debian's layout keeps the libraries for one kind of CPU.
fn multiarch_dir(prefix: &Utf8Path, cpu: &str) -> Utf8PathBuf {
    prefix.join(format!("lib/{cpu}-linux-gnu"))
}
