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
//! kernel. With the experimental `device-crates`, kernels call functions of `no_std` Rust crates.
//!
//! | variable | effect |
//! | --- | --- |
//! | `HIP_OFFLOAD_ARCH` | replaces the list of architectures |
//! | `ROCM_PATH`, `HIPCXX` | choose the toolchain |
//! | `HIPFLAGS` | adds flags |
//! | `HIP_BUILD_SKIP=1` | compiles nothing, as on docs.rs |
//!
//! The repository's `docs/settings.md` lists every key and variable.

#[doc(hidden)]
pub mod __private;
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
mod trial;

pub use base::error::Error;
pub use builder::{Build, Override};
pub use config::settings::{Lto, Output};
pub use toolchain::Toolchain;

/// Builds the unit that `[package.metadata.hip]` describes. On failure, prints the error and ends
/// the build script.
pub fn build() {
    Build::from_manifest().compile_as_named();
}
