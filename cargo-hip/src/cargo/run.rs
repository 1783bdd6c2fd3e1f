//! Has cargo build, with the HIP progress display and the rustc wrapper.

use std::io::BufReader;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;
use hip_build::__private::die_with_parent;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::protocol::layout::KEEP_GOING_VARIABLE;
use tempfile::TempDir;

use super::arguments::{Invocation, take_option};
use super::configuration::Configuration;
use super::messages::{Artifacts, BuildScript, Reader, Stdout};
use super::options::CargoOptions;
use super::workspace::Workspace;
use super::{build_tree, device_features, relink, signals, wrapper};
use crate::progress::display::{Display, Style};
use crate::progress::follow::Observed;
use crate::progress::screen::Verbosity;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It is all that the user asked for.
    Whole,
    /// If it succeeds, cargo runs again, and repeats the warnings.
    FirstPhase,
    /// One of our commands will report on it.
    Report,
}

pub struct Build<'a> {
    pub invocation: Invocation,
    pub purpose: Purpose,
    pub variables: Vec<(String, String)>,
    pub configuration: &'a Configuration,
    pub workspace: Option<&'a Workspace>,
}

pub struct Finished {
    pub status: ExitStatus,
    /// What the build scripts that ran have reported.
    pub observed: Observed,
    /// Every build script that succeeded or was fresh.
    pub scripts: Vec<BuildScript>,
    pub is_quiet: bool,
}

/// One run of cargo.
struct Pass {
    status: ExitStatus,
    observed: Observed,
}

impl Build<'_> {
    pub fn run(mut self) -> Result<Finished> {
        let options = self.invocation.options();
        let is_quiet = self.verbosity(&options) == Verbosity::Quiet;
        let stdout = self.ask_for_messages(&options);
        let root = self.workspace.map(|it| &it.metadata.workspace_root);
        let mut messages = Reader::new(stdout, &options, root.cloned().unwrap_or_default());
        let is_first_phase = self.purpose == Purpose::FirstPhase;
        let mut pass = self.run_cargo(&options, &mut messages, is_first_phase)?;

        let is_stale = pass.status.code().is_some() && outdate_units(&messages.artifacts, &pass)?;
        let mut programs = Vec::new();
        if pass.status.success() {
            programs = relink::outdate_programs(&messages.artifacts, self.workspace)?;
        }
        if is_stale || !programs.is_empty() {
            if is_stale && !is_quiet {
                terminal::status("Rebuilding", "HIP code whose change cargo did not notice");
            }
            if options.is_install && !self.invocation.arguments.iter().any(is_force) {
                self.invocation.arguments.push("--force".into());
            }
            messages.start_second_run();
            let first = pass.observed;
            // Linking again gives no new warning.
            pass = self.run_cargo(&options, &mut messages, is_first_phase || !is_stale)?;
            pass.observed.add_earlier(first);
        }
        if pass.status.success() && !is_quiet {
            for program in programs {
                let text = format!("{program}, to give it the HIP runtime's rpath");
                terminal::status("Relinked", &text);
            }
        }
        let written = messages.finish(pass.status.success(), &pass.observed.units.readable);
        // If cargo failed, it may have been for this reason, and has said so.
        if pass.status.success() {
            written?;
        }

        let scripts = messages.artifacts.scripts;
        for unit in scripts.iter().flat_map(|script| &script.units.readable) {
            unit.mark_used();
            self.check_archs(&unit.journal)?;
            device_features::warn(&unit.journal, &messages.artifacts.features);
        }
        Ok(Finished {
            status: pass.status,
            observed: pass.observed,
            scripts,
            is_quiet,
        })
    }

    fn run_cargo(
        &self,
        options: &CargoOptions,
        messages: &mut Reader,
        holds_warnings: bool,
    ) -> Result<Pass> {
        let scratch = scratch_dir().context("cannot create a temporary folder")?;
        let invocation = self.invocation.clone();
        let mut cargo = wrapper::command(invocation, self.configuration, scratch.path())?;
        cargo.envs(self.variables.iter().cloned());
        if options.keep_going {
            cargo.env(KEEP_GOING_VARIABLE, "1");
        }
        let style = Style {
            verbosity: self.verbosity(options),
            may_draw: !self
                .configuration
                .is(&["term", "progress", "when"], "never"),
            holds_warnings,
        };
        let display = Display::attach(&mut cargo, scratch.path(), style);
        die_with_parent(&mut cargo);
        let spawned = cargo.stdout(Stdio::piped()).spawn();
        // It holds the other end of cargo's stderr.
        drop(cargo);
        let mut child = spawned.context("cannot run cargo")?;

        let pipe = child.stdout.take().context("cargo has no pipe")?;
        let pipe = BufReader::new(display.end.limit(pipe));
        let status = std::thread::scope(|scope| {
            scope.spawn(|| messages.read(pipe));
            let status = child.wait();
            display.end.announce();
            status
        });
        let status = status.context("cannot wait for cargo")?;
        Ok(Pass {
            status,
            observed: display.finish(status.success()),
        })
    }

    /// With `json-render-diagnostics`, stderr is as it would be with no JSON.
    fn ask_for_messages(&mut self, options: &CargoOptions) -> Stdout {
        let stdout = match (self.purpose, options.wants_json()) {
            (Purpose::Whole, true) => return Stdout::Whole,
            (Purpose::FirstPhase, true) => return Stdout::MessagesHeld,
            (Purpose::Report, _) => Stdout::Reserved,
            _ => Stdout::WithoutMessages,
        };
        take_option(&mut self.invocation.arguments, "--message-format");
        let mut option = String::from("--message-format=json-render-diagnostics");
        if options.has_format("short") {
            option += ",json-diagnostic-short";
        }
        self.invocation.arguments.push(option.into());
        stdout
    }

    /// A unit with no steps never read the archs, so it stays fresh when they change.
    fn check_archs(&self, journal: &Journal) -> Result<()> {
        let (wanted, built) = (self.invocation.archs.join(","), &journal.requested_archs);
        ensure!(
            wanted.is_empty() || journal.steps.is_empty() || *built == wanted,
            "a build script got `{built}` in place of `--offload-arch {wanted}`\n  \
             help: do not set HIP_OFFLOAD_ARCH in build.rs or in cargo's `[env]`"
        );
        Ok(())
    }

    /// As in cargo, the command line outranks the configuration.
    fn verbosity(&self, options: &CargoOptions) -> Verbosity {
        let is_set = |key| self.configuration.is(&["term", key], "true");
        if options.verbose {
            Verbosity::Verbose
        } else if options.quiet || is_set("quiet") {
            Verbosity::Quiet
        } else if is_set("verbose") {
            Verbosity::Verbose
        } else {
            Verbosity::Normal
        }
    }
}

/// Looks at the scripts that cargo found fresh. Returns whether one must run all the same.
fn outdate_units(artifacts: &Artifacts, pass: &Pass) -> Result<bool> {
    let mut is_stale = false;
    for script in &artifacts.scripts {
        let is_scripts = |dir: &Utf8Path| dir.starts_with(&script.out_dir);
        if !pass.observed.units.dirs().any(is_scripts) {
            is_stale |= build_tree::force_stale_scripts(&script.units)?;
        }
    }
    Ok(is_stale)
}

fn is_force(word: &std::ffi::OsString) -> bool {
    word == "--force" || word == "-f"
}

/// In `/tmp` if possible, because it will hold a socket, whose path must be short.
fn scratch_dir() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let in_tmp = builder.prefix("cargo-hip").tempdir_in("/tmp");
    let dir = in_tmp.or_else(|_| builder.tempdir())?;
    signals::remove_on_signal(dir.path())?;
    Ok(dir)
}
