//! Describes a finished build for `cargo hip verify`, which checks it against clang's driver.

use crate::config::Config;
use crate::exec::Report;
use crate::plan::{Plan, Product};
use crate::protocol::reference::{HostObject, Image, Job, Rebuild, Reference};
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::host;

pub fn describe(
    config: &Config,
    capabilities: &Capabilities,
    plan: &Plan,
    reports: &[Report],
    rebuilds: Vec<Rebuild>,
) -> Reference {
    let (graph, driver) = (&plan.graph, &plan.reference);
    let mut reference = Reference {
        // Cargo's `[env]` table gives these to a build script, and not to `cargo hip`.
        environment: capabilities.variables.clone(),
        omissions: omissions(config),
        rebuilds,
        ..Reference::default()
    };
    for (step, job) in &driver.jobs {
        reference.jobs.push(Job {
            log: graph.roots.local_message(&reports[*step].log),
            ..job.clone()
        });
    }
    for &job in &driver.host_objects {
        let (step, _) = driver.jobs[job];
        let path = graph.steps[step].output.clone();
        reference.host_objects.push(HostObject { job, path });
    }
    if config.host_sources().next().is_some() {
        reference.environment.push(host::plain_messages());
    }
    for (index, jobs) in driver.images.iter().enumerate() {
        let module = plan.product.modules().get(index);
        reference.images.push(Image {
            file: module.unwrap_or(plan.product.path()).clone(),
            symbol: None,
            jobs: jobs.clone(),
        });
    }
    if let Product::Library(archive) = &plan.product {
        let unit_id = archive.unit_id(|input| reports[input.step].output);
        for (index, image) in reference.images.iter_mut().enumerate() {
            image.symbol = Some(archive.bundle_symbol(&unit_id, index));
        }
    }
    reference
}

fn omissions(config: &Config) -> Vec<String> {
    let mut omissions = Vec::new();
    for source in config.openmp_sources() {
        omissions.push(format!("{}, which is OpenMP", source.label));
    }
    for library in &config.device_libs {
        let label = config.package.label(&library.value);
        omissions.push(format!("{label}, whose bitcode both device links take"));
    }
    for import in &config.imports {
        let package = &import.value.package;
        omissions.push(format!(
            "the sources of `{package}`, whose bitcode both device links import"
        ));
    }
    omissions
}
