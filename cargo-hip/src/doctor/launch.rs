//! Runs the trial program, which asks the runtime for its GPUs and launches a kernel on each.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hip_build::__private::{VISIBILITY_VARIABLES, WSL_DEVICE, WSL_VARIABLE};

use super::check::Check;
use super::program::Program;
use crate::cargo::configuration::script_variables;

const NAME: &str = "launch";
const TIME_LIMIT: Duration = Duration::from_secs(120);
const BROKEN: &str = "check that the runtime is of the compiler's ROCm release and supports this \
                      GPU, and see what the amdgpu driver says in `dmesg`";
const NO_CODE: &str = "209";
/// With this HIP 5 ends a program that has no code for one of the GPUs.
const NO_CODE_ABORT: &str = "hipErrorNoBinaryForGpu";

pub struct Launcher<'a> {
    /// The archs of the GPUs that the machine shows.
    pub gpus: &'a [String],
    /// With `--offload-arch`, the code may be meant for another machine.
    pub archs_were_given: bool,
}

struct Run {
    /// `None` if it was stopped.
    status: Option<ExitStatus>,
    log: String,
}

impl Run {
    fn of(mut command: Command, program: &Program) -> Result<Self> {
        let path = program.path.with_extension("log");
        let log = File::create(&path).with_context(|| format!("cannot create {path}"))?;
        command.stdin(Stdio::null());
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        let mut child = child.context("cannot run the trial program")?;
        let started = Instant::now();
        while child.try_wait()?.is_none() && started.elapsed() < TIME_LIMIT {
            std::thread::sleep(Duration::from_millis(20));
        }
        let status = child.try_wait()?;
        child.kill()?;
        let log = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        Ok(Self { status, log })
    }

    /// The status of `hipGetDeviceCount`, if that call returned and found none.
    fn why_no_device(&self) -> Option<&str> {
        let mut lines = self.log.lines();
        lines.find_map(|line| line.strip_prefix("devices ")?.strip_suffix(" 0"))
    }
}

impl Launcher<'_> {
    pub fn check(&self, program: &Program) -> Result<Vec<Check>> {
        let run = Run::of(program.command(true), program)?;
        if let Some(status) = run.why_no_device() {
            return Ok(vec![self.no_device(status, program)?]);
        }
        let ran = run.log.lines().filter(|line| *line == "ran").count();
        let mut checks = Vec::new();
        if ran > 0 {
            let gpus = if ran == 1 { "GPU" } else { "GPUs" };
            checks.push(Check::ok(NAME, format!("a kernel ran on {ran} {gpus}")));
        }
        for failure in run.log.lines().filter_map(|it| it.strip_prefix("failed ")) {
            checks.push(match failure.split_once(' ').unwrap_or_default() {
                (NO_CODE, reason) => self.no_code(reason, ran),
                (_, reason) => Check::error(NAME, reason, BROKEN),
            });
        }
        let last_line = run.log.lines().last().unwrap_or_default();
        match run.status {
            Some(status) if status.success() => {}
            Some(_) if run.log.contains(NO_CODE_ABORT) => {
                let gpus = self.gpus.join(", ");
                let reason = format!("the runtime finds no code for one of the GPUs ({gpus})");
                checks.push(self.no_code(&reason, ran));
            }
            Some(status) => {
                let detail = format!("the program ended with {status}: {last_line}");
                checks.push(Check::error(NAME, detail, BROKEN));
            }
            None => {
                let detail = format!("the program did not end in {} s", TIME_LIMIT.as_secs());
                checks.push(Check::error(NAME, detail, BROKEN));
            }
        }
        Ok(checks)
    }

    fn no_code(&self, reason: &str, ran: usize) -> Check {
        let cure = "to run here, build for `native` too";
        if self.archs_were_given || ran > 0 {
            Check::warning(NAME, reason, cure)
        } else {
            Check::error(NAME, reason, cure)
        }
    }

    fn no_device(&self, status: &str, program: &Program) -> Result<Check> {
        let detail = "the runtime finds no GPU, so no kernel was launched";
        let is_wsl = Path::new(WSL_DEVICE).exists();
        if is_wsl {
            let mut command = program.command(true);
            command.env(WSL_VARIABLE, "1");
            let again = Run::of(command, program)?;
            if again.log.contains("devices 0 ") && again.why_no_device().is_none() {
                let cure = format!("set {WSL_VARIABLE}=1, with which it finds WSL2's");
                return Ok(Check::error(NAME, detail, &cure));
            }
        }
        if self.gpus.is_empty() {
            let cure = if is_wsl {
                "to run kernels under WSL2, install AMD's Windows driver and ROCm for WSL"
            } else {
                "building needs none. To run kernels, use an AMD GPU with the amdgpu driver"
            };
            return Ok(Check::warning(NAME, detail, cure));
        }
        let hiding = VISIBILITY_VARIABLES.concat();
        let mut variables = script_variables().into_iter();
        if let Some((name, value)) = variables.find(|it| hiding.contains(&it.0.as_str())) {
            let cure = format!("{name} is {value:?}: unset it, unless it is meant to hide them");
            return Ok(Check::warning(NAME, detail, &cure));
        }
        let gpus = self.gpus.join(", ");
        let detail =
            format!("the machine has {gpus}, but the runtime finds no GPU (error {status})");
        let cure = "use a ROCm that supports this GPU, or set HSA_OVERRIDE_GFX_VERSION to the \
                    version of a supported one of its family";
        Ok(Check::error(NAME, detail, cure))
    }
}
