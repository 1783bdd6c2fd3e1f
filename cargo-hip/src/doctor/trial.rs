//! Compiles and links a small HIP program, and asks the loader what it would load.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::{ToolchainDetails, installation_cure, process, runtime, shell_words};
use hip_build::Toolchain;

use super::{Check, Status};

const PROGRAM: &str = "#include <hip/hip_runtime.h>
__global__ void trial(float *x) { *x = sinf(*x); }
int main() { trial<<<1, 1>>>(nullptr); }
";

pub fn run(toolchain: &Toolchain, archs: &[String]) -> Result<Vec<Check>> {
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let dir =
        Utf8Path::from_path(scratch.path()).context("the temporary folder's path is not UTF-8")?;
    std::fs::write(dir.join("trial.hip"), PROGRAM)?;
    let words = |list: &[&str]| {
        list.iter()
            .map(|word| (*word).to_owned())
            .collect::<Vec<_>>()
    };
    let attempt =
        |command: Vec<String>| match process::run(&command, &[], dir, &dir.join("command"), None) {
            Ok(finished) => (finished.status.success(), finished.log),
            Err(error) => (false, error.to_string()),
        };

    let mut compile = ToolchainDetails::of(toolchain).command;
    compile.extend(
        std::env::var("HIPFLAGS")
            .ok()
            .and_then(|flags| shell_words(&flags))
            .unwrap_or_default(),
    );
    compile.extend(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    let (compiles, log) = attempt(
        [
            compile,
            words(&["-std=c++17", "-O3", "-fPIC", "-H", "-c", "trial.hip"]),
        ]
        .concat(),
    );
    let mut checks = Vec::from_iter(headers(toolchain, &log));
    if !compiles {
        let cure = installation_cure(&log).unwrap_or(
            "check that the compiler, headers and device libraries are of one ROCm release, and know this GPU",
        );
        checks.push(Check::new("compile", Status::Error, first_errors(&log)).cure(cure));
        return Ok(checks);
    }
    checks.push(Check::new(
        "compile",
        Status::Ok,
        format!("a kernel compiles and links for {}", archs.join(", ")),
    ));

    let Some(lib_dir) = toolchain.lib_dir().and_then(Utf8Path::from_path) else {
        let detail = format!(
            "there is no {} in {}",
            runtime::LIBRARY,
            toolchain.root().display()
        );
        checks.push(
            Check::new("link", Status::Error, detail)
                .cure("install the HIP runtime (`hip-runtime-amd`, or `libamdhip64-dev` on Debian and Ubuntu)"),
        );
        return Ok(checks);
    };
    // As rustc links: through `cc`, and with no look at what the libraries themselves need.
    let link = [
        "cc",
        "trial.o",
        "-o",
        "trial",
        "-L",
        lib_dir.as_str(),
        "-lamdhip64",
        "-lstdc++",
        "-Wl,--allow-shlib-undefined",
    ];
    checks.extend(match attempt(words(&link)) {
        (true, _) => vec![
            Check::new("link", Status::Ok, "a program links with the HIP runtime"),
            loader(&dir.join("trial"), lib_dir),
        ],
        (false, log) => vec![
            Check::new("link", Status::Error, first_errors(&log))
                .cure("install g++, and the runtime that belongs to these headers"),
        ],
    });
    Ok(checks)
}

fn first_errors(log: &str) -> String {
    let errors: Vec<&str> = log
        .lines()
        .filter(|line| line.contains("error") && !line.starts_with(['.', ' ']))
        .take(3)
        .collect();
    if errors.is_empty() {
        log.trim().to_owned()
    } else {
        errors.join("\n")
    }
}

/// `-H` lists each header after a row of dots.
fn headers(toolchain: &Toolchain, log: &str) -> Option<Check> {
    let listed = log
        .lines()
        .filter(|line| line.starts_with('.'))
        .map(|line| Path::new(line.trim_start_matches('.').trim()));
    let own = toolchain
        .include_dir()
        .join("hip/hip_runtime.h")
        .canonicalize()
        .ok();
    let read = listed
        .into_iter()
        .find(|path| path.ends_with("hip/hip_runtime.h"))?;
    Some(if read.canonicalize().ok() != own {
        Check::new("headers", Status::Error, format!("{} is read in place of this toolchain's", read.display()))
            .cure("another HIP shadows this one: take its folder out of CPATH and HIPFLAGS, or remove that HIP")
    } else if toolchain.root() != Path::new("/usr")
        && Path::new("/usr/include/hip/hip_runtime.h").exists()
    {
        let detail = "this toolchain's are used. The distribution's HIP in /usr/include would shadow them in other tools";
        Check::new("headers", Status::Ok, detail)
    } else {
        Check::new("headers", Status::Ok, "this toolchain's are used")
    })
}

fn loader(program: &Utf8Path, lib_dir: &Utf8Path) -> Check {
    // With this variable, the loader lists the libraries and runs nothing.
    let trace = |extra_dirs: &str| {
        let path = [
            extra_dirs,
            &std::env::var("LD_LIBRARY_PATH").unwrap_or_default(),
        ]
        .join(":");
        let output = Command::new(program)
            .env("LD_TRACE_LOADED_OBJECTS", "1")
            .env("LD_LIBRARY_PATH", path.trim_matches(':'))
            .output();
        output
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default()
    };
    let private = runtime::private_dirs(lib_dir, runtime::LIBRARY)
        .iter()
        .map(|dir| dir.as_str())
        .collect::<Vec<_>>()
        .join(":");
    let with_rpath = trace(&private);
    let missing: Vec<&str> = with_rpath
        .lines()
        .filter_map(|line| line.trim().strip_suffix(" => not found"))
        .collect();
    if !missing.is_empty() {
        return Check::new(
            "loader",
            Status::Error,
            format!("the loader cannot find {}", missing.join(", ")),
        )
        .cure("install what is missing, or add its folder to LD_LIBRARY_PATH");
    }
    let plain = trace("");
    let found = plain
        .lines()
        .filter(|line| line.trim().starts_with(runtime::LIBRARY))
        .find_map(|line| line.split_once("=> ")?.1.rsplit_once(" ("));
    let cure = format!(
        "what `cargo hip` builds, and `cargo run`, work as they are. For a dependent that plain cargo built, add {private} to \
         LD_LIBRARY_PATH or /etc/ld.so.conf.d"
    );
    match found.map(|(path, _)| Path::new(path)) {
        Some(path)
            if path.canonicalize().ok() == lib_dir.join(runtime::LIBRARY).canonicalize().ok() =>
        {
            Check::new("loader", Status::Ok, "any program finds the runtime")
        }
        Some(other) => Check::new(
            "loader",
            Status::Warning,
            format!(
                "a program with no rpath gets another runtime, {}",
                other.display()
            ),
        )
        .cure(cure),
        None => Check::new(
            "loader",
            Status::Warning,
            "a program with no rpath cannot find the runtime",
        )
        .cure(cure),
    }
}
