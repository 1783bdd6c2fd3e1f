//! `cargo hip doctor`.
//!
//! It needs no project, so it finds the toolchain with the hip-build that is compiled into it.

mod check;
mod description;
mod loader;
mod report;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use hip_build::__private::{Finder, checked_arch, detect_gpus, split_archs};

use self::check::{Check, Status};
use self::description::Description;
use self::report::{Place, Report};
use crate::cargo::workspace::script_environment;
use crate::terminal;

/// Tried when no arch is named and the machine has no GPU.
const FALLBACK_ARCH: &str = "gfx90a";

#[derive(clap::Args)]
pub struct Options {
    /// The GPU architecture to try [default: this machine's, or else gfx90a]
    #[arg(long, value_name = "ARCH")]
    offload_arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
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
    let archs = archs_to_try(&options.offload_arch, &gpus)?;

    let mut finder = Finder::new(&env, None);
    let toolchain = finder.toolchain(std::env::consts::ARCH);
    match &toolchain {
        Ok(toolchain) => checks.extend(trial::run(toolchain, &archs)?),
        Err(error) => checks.push(Check::from_error("toolchain", error)),
    }
    let tried = finder.tried.into_iter().map(|attempt| Place {
        wanted: attempt.wanted,
        path: attempt.path.into(),
        found: attempt.found,
    });
    Ok(Report {
        ok: checks.iter().all(|check| check.status != Status::Error),
        toolchain: toolchain.as_ref().ok().map(Description::of),
        tried: tried.collect(),
        gpus,
        checks,
    })
}

fn archs_to_try(lists: &[String], gpus: &[String]) -> Result<Vec<String>> {
    let named = split_archs(lists);
    if !named.is_empty() {
        named.iter().map(|name| Ok(checked_arch(name)?)).collect()
    } else if !gpus.is_empty() {
        Ok(gpus.to_vec())
    } else {
        Ok(vec![FALLBACK_ARCH.to_owned()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_archs_are_split_as_a_build_splits_them() {
        let lists = ["gfx90A;gfx942".into(), "gfx1100, gfx1030 gfx908".into()];
        let archs = archs_to_try(&lists, &["gfx906".into()]).unwrap();
        assert_eq!(archs, ["gfx90a", "gfx942", "gfx1100", "gfx1030", "gfx908"]);
        assert!(archs_to_try(&["gfx90a;sm_80".into()], &[]).is_err());
    }
}
