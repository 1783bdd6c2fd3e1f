//! `cargo hip doctor`.
//!
//! It needs no project, so it builds with the hip-build that is compiled into it.

mod check;
mod description;
mod device;
mod headers;
mod launch;
mod loader;
mod program;
mod report;
mod rust;
mod script;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;
use cargo_metadata::Package;
use hip_build::__private::{Finder, detect_gpus};
use serde_json::Value;

use self::check::{Check, Status};
use self::description::Description;
use self::launch::Launcher;
use self::report::{Place, Report};
use self::rust::Rust;
use self::trial::Setup;
use crate::cargo::configuration::script_environment;
use crate::cargo::workspace::Workspace;
use crate::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// The GPU architecture to try [default: as in a build, or else gfx90a]
    #[arg(long, value_name = "ARCH")]
    offload_arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[arg(long = script::SCRIPT_OPTION, hide = true)]
    out_dir: Option<Utf8PathBuf>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if let Some(out_dir) = &options.out_dir {
        return script::run(out_dir);
    }
    let report = examine(options)?;
    if options.json {
        terminal::print_json(&report)?;
    } else {
        terminal::print(&report.text())?;
    }
    Ok(if report.ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn examine(options: &Options) -> Result<Report> {
    let env = script_environment();
    let mut checks = Vec::new();
    let gpus = detect_gpus(&env).unwrap_or_else(|error| {
        checks.push(Check::from_error("GPUs", &error));
        Vec::new()
    });
    let device = device::check();
    let can_open_gpus = device.as_ref().is_none_or(|it| it.status == Status::Ok);
    checks.extend(device);

    let mut finder = Finder::new(&env, None);
    let toolchain = finder.toolchain(std::env::consts::ARCH);
    let description = toolchain.as_ref().ok().map(Description::of);
    checks.extend(description.iter().flat_map(Description::check_versions));
    match &toolchain {
        Ok(toolchain) => {
            let setup = Setup {
                toolchain,
                rust: &Rust::load()?,
                archs: &options.offload_arch,
                launcher: can_open_gpus.then_some(Launcher {
                    gpus: &gpus,
                    archs_were_given: !options.offload_arch.is_empty(),
                }),
            };
            try_packages(&setup, &mut checks)?;
        }
        Err(error) => checks.push(Check::from_error("toolchain", error)),
    }
    // A trial that succeeded has given them already.
    for warning in &finder.warnings {
        if checks.iter().all(|check| check.detail != *warning) {
            checks.push(Check::from_warning("toolchain", warning));
        }
    }
    let tried = finder.tried.into_iter().map(|attempt| Place {
        wanted: attempt.wanted,
        path: attempt.path.into(),
        found: attempt.found,
    });
    Ok(Report {
        ok: checks.iter().all(|check| check.status != Status::Error),
        toolchain: description,
        tried: tried.collect(),
        gpus,
        checks,
    })
}

fn try_packages(setup: &Setup<'_>, checks: &mut Vec<Check>) -> Result<()> {
    let packages = packages_here().unwrap_or_else(|error| {
        let detail = format!("the project's settings cannot be read: {error}");
        checks.push(Check::error("project", detail, "correct Cargo.toml"));
        Vec::new()
    });
    if packages.is_empty() {
        checks.extend(setup.run(None)?);
    }
    for package in &packages {
        let detail = format!("the trial has the settings of `{}`", package.name);
        checks.push(Check::ok("project", detail));
        checks.extend(setup.run(Some(package))?);
    }
    if packages
        .iter()
        .any(|it| has_device_crates(&it.metadata["hip"]))
    {
        checks.extend(setup.rust.check_for_device(setup.toolchain));
    }
    Ok(())
}

/// In the main table, or in that of any feature or profile.
fn has_device_crates(table: &Value) -> bool {
    let conditional = ["features", "profile"].map(|key| table[key].as_object());
    let mut tables = conditional.into_iter().flatten().flat_map(|it| it.values());
    table["device-crates"].get(0).is_some() || tables.any(has_device_crates)
}

/// The current package if it has HIP settings, and otherwise all in the workspace that do.
fn packages_here() -> Result<Vec<Package>> {
    let here = Utf8PathBuf::try_from(std::env::current_dir()?)?;
    let mut manifests = here.ancestors().map(|dir| dir.join("Cargo.toml"));
    let Some(nearest) = manifests.find(|path| path.is_file()) else {
        return Ok(Vec::new());
    };
    let mut packages = Workspace::at(None)?.metadata.packages;
    packages.retain(|package| package.metadata.get("hip").is_some());
    let is_current = |package: &Package| package.manifest_path == nearest;
    if packages.iter().any(is_current) {
        packages.retain(is_current);
    }
    Ok(packages)
}
