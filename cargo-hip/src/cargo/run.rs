//! Runs one cargo command, with the HIP progress display and the rustc wrapper.

use std::io::BufReader;
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use cargo_config2::{Config, TermConfig, When};
use cargo_metadata::Message;
use hip_build::__private::die_with_parent;
use hip_build::__private::protocol::layout::ARCH_VARIABLE;
use tempfile::TempDir;

use super::arguments::{CargoOptions, Invocation};
use super::build_tree::BuildTree;
use super::workspace::cargo_command;
use super::{signals, wrapper};
use crate::progress::display::Display;
use crate::progress::follow::Observed;
use crate::progress::screen::Verbosity;

/// What becomes of cargo's standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    Inherit,
    /// Cargo prints JSON messages, which fill [`Finished::scripts`].
    ReadMessages,
}

pub struct Finished {
    pub status: ExitStatus,
    /// What the build scripts that ran have reported.
    pub observed: Observed,
    /// Every build script that succeeded or was fresh.
    pub scripts: Vec<BuildScript>,
    pub is_quiet: bool,
}

pub struct BuildScript {
    pub package: String,
    pub out_dir: Utf8PathBuf,
}

impl BuildScript {
    /// If the message says that one has run, or was fresh.
    pub fn of(message: Message) -> Option<Self> {
        let Message::BuildScriptExecuted(script) = message else {
            return None;
        };
        Some(Self {
            package: package_name(&script.package_id.repr).to_owned(),
            out_dir: script.out_dir,
        })
    }
}

/// Cargo's own command, for the archs that were asked for.
pub fn command(invocation: &Invocation) -> Command {
    let mut cargo = cargo_command();
    cargo.arg(&invocation.verb).args(&invocation.arguments);
    if !invocation.archs.is_empty() {
        cargo.env(ARCH_VARIABLE, invocation.archs.join(","));
    }
    cargo
}

pub fn run(invocation: &Invocation, tree: &BuildTree, stdout: Stdout) -> Result<Finished> {
    tree.force_stale_scripts()
        .context("cannot mark a build script as out of date")?;
    let scratch = scratch_dir().context("cannot create a temporary folder")?;
    let mut cargo = command(invocation);
    // Our wrapper must call the user's, so it is left out unless we know which that is.
    let config = Config::load().ok();
    if let Some(config) = &config
        && !invocation.options.may_name_rustc_wrapper()
    {
        let users_wrapper = config.build.rustc_wrapper.as_deref();
        wrapper::install(&mut cargo, users_wrapper, scratch.path())?;
    }
    if stdout == Stdout::ReadMessages {
        cargo.arg("--message-format=json-render-diagnostics");
        cargo.stdout(Stdio::piped());
    }

    let term = config.map(|config| config.term).unwrap_or_default();
    let verbosity = verbosity(&invocation.options, &term);
    let may_draw = !invocation.starts_a_program() && term.progress.when != Some(When::Never);
    let mut display = Display::attach(&mut cargo, scratch.path(), verbosity, may_draw);
    die_with_parent(&mut cargo);
    let mut child = cargo.spawn().context("cannot run cargo")?;
    if let Some(stderr) = child.stderr.take() {
        display.relay(stderr);
    }
    let messages = child.stdout.take();
    let reader = messages.map(|messages| std::thread::spawn(|| build_scripts(messages)));
    let status = signals::wait(&mut child).context("cannot wait for cargo")?;
    let scripts = reader.and_then(|reader| reader.join().ok());
    Ok(Finished {
        status,
        observed: display.finish(),
        scripts: scripts.unwrap_or_default(),
        is_quiet: verbosity == Verbosity::Quiet,
    })
}

/// In `/tmp` if possible, because it will hold a socket, whose path must be short.
fn scratch_dir() -> std::io::Result<TempDir> {
    let in_tmp = tempfile::Builder::new()
        .prefix("cargo-hip")
        .tempdir_in("/tmp");
    in_tmp.or_else(|_| tempfile::tempdir())
}

/// As in cargo, the command line outranks the configuration.
fn verbosity(options: &CargoOptions, term: &TermConfig) -> Verbosity {
    if options.verbose {
        Verbosity::Verbose
    } else if options.quiet || term.quiet == Some(true) {
        Verbosity::Quiet
    } else if term.verbose == Some(true) {
        Verbosity::Verbose
    } else {
        Verbosity::Normal
    }
}

fn build_scripts(messages: ChildStdout) -> Vec<BuildScript> {
    let messages = Message::parse_stream(BufReader::new(messages)).map_while(Result::ok);
    messages.filter_map(BuildScript::of).collect()
}

/// A package ID is `URL#NAME@VERSION`, or `URL#VERSION` if the URL's path ends in the name.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    if let Some((name, _version)) = fragment.split_once('@') {
        return name;
    }
    let path = url.split('?').next().unwrap_or(url);
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_package_id_gives_the_name() {
        for id in [
            "path+file:///work/app#0.1.0",
            "path+file:///work/folder#app@0.1.0",
            "git+ssh://git@example.com/app?branch=a/b#0.1.0",
        ] {
            assert_eq!(package_name(id), "app", "{id}");
        }
    }
}
