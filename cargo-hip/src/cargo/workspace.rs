//! What cargo knows about the project: its packages, its folders and its `[env]` table.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Metadata, MetadataCommand};
use hip_build::__private::Env;

use super::arguments::CargoOptions;

/// The cargo that started this program, or else the one on `PATH`.
pub fn cargo_command() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The variables that a build script would get: ours, and those of `[env]` in cargo's
/// configuration.
pub fn script_environment() -> Env {
    Env::from_pairs(script_variables())
}

/// The same, as pairs. Of two with one name, the later counts.
pub fn script_variables() -> Vec<(String, OsString)> {
    let configured = cargo_config2::Config::load().map(|config| config.env);
    let mut pairs = Vec::new();
    for (name, value) in std::env::vars_os() {
        if let Ok(name) = name.into_string() {
            pairs.push((name, value));
        }
    }
    for (name, entry) in configured.unwrap_or_default() {
        if entry.force || std::env::var_os(&name).is_none() {
            pairs.push((name, entry.value));
        }
    }
    pairs
}

pub struct Workspace {
    pub metadata: Metadata,
    pub target_dir: Utf8PathBuf,
    /// Holds the output of build scripts. It is the target directory unless `build.build-dir` is
    /// set.
    pub build_dir: Utf8PathBuf,
}

impl Workspace {
    /// The workspace of this manifest, or of the current folder.
    pub fn at(manifest_path: Option<&str>) -> Result<Self> {
        Self::of(&CargoOptions {
            manifest_path: manifest_path.map(str::to_owned),
            ..CargoOptions::default()
        })
    }

    /// The workspace that cargo would use with these options.
    pub fn of(options: &CargoOptions) -> Result<Self> {
        let mut query = MetadataCommand::new();
        if let Some(manifest) = &options.manifest_path {
            query.manifest_path(manifest);
        } else if let Some(dir) = &options.install_path {
            query.manifest_path(Utf8Path::new(dir).join("Cargo.toml"));
        }
        if let Some(dir) = &options.target_dir {
            query.env("CARGO_TARGET_DIR", dir);
        }
        let settings = options.config.iter().map(|it| format!("--config={it}"));
        query.no_deps().other_options(settings.collect::<Vec<_>>());
        let metadata = query.exec().map_err(|error| match error {
            cargo_metadata::Error::CargoMetadata { stderr } => anyhow!("{}", error_text(&stderr)),
            other => other.into(),
        })?;
        let target_dir = metadata.target_directory.clone();
        let build_dir = metadata
            .build_directory
            .as_ref()
            .unwrap_or(&target_dir)
            .clone();
        Ok(Self {
            metadata,
            target_dir,
            build_dir,
        })
    }
}

/// Cargo's error message without its label, to be shown as our own.
pub fn error_text(stderr: &str) -> &str {
    stderr.trim().trim_start_matches("error: ")
}
