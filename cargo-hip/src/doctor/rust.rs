//! The Rust compiler, as cargo's configuration has it.

use std::process::Command;

use anyhow::{Context, Result};
use hip_build::__private::rust_needs;
use hip_build::Toolchain;

use super::check::Check;
use crate::cargo::configuration::script_environment;

pub struct Rust {
    config: cargo_config2::Config,
    host: String,
}

impl Rust {
    pub fn load() -> Result<Self> {
        let config = cargo_config2::Config::load()?;
        let host = config.host_triple().context("cannot run rustc")?.to_owned();
        Ok(Self { config, host })
    }

    /// rustc, with the flags and the linker that a build would give it.
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::from(self.config.rustc());
        command.args(self.flags()?);
        if let Some(linker) = self.config.linker(&self.host)? {
            command.arg(format!("-Clinker={}", linker.display()));
        }
        Ok(command)
    }

    /// A line for each thing that device crates need.
    pub fn check_for_device(&self, toolchain: &Toolchain) -> Vec<Check> {
        let rustc = self.config.build.rustc.as_deref();
        let rustc = rustc.unwrap_or("rustc".as_ref()).to_string_lossy();
        let check = |(name, outcome): (&'static str, Result<String, _>)| match outcome {
            Ok(detail) => Check::ok(name, detail),
            Err(error) => Check::from_error(name, &error),
        };
        match rust_needs(&rustc, toolchain, &script_environment()) {
            Ok(needs) => needs.map(check).into(),
            Err(error) => vec![Check::from_error("rustc", &error)],
        }
    }

    fn flags(&self) -> Result<Vec<String>> {
        Ok(self.config.rustflags(&self.host)?.unwrap_or_default().flags)
    }

    /// Sets what cargo tells a build script about the target.
    pub fn describe_to(&self, script: &mut Command) -> Result<()> {
        let printed = self.command()?.arg("--print=cfg").output()?.stdout;
        let printed = String::from_utf8_lossy(&printed);
        let lines = printed.lines();
        let features = lines.filter_map(|line| line.strip_prefix("target_feature="));
        let features: Vec<&str> = features.map(|name| name.trim_matches('"')).collect();
        script
            .envs([("TARGET", &self.host), ("HOST", &self.host)])
            .env("CARGO_CFG_TARGET_FEATURE", features.join(","))
            .env("CARGO_ENCODED_RUSTFLAGS", self.flags()?.join("\x1f"));
        if let Some(linker) = self.config.linker(&self.host)? {
            script.env("RUSTC_LINKER", linker);
        }
        Ok(())
    }
}
