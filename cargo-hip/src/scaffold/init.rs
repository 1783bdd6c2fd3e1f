//! `cargo hip init`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{DependencyKind, Package, Target};
use hip_build::__private::check_sources;

use super::manifest::{self, Additions, Wishes};
use super::sample_test;
use super::templates::{self, text_of};
use crate::cargo::workspace::Workspace;
use crate::terminal;

/// With one of these, the sample kernel might not be among the sources.
const SOURCE_KEYS: [&str; 4] = ["sources", "exclude", "host-sources", "openmp-sources"];
const SCRIPT: &str = "build.rs";
/// For a package that has turned its build.rs off.
const OTHER_SCRIPT: &str = "build-hip.rs";

#[derive(clap::Args)]
#[group(id = "init")]
pub struct Options {
    /// The package's folder [default: the current package]
    path: Option<Utf8PathBuf>,
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH", conflicts_with = "path")]
    manifest_path: Option<Utf8PathBuf>,
    #[command(flatten)]
    manifest: manifest::Options,
}

pub fn run(options: &Options) -> Result<()> {
    let additions = Additions::new(&options.manifest)?;
    let Some(manifest) = find_manifest(options) else {
        bail!(
            "there is no Cargo.toml to add HIP to\n  help: `cargo hip new NAME` creates a package"
        )
    };
    let workspace = Workspace::at(Some(manifest.as_str()))?;
    let package = package_of(&manifest, &workspace)?;
    let dir = manifest.parent().unwrap_or(&manifest);
    let script = package.targets.iter().find(|it| it.is_custom_build());
    let dependency = package.dependencies.iter().find(|it| {
        it.name == "hip-build" && it.kind == DependencyKind::Build && it.target.is_none()
    });
    let crate_name = dependency.and_then(|it| it.rename.as_deref());
    let crate_name = crate_name.unwrap_or("hip-build").replace('-', "_");

    // All is decided before anything is written, so that a failure leaves the package untouched.
    let old_text =
        std::fs::read_to_string(&manifest).with_context(|| format!("cannot read {manifest}"))?;
    let mut wishes = Wishes {
        dependency: dependency.is_none(),
        ..Wishes::default()
    };
    let mut new_files = Vec::new();
    if script.is_none() {
        let is_taken = dir.join(SCRIPT).symlink_metadata().is_ok();
        let path = if is_taken { OTHER_SCRIPT } else { SCRIPT };
        let text = text_of("common", SCRIPT)?.replace("hip_build", &crate_name);
        new_files.push((path, text));
        wishes.script = Some(path);
    }
    if needs_sample(&additions.apply(&old_text, &wishes)?, package, dir)? {
        let kernel = "kernels/saxpy.hip";
        new_files.push((kernel, text_of("app", kernel)?.to_owned()));
        match sample_test::obstacle(package, &workspace, &old_text) {
            Some(reason) => terminal::warn(&format!("the kernel gets no test, since {reason}")),
            None => new_files.extend(sample_test::files(package)?),
        }
        wishes.bindings = package.metadata["hip"]["output"].is_null();
    }
    let new_text = additions.apply(&old_text, &wishes)?;

    for (path, _) in &new_files {
        let is_taken = dir.join(path).symlink_metadata().is_ok();
        let mut folders = Utf8Path::new(path).ancestors().skip(1);
        ensure!(
            !is_taken && !folders.any(|folder| dir.join(folder).is_file()),
            "cannot create {path}: a file is in the way\n  help: move it, then run this again"
        );
    }

    for (path, text) in new_files {
        templates::write(&dir.join(path), &text)?;
        terminal::status("Created", path);
    }
    if new_text != old_text {
        templates::write(&manifest, &new_text)?;
        terminal::status("Updated", "Cargo.toml");
    }
    if let Some(Target { src_path, .. }) = script
        && !std::fs::read_to_string(src_path).is_ok_and(|text| text.contains(&crate_name))
    {
        terminal::warn(&format!(
            "{src_path} is left as it is: add `{crate_name}::build();` to its `main`"
        ));
    }
    Ok(())
}

/// Returns a canonical path.
fn find_manifest(options: &Options) -> Option<Utf8PathBuf> {
    let path = if let Some(path) = &options.manifest_path {
        path.clone()
    } else if let Some(dir) = &options.path {
        dir.join("Cargo.toml")
    } else {
        let current = Utf8PathBuf::try_from(std::env::current_dir().ok()?).ok()?;
        let mut candidates = current.ancestors().map(|dir| dir.join("Cargo.toml"));
        candidates.find(|path| path.exists())?
    };
    path.canonicalize_utf8().ok()
}

fn package_of<'a>(manifest: &Utf8Path, workspace: &'a Workspace) -> Result<&'a Package> {
    for package in &workspace.metadata.packages {
        if package
            .manifest_path
            .canonicalize_utf8()
            .is_ok_and(|path| path == manifest)
        {
            return Ok(package);
        }
    }
    bail!(
        "{manifest} is a workspace with no package of its own\n  \
         help: run `cargo hip init` in a member's folder"
    )
}

/// Asks hip-build whether the package has sources. Fails if not even the sample would help.
fn needs_sample(manifest: &str, package: &Package, dir: &Utf8Path) -> Result<bool> {
    let refuse = |error| anyhow!("{error}\n  note: the package is left as it was");
    let names_sources = |key: &&str| !package.metadata["hip"][*key].is_null();
    match check_sources(manifest, dir).map_err(refuse)? {
        Ok(()) => Ok(false),
        Err(error) if SOURCE_KEYS.iter().any(names_sources) => Err(refuse(error)),
        Err(_) => Ok(true),
    }
}
