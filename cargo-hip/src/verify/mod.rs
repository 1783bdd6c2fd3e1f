//! `cargo hip verify`: builds each unit again with clang's own driver, and compares the results.

mod compare;
mod contents;
mod diagnostics;
mod driver;
mod elf;
mod metadata;
mod pc_relative;
mod product;
mod report;
mod unit;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use hip_build::__private::protocol::format::ReadError;
use hip_build::__private::protocol::reference::Reference;

use self::report::UnitReport;
use crate::terminal;
use crate::units::{Selection, Unit};

#[derive(clap::Args)]
pub struct Options {
    /// How many compilers to run at once [default: one for each CPU]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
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

    let threads = options
        .jobs
        .or(std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let mut reports = Vec::new();
    for (unit, reference) in selected.units.iter().zip(&references) {
        if !options.selection.quiet {
            let count = terminal::count(reference.jobs.len(), "driver command");
            terminal::status("Verifying", &format!("{} with {count}", unit.title()));
        }
        let report = unit::verify(&unit.journal, reference, threads);
        reports.push(report.with_context(|| format!("cannot verify {}", unit.title()))?);
    }

    let is_equal = reports.iter().all(UnitReport::is_equal);
    let printed = if options.json {
        terminal::print_json(
            &serde_json::json!({ "version": 1, "equal": is_equal, "units": reports }),
        )
    } else {
        terminal::print(&reports.iter().map(UnitReport::text).collect::<String>())
            .map_err(Into::into)
    };
    // A closed pipe counts as success in `main`, and must not hide a difference.
    if !is_equal {
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

fn read_reference(unit: &Unit) -> Result<Reference> {
    let (title, package) = (unit.title(), &unit.journal.package);
    ensure!(
        !unit.journal.product.as_str().is_empty(),
        "{title} did not build, so there is nothing to verify"
    );
    let version = env!("CARGO_PKG_VERSION");
    Reference::load(&unit.dir).map_err(|error| match error {
        ReadError::Absent => anyhow::anyhow!(
            "{title} was built by a hip-build that records no reference commands\n  \
             help: upgrade to the hip-build of cargo-hip {version}, with `cargo update hip-build`"
        ),
        ReadError::Damaged | ReadError::LaterFormat => anyhow::anyhow!(
            "the reference commands of {title} are damaged, or from a newer hip-build\n  \
             help: run `cargo clean -p {package}`, or upgrade cargo-hip"
        ),
    })
}
