//! `cargo hip new`.

use anyhow::{Context, Result, bail};
use camino::Utf8PathBuf;

use super::manifest::{self, Additions, Wishes};
use super::templates;
use crate::cargo::ask::cargo_command;
use crate::cargo::workspace::error_text;
use crate::terminal;

#[derive(clap::Args)]
#[group(id = "new")]
pub struct Options {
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
    /// A program whose kernel calls a Rust function (experimental)
    RustDevice,
}

impl Template {
    /// Its folder in templates/.
    fn folder(self) -> &'static str {
        match self {
            Self::App => "app",
            Self::Rdc => "rdc",
            Self::Sys => "sys",
            Self::Module => "module",
            Self::RustDevice => "rust-device",
        }
    }

    fn is_library(self) -> bool {
        self == Self::Sys
    }
}

pub fn run(options: &Options) -> Result<()> {
    let additions = Additions::new(&options.manifest)?;
    run_cargo_new(options)?;

    let folder = options.template.folder();
    let mut files = templates::files_in("common");
    if options.template.is_library() {
        files.retain(|file| file.path == "build.rs");
    }
    files.extend(templates::files_in(folder));

    let name = options.path.file_name().unwrap_or_default();
    // The prefix of the C functions, and of a device crate.
    let stem = name
        .trim_end_matches("-sys")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    for file in files {
        let mut text = file
            .text
            .replace("{{name}}", name)
            .replace("{{stem}}", &stem);
        if file.path == "Cargo.toml" {
            let wishes = Wishes {
                dependency: true,
                ..Wishes::default()
            };
            text = additions.apply(&text, &wishes)?;
        }
        templates::write(&options.path.join(file.path), &text)?;
    }
    terminal::status(
        "Created",
        &format!("`{name}` from the {folder} template: try `cargo hip test` in it"),
    );
    if options.template == Template::RustDevice {
        terminal::status(
            "Note",
            "it needs a nightly Rust or RUSTC_BOOTSTRAP=1, and rust-src: `cargo hip doctor` checks",
        );
    }
    Ok(())
}

/// Cargo checks the name and the folder, joins a workspace, and sets up version control.
fn run_cargo_new(options: &Options) -> Result<()> {
    let kind = if options.template.is_library() {
        "--lib"
    } else {
        "--bin"
    };
    let mut cargo = cargo_command();
    cargo.args(["new", "--quiet", kind]);
    if let Some(vcs) = &options.vcs {
        cargo.args(["--vcs", vcs]);
    }
    cargo.args(["--", options.path.as_str()]);
    let output = cargo.output().context("cannot run cargo")?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        bail!(
            "{}",
            error_text(&stderr).replace("`cargo init`", "`cargo hip init`")
        );
    }
    Ok(())
}
