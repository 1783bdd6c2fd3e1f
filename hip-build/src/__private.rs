//! For `cargo hip` of exactly this version. Nothing here is stable.
//!
//! Only `protocol` describes a project's build, whose hip-build can be of another version. The rest
//! is code that `cargo hip` runs itself.

use std::sync::Arc;

use camino::Utf8Path;

pub use crate::base::env::Env;
use crate::base::error::{Error, Result};
pub use crate::base::fsutil::children;
use crate::base::os;
pub use crate::base::os::{WSL_DEVICE, die_with_parent, stamp, system_library_dirs};
use crate::base::process::Status;
pub use crate::base::words::join as shell_line;
pub use crate::bindings::archs::is_mentioned_in as tells_the_arch;
pub use crate::config::archs::VARIABLES as ARCH_VARIABLES;
use crate::config::cache::CacheSettings;
use crate::config::package::Package;
pub use crate::config::package::is_profile_dir;
use crate::config::settings::{Given, Origin};
use crate::config::target_id::{TargetId, split_lists};
use crate::config::{manifest, sources};
pub use crate::exec::cache::Cache;
use crate::exec::disk::RealDisk;
pub use crate::object::bitcode::definitions as bitcode_definitions;
pub use crate::object::image::LARGE_SECTION as LARGE_FAT_BINARY_SECTION;
pub use crate::object::pc_relative::find as pc_relative_addresses;
pub use crate::toolchain::ToolchainDetails;
pub use crate::toolchain::find::Finder;
pub use crate::toolchain::gpus::{VISIBILITY_VARIABLES, WSL_VARIABLE};
pub use crate::toolchain::known_archs::Listing as ArchListing;
pub use crate::toolchain::log::diagnostics as split_diagnostics;
pub use crate::toolchain::runtime::{
    LIBRARY as RUNTIME_LIBRARY, real_file as runtime_file, rpath_arguments,
    version as runtime_version,
};
use crate::toolchain::rust::needs;
use crate::toolchain::{Toolchain, gpus, tools};
pub use crate::trial::Trial;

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

/// What device crates need, each by name, with what meets it.
pub fn rust_needs(
    rustc: &str,
    toolchain: &Toolchain,
    env: &Env,
) -> Result<[(&'static str, Result<String>); 3]> {
    let linker = needs::default_linker(&toolchain.compiler);
    Ok(needs::Rustc::ask(rustc, env)?.needs(&linker, env))
}

/// The cache that a build in `build_dir` uses, unless caching is off.
pub fn locate_cache(env: &Env, build_dir: &Utf8Path) -> Result<Option<Cache>> {
    let settings = CacheSettings::locate(env, build_dir)?;
    Ok(settings.map(|it| Cache::new(it.root, it.limit, Arc::new(RealDisk))))
}

/// The outer error is for settings that cannot be read. The inner one is for a package in which
/// they find no source.
pub fn check_sources(manifest: &str, dir: &Utf8Path) -> Result<Result<()>> {
    let out_dir = dir.join("target/out");
    let env = Env::from_pairs([
        ("TARGET", std::env::consts::ARCH),
        ("CARGO_MANIFEST_DIR", dir.as_str()),
        ("OUT_DIR", out_dir.as_str()),
    ]);
    let (settings, package) = (manifest::parse(manifest, &env)?, Package::read(&env)?);
    manifest::has_features(&settings.required_features, &env)?;
    Ok(sources::discover(&settings, &package, &mut Vec::new()).map(drop))
}

/// An error's message, and its cures.
pub fn error_parts(error: &Error) -> (&str, &[String]) {
    error.message_and_cures()
}

/// Where an error comes from, and what a tool printed before it.
pub fn error_context(error: &Error) -> (&[String], &str) {
    error.places_and_tool_output()
}

/// For each GPU that the kernel driver lists, the number of its render node, if it has one.
pub fn render_nodes() -> Vec<Option<u64>> {
    let nodes = os::gpu_nodes(os::GPU_TOPOLOGY.as_ref());
    nodes.iter().map(|node| node.render_minor).collect()
}

/// The archs of this machine's GPUs.
pub fn detect_gpus(env: &Env) -> Result<Vec<String>> {
    Ok(gpus::local(env)?.processors)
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
