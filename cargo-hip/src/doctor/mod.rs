//! `cargo hip doctor`.

mod trial;

use std::process::{Command, ExitCode};

use anyhow::Result;
use camino::Utf8Path;
use console::style;
use hip_build::__private::{Finder, ToolchainDetails, checked_arch, gpus, runtime};
use hip_build::Toolchain;
use serde::Serialize;

use crate::{cargo, terminal};

#[derive(clap::Args)]
pub struct Options {
    /// The GPU architecture to try [default: this machine's, or else gfx90a]
    #[arg(long, value_name = "ARCH")]
    offload_arch: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    ok: bool,
    toolchain: Option<Description>,
    tried: Vec<Tried>,
    gpus: Vec<String>,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Description {
    root: String,
    chosen_by: String,
    hip_version: String,
    compiler: String,
    compiler_version: String,
    device_libraries: String,
    runtime_directory: Option<String>,
    runtime_version: Option<String>,
    supported_archs: Vec<String>,
}

#[derive(Serialize)]
struct Tried {
    wanted: &'static str,
    path: String,
    found: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
    cure: Option<String>,
}

impl Check {
    fn new(name: &'static str, status: Status, detail: impl Into<String>) -> Self {
        Self {
            name,
            status,
            detail: detail.into(),
            cure: None,
        }
    }

    fn cure(self, cure: impl Into<String>) -> Self {
        Self {
            cure: Some(cure.into()),
            ..self
        }
    }

    fn failed(name: &'static str, error: &hip_build::Error) -> Self {
        let text = error.to_string();
        let cures: Vec<&str> = text
            .lines()
            .filter_map(|line| line.strip_prefix("  help: "))
            .collect();
        Self::new(name, Status::Error, text.lines().next().unwrap_or_default())
            .cure(cures.join(", "))
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let env = cargo::script_environment();
    let mut finder = Finder::new(&env, None);
    let toolchain = finder.toolchain(std::env::consts::ARCH);
    let mut checks = Vec::new();
    let gpus = gpus::detect(&env, gpus::TOPOLOGY.as_ref()).unwrap_or_else(|error| {
        checks.push(Check::failed("GPUs", &error));
        Vec::new()
    });
    let named = options
        .offload_arch
        .iter()
        .flat_map(|list| list.split(','))
        .map(checked_arch);
    let choices = [
        named.collect::<Result<_, _>>()?,
        gpus.clone(),
        vec!["gfx90a".to_owned()],
    ];
    let archs = choices
        .into_iter()
        .find(|archs| !archs.is_empty())
        .unwrap_or_default();
    match &toolchain {
        Ok(toolchain) => checks.extend(trial::run(toolchain, &archs)?),
        Err(error) => checks.push(Check::failed("toolchain", error)),
    }
    let tried = finder.tried.into_iter().map(|it| Tried {
        wanted: it.wanted,
        path: it.path.into(),
        found: it.found,
    });
    let report = Report {
        version: 1,
        ok: checks.iter().all(|check| check.status != Status::Error),
        toolchain: toolchain.as_ref().ok().map(describe),
        tried: tried.collect(),
        gpus,
        checks,
    };
    if options.json {
        terminal::print_json(&report)?
    } else {
        terminal::print(&as_text(&report))?
    }
    Ok(u8::from(!report.ok).into())
}

fn describe(toolchain: &Toolchain) -> Description {
    let (facts, (major, minor, patch)) = (ToolchainDetails::of(toolchain), toolchain.version());
    let answer = Command::new(toolchain.compiler())
        .args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "--print-supported-cpus",
        ])
        .output();
    let answer = answer
        .map(|output| [output.stdout, output.stderr].concat())
        .unwrap_or_default();
    let answer = String::from_utf8_lossy(&answer);
    let has_library = |arch: &&str| {
        let version = arch.strip_prefix("gfx").unwrap_or_default();
        [version.to_owned(), version.replace('-', "_")]
            .iter()
            .any(|name| has_isa(&facts.device_libs, name))
    };
    Description {
        root: toolchain.root().display().to_string(),
        hip_version: format!("{major}.{minor}.{patch}"),
        compiler: toolchain.compiler().display().to_string(),
        compiler_version: answer
            .lines()
            .find(|line| line.contains("clang version"))
            .unwrap_or("unknown")
            .to_owned(),
        runtime_directory: toolchain.lib_dir().map(|dir| dir.display().to_string()),
        runtime_version: toolchain
            .lib_dir()
            .map(|_| runtime::version(toolchain).to_string()),
        supported_archs: answer
            .lines()
            .map(str::trim)
            .filter(has_library)
            .map(str::to_owned)
            .collect(),
        device_libraries: facts.device_libs.to_string(),
        chosen_by: facts.chosen_by,
    }
}

fn has_isa(device_libs: &Utf8Path, version: &str) -> bool {
    device_libs
        .join(format!("oclc_isa_version_{version}.bc"))
        .exists()
}

fn as_text(report: &Report) -> String {
    let heading = |title: &str| format!("{}\n", style(title).bold());
    let mut text = String::new();
    if let Some(toolchain) = &report.toolchain {
        let is_variable = !toolchain.chosen_by.starts_with('/');
        let reason = if is_variable {
            format!("{} is set", toolchain.chosen_by)
        } else {
            "it is the first of the places below".into()
        };
        let runtime = toolchain
            .runtime_version
            .as_ref()
            .zip(toolchain.runtime_directory.as_ref());
        let rows = [
            (
                "HIP",
                format!(
                    "{} in {}, since {reason}",
                    toolchain.hip_version, toolchain.root
                ),
            ),
            (
                "compiler",
                format!("{} ({})", toolchain.compiler, toolchain.compiler_version),
            ),
            ("device libraries", toolchain.device_libraries.clone()),
            (
                "runtime",
                runtime.map_or("none".into(), |(version, dir)| {
                    format!("{version} in {dir}")
                }),
            ),
            ("supported archs", toolchain.supported_archs.join(" ")),
        ];
        text += &(heading("Toolchain")
            + &rows
                .map(|(name, value)| format!("  {name:<17} {value}\n"))
                .concat()
            + "\n");
    }
    text += &heading("Places tried");
    for Tried {
        wanted,
        path,
        found,
    } in &report.tried
    {
        text += &format!(
            "  {wanted:<17} {:<6} {path}\n",
            if *found { "found" } else { "no" }
        );
    }
    let gpus = if report.gpus.is_empty() {
        "none, so a build must name its archs".into()
    } else {
        report.gpus.join(" ")
    };
    text += &format!("\n{}  {gpus}\n\n{}", heading("GPUs"), heading("Checks"));
    for check in &report.checks {
        let status = match check.status {
            Status::Ok => style("ok").green(),
            Status::Warning => style("warning").yellow(),
            Status::Error => style("error").red(),
        };
        text += &format!(
            "  {status:<8} {}: {}\n",
            check.name,
            check.detail.replace('\n', "\n           ")
        );
        text.extend(
            check
                .cure
                .iter()
                .map(|cure| format!("           help: {cure}\n")),
        );
    }
    text
}
