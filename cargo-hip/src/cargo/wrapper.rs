//! Acts as rustc's wrapper, to give programs the rpath of a HIP runtime in a private prefix.
//!
//! A build script's link arguments do not reach its crate's dependents, and `RUSTFLAGS` would
//! rebuild everything. Cargo does not rebuild when the wrapper changes, so plain cargo stays fresh.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::protocol::layout::{RUNTIME_LINKS_DIR, RUSTC_WRAPPER_VARIABLE, WORK_DIR};
use hip_build::__private::rpath_arguments;

use super::arguments::Invocation;
use super::configuration::Configuration;

const CARGOS_KEY: [&str; 2] = ["build", "rustc-wrapper"];
const CARGOS_VARIABLE: &str = "RUSTC_WRAPPER";
/// The crate types that rustc builds without running the linker.
const NOT_LINKED: [&str; 3] = ["lib", "rlib", "staticlib"];

/// Cargo's command, with this program as the wrapper. `scratch` must exist until cargo ends.
pub fn command(
    mut invocation: Invocation,
    configuration: &Configuration,
    scratch: &Path,
) -> Result<Command> {
    let mut ours = std::env::current_exe().context("cannot find cargo-hip's own path")?;
    let is_ours = |wrapper: &Path| {
        let real = wrapper.canonicalize();
        real.is_ok_and(|real| real.file_name() == ours.file_name())
    };
    let variable = std::env::var_os(CARGOS_VARIABLE);
    let users_wrapper = match &variable {
        Some(path) if path.as_encoded_bytes().contains(&b'/') => {
            Some(invocation.options().working_dir().join(path))
        }
        Some(name) => Some(name.into()),
        None => configuration.program(&CARGOS_KEY),
    };
    let inner = match users_wrapper {
        // A build script has called `cargo hip`.
        Some(wrapper) if is_ours(&wrapper) => inner_wrapper().unwrap_or_default(),
        Some(wrapper) => wrapper.into(),
        None => OsString::new(),
    };
    // The cc crate recognises sccache by the wrapper's file name, so ours takes the same name.
    if let Some(name) = Path::new(&inner).file_name() {
        let link = scratch.join(name);
        std::os::unix::fs::symlink(&ours, &link)
            .with_context(|| format!("cannot create the link {}", link.display()))?;
        ours = link;
    }
    invocation.configure(&CARGOS_KEY.join("."), &ours.to_string_lossy());
    // The variable would outrank that setting. In `[env]` it does not, and a script that watches it
    // still finds it unchanged.
    if let (Some(value), None) = (variable, configuration.variable(CARGOS_VARIABLE)) {
        invocation.configure(&format!("env.{CARGOS_VARIABLE}"), &value.to_string_lossy());
    }
    let mut cargo = invocation.command();
    cargo.env_remove(CARGOS_VARIABLE);
    cargo.env(RUSTC_WRAPPER_VARIABLE, inner);
    Ok(cargo)
}

/// For the second phase, in which a build script that always runs has programs linked again. No
/// variable may be left there to name the user's own wrapper, so with one, nothing is done.
pub fn keep(invocation: &mut Invocation, configuration: &Configuration) {
    if std::env::var_os(CARGOS_VARIABLE).is_none()
        && configuration.program(&CARGOS_KEY).is_none()
        && let Ok(ours) = std::env::current_exe()
    {
        invocation.configure(&CARGOS_KEY.join("."), &ours.to_string_lossy());
    }
}

/// The user's own wrapper.
fn inner_wrapper() -> Option<OsString> {
    std::env::var_os(RUSTC_WRAPPER_VARIABLE).filter(|wrapper| !wrapper.is_empty())
}

/// Replaces this process with `rustc`, through the user's own wrapper if there is one.
pub fn run(rustc: &OsString, arguments: &[OsString]) -> Result<ExitCode> {
    let mut command = match inner_wrapper() {
        Some(wrapper) => {
            let mut command = Command::new(wrapper);
            command.arg(rustc);
            command
        }
        None => Command::new(rustc),
    };
    let words = expand_argument_files(arguments);
    command.args(arguments);
    if runs_the_linker(&words) {
        command.args(link_arguments(&words));
    }
    let error = command.exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Cargo passes a very long command as `@FILE`, with a word on each line.
fn expand_argument_files(arguments: &[OsString]) -> Vec<String> {
    let mut words = Vec::new();
    for word in arguments.iter().filter_map(|word| word.to_str()) {
        match word.strip_prefix('@').map(std::fs::read_to_string) {
            Some(Ok(text)) => words.extend(text.lines().map(str::to_owned)),
            _ => words.push(word.to_owned()),
        }
    }
    words
}

fn runs_the_linker(words: &[String]) -> bool {
    let is_linked_type =
        |pair: &[String]| pair[0] == "--crate-type" && !NOT_LINKED.contains(&pair[1].as_str());
    // A test with no harness has `--cfg test` in place of `--test`.
    let is_test = |word: &String| word == "--test" || word == "test";
    words.windows(2).any(is_linked_type) || words.iter().any(is_test)
}

/// An rpath for each private runtime folder that hip-build put on the library search path.
fn link_arguments(words: &[String]) -> Vec<String> {
    let links_dir = Utf8Path::new(WORK_DIR).join(RUNTIME_LINKS_DIR);
    let mut arguments = Vec::new();
    for path in words.iter().filter_map(|word| word.strip_prefix("native=")) {
        let link = Utf8Path::new(path);
        if link.parent().is_some_and(|dir| dir.ends_with(&links_dir))
            && let Ok(dir) = link.read_link_utf8()
        {
            arguments.extend(rpath_arguments(&dir).map(|word| format!("-Clink-arg={word}")));
        }
    }
    arguments
}
