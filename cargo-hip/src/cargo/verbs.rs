//! `cargo hip build`, `run`, `test` and every other command that is cargo's.

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hip_build::__private::protocol::layout::ARCH_VARIABLE;

use super::arguments::{CommandLine, Invocation};
use super::configuration::Configuration;
use super::first_phase::{self, Phases};
use super::options::CargoOptions;
use super::run::{Build, Finished, Purpose};
use super::workspace::Workspace;
use super::{alias, ask, build_tree, signals, wrapper};
use crate::versions::UPGRADE_CARGO_HIP;
use crate::{terminal, timings};

/// The verbs whose build is shown. Any other is left to cargo from the start.
const BUILDING_VERBS: [&str; 10] = [
    "bench", "build", "check", "clippy", "doc", "install", "run", "rustc", "rustdoc", "test",
];

const HELP: &str = "\
Runs the cargo command below, and shows the HIP steps as they run.

HIP options:
      --offload-arch <ARCH>  Build for this GPU, such as gfx90a, in place of the manifest's \
(repeatable)
      --timings              Also write a timeline of the HIP steps

";

pub fn run(line: CommandLine) -> Result<ExitCode> {
    let expanded = alias::expand(line.clone());
    let Some(line) = expanded.filter(|it| BUILDING_VERBS.contains(&it.verb_text())) else {
        return run_other(&Invocation::of(line)?);
    };
    let verb = line.verb_text().to_owned();
    let mut invocation = Invocation::of(line)?;
    let options = invocation.options();
    let configuration = Configuration::of(&options);
    terminal::choose_color(options.color.as_deref(), &configuration);
    if options.help {
        terminal::print(HELP)?;
        return hand_over(&invocation);
    }
    // Cargo's message should not mention the options that would be added here.
    let words = [&invocation.arguments[..], &invocation.passed_on].concat();
    if !ask::would_work(&invocation.leading, &verb, &words) || has_bad_formats(&options) {
        return hand_over(&invocation);
    }
    invocation.insist_on_archs(&configuration);

    let workspace = check_units(&options)?;
    let mut build = Build {
        invocation: invocation.clone(),
        purpose: Purpose::Whole,
        variables: Vec::new(),
        configuration: &configuration,
        workspace: workspace.as_ref(),
    };
    match first_phase::of(&invocation, workspace.as_ref()) {
        Phases::One => {}
        Phases::Two(first) => {
            build.purpose = Purpose::FirstPhase;
            build.variables = first_phase::variables(&first);
            build.invocation = first;
        }
        Phases::NothingToBuild => return hand_over(&invocation),
    }
    let has_second_phase = build.purpose == Purpose::FirstPhase;
    let finished = build.run()?;
    report(&finished, &options, workspace.as_ref())?;
    if has_second_phase && finished.status.success() {
        // A second report would replace that of the real build.
        invocation.arguments.retain(|word| word != "--timings");
        if finished
            .scripts
            .iter()
            .any(|it| !it.private_dirs().is_empty())
        {
            wrapper::keep(&mut invocation, &configuration);
        }
        return hand_over(&invocation);
    }
    Ok(signals::exit_like(finished.status))
}

/// It may be a subcommand of someone else's, which builds in its own way.
fn run_other(invocation: &Invocation) -> Result<ExitCode> {
    let options = invocation.options();
    ensure!(
        invocation.archs.is_empty() || !Configuration::of(&options).forces(ARCH_VARIABLE),
        "with this command, --offload-arch would lose to the {ARCH_VARIABLE} that cargo's `[env]` \
         forces\n  help: take `force` out of that entry"
    );
    check_units(&options)?;
    hand_over(invocation)
}

/// If there is no workspace, cargo either needs none or reports the error itself.
fn check_units(options: &CargoOptions) -> Result<Option<Workspace>> {
    let workspace = Workspace::of(options).ok();
    if let Some(workspace) = &workspace {
        build_tree::force_stale_scripts(&build_tree::scan(&workspace.build_dir))?;
    }
    Ok(workspace)
}

/// Cargo takes one of `human` and `short` alone, or else only kinds of JSON.
fn has_bad_formats(options: &CargoOptions) -> bool {
    options.formats.len() > 1 && !options.wants_json()
}

/// This process becomes cargo, so the terminal, the signals and the exit code are cargo's.
fn hand_over(invocation: &Invocation) -> Result<ExitCode> {
    Err(invocation.command().exec()).context("cannot run cargo")
}

fn report(
    finished: &Finished,
    options: &CargoOptions,
    workspace: Option<&Workspace>,
) -> Result<()> {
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
    if options.timings
        && let Some(workspace) = workspace
        && workspace.target_dir.exists()
    {
        let is_complete = observed.units.unreadable.is_empty() && !observed.has_unread_events;
        let path = timings::write(&observed.units.readable, is_complete, &workspace.target_dir)?;
        if !finished.is_quiet {
            let text = format!("report of the HIP steps saved to {path}");
            terminal::status("Timing", &text);
        }
    }
    Ok(())
}
