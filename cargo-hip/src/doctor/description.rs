//! What doctor says about the toolchain that it found.

use hip_build::__private::{ArchListing, ToolchainDetails, runtime_version};
use hip_build::Toolchain;
use serde::Serialize;

use super::check::Check;

#[derive(Serialize)]
pub struct Description {
    pub root: String,
    /// What chose the compiler. It and the next two are a variable's name, or an absolute path.
    pub chosen_by: String,
    pub root_chosen_by: String,
    pub device_libraries_chosen_by: String,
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
        let listing = ArchListing::of(toolchain);
        let lib_dir = toolchain.lib_dir();
        Self {
            root: toolchain.root().display().to_string(),
            hip_version: format!("{major}.{minor}.{patch}"),
            compiler: toolchain.compiler().display().to_string(),
            compiler_version: listing.banner.unwrap_or("unknown".into()),
            runtime_directory: lib_dir.map(|dir| dir.display().to_string()),
            runtime_version: lib_dir.map(|_| runtime_version(toolchain).to_string()),
            supported_archs: listing.archs,
            device_libraries: details.device_libs.to_string(),
            chosen_by: details.chosen_by.compiler,
            root_chosen_by: details.chosen_by.root,
            device_libraries_chosen_by: details.chosen_by.device_libs,
        }
    }

    /// A warning if the headers and the runtime are of different releases.
    pub fn check_versions(&self) -> Option<Check> {
        let (headers, runtime) = (&self.hip_version, self.runtime_version.as_ref()?);
        if headers.split('.').take(2).eq(runtime.split('.').take(2)) {
            return None;
        }
        let detail = format!("the headers are of HIP {headers}, and the runtime is {runtime}");
        let cure =
            "install both from one ROCm release: functions and structures change between them";
        Some(Check::warning("versions", detail, cure))
    }
}
