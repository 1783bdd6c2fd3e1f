//! What doctor says about the toolchain that it found.

use std::process::Command;

use camino::Utf8Path;
use hip_build::__private::{ToolchainDetails, runtime_version};
use hip_build::Toolchain;
use serde::Serialize;

#[derive(Serialize)]
pub struct Description {
    pub root: String,
    /// A variable's name, or an absolute path.
    pub chosen_by: String,
    pub hip_version: String,
    pub compiler: String,
    pub compiler_version: String,
    pub device_libraries: String,
    pub runtime_directory: Option<String>,
    pub runtime_version: Option<String>,
    /// Those that the compiler knows and that have device libraries.
    pub supported_archs: Vec<String>,
}

impl Description {
    pub fn of(toolchain: &Toolchain) -> Self {
        let details = ToolchainDetails::of(toolchain);
        let (major, minor, patch) = toolchain.version();
        let listing = list_processors(toolchain);
        let lines = || listing.lines().map(str::trim);
        let compiler_version = lines().find(|line| line.contains("clang version"));
        let supported_archs = lines().filter(|it| has_device_library(&details.device_libs, it));
        let lib_dir = toolchain.lib_dir();
        Self {
            root: toolchain.root().display().to_string(),
            hip_version: format!("{major}.{minor}.{patch}"),
            compiler: toolchain.compiler().display().to_string(),
            compiler_version: compiler_version.unwrap_or("unknown").to_owned(),
            runtime_directory: lib_dir.map(|dir| dir.display().to_string()),
            runtime_version: lib_dir.map(|_| runtime_version(toolchain).to_string()),
            supported_archs: supported_archs.map(str::to_owned).collect(),
            device_libraries: details.device_libs.to_string(),
            chosen_by: details.chosen_by,
        }
    }
}

/// Clang prints its version, then a line for each GPU. Empty if clang cannot be run.
fn list_processors(toolchain: &Toolchain) -> String {
    let output = Command::new(toolchain.compiler())
        .args(["--target=amdgcn-amd-amdhsa", "-nogpulib"])
        .arg("--print-supported-cpus")
        .output();
    match output {
        Ok(output) => String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        Err(_) => String::new(),
    }
}

fn has_device_library(device_libs: &Utf8Path, arch: &str) -> bool {
    let Some(version) = arch.strip_prefix("gfx") else {
        return false;
    };
    let exists = |name: &str| {
        device_libs
            .join(format!("oclc_isa_version_{name}.bc"))
            .exists()
    };
    // Releases differ in how they spell a generic target.
    exists(version) || exists(&version.replace('-', "_"))
}
