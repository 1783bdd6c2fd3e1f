//! Stands in as `RUSTC_WRAPPER`, to give programs the rpath of a HIP runtime in a private prefix.
//!
//! A build script's link arguments do not reach its crate's dependents, and `RUSTFLAGS` would rebuild everything. A
//! wrapper is in no fingerprint, so plain cargo stays fresh.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::runtime;

/// The user's own wrapper, or empty. hip-build reads it too, to find sccache.
const INNER: &str = "CARGO_HIP_RUSTC_WRAPPER";

/// `scratch` must last as long as the command runs.
pub fn install(cargo: &mut Command, users_wrapper: Option<&Path>, scratch: &Path) -> Result<()> {
    let mut ours = std::env::current_exe().context("cannot find cargo-hip's own path")?;
    let is_ours = |wrapper: &Path| {
        wrapper
            .canonicalize()
            .is_ok_and(|real| real.file_name() == ours.file_name())
    };
    let inner = match users_wrapper {
        // A program that `cargo hip run` started has called `cargo hip`.
        Some(wrapper) if is_ours(wrapper) => std::env::var_os(INNER).unwrap_or_default(),
        wrapper => wrapper.map(Into::into).unwrap_or_default(),
    };
    // The cc crate knows sccache by its name.
    if let Some(name) = Path::new(&inner).file_name() {
        std::os::unix::fs::symlink(&ours, scratch.join(name))?;
        ours = scratch.join(name);
    }
    cargo.env("RUSTC_WRAPPER", ours).env(INNER, inner);
    Ok(())
}

pub fn is_called(arguments: &[OsString]) -> bool {
    let is_for_us =
        |word: &str| word == "hip" || word.starts_with('-') || crate::cli::is_own_command(word);
    let is_verb =
        || super::Invocation::parse(arguments).is_ok_and(|invocation| invocation.is_some());
    std::env::var_os(INNER).is_some()
        && arguments
            .first()
            .is_some_and(|first| !first.to_str().is_some_and(is_for_us))
        && !is_verb()
}

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut words: Vec<OsString> = std::env::var_os(INNER)
        .into_iter()
        .filter(|inner| !inner.is_empty())
        .collect();
    words.extend(arguments.iter().cloned().chain(rpath_arguments(&arguments)));
    let error = Command::new(&words[0]).args(&words[1..]).exec();
    Err(error).with_context(|| format!("cannot run {}", words[0].display()))
}

fn rpath_arguments(arguments: &[OsString]) -> Vec<OsString> {
    // Cargo puts a very long command in a file, a word on each line.
    let expand = |word: &str| match word
        .strip_prefix('@')
        .and_then(|file| std::fs::read_to_string(file).ok())
    {
        Some(text) => text.lines().map(str::to_owned).collect(),
        None => vec![word.to_owned()],
    };
    let words: Vec<String> = arguments
        .iter()
        .filter_map(|word| word.to_str())
        .flat_map(expand)
        .collect();
    let is_linked = |pair: &[String]| {
        pair[0] == "--crate-type" && !["lib", "rlib", "staticlib"].contains(&pair[1].as_str())
    };
    if !words.windows(2).any(is_linked)
        && !words.iter().any(|word| word == "--test" || word == "test")
    {
        return Vec::new();
    }
    let is_ours = |link: &&Utf8Path| {
        link.parent()
            .is_some_and(|dir| dir.ends_with(format!("hip/{}", runtime::LINKS_FOLDER)))
    };
    let links = words
        .iter()
        .filter_map(|word| word.strip_prefix("native="))
        .map(Utf8Path::new)
        .filter(is_ours);
    let dirs: Vec<_> = links
        .filter_map(|link| link.read_link_utf8().ok())
        .collect();
    dirs.iter()
        .flat_map(|dir| runtime::rpath_arguments(dir))
        .map(|word| format!("-Clink-arg={word}").into())
        .collect()
}
