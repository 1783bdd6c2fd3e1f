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
//! Each file is compiled for each architecture as a step of its own, under cargo's jobserver. Only what changed is
//! rebuilt, and results are cached across profiles. Before linking, every kernel and variable that host code registers
//! is checked to exist for every architecture.
//!
//! With `bindings = true`, `$OUT_DIR/kernels.rs` has a typed Rust function that launches each kernel.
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
mod diagnostics;
mod exec;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod headers;
mod object;
mod pipeline;
mod plan;
mod product;
mod protocol;
mod slow_paths;
mod toolchain;

pub use base::error::Error;
pub use builder::{Build, Override};
pub use config::settings::{Lto, Output};
pub use toolchain::Toolchain;

/// Builds the unit that `[package.metadata.hip]` describes. On failure, prints the error and ends the build script.
pub fn build() {
    Build::from_manifest().compile_as_named();
}

/// For `cargo hip` of exactly this version. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use crate::base::env::Env;
    pub use crate::base::os::{die_with_parent, stamp};
    pub use crate::base::words::{join as shell_line, split as shell_words};
    pub use crate::config::archs::VARIABLES as ARCH_VARIABLES;
    pub use crate::config::gpus;
    pub use crate::diagnostics::installation_cure;
    pub use crate::exec::cache::Cache;
    pub use crate::exec::process;
    pub use crate::toolchain::find::Finder;
    pub use crate::toolchain::{ToolchainDetails, runtime};

    pub mod protocol {
        pub use crate::protocol::*;
    }

    /// Where this crate was compiled from.
    pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

    /// The target ID in its one spelling.
    pub fn checked_arch(name: &str) -> Result<String, crate::base::error::Error> {
        let given = crate::config::settings::Origin::new("--offload-arch").gives(name.to_owned());
        Ok(crate::config::target_id::TargetId::parse(&given)?.to_string())
    }
}
