//! The options that say which build `inspect`, `plan`, `verify` and `compile-commands` look at.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::cargo::arguments::{CommandLine, Invocation};
use crate::cargo::build_tree;
use crate::cargo::configuration::Configuration;
use crate::cargo::dry_run::{self, DryRun};
use crate::cargo::messages::BuildScript;
use crate::cargo::options::Location;
use crate::cargo::run::{Build, Purpose};
use crate::cargo::workspace::{Workspace, package_name};
use crate::last_build::{self, Description, Repetition, Wanted};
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

pub struct Selected {
    pub workspace: Workspace,
    /// Never empty. It includes units whose steps failed.
    pub units: Vec<Unit>,
    /// The chosen units that have no steps.
    pub unbuilt: Vec<Unit>,
    /// The units of the packages that were not chosen.
    pub others: Vec<Unit>,
    /// Whether `cargo check` succeeded. If not, other units may be missing.
    pub succeeded: bool,
    /// Whether the user asked for no status lines.
    pub is_quiet: bool,
}

/// For JSON: which build a unit is from.
#[derive(Serialize)]
pub struct UnitBuild<'a> {
    package: &'a str,
    unit: &'a str,
    #[serde(flatten)]
    build: Option<Description>,
}

impl Selected {
    pub fn describe(&self, unit: &Unit) -> Option<Description> {
        Description::of(unit, &self.workspace)
    }

    /// The unit's name, and which build it is from.
    pub fn heading(&self, unit: &Unit) -> String {
        match self.describe(unit) {
            Some(description) => format!("{}: {}", unit.title(), description.text()),
            None => unit.title(),
        }
    }

    /// Why a report on `units` may not be all that the user asked for.
    pub fn omissions(&self) -> Vec<String> {
        let mut omissions = Vec::new();
        if !self.succeeded {
            omissions.push("the build failed, so units may be missing\n  help: mend it".into());
        }
        for unit in &self.unbuilt {
            let cure = match unit.has_failed() {
                true => "its script went on after this error:\n".to_owned() + &unit.journal.error,
                false => "turn on its `required-features`, or leave it out with -p".into(),
            };
            omissions.push(format!("{} was not built\n  help: {cure}", unit.title()));
        }
        omissions
    }

    pub fn builds(&self) -> Vec<UnitBuild<'_>> {
        let mut builds = Vec::new();
        for unit in &self.units {
            builds.push(UnitBuild {
                package: &unit.journal.package,
                unit: &unit.journal.unit,
                build: self.describe(unit),
            });
        }
        builds
    }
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
        let all = all_units(&finished.scripts, finished.observed.units);
        let (chosen, others) = chosen_units(all, &check.packages)?;
        let (units, unbuilt): (Vec<_>, Vec<_>) = chosen.into_iter().partition(has_steps);
        if let (Some(unit), false) = (unbuilt.iter().find(|it| it.has_failed()), succeeded) {
            bail!("{} failed before any HIP step", unit.title());
        }
        if units.is_empty() {
            ensure!(
                !has_unread_events,
                "cannot find the HIP steps of this build: its hip-build is newer than this \
                 cargo-hip\n  help: {UPGRADE_CARGO_HIP}"
            );
            ensure!(succeeded, "the build failed before any HIP step");
            bail!("{NO_HIP_CODE}; HIP_BUILD_SKIP must not be set");
        }
        warn_of_other_features(&units, &check.repetition.features);
        Ok(Selected {
            workspace: check.workspace,
            units,
            unbuilt,
            others,
            succeeded,
            is_quiet: finished.is_quiet,
        })
    }

    /// As [`build`](Self::build), but the units' steps are only planned.
    pub fn dry_run(&self) -> Result<Selected> {
        let check = self.prepare()?;
        let DryRun { scripts, succeeded } =
            dry_run::run(check.invocation, check.repetition.variables)?;
        ensure!(succeeded, "the steps could not be planned");
        let all = all_units(&scripts, Units::default());
        let is_too_old = |unit: &Unit| unit.details == Details::NotRecorded;
        if all.readable.iter().any(is_too_old) {
            bail!("this project's hip-build has no dry run\n  help: {UPGRADE_HIP_BUILD}");
        }
        let (chosen, others) = chosen_units(all, &check.packages)?;
        let (units, unbuilt): (Vec<_>, Vec<_>) = chosen.into_iter().partition(has_steps);
        ensure!(!units.is_empty(), NO_HIP_CODE);
        Ok(Selected {
            workspace: check.workspace,
            units,
            unbuilt,
            others,
            succeeded,
            is_quiet: self.quiet,
        })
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

/// Cargo reports the build scripts that succeeded, and the progress socket also those that failed.
fn all_units(scripts: &[BuildScript], mut observed: Units) -> Units {
    let mut all = Units::default();
    for script in scripts {
        let mut units = Units::in_out_dir(&script.out_dir);
        for unit in &mut units.unreadable {
            unit.package = Some(script.package.clone());
        }
        all.extend(units);
    }
    let is_listed = |dir: &_| all.unreadable.iter().any(|unit| unit.dir == *dir);
    observed.unreadable.retain(|unit| !is_listed(&unit.dir));
    all.extend(observed);
    all.readable.sort_by_key(|it| (it.title(), it.dir.clone()));
    all.readable.dedup_by(|a, b| a.dir == b.dir);
    all
}

fn has_steps(unit: &Unit) -> bool {
    !unit.journal.steps.is_empty()
}

/// Returns the chosen units, and the others. Fails if a chosen one cannot be read, since a report
/// without it would look complete.
fn chosen_units(mut units: Units, packages: &[String]) -> Result<(Vec<Unit>, Vec<Unit>)> {
    let is_chosen = |unit: &Unit| packages.contains(&unit.journal.package);
    let may_be_chosen =
        |name: &Option<String>| name.as_ref().is_none_or(|it| packages.contains(it));
    let unreadable = &mut units.unreadable;
    let mut others = Vec::new();
    if units.readable.iter().any(is_chosen)
        || unreadable.iter().any(|it| may_be_chosen(&it.package))
    {
        (units.readable, others) = units.readable.into_iter().partition(is_chosen);
        unreadable.retain(|unit| may_be_chosen(&unit.package));
    }
    if let Some(unit) = unreadable.first() {
        bail!("{}", unit.message());
    }
    Ok((units.readable, others))
}

#[cfg(test)]
mod tests {
    use hip_build::__private::protocol::format::ReadError;
    use hip_build::__private::protocol::journal::Journal;

    use super::*;
    use crate::unit::{Details, UnreadableUnit};

    /// Chooses `app` from a build with one readable and one unreadable unit.
    fn choose(readable: &str, unreadable: Option<&str>) -> Result<Vec<Unit>> {
        let mut units = Units::default();
        units.add(Ok(Unit {
            dir: "unit-a".into(),
            journal: Journal {
                package: readable.into(),
                ..Journal::default()
            },
            details: Details::NotRecorded,
        }));
        units.add(Err(UnreadableUnit {
            dir: "unit-b".into(),
            package: unreadable.map(str::to_owned),
            error: ReadError::LaterFormat,
        }));
        Ok(chosen_units(units, &["app".into()])?.0)
    }

    #[test]
    fn an_unreadable_unit_is_an_error_only_if_it_may_be_wanted() {
        assert_eq!(choose("app", Some("dependency")).unwrap().len(), 1);
        for (readable, unreadable) in [
            ("dependency", Some("app")),
            ("dependency", Some("another")),
            ("app", None),
        ] {
            let error = choose(readable, unreadable).err().unwrap();
            assert!(error.to_string().contains("upgrade cargo-hip"), "{error}");
        }
    }
}
