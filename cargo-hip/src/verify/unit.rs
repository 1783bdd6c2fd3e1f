//! Verifies one unit: runs the driver, then pairs each of its outputs with the build's.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::protocol::reference::{HostObject, Image, Job, Reference};

use super::contents::Contents;
use super::driver::{Driver, Outcome};
use super::parallel::in_parallel;
use super::report::{Compared, Difference, Finding, Kind, UnitReport};
use super::{compare, diagnostics, elf, product, rebuild};
use crate::inspect::container;
use crate::terminal;

/// `chosen` says of each job whether to run it.
pub fn verify(
    journal: &Journal,
    reference: &Reference,
    chosen: &[bool],
    threads: usize,
) -> Result<UnitReport> {
    let scratch = tempfile::Builder::new()
        .prefix("cargo-hip-verify")
        .tempdir();
    let scratch = scratch.context("cannot create a temporary folder")?;
    let scratch_dir = std::path::absolute(scratch.path())?;
    let scratch_dir =
        Utf8Path::from_path(&scratch_dir).context("the temporary folder's path is not UTF-8")?;
    // Read first, since another build may replace them while the driver runs.
    let files = product::Files::read(&reference.images)?;
    let images: Vec<_> = reference
        .images
        .iter()
        .zip(files.bundles(&reference.images)?)
        .collect();
    let driver = Driver {
        reference,
        dir: &journal.dir,
        scratch: scratch_dir,
    };
    let outcomes = driver.run(chosen, threads)?;

    let driver_build = DriverBuild {
        jobs: &reference.jobs,
        outcomes: &outcomes,
    };
    let hosts = in_parallel(&reference.host_objects, threads, |object| {
        driver_build.compare_host_object(object)
    })?;
    let registering: BTreeSet<&str> = (reference.host_objects.iter().zip(&hosts))
        .filter(|(_, comparison)| comparison.compared.registered_names > 0)
        .map(|(object, _)| reference.jobs[object.job].subject.as_str())
        .collect();
    let devices = in_parallel(&images, threads, |(image, bundle)| {
        driver_build.compare_image(image, *bundle, &registering)
    })?;

    let mut report = UnitReport {
        package: journal.package.clone(),
        unit: journal.unit.clone(),
        compared: Compared::default(),
        not_compared: reference.omissions.clone(),
        differences: driver_build.failures(),
    };
    let left_out = chosen.iter().filter(|is_chosen| !**is_chosen).count();
    if left_out > 0 {
        let commands = terminal::count(left_out, "driver command");
        report
            .not_compared
            .push(format!("{commands} that `--source` leaves out"));
    }
    for comparison in devices.into_iter().chain(hosts) {
        report.compared.add(comparison.compared);
        report.differences.extend(comparison.differences);
    }
    if left_out == 0 {
        let rebuilds: Vec<_> = reference.rebuilds.iter().enumerate().collect();
        let found = in_parallel(&rebuilds, threads, |(index, it)| {
            let new_dir = scratch_dir.join(format!("rust-{index}"));
            let finding = rebuild::compare(it, &journal.dir, &new_dir)?;
            Ok(finding.map(|finding| finding.in_pass(Some(&it.subject), &it.pass)))
        })?;
        report.compared.rust_builds = found.len();
        report.differences.extend(found.into_iter().flatten());
    } else if let Some(it) = reference.rebuilds.first() {
        let omission = format!("{}, which `--source` leaves out", it.subject);
        report.not_compared.push(omission);
    }
    let (count, differences) = diagnostics::compare(&reference.jobs, &outcomes, &journal.dir);
    report.compared.diagnostics = count;
    report.differences.extend(differences);
    Ok(report)
}

/// The reference jobs, and the outcome of each.
struct DriverBuild<'a> {
    jobs: &'a [Job],
    outcomes: &'a [Outcome],
}

/// The result of comparing one image or host object.
#[derive(Default)]
struct Comparison {
    compared: Compared,
    differences: Vec<Difference>,
}

impl Comparison {
    fn add(&mut self, job: &Job, findings: impl IntoIterator<Item = Finding>) {
        self.differences
            .extend(findings.into_iter().map(|finding| finding.of(job)));
    }
}

impl DriverBuild<'_> {
    fn failures(&self) -> Vec<Difference> {
        let mut failures = Vec::new();
        for (job, outcome) in self.jobs.iter().zip(self.outcomes) {
            if let Outcome::Failed { status, log } = outcome {
                let detail = format!("the driver failed where the build did not ({status})\n{log}");
                failures.push(Finding::new(Kind::DriverError, detail.trim_end()).of(job));
            }
        }
        failures
    }

    fn compare_host_object(&self, object: &HostObject) -> Result<Comparison> {
        let job = &self.jobs[object.job];
        let mut comparison = Comparison::default();
        let Some(output) = self.outcomes[object.job].output() else {
            return Ok(comparison);
        };
        let ours = read_host_object(&object.path)?;
        let theirs = read_host_object(output)?;
        comparison.add(job, compare::host_objects(&ours, &theirs));
        comparison.compared = Compared::of_host_object(&theirs);
        Ok(comparison)
    }

    /// `registering` lists the sources whose host object from the driver registers device code. The
    /// product may leave out the image of any other source.
    fn compare_image(
        &self,
        image: &Image,
        bundle: Option<&[u8]>,
        registering: &BTreeSet<&str>,
    ) -> Result<Comparison> {
        let mut comparison = Comparison::default();
        let ours = match bundle {
            Some(bytes) => {
                container::unpack(bytes)
                    .with_context(|| format!("cannot read {}", image.file))?
                    .code_objects
            }
            None => Vec::new(),
        };
        for (column, &index) in image.jobs.iter().enumerate() {
            let job = &self.jobs[index];
            let Some(output) = self.outcomes[index].output() else {
                continue;
            };
            let is_link = !job.inputs.is_empty();
            if bundle.is_none() && !is_link && !registering.contains(job.subject.as_str()) {
                continue;
            }
            if ours.len() != image.jobs.len() {
                let detail = format!(
                    "the product has {} of its {} code objects",
                    ours.len(),
                    image.jobs.len()
                );
                comparison.add(job, [Finding::new(Kind::CodeObject, detail)]);
                continue;
            }
            let ours = elf::read(&ours[column])
                .with_context(|| format!("{} has a corrupt code object", image.file))?;
            let theirs = read_code_object(output).with_context(|| {
                format!(
                    "the driver made no code object of {} for {}",
                    job.subject, job.pass
                )
            })?;
            comparison.add(job, compare::code_objects(&ours, &theirs));
            comparison
                .compared
                .add(Compared::of_code_object(&theirs, &job.pass.to_string()));
        }
        Ok(comparison)
    }
}

fn read_host_object(path: &Utf8Path) -> Result<Contents> {
    let read = || elf::read(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read the object {path}"))
}

/// Some drivers put the code object in a bundle even when told not to.
fn read_code_object(path: &Utf8Path) -> Result<Contents> {
    let found = container::unpack(&std::fs::read(path)?)?;
    let first = found.code_objects.first();
    elf::read(first.context("its output holds none")?)
}
