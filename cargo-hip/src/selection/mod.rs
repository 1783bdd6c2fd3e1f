//! The options that say which build `inspect`, `plan`, `verify` and `compile-commands` look at.

mod last_build;
mod selected;
mod traces;
mod units;

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};

use self::last_build::{Repetition, Wanted};
pub use self::selected::{Selected, UnitBuild};
use self::units::all_units;
use crate::cargo::arguments::{CommandLine, Invocation};
use crate::cargo::build_tree;
use crate::cargo::configuration::Configuration;
use crate::cargo::dry_run::{self, DryRun};
use crate::cargo::options::{CargoOptions, Location};
use crate::cargo::run::{Build, Purpose};
use crate::cargo::workspace::{Workspace, package_name};
use crate::terminal;
use crate::unit::{Details, Unit, Units};
use crate::versions::{UPGRADE_CARGO_HIP, UPGRADE_HIP_BUILD};

const NO_HIP_CODE: &str = "this build compiles no HIP code\n  \
    help: `cargo hip init` adds some; its `required-features` must be on";

/// Which build a command is about.
#[derive(clap::Args)]
#[command(next_help_heading = "Build selection (what is not given is as in the last build)")]
pub struct Selection {
    /// The GPU architecture (repeatable)
    #[arg(long, value_name = "ARCH")]
    pub offload_arch: Vec<String>,
    /// The package (repeatable) [default: the current one]
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// All packages in the workspace
    #[arg(long)]
    workspace: bool,
    /// The release profile
    #[arg(short, long)]
    release: bool,
    /// The profile, such as dev
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The Rust target
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Features to activate; with '', only the default ones
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Activate all features
    #[arg(long)]
    all_features: bool,
    /// Do not activate the default features
    #[arg(long)]
    no_default_features: bool,
    #[command(flatten)]
    location: Location,
    /// Show nothing of the build
    #[arg(short, long)]
    quiet: bool,
    /// Show the build's commands
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Do not change Cargo.lock
    #[arg(long)]
    locked: bool,
    /// Both --locked and --offline
    #[arg(long)]
    frozen: bool,
    /// Other options for `cargo check`, which brings the build up to date
    #[arg(last = true, value_name = "CARGO OPTIONS")]
    cargo_options: Vec<OsString>,
}

/// A `cargo check` that is ready to run.
struct Check {
    invocation: Invocation,
    configuration: Configuration,
    workspace: Workspace,
    packages: Vec<String>,
    repetition: Repetition,
}

impl Selection {
    /// Brings the build up to date. Returns the units of the chosen packages or, if they have none,
    /// those of their dependencies.
    pub fn build(&self) -> Result<Selected> {
        let check = self.prepare()?;
        let note = check.repetition.note();
        let finished = Build {
            invocation: check.invocation,
            purpose: Purpose::Report,
            variables: check.repetition.variables,
            configuration: &check.configuration,
            workspace: Some(&check.workspace),
        }
        .run()?;
        let succeeded = finished.status.success();
        let has_unread_events = finished.observed.has_unread_events;
        let all = all_units(finished.scripts, finished.observed.units);
        let selected = Selected::choose(
            all,
            &check.packages,
            check.workspace,
            succeeded,
            finished.is_quiet,
        )?;
        if let (Some(unit), false) = (
            selected.unbuilt.iter().find(|it| it.has_failed()),
            succeeded,
        ) {
            bail!("{} failed before any HIP step{note}", unit.title());
        }
        if selected.units.is_empty() {
            ensure!(
                !has_unread_events,
                "cannot find the HIP steps of this build: its hip-build is newer than this \
                 cargo-hip\n  help: {UPGRADE_CARGO_HIP}"
            );
            ensure!(succeeded, "the build failed before any HIP step{note}");
            bail!("{NO_HIP_CODE}; HIP_BUILD_SKIP must not be set{note}");
        }
        warn_of_other_features(&selected.units, &check.repetition.features);
        Ok(selected)
    }

    /// As [`build`](Self::build), but the units' steps are only planned.
    pub fn dry_run(&self) -> Result<Selected> {
        let check = self.prepare()?;
        let note = check.repetition.note();
        let DryRun { scripts, succeeded } =
            dry_run::run(check.invocation, check.repetition.variables)?;
        ensure!(succeeded, "the steps could not be planned{note}");
        let all = all_units(scripts, Units::default());
        let is_too_old = |unit: &Unit| unit.details == Details::NotRecorded;
        if all.readable.iter().any(is_too_old) {
            bail!("this project's hip-build has no dry run\n  help: {UPGRADE_HIP_BUILD}");
        }
        let selected =
            Selected::choose(all, &check.packages, check.workspace, succeeded, self.quiet)?;
        ensure!(!selected.units.is_empty(), "{NO_HIP_CODE}{note}");
        Ok(selected)
    }

    /// Whether an option is given that means nothing without a build.
    pub fn names_a_build(&self) -> bool {
        let options = CargoOptions::read(&self.cargo_arguments());
        options.names_features
            || options.profile.is_some()
            || self.target.is_some()
            || self.workspace
            || !self.package.is_empty()
    }

    fn prepare(&self) -> Result<Check> {
        let mut invocation = Invocation::of(CommandLine {
            leading: Vec::new(),
            verb: Some("check".into()),
            rest: self.cargo_arguments(),
        })?;
        let options = invocation.options();
        let configuration = Configuration::of(&options);
        invocation.insist_on_archs(&configuration);
        let workspace = Workspace::of(&options)?;
        let units = build_tree::scan(&workspace.build_dir);
        build_tree::force_stale_scripts(&units)?;

        let members = workspace.chosen_members(&options).into_iter();
        let mut packages: Vec<String> = members.map(|it| it.name.to_string()).collect();
        packages.extend(options.packages.iter().map(|it| package_name(it).into()));
        let wanted = Wanted {
            options: &options,
            names_archs: !invocation.archs.is_empty(),
            packages: &packages,
        };
        let repetition = last_build::repetition(&units.readable, &workspace, &wanted);
        let repeated = repetition.arguments.iter().map(OsString::from);
        invocation.arguments.extend(repeated);
        Ok(Check {
            invocation,
            configuration,
            workspace,
            packages,
            repetition,
        })
    }

    fn cargo_arguments(&self) -> Vec<OsString> {
        let mut arguments = self.location.words();
        for (switch, count) in [
            ("--workspace", self.workspace.into()),
            ("--release", self.release.into()),
            ("--all-features", self.all_features.into()),
            ("--no-default-features", self.no_default_features.into()),
            ("--quiet", self.quiet.into()),
            ("--verbose", self.verbose.into()),
            ("--offline", self.offline.into()),
            ("--locked", self.locked.into()),
            ("--frozen", self.frozen.into()),
        ] {
            arguments.extend(std::iter::repeat_n(switch.into(), count));
        }
        for (option, values) in [
            ("--offload-arch", &self.offload_arch[..]),
            ("--package", &self.package),
            ("--features", &self.features),
            ("--profile", self.profile.as_slice()),
            ("--target", self.target.as_slice()),
        ] {
            arguments.extend(values.iter().map(|it| format!("{option}={it}").into()));
        }
        arguments.extend_from_slice(&self.cargo_options);
        arguments
    }
}

/// Cargo's command line cannot set every feature of every package.
fn warn_of_other_features(units: &[Unit], expected: &[(String, Vec<String>)]) {
    for (package, features) in expected {
        let differs = |unit: &Unit| {
            let variant = unit.journal.variant.as_ref();
            unit.journal.package == *package && variant.is_some_and(|it| it.features != *features)
        };
        if units.iter().any(differs) {
            terminal::warn(&format!(
                "this is not quite the last build, in which `{package}` had {}\n  \
                 help: give the options for packages and features that you built with",
                last_build::features_text(features)
            ));
        }
    }
}
