//! The options that say which build `inspect`, `plan`, `verify` and `compile-commands` look at.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use hip_build::__private::ARCH_VARIABLES;
use hip_build::__private::protocol::step::Outcome;

use crate::cargo::arguments::Invocation;
use crate::cargo::build_tree::BuildTree;
use crate::cargo::dry_run::{self, DryRun};
use crate::cargo::run::{self, BuildScript, Stdout};
use crate::cargo::workspace::Workspace;
use crate::unit::{Details, Unit, Units};
use crate::versions::{UPGRADE_CARGO_HIP, UPGRADE_HIP_BUILD};

const NO_HIP_CODE: &str = "this build compiles no HIP code\n  \
    help: `cargo hip init` adds some; its `required-features` must be on";

/// Which build a command is about.
#[derive(clap::Args)]
#[command(next_help_heading = "Build selection")]
pub struct Selection {
    /// The GPU architecture (repeatable) [default: as in the last build]
    #[arg(long, value_name = "ARCH")]
    pub offload_arch: Vec<String>,
    /// The package (repeatable)
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// All packages in the workspace
    #[arg(long)]
    workspace: bool,
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<String>,
    /// The release profile
    #[arg(short, long)]
    release: bool,
    /// Features to activate
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Show nothing of the build
    #[arg(short, long)]
    quiet: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Other options for `cargo check`, which brings the build up to date
    #[arg(last = true, value_name = "CARGO OPTIONS")]
    cargo_options: Vec<String>,
}

pub struct Selected {
    pub workspace: Workspace,
    /// Never empty. It includes units whose steps failed.
    pub units: Vec<Unit>,
    /// Whether `cargo check` succeeded.
    pub succeeded: bool,
    /// Whether the user asked for no status lines.
    pub is_quiet: bool,
}

impl Selection {
    /// Brings the build up to date. Returns the units of the chosen packages or, if they have none,
    /// those of their dependencies.
    pub fn build(&self) -> Result<Selected> {
        let (invocation, workspace, tree) = self.prepare()?;
        let packages = self.package_names(&workspace);
        let finished = run::run(&invocation, &tree, Stdout::ReadMessages)?;
        let succeeded = finished.status.success();
        let is_quiet = finished.is_quiet;
        let has_unread_events = finished.observed.has_unread_events;
        let all = all_units(&finished.scripts, finished.observed.units);
        let units = with_steps(chosen_units(all, &packages)?);
        if !units.is_empty() {
            Ok(Selected {
                workspace,
                units,
                succeeded,
                is_quiet,
            })
        } else if has_unread_events {
            bail!(
                "cannot find the HIP steps of this build: its hip-build is newer than this \
                 cargo-hip\n  help: {UPGRADE_CARGO_HIP}"
            )
        } else if succeeded {
            bail!("{NO_HIP_CODE}; HIP_BUILD_SKIP must not be set")
        } else {
            bail!("the build failed before any HIP step")
        }
    }

    /// As [`build`](Self::build), but the units' steps are only planned.
    pub fn dry_run(&self) -> Result<Selected> {
        let (invocation, workspace, _) = self.prepare()?;
        let DryRun { scripts, succeeded } = dry_run::run(&invocation)?;
        ensure!(succeeded, "the steps could not be planned");
        let all = all_units(&scripts, Units::default());
        let is_too_old = |unit: &Unit| unit.details == Details::NotRecorded;
        if all.readable.iter().any(is_too_old) {
            bail!("this project's hip-build has no dry run\n  help: {UPGRADE_HIP_BUILD}");
        }
        let units = with_steps(chosen_units(all, &self.package_names(&workspace))?);
        ensure!(!units.is_empty(), NO_HIP_CODE);
        Ok(Selected {
            workspace,
            units,
            succeeded,
            is_quiet: self.quiet,
        })
    }

    fn prepare(&self) -> Result<(Invocation, Workspace, BuildTree)> {
        let mut invocation = Invocation::new("check", &self.offload_arch, self.cargo_arguments());
        let workspace = Workspace::of(&invocation.options)?;
        let tree = BuildTree::scan(&workspace.build_dir);
        // Without this, looking at what `--offload-arch` built would rebuild it for other archs.
        if invocation.archs.is_empty() && !environment_names_archs() {
            let packages = self.package_names(&workspace);
            invocation.archs.extend(last_archs(&tree, &packages));
        }
        Ok((invocation, workspace, tree))
    }

    fn cargo_arguments(&self) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for (switch, is_on) in [
            ("--workspace", self.workspace),
            ("--release", self.release),
            ("--quiet", self.quiet),
            ("--offline", self.offline),
        ] {
            if is_on {
                arguments.push(switch.into());
            }
        }
        for name in &self.package {
            arguments.push(format!("--package={name}").into());
        }
        for list in &self.features {
            arguments.push(format!("--features={list}").into());
        }
        if let Some(path) = &self.manifest_path {
            arguments.push(format!("--manifest-path={path}").into());
        }
        arguments.extend(self.cargo_options.iter().map(OsString::from));
        arguments
    }

    fn package_names(&self, workspace: &Workspace) -> Vec<String> {
        if !self.package.is_empty() {
            let names = self.package.iter().filter_map(|it| it.split('@').next());
            return names.map(str::to_owned).collect();
        }
        let members = if self.workspace {
            workspace.metadata.workspace_packages()
        } else {
            workspace.metadata.workspace_default_packages()
        };
        members.iter().map(|it| it.name.to_string()).collect()
    }
}

fn environment_names_archs() -> bool {
    let is_set = |name| std::env::var(name).is_ok_and(|list| !list.trim().is_empty());
    ARCH_VARIABLES.into_iter().any(is_set)
}

/// What `--offload-arch` asked for in the last build of these packages, or else of any package.
fn last_archs(tree: &BuildTree, packages: &[String]) -> Option<String> {
    let journals = tree.units.readable.iter().map(|unit| &unit.journal);
    let last = journals
        .filter(|journal| {
            journal
                .steps
                .iter()
                .any(|it| it.outcome != Outcome::Skipped)
        })
        .max_by_key(|journal| (packages.contains(&journal.package), journal.started))?;
    (!last.requested_archs.is_empty()).then(|| last.requested_archs.clone())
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

fn with_steps(mut units: Vec<Unit>) -> Vec<Unit> {
    units.retain(|unit| !unit.journal.steps.is_empty());
    units
}

/// Fails if one of them cannot be read, since a report without it would look complete.
fn chosen_units(mut units: Units, packages: &[String]) -> Result<Vec<Unit>> {
    let is_chosen = |unit: &Unit| packages.contains(&unit.journal.package);
    let may_be_chosen =
        |name: &Option<String>| name.as_ref().is_none_or(|it| packages.contains(it));
    let unreadable = &mut units.unreadable;
    if units.readable.iter().any(is_chosen)
        || unreadable.iter().any(|it| may_be_chosen(&it.package))
    {
        units.readable.retain(is_chosen);
        unreadable.retain(|unit| may_be_chosen(&unit.package));
    }
    if let Some(unit) = unreadable.first() {
        bail!("{}", unit.message());
    }
    Ok(units.readable)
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
        chosen_units(units, &["app".into()])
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
