//! The HIP units of a build, from the journals that hip-build leaves in `OUT_DIR`.

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::journal::{Journal, SavedStep};
use hip_build::__private::{ARCH_VARIABLES, shell_line};

use crate::cargo::{self, BuildTree, Invocation, Workspace};

pub struct Unit {
    pub dir: Utf8PathBuf,
    pub journal: Journal,
}

pub fn children(dir: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    dir.read_dir_utf8()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.into_path())
}

impl Unit {
    pub fn read(dir: &Utf8Path) -> Option<Self> {
        let journal = Journal::load(dir).ok()?.journal;
        Some(Self {
            dir: dir.to_owned(),
            journal,
        })
    }

    /// Those of the script's last run.
    pub fn all_in(out_dir: &Utf8Path) -> Vec<Self> {
        let mut units: Vec<Self> = children(&out_dir.join("hip"))
            .filter_map(|dir| Self::read(&dir))
            .collect();
        let last = units.iter().map(|unit| unit.journal.script_started).max();
        units.retain(|unit| Some(unit.journal.script_started) == last);
        units
    }

    pub fn title(&self) -> String {
        format!("{} ({})", self.journal.package, self.journal.unit)
    }
}

pub fn step_title(step: &SavedStep) -> String {
    format!("{} {} [{}]", step.role, step.subject, step.pass)
}

/// The step as it last ran, ready to paste.
pub fn command_line(step: &SavedStep) -> String {
    shell_line(
        step.environment
            .iter()
            .chain(&step.launcher)
            .chain(&step.command)
            .chain(&step.pch_arguments),
    )
}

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
    pub quiet: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Other options for `cargo check`, which brings the build up to date
    #[arg(last = true, value_name = "CARGO OPTIONS")]
    cargo_options: Vec<String>,
}

pub struct Selected {
    pub workspace: Workspace,
    pub units: Vec<Unit>,
    /// Whether `cargo check` did.
    pub succeeded: bool,
}

impl Selection {
    fn invocation(&self) -> Invocation {
        let switches = [
            ("--workspace", self.workspace),
            ("--release", self.release),
            ("--quiet", self.quiet),
            ("--offline", self.offline),
        ];
        let mut arguments: Vec<String> = switches
            .iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(name, _)| (*name).into())
            .collect();
        arguments.extend(self.package.iter().map(|name| format!("--package={name}")));
        arguments.extend(
            self.features
                .iter()
                .map(|list| format!("--features={list}")),
        );
        arguments.extend(
            self.manifest_path
                .iter()
                .map(|path| format!("--manifest-path={path}")),
        );
        arguments.extend(self.cargo_options.iter().cloned());
        let arguments = arguments.into_iter().map(Into::into).collect();
        Invocation {
            verb: "check".into(),
            archs: self.offload_arch.clone(),
            arguments,
        }
    }

    /// Brings the build up to date. Gives the chosen packages' units, or if they have none, their dependencies'. A unit
    /// whose steps failed is among them.
    pub fn build(&self) -> Result<Selected> {
        let mut invocation = self.invocation();
        let workspace = Workspace::of(&invocation)?;
        let members = match self.workspace {
            true => workspace.metadata.workspace_packages(),
            false => workspace.metadata.workspace_default_packages(),
        };
        let names: Vec<&str> = match self.package.is_empty() {
            true => members
                .iter()
                .map(|package| package.name.as_str())
                .collect(),
            false => self
                .package
                .iter()
                .filter_map(|spec| spec.split('@').next())
                .collect(),
        };
        let is_chosen = |unit: &Unit| names.contains(&unit.journal.package.as_str());

        // Otherwise a look at what `--offload-arch` built would build something else.
        let tree = BuildTree::scan(&workspace.build_dir);
        let is_named = ARCH_VARIABLES
            .iter()
            .any(|name| std::env::var(name).is_ok_and(|list| !list.trim().is_empty()));
        let last = tree
            .units
            .iter()
            .filter(|unit| !unit.journal.steps.is_empty())
            .max_by_key(|unit| (is_chosen(unit), unit.journal.started));
        if invocation.archs.is_empty() && !is_named {
            invocation.archs.extend(
                last.map(|unit| unit.journal.requested_archs.clone())
                    .filter(|list| !list.is_empty()),
            );
        }

        let finished = cargo::run(&invocation, &tree, true)?;
        let mut units = finished.ran;
        units.extend(finished.out_dirs.iter().flat_map(|dir| Unit::all_in(dir)));
        units.sort_by_key(|unit| (unit.title(), unit.dir.clone()));
        units.dedup_by(|a, b| a.dir == b.dir);
        if units.iter().any(is_chosen) {
            units.retain(is_chosen);
        }
        units.retain(|unit| !unit.journal.steps.is_empty());
        match (units.is_empty(), finished.status.success()) {
            (true, false) => bail!("the build failed before any HIP step"),
            (true, true) => bail!(
                "this build compiles no HIP code\n  help: `cargo hip init` adds some; HIP_BUILD_SKIP must not be set"
            ),
            _ => Ok(Selected {
                workspace,
                units,
                succeeded: finished.status.success(),
            }),
        }
    }
}
