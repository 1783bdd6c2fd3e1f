//! What `cargo metadata` says about the project: its packages and its folders.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;
use cargo_metadata::{Metadata, MetadataCommand, Package};

use super::ask::cargo_command;
use super::configuration;
use super::options::CargoOptions;

const TARGET_DIR_VARIABLE: &str = "CARGO_TARGET_DIR";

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
            manifest_path: manifest_path.map(Into::into),
            ..CargoOptions::default()
        })
    }

    /// The workspace that cargo would use with these options.
    pub fn of(options: &CargoOptions) -> Result<Self> {
        // For `install`, the query runs in another folder, so every path must be absolute.
        let working_dir = options.working_dir();
        let mut cargo = cargo_command();
        cargo.current_dir(configuration::search_start(options));
        cargo.args(["metadata", "--no-deps", "--format-version=1"]);
        if let Some(manifest) = &options.manifest_path {
            cargo.arg("--manifest-path").arg(working_dir.join(manifest));
        }
        let variable = std::env::var_os(TARGET_DIR_VARIABLE).filter(|it| !it.is_empty());
        let target_dir = options.target_dir.as_deref();
        if let Some(dir) = target_dir.or(variable.as_ref().map(Path::new)) {
            cargo.env(TARGET_DIR_VARIABLE, working_dir.join(dir));
        }
        for setting in &options.config {
            let file = working_dir.join(setting);
            cargo.arg("--config");
            cargo.arg(if file.exists() { file } else { setting.into() });
        }
        cargo.args(options.unstable.iter().map(|flag| format!("-Z{flag}")));

        let output = cargo.output().context("cannot run cargo")?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let stderr = console::strip_ansi_codes(&stderr);
        ensure!(output.status.success(), "{}", error_text(&stderr));
        let metadata = MetadataCommand::parse(String::from_utf8_lossy(&output.stdout))?;
        let target_dir = metadata.target_directory.clone();
        let build_dir = metadata.build_directory.clone();
        Ok(Self {
            metadata,
            build_dir: build_dir.unwrap_or(target_dir.clone()),
            target_dir,
        })
    }

    /// The members that the options choose. `-p` can also name a dependency, which is not among
    /// them.
    pub fn chosen_members(&self, options: &CargoOptions) -> Vec<&Package> {
        let is_among = |package: &Package, specs: &[String]| {
            specs.iter().any(|spec| {
                let pattern = glob::Pattern::new(package_name(spec));
                package.id.repr.contains(&format!("+{spec}#"))
                    || pattern.is_ok_and(|it| it.matches(&package.name))
            })
        };
        let mut members = self.metadata.workspace_packages();
        if options.whole_workspace {
            members.retain(|package| !is_among(package, &options.excluded));
        } else if options.packages.is_empty() {
            members = self.metadata.workspace_default_packages();
        } else {
            members.retain(|package| is_among(package, &options.packages));
        }
        members
    }
}

/// A package's ID or spec is `NAME@VERSION` or `URL#NAME@VERSION`. The version may be missing, and
/// so may the name if the URL's path ends in it.
pub fn package_name(spec: &str) -> &str {
    let (url, fragment) = match spec.rsplit_once('#') {
        Some(parts) => parts,
        None if spec.contains("://") => (spec, ""),
        None => ("", spec),
    };
    if fragment.starts_with(|c: char| !c.is_ascii_digit()) {
        return fragment.split(['@', ':']).next().unwrap_or(fragment);
    }
    let path = url.split('?').next().unwrap_or(url);
    path.rsplit('/').next().unwrap_or(path)
}

/// Cargo's error message without its label, to be shown as our own.
pub fn error_text(stderr: &str) -> &str {
    stderr.trim().trim_start_matches("error: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_package_id_gives_the_name() {
        for id in [
            "app",
            "app@0.1",
            "file:///code/app",
            "path+file:///code/app#0.1.0",
            "path+file:///code/folder#app@0.1.0",
            "git+ssh://git@example.com/app?branch=a/b#0.1.0",
        ] {
            assert_eq!(package_name(id), "app", "{id}");
        }
    }
}
