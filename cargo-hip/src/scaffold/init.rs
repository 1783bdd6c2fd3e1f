//! `cargo hip init`.

use anyhow::{Context, Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Package, Target};
use hip_build::__private::DEFAULT_SOURCE_DIRS;
use walkdir::{DirEntry, WalkDir};

use super::manifest::{self, Additions};
use super::templates::{self, text_of};
use crate::cargo::workspace::Workspace;
use crate::terminal;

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
    let package = package_of(&manifest)?;
    let dir = manifest.parent().unwrap_or(&manifest);
    let script = package.targets.iter().find(|it| it.is_custom_build());
    let gets_sample = !has_hip_source(dir);

    let mut new_files = Vec::new();
    if script.is_none() {
        new_files.push(("build.rs", text_of("common", "build.rs")?.to_owned()));
    }
    if gets_sample {
        let kernel = "kernels/saxpy.hip";
        new_files.push((kernel, text_of("app", kernel)?.to_owned()));
    }
    if gets_sample && script.is_none() {
        new_files.extend(sample_test(&package)?);
    }
    // Edited before anything is written, so that a bad manifest leaves the package untouched.
    let old_text =
        std::fs::read_to_string(&manifest).with_context(|| format!("cannot read {manifest}"))?;
    let new_text = additions.apply(&old_text, gets_sample)?;

    for (path, text) in new_files {
        if dir.join(path).symlink_metadata().is_ok() {
            terminal::warn(&format!("{path} exists, and is left as it is"));
        } else {
            templates::write(&dir.join(path), &text)?;
            terminal::status("Created", path);
        }
    }
    if new_text != old_text {
        templates::write(&manifest, &new_text)?;
        terminal::status("Updated", "Cargo.toml");
    }
    if let Some(Target { src_path, .. }) = script
        && !std::fs::read_to_string(src_path).is_ok_and(|text| text.contains("hip_build"))
    {
        terminal::warn(&format!(
            "{src_path} is left as it is: add `hip_build::build();` to its `main`"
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

fn package_of(manifest: &Utf8Path) -> Result<Package> {
    for package in Workspace::at(Some(manifest.as_str()))?.metadata.packages {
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

/// Whether hip-build's default sources would match a file. They leave out hidden names.
fn has_hip_source(package_dir: &Utf8Path) -> bool {
    let is_visible = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    DEFAULT_SOURCE_DIRS
        .iter()
        .map(|folder| WalkDir::new(package_dir.join(folder)))
        .flat_map(|walk| walk.into_iter().filter_entry(is_visible).flatten())
        .any(|entry| entry.path().extension().is_some_and(|it| it == "hip"))
}

/// The files of a test of the sample kernel. There are none if a test could not link the kernel.
fn sample_test(package: &Package) -> Result<Vec<(&'static str, String)>> {
    // In a package with a library, only the library gets the native code, so the test must name it.
    let library = package
        .targets
        .iter()
        .find(|it| it.is_lib() || it.is_rlib());
    let is_other_library = |it: &Target| it.is_cdylib() || it.is_staticlib() || it.is_proc_macro();
    let import = match library {
        Some(library) => format!("use {} as _;\n\n", library.name),
        None if package.targets.iter().any(is_other_library) => return Ok(Vec::new()),
        None => String::new(),
    };
    let test = "tests/saxpy/main.rs";
    Ok(vec![
        (test, text_of("init", test)?.replace("{{import}}", &import)),
        (
            "tests/saxpy/gpu.rs",
            text_of("common", "src/gpu.rs")?.into(),
        ),
    ])
}
