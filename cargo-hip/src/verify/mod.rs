//! `cargo hip verify`: builds each unit again with clang's own driver, and compares the results.

mod compare;
mod contents;
mod diagnostics;
mod driver;
mod elf;
mod metadata;
mod padding;
mod parallel;
mod product;
mod rebuild;
mod report;
mod sample;
mod unit;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hip_build::__private::protocol::format::ReadError;
use hip_build::__private::protocol::reference::Reference;
use serde::Serialize;

use self::report::UnitReport;
use crate::selection::Selection;
use crate::terminal;
use crate::unit::Unit;
use crate::versions::{UPGRADE_CARGO_HIP, UPGRADE_HIP_BUILD, clean_package};

#[derive(clap::Args)]
pub struct Options {
    /// How many compilers to run at once [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Only the sources whose path or file name matches (repeatable)
    #[arg(long, value_name = "PATTERN")]
    source: Vec<glob::Pattern>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Report {
    equal: bool,
    units: Vec<UnitReport>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let selected = options.selection.build()?;
    ensure!(
        selected.succeeded,
        "the build failed, so there is nothing to verify"
    );
    let references = selected
        .units
        .iter()
        .map(read_reference)
        .collect::<Result<Vec<_>>>()?;
    if references.iter().all(|reference| reference.jobs.is_empty()) {
        bail!("there is nothing to compare: this build has only OpenMP sources");
    }

    for pattern in &options.source {
        let has_match = |it| sample::chosen_jobs(it, std::slice::from_ref(pattern)).contains(&true);
        ensure!(
            references.iter().any(has_match),
            "`{pattern}` matches no source\n  help: `cargo hip plan --dry-run` lists them"
        );
    }

    let threads = options
        .jobs
        .or(std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let mut reports = Vec::new();
    for (unit, reference) in selected.units.iter().zip(&references) {
        let chosen = sample::chosen_jobs(reference, &options.source);
        if !selected.is_quiet {
            let count = terminal::count(chosen.iter().filter(|it| **it).count(), "driver command");
            terminal::status("Verifying", &format!("{} with {count}", unit.title()));
        }
        let report = unit::verify(&unit.journal, reference, &chosen, threads);
        reports.push(report.with_context(|| format!("cannot verify {}", unit.title()))?);
    }

    let report = Report {
        equal: reports.iter().all(UnitReport::is_equal),
        units: reports,
    };
    if options.json {
        terminal::print_json(&report)?;
    } else {
        let texts = report.units.iter().map(UnitReport::text);
        terminal::print(&texts.collect::<String>())?;
    }
    Ok(match report.equal {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

fn read_reference(unit: &Unit) -> Result<Reference> {
    let title = unit.title();
    ensure!(
        unit.product().is_some(),
        "{title} did not build, so there is nothing to verify"
    );
    Reference::load(&unit.dir).map_err(|error| match error {
        ReadError::Absent => anyhow!(
            "{title} was built by a hip-build that records no reference commands\n  \
             help: {UPGRADE_HIP_BUILD}"
        ),
        ReadError::LaterFormat => anyhow!(
            "cannot read the reference commands of {title}: its hip-build is newer than this \
             cargo-hip\n  help: {UPGRADE_CARGO_HIP}"
        ),
        ReadError::Damaged => anyhow!(
            "the file with the reference commands of {title} is damaged\n  help: {}",
            clean_package(&unit.journal.package)
        ),
    })
}
