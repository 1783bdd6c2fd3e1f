//! Precompiled headers. docs/caching.md says what is precompiled, and what is checked first.
//!
//! A *layer* is one precompiled header, which may be built on another. Reading a source's first
//! lines only proposes what to precompile. The compiler's own answers decide.

pub mod check;
pub mod directives;
pub mod layer;
pub mod leading_includes;
mod outline;
mod pragmas;
pub mod preprocessed;
mod probe;
pub mod shared_root;
pub mod usage;

use camino::Utf8PathBuf;

use super::tools;
use crate::base::paths;
use crate::graph::command::Arg;

pub const HIP_RUNTIME: &str = "<hip/hip_runtime.h>";

/// The cure for anything that a layer would lose.
const MOVE_IT_LATER: &str = "move it to a header that the sources include after the shared ones";

/// Macros whose value depends on the source, or on when it is compiled.
const UNSTABLE_MACROS: &str = "__BASE_FILE__ __INCLUDE_LEVEL__ __DATE__ __TIME__";

pub fn has_unstable_macro(text: &str) -> bool {
    UNSTABLE_MACROS.split(' ').any(|name| text.contains(name))
}

/// What a command adds to start from a precompiled header.
pub fn include_pch(file: impl Into<Arg>) -> Vec<Arg> {
    tools::for_frontend(["-include-pch".into(), file.into()])
}

/// Whether a header, named as the compiler names it, is the toolchain's or the system's.
pub fn is_system(path: &str, system_dirs: &[Utf8PathBuf]) -> bool {
    system_dirs
        .iter()
        .any(|dir| paths::is_inside(path, dir.as_str()))
}
