//! Compiles and links a small HIP program.

use std::path::Path;

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::{
    RUNTIME_LIBRARY, ToolchainDetails, installation_cure, run_tool, shell_words,
};
use hip_build::Toolchain;

use super::check::{Check, Status};
use super::loader;

const PROGRAM: &str = "#include <hip/hip_runtime.h>
__global__ void trial(float *x) { *x = sinf(*x); }
int main() { trial<<<1, 1>>>(nullptr); }
";
const RUNTIME_HEADER: &str = "hip/hip_runtime.h";
const MAX_ERROR_LINES: usize = 3;

/// Stops after the first stage that fails.
pub fn run(toolchain: &Toolchain, archs: &[String]) -> Result<Vec<Check>> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let dir =
        Utf8Path::from_path(scratch.path()).context("the temporary folder's path is not UTF-8")?;
    let source = dir.join("trial.hip");
    std::fs::write(&source, PROGRAM).with_context(|| format!("cannot write {source}"))?;

    let compile = attempt(&compile_command(toolchain, archs), dir);
    let mut checks = Vec::from_iter(check_headers(toolchain, &compile.log));
    if !compile.succeeded {
        let cure = installation_cure(&compile.log).unwrap_or(
            "check that the compiler, headers and device libraries are of one ROCm release, and \
             know this GPU",
        );
        checks.push(Check::error("compile", first_errors(&compile.log), cure));
        return Ok(checks);
    }
    let detail = format!("a kernel compiles and links for {}", archs.join(", "));
    checks.push(Check::ok("compile", detail));

    let Some(lib_dir) = toolchain.lib_dir().and_then(Utf8Path::from_path) else {
        let root = toolchain.root().display();
        checks.push(Check::error(
            "link",
            format!("there is no {RUNTIME_LIBRARY} in {root}"),
            "install the HIP runtime (`hip-runtime-amd`, or `libamdhip64-dev` on Debian and \
             Ubuntu)",
        ));
        return Ok(checks);
    };
    let link = check_link(dir, lib_dir);
    let is_linked = link.status == Status::Ok;
    checks.push(link);
    if is_linked {
        checks.push(loader::check(&dir.join("trial"), lib_dir));
    }
    Ok(checks)
}

struct Attempt {
    succeeded: bool,
    log: String,
}

fn attempt(command: &[String], dir: &Utf8Path) -> Attempt {
    match run_tool(command, &[], dir, &dir.join("command")) {
        Ok((status, log)) => Attempt {
            succeeded: status.success(),
            log,
        },
        Err(error) => Attempt {
            succeeded: false,
            log: error.to_string(),
        },
    }
}

fn compile_command(toolchain: &Toolchain, archs: &[String]) -> Vec<String> {
    let mut command = ToolchainDetails::of(toolchain).command;
    if let Ok(flags) = std::env::var("HIPFLAGS") {
        command.extend(shell_words(&flags).unwrap_or_default());
    }
    command.extend(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    command.extend(["-std=c++17", "-O3", "-fPIC", "-H", "-c", "trial.hip"].map(String::from));
    command
}

/// Links as rustc does: through `cc`, and without resolving the symbols that libraries need.
fn check_link(dir: &Utf8Path, lib_dir: &Utf8Path) -> Check {
    let inputs = ["cc", "trial.o", "-o", "trial", "-L", lib_dir.as_str()];
    let libraries = ["-lamdhip64", "-lstdc++", "-Wl,--allow-shlib-undefined"];
    let command: Vec<String> = inputs
        .into_iter()
        .chain(libraries)
        .map(String::from)
        .collect();
    let link = attempt(&command, dir);
    if link.succeeded {
        Check::ok("link", "a program links with the HIP runtime")
    } else {
        let cure = "install g++, and the runtime that belongs to these headers";
        Check::error("link", first_errors(&link.log), cure)
    }
}

fn first_errors(log: &str) -> String {
    let errors: Vec<&str> = log
        .lines()
        .filter(|line| line.contains("error") && !line.starts_with(['.', ' ']))
        .take(MAX_ERROR_LINES)
        .collect();
    if errors.is_empty() {
        log.trim().to_owned()
    } else {
        errors.join("\n")
    }
}

/// Checks that the compiler read this toolchain's headers. `None` if it read no HIP header.
fn check_headers(toolchain: &Toolchain, log: &str) -> Option<Check> {
    const NAME: &str = "headers";
    // `-H` lists each header after a row of dots.
    let read = log
        .lines()
        .filter(|line| line.starts_with('.'))
        .map(|line| Path::new(line.trim_start_matches('.').trim()))
        .find(|path| path.ends_with(RUNTIME_HEADER))?;
    let own = toolchain.include_dir().join(RUNTIME_HEADER);
    if read.canonicalize().ok() != own.canonicalize().ok() {
        return Some(Check::error(
            NAME,
            format!("{} is read in place of this toolchain's", read.display()),
            "another HIP shadows this one: take its folder out of CPATH and HIPFLAGS, or remove \
             that HIP",
        ));
    }
    let mut detail = "this toolchain's are used".to_owned();
    let has_system_hip = Path::new("/usr/include").join(RUNTIME_HEADER).exists();
    if has_system_hip && toolchain.root() != Path::new("/usr") {
        detail += ". The distribution's HIP in /usr/include would shadow them in other tools";
    }
    Some(Check::ok(NAME, detail))
}
