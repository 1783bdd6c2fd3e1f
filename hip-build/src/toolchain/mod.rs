//! A HIP installation: finding it, spelling flags for its compiler, and asking that questions.

pub mod actions;
pub mod archives;
pub mod capabilities;
mod config_files;
pub mod cures;
mod cxx_library;
mod driver;
pub mod find;
pub mod flags;
pub mod gpus;
mod hipcc;
pub mod host;
mod host_runtimes;
pub mod identity;
pub mod includes;
pub mod known_archs;
mod libraries;
pub mod link_libs;
pub mod link_line;
pub mod llvm_lists;
pub mod log;
pub mod openmp_flags;
mod openmp_runtime;
pub mod pass_flags;
pub mod pch;
pub mod probe;
mod quirks;
pub mod resolved;
pub mod runtime;
pub mod rust;
#[cfg(test)]
pub mod testing;
mod tool_identity;
pub mod tools;

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::fsutil;
use crate::graph::command::Command;

/// The HIP installation that a build uses. [`Build::toolchain`](crate::Build::toolchain) finds it.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub(crate) root: Utf8PathBuf,
    pub(crate) include_dir: Utf8PathBuf,
    pub(crate) compiler: Utf8PathBuf,
    pub(crate) chosen_by: ChosenBy,
    /// The root's own compiler, if a variable chose the one to use.
    pub(crate) displaced_compiler: Option<Utf8PathBuf>,
    pub(crate) device_libs: Utf8PathBuf,
    pub(crate) version: Version,
    /// The folder that holds the HIP runtime.
    pub(crate) lib_dir: Option<Utf8PathBuf>,
}

/// What chose each part: a variable's name, or the absolute path of the place where it was found.
#[derive(Clone, Debug, Default)]
pub struct ChosenBy {
    pub root: String,
    pub compiler: String,
    pub device_libs: String,
}

impl Toolchain {
    /// The prefix of the installation, such as `/opt/rocm`.
    pub fn root(&self) -> &std::path::Path {
        self.root.as_std_path()
    }

    /// The folder that holds `hip/hip_runtime.h`.
    pub fn include_dir(&self) -> &std::path::Path {
        self.include_dir.as_std_path()
    }

    /// The folder that holds the HIP runtime for the target, if it is installed.
    pub fn lib_dir(&self) -> Option<&std::path::Path> {
        self.lib_dir.as_deref().map(Utf8Path::as_std_path)
    }

    /// The clang that compiles HIP.
    pub fn compiler(&self) -> &std::path::Path {
        self.compiler.as_std_path()
    }

    /// The version of the HIP headers: major, minor and patch.
    pub fn version(&self) -> (u32, u32, u32) {
        (self.version.0, self.version.1, self.version.2)
    }

    /// The folders and files that [`Self::command`] names.
    pub(crate) fn paths(&self) -> [&Utf8Path; 4] {
        [
            &self.compiler,
            &self.root,
            &self.device_libs,
            &self.include_dir,
        ]
    }

    /// A warning if a variable has put another installation's compiler with these headers.
    /// `frontend` is the real compiler, behind any wrapper.
    pub(crate) fn mixed_installs(&self, frontend: &Utf8Path) -> Option<String> {
        let own = self.displaced_compiler.as_ref()?;
        if fsutil::canonical(own).parent() == fsutil::canonical(frontend).parent() {
            return None;
        }
        let (root, variable) = (&self.root, &self.chosen_by.compiler);
        Some(format!(
            "two installations are mixed: HIP is from {root} ({}), which has its own compiler, and \
             {variable} chooses {frontend}: unset one of the two variables",
            self.chosen_by.root
        ))
    }

    /// The start of every command that compiles HIP.
    pub(crate) fn command(&self) -> Command {
        let mut command = tools::command(&self.compiler);
        command
            .arg(format!("--rocm-path={}", self.root))
            .arg(format!("--hip-version={}", self.version))
            .arg(format!("--hip-device-lib-path={}", self.device_libs));
        // `--rocm-path` alone puts its headers after the system's, where a distribution's HIP would
        // be found first.
        if self.root != "/usr" {
            command.args(["-isystem", self.include_dir.as_str()]);
        }
        command
    }
}

/// What `cargo hip` shows of a toolchain, beyond what users get.
pub struct ToolchainDetails {
    pub chosen_by: ChosenBy,
    pub device_libs: Utf8PathBuf,
}

impl ToolchainDetails {
    pub fn of(toolchain: &Toolchain) -> Self {
        Self {
            chosen_by: toolchain.chosen_by.clone(),
            device_libs: toolchain.device_libs.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Reads the first dotted number in `text`.
    pub fn find_in(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches(|c: char| !c.is_ascii_digit());
        let end = digits
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(digits.len());
        let mut numbers = digits[..end].split('.').map_while(|part| part.parse().ok());
        Some(Self(
            numbers.next()?,
            numbers.next().unwrap_or(0),
            numbers.next().unwrap_or(0),
        ))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
