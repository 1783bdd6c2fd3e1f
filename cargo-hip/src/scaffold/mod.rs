//! `cargo hip new` and `cargo hip init`.

mod manifest;

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use self::manifest::Additions;
use crate::cargo::{self, Invocation, Workspace};
use crate::terminal;
use crate::units::children;

// `FILES`, from templates/, and `OWN_SOURCE`.
include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

#[derive(clap::Args)]
pub struct NewOptions {
    /// The folder to create, which also names the package
    #[arg(value_name = "NAME")]
    path: Utf8PathBuf,
    /// What kind of package
    #[arg(long, value_enum, default_value = "app")]
    template: Template,
    /// The version control system, as for `cargo new`
    #[arg(long, value_name = "VCS")]
    vcs: Option<String>,
    #[command(flatten)]
    manifest: manifest::Options,
}

#[derive(clap::Args)]
pub struct InitOptions {
    /// The package's folder [default: the current package]
    path: Option<Utf8PathBuf>,
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH", conflicts_with = "path")]
    manifest_path: Option<Utf8PathBuf>,
    #[command(flatten)]
    manifest: manifest::Options,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Template {
    /// A program that launches a kernel through generated Rust functions
    App,
    /// A program whose kernel calls device code in another file
    Rdc,
    /// A -sys library with a C interface
    Sys,
    /// A program that loads its device code at run time
    Module,
}

/// The files in a folder of templates/. `cargo package` would leave out a folder with a real Cargo.toml.
fn files(folder: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| {
        Some((
            path.strip_prefix(folder)?
                .strip_prefix('/')?
                .trim_end_matches(".in"),
            *text,
        ))
    })
}

fn write(path: &Utf8Path, text: &str) -> Result<()> {
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {path}"))
}

pub fn new(options: &NewOptions) -> Result<()> {
    let additions = Additions::new(&options.manifest, OWN_SOURCE)?;
    let (folder, kind) = match options.template {
        Template::App => ("app", "--bin"),
        Template::Rdc => ("rdc", "--bin"),
        Template::Module => ("module", "--bin"),
        Template::Sys => ("sys", "--lib"),
    };
    // Cargo checks the name and the folder, joins a workspace, and sets up version control.
    let mut cargo_new = cargo::command();
    cargo_new
        .args(["new", "--quiet", kind])
        .args(options.vcs.iter().flat_map(|vcs| ["--vcs", vcs]));
    let output = cargo_new
        .args(["--", options.path.as_str()])
        .output()
        .context("cannot run cargo")?;
    let complaint =
        String::from_utf8_lossy(&output.stderr).replace("`cargo init`", "`cargo hip init`");
    ensure!(
        output.status.success(),
        "{}",
        complaint.trim().trim_start_matches("error: ")
    );

    let name = options.path.file_name().unwrap_or_default();
    let stem: String = name
        .trim_end_matches("-sys")
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    let shared = files("common")
        .filter(|(path, _)| options.template != Template::Sys || *path == "build.rs");
    for (path, text) in shared.chain(files(folder)) {
        let text = text.replace("{{name}}", name).replace("{{stem}}", &stem);
        let text = if path == "Cargo.toml" {
            additions.apply(&text, false)?
        } else {
            text
        };
        write(&options.path.join(path), &text)?;
    }
    terminal::status(
        "Created",
        &format!("`{name}` from the {folder} template: try `cargo hip test` in it"),
    );
    Ok(())
}

pub fn init(options: &InitOptions) -> Result<()> {
    let additions = Additions::new(&options.manifest, OWN_SOURCE)?;
    let above = std::env::current_dir()?
        .ancestors()
        .map(|dir| dir.join("Cargo.toml"))
        .find(|path| path.exists());
    let named = options
        .manifest_path
        .clone()
        .or(options.path.as_ref().map(|dir| dir.join("Cargo.toml")));
    let Some(manifest) = named
        .or(above.and_then(|path| path.try_into().ok()))
        .and_then(|path| path.canonicalize_utf8().ok())
    else {
        bail!(
            "there is no Cargo.toml to add HIP to\n  help: `cargo hip new NAME` creates a package"
        )
    };
    let workspace = Workspace::of(&Invocation {
        arguments: vec![format!("--manifest-path={manifest}").into()],
        ..Invocation::default()
    })?;
    let is_this = |package: &&cargo_metadata::Package| {
        package
            .manifest_path
            .canonicalize_utf8()
            .is_ok_and(|path| path == manifest)
    };
    let Some(package) = workspace.metadata.packages.iter().find(is_this) else {
        bail!(
            "{manifest} is a workspace with no package of its own\n  help: run `cargo hip init` in a member's folder"
        )
    };

    let dir = manifest.parent().unwrap_or(&manifest);
    let script = package
        .targets
        .iter()
        .find(|target| target.is_custom_build())
        .map(|target| &target.src_path);
    let has_sources = ["kernels", "src"]
        .iter()
        .any(|folder| has_hip_source(&dir.join(folder), 16));
    // Only a library gets the native code, so a test has to name it.
    let library = package
        .targets
        .iter()
        .find(|target| target.is_lib() || target.is_rlib());
    let import = library.map_or(String::new(), |library| {
        format!("use {} as _;\n\n", library.name)
    });
    let can_be_tested = library.is_some()
        || !package
            .targets
            .iter()
            .any(|target| target.is_cdylib() || target.is_staticlib() || target.is_proc_macro());

    let mut new_files: Vec<(String, String)> = Vec::new();
    let take = |folder: &'static str, wanted: &str| {
        files(folder)
            .find(|(path, _)| *path == wanted)
            .map_or("", |(_, text)| text)
            .to_owned()
    };
    new_files.extend(
        script
            .is_none()
            .then(|| ("build.rs".into(), take("common", "build.rs"))),
    );
    new_files.extend(
        (!has_sources).then(|| ("kernels/saxpy.hip".into(), take("app", "kernels/saxpy.hip"))),
    );
    if !has_sources && script.is_none() && can_be_tested {
        new_files.push((
            "tests/saxpy/main.rs".into(),
            take("init", "tests/saxpy/main.rs").replace("{{import}}", &import),
        ));
        new_files.push(("tests/saxpy/gpu.rs".into(), take("common", "src/gpu.rs")));
    }
    let old =
        std::fs::read_to_string(&manifest).with_context(|| format!("cannot read {manifest}"))?;
    let edited = additions.apply(&old, !has_sources)?;
    for (path, text) in new_files {
        if dir.join(&path).symlink_metadata().is_ok() {
            terminal::warn(&format!("{path} exists, and is left as it is"));
        } else {
            write(&dir.join(&path), &text)?;
            terminal::status("Created", &path);
        }
    }
    if edited != old {
        write(&manifest, &edited)?;
        terminal::status("Updated", "Cargo.toml");
    }
    if let Some(script) = script.filter(|script| {
        !std::fs::read_to_string(script).is_ok_and(|text| text.contains("hip_build"))
    }) {
        terminal::warn(&format!(
            "{script} is left as it is: add `hip_build::build();` to its `main`"
        ));
    }
    Ok(())
}

fn has_hip_source(path: &Utf8Path, depth: usize) -> bool {
    path.extension() == Some("hip")
        || (depth > 0
            && !path.is_symlink()
            && children(path).any(|child| has_hip_source(&child, depth - 1)))
}
