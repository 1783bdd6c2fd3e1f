//! Compiles a crate's HIP (AMD GPU) sources from its build script, and links them into the crate.
//!
//! Put `.hip` files under `kernels/` or `src/`, and name the GPUs in `Cargo.toml`:
//!
//! ```toml
//! [package.metadata.hip]
//! archs = ["gfx90a", "gfx1100"]
//! ```
//!
//! The `main` function of `build.rs` is then one line:
//!
//! ```no_run
//! hip_build::build();
//! ```
//!
//! Or say it in code, with names as in the `cc` crate:
//!
//! ```no_run
//! hip_build::Build::new()
//!     .file("vendor/fft.cu")
//!     .glob("kernels/**/*.hip")
//!     .exclude("kernels/detail/**")
//!     .include("include")
//!     .define("TILE", "32")
//!     .flag("-ffast-math")
//!     .arch("gfx90a")
//!     .rdc(true)
//!     .mllvm("-amdgpu-kernarg-preload-count=16")
//!     .offload_linker("--no-undefined")
//!     .compile("fft");
//! ```
//!
//! Each file is compiled for each architecture as a step of its own, under cargo's jobserver. Only
//! what changed is rebuilt, and results are cached across profiles. Before linking, every kernel
//! and variable that host code registers is checked to exist for every architecture.
//!
//! With `bindings = true`, `$OUT_DIR/kernels.rs` has a typed Rust function that launches each
//! kernel.
//!
//! | variable | effect |
//! | --- | --- |
//! | `HIP_OFFLOAD_ARCH` | replaces the list of architectures |
//! | `ROCM_PATH`, `HIPCXX` | choose the toolchain |
//! | `HIPFLAGS` | adds flags |
//! | `HIP_BUILD_SKIP=1` | compiles nothing, as on docs.rs |
//!
//! The repository's `docs/settings.md` lists every key and variable.

mod base;
mod bindings;
// The lint is set on what users see. `__private` is documented where its names do not say enough.
#[warn(missing_docs)]
mod builder;
mod cargo;
mod config;
mod exec;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod object;
mod pipeline;
mod plan;
mod product;
mod protocol;
mod report;
mod toolchain;

pub use base::error::Error;
pub use builder::{Build, Override};
pub use config::settings::{Lto, Output};
pub use toolchain::Toolchain;

/// Builds the unit that `[package.metadata.hip]` describes. On failure, prints the error and ends
/// the build script.
pub fn build() {
    Build::from_manifest().compile_as_named();
}

/// For `cargo hip` of exactly this version. Nothing here is stable.
///
/// Only `protocol` describes a project's build, whose hip-build can be of another version. The rest
/// is code that `cargo hip` runs itself.
#[doc(hidden)]
pub mod __private {
    use std::sync::Arc;

    use camino::Utf8Path;

    pub use crate::base::env::Env;
    use crate::base::error::{Error, Result};
    pub use crate::base::fsutil::children;
    pub use crate::base::os::{die_with_parent, stamp, system_library_dirs};
    use crate::base::process::Status;
    pub use crate::base::words::{join as shell_line, split as shell_words};
    pub use crate::config::archs::VARIABLES as ARCH_VARIABLES;
    use crate::config::cache::CacheSettings;
    use crate::config::gpus;
    use crate::config::settings::{Given, Origin};
    pub use crate::config::sources::DEFAULT_FOLDERS as DEFAULT_SOURCE_DIRS;
    use crate::config::target_id::{TargetId, split_lists};
    pub use crate::exec::cache::Cache;
    use crate::exec::disk::RealDisk;
    pub use crate::toolchain::ToolchainDetails;
    pub use crate::toolchain::cures::installation_cure;
    pub use crate::toolchain::find::Finder;
    pub use crate::toolchain::runtime::{
        LIBRARY as RUNTIME_LIBRARY, private_dirs as private_library_dirs, rpath_arguments,
        version as runtime_version,
    };
    use crate::toolchain::tools;

    pub mod protocol {
        pub use crate::protocol::*;
    }

    /// Where this crate was compiled from.
    pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

    /// Runs a compiler or a linker in `dir` as a build would, and returns its status and stderr.
    /// A long command goes through a file whose path starts with `scratch`.
    pub fn run_tool(
        command: &[String],
        environment: &[(String, String)],
        dir: &Utf8Path,
        scratch: &Utf8Path,
    ) -> Result<(Status, String)> {
        let mut command = tools::command_from_words(command);
        command.environment = environment.to_vec();
        let finished = tools::run(&command, dir, scratch)?;
        Ok((finished.status, finished.log))
    }

    /// The cache that a build in `build_dir` uses, unless caching is off.
    pub fn locate_cache(env: &Env, build_dir: &Utf8Path) -> Result<Option<Cache>> {
        let settings = CacheSettings::locate(env, build_dir)?;
        Ok(settings.map(|it| Cache::new(it.root, it.limit, Arc::new(RealDisk))))
    }

    /// An error's message, and its cures.
    pub fn error_parts(error: &Error) -> (&str, &[String]) {
        error.message_and_cures()
    }

    /// The archs of this machine's GPUs.
    pub fn detect_gpus(env: &Env) -> Result<Vec<String>> {
        gpus::detect(env, gpus::TOPOLOGY.as_ref())
    }

    /// Splits the values of `--offload-arch` into single archs.
    pub fn split_archs(lists: &[String]) -> Vec<String> {
        let lists: Vec<Given> = lists.iter().map(|list| from_option(list)).collect();
        let archs = split_lists(&lists);
        archs.into_iter().map(|arch| arch.value).collect()
    }

    /// Checks a target ID, and returns its canonical spelling.
    pub fn checked_arch(name: &str) -> Result<String> {
        Ok(TargetId::parse(&from_option(name))?.to_string())
    }

    /// Whether a target ID matches a pattern such as `gfx90a` or `gfx9*`.
    pub fn arch_matches(name: &str, pattern: &str) -> bool {
        match TargetId::parse(&from_option(name)) {
            Ok(id) => id.matches(pattern),
            // Another compiler's code object can have a feature that is not known here.
            Err(_) => name == pattern || name.starts_with(&format!("{pattern}:")),
        }
    }

    fn from_option(value: &str) -> Given {
        Origin::new("--offload-arch").gives(value.to_owned())
    }
}
