//! `cargo hip build`, `run`, `test` and the other commands that are passed on to cargo.

use std::process::ExitCode;

use anyhow::Result;

use super::arguments::Invocation;
use super::build_tree::BuildTree;
use super::run::{self, Stdout};
use super::signals;
use super::workspace::{Workspace, cargo_command};
use crate::versions::UPGRADE_CARGO_HIP;
use crate::{terminal, timings};

const HELP: &str = "\
Runs the cargo command below, and shows the HIP steps as they run.

HIP options:
      --offload-arch <ARCH>  Build for this GPU, such as gfx90a, in place of the manifest's \
(repeatable)
      --timings              Also write a timeline of the HIP steps

";

pub fn run(invocation: &Invocation) -> Result<ExitCode> {
    if invocation.options.help {
        terminal::print(HELP)?;
        let status = cargo_command()
            .args([&invocation.verb, "--help"])
            .status()?;
        return Ok(signals::exit_like(status));
    }
    // If there is no workspace, cargo either needs none or reports the error itself.
    let workspace = Workspace::of(&invocation.options).ok();
    let tree = match &workspace {
        Some(workspace) => BuildTree::scan(&workspace.build_dir),
        None => BuildTree::default(),
    };
    if invocation.links_programs() {
        tree.remove_programs_without_rpath();
    }
    let finished = run::run(invocation, &tree, Stdout::Inherit)?;
    let observed = &finished.observed;

    if !finished.is_quiet {
        for unit in &observed.units.unreadable {
            terminal::warn(&format!(
                "{}\n  note: until then, `cargo hip` reruns its build script every time",
                unit.message()
            ));
        }
        if observed.has_unread_events {
            terminal::warn(&format!(
                "cannot show the progress of some HIP steps: their hip-build is newer than this \
                 cargo-hip\n  help: {UPGRADE_CARGO_HIP}"
            ));
        }
    }
    if invocation.options.timings
        && let Some(workspace) = workspace
        && workspace.target_dir.exists()
    {
        let is_complete = observed.units.unreadable.is_empty() && !observed.has_unread_events;
        let path = timings::write(&observed.units.readable, is_complete, &workspace.target_dir)?;
        if !finished.is_quiet {
            terminal::status(
                "Timing",
                &format!("report of the HIP steps saved to {path}"),
            );
        }
    }
    Ok(signals::exit_like(finished.status))
}
