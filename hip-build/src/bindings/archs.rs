//! Tells whether a source could declare other things for another arch.
//!
//! Asking the compiler about each arch would add a fifth to a build. But the front end learns the
//! arch only through a few names, so a source that reads none of them is the same for all. Any
//! mention counts, even in a comment, since a needless question costs only time.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::search;
use crate::toolchain::Version;
use crate::toolchain::pch::is_system;

/// Each name that tells the arch has one of these in it: the compiler's macros and built-in
/// functions, and what the headers below make of them.
const SIGNS: [&str; 12] = [
    "gfx",
    "GFX",
    "amdgcn",
    "AMDGCN",
    "warpSize",
    "HW_ID",
    "XCC_ID",
    "FAST_FMA",
    "__HAS_F",
    "__HAS_LDEXP",
    "NO_IMAGE",
    "img_chk",
];

/// The toolchain's headers that nearly all sources read. They look at the arch only inside
/// functions, or to define a name that has a sign. A test holds each toolchain to that.
const HARMLESS_HEADERS: [(&str, &str); 5] = [
    ("/hip/", "hip_runtime hip_runtime_api"),
    (
        "/hip/amd_detail/",
        "amd_device_functions amd_hip_atomic amd_hip_fp16 amd_hip_runtime amd_hip_unsafe_atomics \
         amd_math_functions amd_surface_functions amd_warp_functions amd_warp_sync_functions \
         device_library_decls hip_fp16_math_fwd host_defines llvm_intrinsics math_fwd \
         texture_fetch_functions texture_indirect_functions",
    ),
    (
        "/__clang_",
        "cuda_complex_builtins hip_cmath hip_libdevice_declares hip_math hip_stdlib",
    ),
    ("/include/", "math"),
    ("/bits/", "fp-fast"),
];
/// The first version of HIP for which that has not been checked.
const FIRST_UNCHECKED_HIP: Version = Version(7, 3, 0);

pub fn is_mentioned_in(text: &[u8]) -> bool {
    SIGNS.iter().any(|sign| search::contains(text, sign))
}

fn is_harmless(path: &str) -> bool {
    HARMLESS_HEADERS.iter().any(|(start, stems)| {
        let mut stems = stems.split(' ');
        stems.any(|stem| path.ends_with(&format!("{start}{stem}.h")))
    })
}

/// Remembers the answer for each of the system's headers.
#[derive(Debug)]
pub struct Scanner {
    system_dirs: Vec<Utf8PathBuf>,
    hip_version: Version,
    answers: Mutex<HashMap<String, bool>>,
}

impl Scanner {
    pub fn new(system_dirs: Vec<Utf8PathBuf>, hip_version: Version) -> Self {
        Self {
            system_dirs,
            hip_version,
            answers: Mutex::default(),
        }
    }

    /// Whether any of a compile's files could make it differ between archs.
    pub fn may_depend_on_arch(&self, files: &[&str], dir: &Utf8Path) -> bool {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let mentions = |name: &str| {
            !name.ends_with(".pch")
                && std::fs::read(dir.join(name)).map_or(true, |text| is_mentioned_in(&text))
        };
        self.hip_version >= FIRST_UNCHECKED_HIP
            || files.iter().any(|&name| {
                if let Some(&answer) = answers.get(name) {
                    return answer;
                }
                if !is_system(name, &self.system_dirs) {
                    return mentions(name);
                }
                let answer = mentions(name) && !is_harmless(name);
                answers.insert(name.to_owned(), answer);
                answer
            })
    }
}
