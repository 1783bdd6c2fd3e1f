//! The commands with which a user of clang's driver would build the same unit. `cargo hip verify`
//! runs them and compares the results.

use super::image::PlannedImage;
use super::link::DeviceLink;
use super::planner::Planner;
use super::result::DriverPlan;
use crate::base::error::Result;
use crate::config::target_id::TargetId;
use crate::graph::StepId;
use crate::graph::command::Value;
use crate::protocol::reference::{Input, Job};
use crate::toolchain::{flags, tools};

/// `plain_objects` are the steps of the host sources, whose reference is their own compiler.
pub fn plan(
    planner: &Planner<'_>,
    images: &[PlannedImage<'_>],
    plain_objects: &[StepId],
) -> Result<DriverPlan> {
    let mut driver = DriverPlan::default();
    for image in images {
        let mut jobs = Vec::new();
        for (index, &step) in image.code_objects.iter().enumerate() {
            let job = match image.links.get(index) {
                Some(link) => link_job(planner, &planner.archs()[index], link, &mut driver)?,
                None => compile_job(planner, step),
            };
            jobs.push(add(planner, &mut driver, step, job));
        }
        driver.images.push(jobs);
    }
    let sources = images.iter().flat_map(|image| &image.sources);
    let hip_objects = sources.filter_map(|source| source.host);
    for step in hip_objects.chain(plain_objects.iter().copied()) {
        let job = add(planner, &mut driver, step, compile_job(planner, step));
        driver.host_objects.push(job);
    }
    Ok(driver)
}

/// Adds the job that stands for a step, and returns its index.
fn add(planner: &Planner<'_>, driver: &mut DriverPlan, id: StepId, mut job: Job) -> usize {
    let step = &planner.graph.steps[id];
    job.subject = step.subject.to_string();
    job.pass = step.pass.clone();
    driver.jobs.push((id, job));
    driver.jobs.len() - 1
}

fn compile_job(planner: &Planner<'_>, step: StepId) -> Job {
    Job {
        command: planner.driver_commands[&step].words_without_output(),
        ..Job::default()
    }
}

/// Also adds the jobs that compile the link's inputs.
fn link_job(
    planner: &Planner<'_>,
    arch: &TargetId,
    link: &DeviceLink,
    driver: &mut DriverPlan,
) -> Result<Job> {
    let mut job = if planner.capabilities.compiler.new_driver {
        lld_link(planner, arch, link)
    } else {
        driver_link(planner, arch, link)?
    };
    for &step in &link.bitcode {
        let compile = add(planner, driver, step, compile_job(planner, step));
        job.inputs.push(Input::OutputOf(compile));
    }
    let imported = link.imported_bitcode.iter().cloned();
    job.inputs.extend(imported.map(Input::File));
    Ok(job)
}

fn driver_link(planner: &Planner<'_>, arch: &TargetId, link: &DeviceLink) -> Result<Job> {
    let (quirks, host) = (planner.capabilities.quirks, &planner.config.package.target);
    let mut command = planner.capabilities.toolchain.command();
    command
        .args(["-fgpu-rdc", "--hip-link"])
        .args(["--cuda-device-only", "--no-gpu-bundle-output"])
        .arg(format!("--offload-arch={arch}"))
        .arg(tools::ALLOW_UNUSED_FLAGS);
    if quirks.bundler_needs_host_entry {
        command.arg(format!("--target={host}"));
    }
    // The driver picks out those that shape a link, such as `-O` and `-foffload-lto`.
    for flag in planner.flags(None, Some(arch))? {
        if flag.is_compiler_option() {
            command.args(flags::args(&flag));
        }
    }
    command.args(link.flags.iter().flat_map(flags::args));
    let mut triple = tools::DEVICE_TRIPLE.to_owned();
    if quirks.bundle_triple_has_four_fields {
        triple.push('-');
    }
    Ok(Job {
        command: command.words_without_output(),
        bundle_entries: vec![format!("host-{host}"), format!("hip-{triple}-{arch}")],
        ..Job::default()
    })
}

/// The new driver links device code only as part of a program, so this is the lld command that it
/// would run.
fn lld_link(planner: &Planner<'_>, arch: &TargetId, link: &DeviceLink) -> Job {
    let line = &planner.capabilities.compiler.links[arch];
    let mut command = line.start.clone();
    command
        .args
        .retain(|arg| !matches!(arg.value, Value::KeptFile(_)));
    for flag in &link.flags {
        command.args(flag.linker_option());
        if let Some(option) = flag.llvm_option() {
            command.args(["-mllvm", option]);
        }
    }
    Job {
        command: command.words_without_output(),
        last_words: line.end.clone(),
        ..Job::default()
    }
}
