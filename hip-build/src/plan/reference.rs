//! The commands with which a user of clang's driver would build the same unit.

use super::{DeviceLink, Plan, pass, words};
use crate::base::error::Result;
use crate::config::Config;
use crate::config::flags::{Flag, Kind};
use crate::config::target_id::TargetId;
use crate::graph::StepId;
use crate::protocol::reference::{Input, Job};
use crate::toolchain::Toolchain;
use crate::toolchain::probe::CompilerProbe;

/// The driver's jobs, each with the step that it stands for.
#[derive(Default)]
pub struct DriverPlan {
    pub jobs: Vec<Job>,
    pub steps: Vec<StepId>,
    /// The job for each of the plan's host objects.
    pub host_objects: Vec<usize>,
    /// The jobs for each of the plan's images.
    pub images: Vec<Vec<usize>>,
}

pub fn driver_plan(
    config: &Config,
    toolchain: &Toolchain,
    survey: &CompilerProbe,
    plan: &Plan,
) -> Result<DriverPlan> {
    let mut driver = DriverPlan::default();
    for image in &plan.images {
        let mut jobs = Vec::new();
        for (column, &step) in image.code_objects.iter().enumerate() {
            if !config.rdc {
                jobs.push(driver.compile(plan, step));
                continue;
            }
            let (arch, link) = (&config.requested_archs[column].id, &plan.links[column]);
            let mut job = if survey.new_driver {
                lld_link(survey, arch, link)
            } else {
                driver_link(config, toolchain, survey, arch, link)?
            };
            for &bitcode in &link.bitcode {
                job.inputs
                    .push(Input::OutputOf(driver.compile(plan, bitcode)));
            }
            job.inputs
                .extend(link.imported_bitcode.iter().cloned().map(Input::File));
            jobs.push(driver.add(plan, step, job));
        }
        driver.images.push(jobs);
    }
    for &step in &plan.host_objects {
        let job = driver.compile(plan, step);
        driver.host_objects.push(job);
    }
    Ok(driver)
}

impl DriverPlan {
    fn compile(&mut self, plan: &Plan, step: StepId) -> usize {
        self.add(
            plan,
            step,
            Job {
                command: plan.driver_commands[&step].clone(),
                ..Job::default()
            },
        )
    }

    fn add(&mut self, plan: &Plan, id: StepId, job: Job) -> usize {
        let step = &plan.graph.steps[id];
        self.jobs.push(Job {
            subject: step.subject.clone(),
            pass: step.pass.as_str().into(),
            ..job
        });
        self.steps.push(id);
        self.jobs.len() - 1
    }
}

fn driver_link(
    config: &Config,
    toolchain: &Toolchain,
    survey: &CompilerProbe,
    arch: &TargetId,
    link: &DeviceLink,
) -> Result<Job> {
    let mut command = toolchain.command();
    command.extend(words(&[
        "-fgpu-rdc",
        "--hip-link",
        "--cuda-device-only",
        "--no-gpu-bundle-output",
    ]));
    command.push(format!("--offload-arch={arch}"));
    command.push("-Wno-unused-command-line-argument".into());
    if survey.version.0 < 19 {
        // An old bundler needs an entry for the host, under the very triple that the driver uses.
        command.push(format!("--target={}", config.package.target));
    }
    // The driver picks those that shape a link, such as `-O` and `-foffload-lto`.
    for flag in pass::flags(config, None, Some(arch))? {
        if matches!(flag.kind, Kind::Compiler(_)) {
            command.extend(flag.words());
        }
    }
    command.extend(link.flags.iter().flat_map(Flag::words));
    // Since clang 20, the triple in an entry's name has a fourth field.
    let triple = if survey.version.0 < 20 {
        "amdgcn-amd-amdhsa"
    } else {
        "amdgcn-amd-amdhsa-"
    };
    let bundle_entries = vec![
        format!("host-{}", config.package.target),
        format!("hip-{triple}-{arch}"),
    ];
    Ok(Job {
        command,
        bundle_entries,
        ..Job::default()
    })
}

/// The new driver links device code only as part of a program, so this is the lld command that it would run.
fn lld_link(survey: &CompilerProbe, arch: &TargetId, link: &DeviceLink) -> Job {
    let line = &survey.links[arch];
    let mut command = line.before.clone();
    for flag in &link.flags {
        match &flag.kind {
            Kind::Linker(word) => command.push(word.clone()),
            _ => command.extend(words(&[
                "-mllvm",
                pass::llvm_option(flag).unwrap_or_default(),
            ])),
        }
    }
    Job {
        command,
        last_words: line.after.clone(),
        ..Job::default()
    }
}
