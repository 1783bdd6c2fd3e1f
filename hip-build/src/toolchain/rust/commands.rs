//! Spells the commands of rustc and cargo for one arch.

use camino::Utf8PathBuf;

use super::needs::{IMMEDIATE_ABORT, UNSTABLE_OPTIONS};
use super::root_package::{BITCODE_FILE, NAME, PROFILE};
use super::{DeviceTarget, RustCapabilities, tree};
use crate::config::cargo_toml;
use crate::graph::command::{Command, Tool, Value};
use crate::toolchain::tools::{self, DEVICE_TRIPLE};

/// What describes the host's build. Cargo would pass it on to the device crates' build scripts.
pub const HOST_VARIABLES: &[&str] = &[
    "CARGO_CFG_*",
    "CARGO_CRATE_NAME",
    "CARGO_FEATURE_*",
    "CARGO_HIP_*",
    "CARGO_MANIFEST_*",
    "CARGO_PKG_*",
    "CARGO_PRIMARY_PACKAGE",
    "CARGO_PROFILE_*",
    "CARGO_UNSTABLE_*",
    "CLIPPY_*",
    "DEBUG",
    "DEP_*",
    "HOST",
    "NUM_JOBS",
    "OPT_LEVEL",
    "OUT_DIR",
    "PROFILE",
    "RUSTC_LINKER",
    "RUSTFLAGS",
    "TARGET",
];

/// In the root package's folder.
pub const TARGET_DIR: &str = "target";

pub struct Commands<'a> {
    pub rust: &'a RustCapabilities,
    pub target: &'a DeviceTarget,
    /// Holds `core` and `compiler_builtins`.
    pub library_dir: Utf8PathBuf,
    pub package_dir: Utf8PathBuf,
}

impl Commands<'_> {
    /// For every crate on the GPU. They come after those of cargo's profile, and win.
    fn code_flags(&self) -> Vec<String> {
        let mut flags = vec![format!("-Ctarget-cpu={}", self.target.processor)];
        if !self.target.features.is_empty() {
            flags.push(format!(
                "-Ctarget-feature={}",
                self.target.features.join(",")
            ));
        }
        if self.rust.rustc.has_immediate_abort {
            flags.extend([UNSTABLE_OPTIONS, IMMEDIATE_ABORT].map(String::from));
        }
        let fixed = [
            "-Copt-level=3",
            "-Cdebug-assertions=off",
            "-Coverflow-checks=off",
            "-Ccodegen-units=1",
            // No machine code, which only the device link needs.
            "-Clinker-plugin-lto",
            // Two equal functions would become one, with one signature.
            "-Zmerge-functions=disabled",
            // A library's function gets code only if it is used. No pass would drop the others.
            "-Zcross-crate-inline-threshold=always",
            // It may copy a barrier into both sides of a branch.
            "-Zmir-enable-passes=-JumpThreading",
            // rustc warns of each feature of the GPU, for each crate.
            "-Awarnings",
        ];
        flags.extend(fixed.map(String::from));
        flags
    }

    pub fn rustc(&self) -> Command {
        let mut command = tool(&self.rust.rustc.program);
        command.arg(format!("--target={DEVICE_TRIPLE}"));
        command
    }

    fn library(&self, name: &str, edition: &str) -> Command {
        let mut command = self.rustc();
        command
            .arg(format!("--crate-name={name}"))
            .arg(format!("--edition={edition}"))
            .args(["--crate-type=rlib", "-Zforce-unstable-if-unmarked"])
            .args(self.code_flags())
            .args(tools::output());
        command
    }

    pub fn core(&self) -> Command {
        let mut command = self.library("core", &self.rust.core_edition);
        if !self.rust.rustc.has_immediate_abort {
            command.arg("--cfg=feature=\"panic_immediate_abort\"");
        }
        command.arg(Value::Source(self.rust.core_dir.join("src/lib.rs")));
        command
    }

    pub fn builtins(&self, source: Value) -> Command {
        let mut command = self.library("compiler_builtins", "2021");
        command.arg(Value::Searched(self.library_dir.clone()).with_prefix("-Lall="));
        command.arg(source);
        command
    }

    /// For the crates that cargo builds for the GPU.
    fn crate_flags(&self) -> Vec<String> {
        let mut flags = self.code_flags();
        // The header is made from the debug information.
        flags.push("-Cdebuginfo=2".into());
        // clang optimises the code, once its calls are marked `convergent`.
        flags.push("-Cno-prepopulate-passes".into());
        flags.push(format!("-Lall={}", self.library_dir));
        flags.push(format!("--remap-path-prefix={}={NAME}", self.package_dir));
        flags
    }

    /// A verb of cargo for the root package, apart from the host's build in all but its sources.
    fn cargo(&self, verb: &str, triple: &str) -> Command {
        let dir = &self.package_dir;
        let flags = match triple {
            DEVICE_TRIPLE => self.crate_flags(),
            _ => Vec::new(),
        };
        let environment = [
            ("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")),
            ("RUSTC", self.rust.rustc.program.clone()),
            // Blank, since cargo's configuration may name one too.
            ("RUSTC_WRAPPER", String::new()),
            ("RUSTC_WORKSPACE_WRAPPER", String::new()),
            // The host's build holds the locks on its own.
            ("CARGO_TARGET_DIR", dir.join(TARGET_DIR).into()),
            (
                "CARGO_BUILD_BUILD_DIR",
                format!("{{workspace-root}}/{TARGET_DIR}"),
            ),
            ("CARGO_BUILD_DEP_INFO_BASEDIR", dir.to_string()),
            ("CARGO_INCREMENTAL", "0".into()),
            ("CARGO_TERM_PROGRESS_WHEN", "never".into()),
        ];
        let mut command = tool(self.rust.cargo.as_str());
        command.environment = environment.map(|(name, it)| (name.to_owned(), it)).into();
        command
            .args([verb, "--color=never"])
            .arg(Value::Searched(dir.join(cargo_toml::FILE)).with_prefix("--manifest-path="))
            .arg(format!("--target={triple}"));
        command
    }

    pub fn tree(&self, triple: &str) -> Command {
        self.cargo("tree", triple).with(tree::OPTIONS)
    }

    pub fn clean(&self) -> Command {
        let profile = format!("--profile={PROFILE}");
        self.cargo("clean", DEVICE_TRIPLE)
            .with(["--quiet", "--offline", &profile])
    }

    pub fn build(&self) -> Command {
        let mut command = self.cargo("rustc", DEVICE_TRIPLE);
        command
            .args([
                "--quiet",
                "--offline",
                &format!("--profile={PROFILE}"),
                "--",
            ])
            // Relative to the package, since this option cannot take a path with a comma.
            .arg(format!("--emit=llvm-bc={BITCODE_FILE}"));
        if let Some(version) = &self.target.code_object_version {
            let flag = format!("amdhsa_code_object_version:u32:{version}00:error");
            command.arg(format!("-Zllvm-module-flag={flag}"));
        }
        command
    }
}

fn tool(program: &str) -> Command {
    let mut command = Command::new(Tool {
        program: program.to_owned(),
        fixed_args: Vec::new(),
        unset: HOST_VARIABLES,
    });
    command.joins_jobserver = true;
    command
}
