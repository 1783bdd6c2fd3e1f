//! Shows the linker and the loader only some of a folder's libraries.
//!
//! A conda prefix has ROCm beside its own zstd, OpenSSL and curl. On a search path, those would
//! replace the user's. A view is a folder of forwarders to the libraries that are wanted.

use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::directives::Directives;
use crate::base::blob::View;
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, os};
use crate::config::package::Package;
use crate::object::elf::{DYNSYM, Elf};
use crate::toolchain::runtime;

/// An installation of ROCm alone has none of these.
const SIGNS_OF_SHARING: [&str; 5] = ["libz.", "libzstd.", "libssl.", "libcurl.", "libstdc++."];
const CONDA_RECORDS: &str = "conda-meta";
/// Says what a view was made from.
const STAMP_FILE: &str = "stamp";
const FORMAT: &str = "hip-build library view 2";

/// The libraries that a view has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// ROCm's own, and those that use its runtime.
    Rocm,
    /// Those whose files' names start with this.
    Named(String),
}

impl Wanted {
    fn includes(&self, file: &Utf8Path) -> bool {
        let name = file.file_name().unwrap_or_default();
        match self {
            Self::Named(start) => name.starts_with(start),
            Self::Rocm => {
                name.strip_prefix("lib").is_some_and(runtime::is_rocms) || uses_runtime(file)
            }
        }
    }
}

/// Whether the folder holds libraries that have nothing to do with ROCm.
pub fn is_shared(dir: &Utf8Path) -> bool {
    let is_sign = |file: &Utf8PathBuf| {
        let name = file.file_name().unwrap_or_default();
        SIGNS_OF_SHARING.iter().any(|it| name.starts_with(it))
    };
    fsutil::canonical(dir)
        .with_file_name(CONDA_RECORDS)
        .is_dir()
        || fsutil::children(dir).iter().any(is_sign)
}

fn library_to_forward(file: &Utf8Path) -> Option<Elf> {
    // The C++ library needs nothing from beside it, and gains versions with each update.
    file.file_name()
        .filter(|name| name.contains(".so") && !name.contains("c++."))?;
    Elf::parse(View::open(file).ok()?, DYNSYM)
}

fn uses_runtime(file: &Utf8Path) -> bool {
    let needed = View::open(file).ok().map(Elf::needed_libraries);
    needed.is_some_and(|names| names.iter().any(|name| name.starts_with(runtime::LIBRARY)))
}

/// The conda environment that the folder is in.
fn conda_prefix(dir: &Utf8Path) -> Option<&Utf8Path> {
    dir.ancestors().find(|it| it.join(CONDA_RECORDS).is_dir())
}

/// Makes the view, unless it is there, and has cargo watch for it to go or be outdated.
///
/// A program's rpath names the view, and `cargo install` removes the build tree. So the view is
/// kept in the conda environment, with which it is shared and copied, or else with the user's data.
pub fn make(
    dir: &Utf8Path,
    wanted: &Wanted,
    package: &Package,
    env: &Env,
    directives: &mut Directives,
) -> Result<Utf8PathBuf> {
    let dir = &fsutil::canonical(dir);
    let name = Digest::of_list([FORMAT, dir.as_str(), &format!("{wanted:?}")]).short();
    let in_home = env.undeclared("HOME")?.map(|it| it + "/.local/share");
    let data = env.undeclared("XDG_DATA_HOME")?.or(in_home);
    let conda = conda_prefix(dir);
    let lasting = conda.map(|prefix| prefix.join("share")).into_iter();
    let lasting = lasting.chain(data.map(Utf8PathBuf::from));
    let mut views = lasting.map(|parent| parent.join("cargo-hip/libraries").join(&name));
    // In an rpath, a colon separates and a dollar sign substitutes.
    let fits_rpath = |view: &Utf8Path| view.is_absolute() && !view.as_str().contains([':', '$']);
    let view = match views.find(|view| fits_rpath(view) && fill(view, dir, wanted).is_ok()) {
        Some(view) => view,
        None => {
            let view = package.work_dir().join("libraries").join(name);
            fill(&view, dir, wanted)?;
            view
        }
    };
    // Cargo would read all of `dir`, Python's packages included. Every install adds to this file.
    let history = conda.map(|prefix| prefix.join(CONDA_RECORDS).join("history"));
    for file in history.into_iter().chain([view.join(STAMP_FILE)]) {
        if file.exists() {
            directives.add("rerun-if-changed", file)?;
        }
    }
    Ok(view)
}

/// Other builds may be filling or using the view, so no file is ever missing or half written.
fn fill(view: &Utf8Path, dir: &Utf8Path, wanted: &Wanted) -> Result<()> {
    let stamp_file = view.join(STAMP_FILE);
    let stamp = format!(
        "{dir}\n{:?}\n",
        dir.metadata().ok().map(|it| os::stamp(&it))
    );
    if fsutil::read_text(&stamp_file).is_ok_and(|old| old == stamp) {
        return Ok(());
    }
    fsutil::create_dir(view)?;
    let mut files = fsutil::children(dir);
    files.retain(|file| file.is_file() && wanted.includes(file));
    for file in &files {
        let in_view = view.join(file.file_name().unwrap_or_default());
        match library_to_forward(file) {
            Some(library) => fsutil::write(&in_view, &library.forwarder(file))?,
            // Another build may have made the link just now.
            None => fsutil::link(file, &in_view).or_else(|_| fsutil::link(file, &in_view))?,
        }
    }
    fsutil::prune(view, |old| {
        let name = old.file_name().unwrap_or_default();
        !name.starts_with("lib") || dir.join(name).exists()
    });
    // Cargo watches this file, and would take a time within the script's run for a change.
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
    fsutil::replace(&stamp_file, &mut |file: &mut File| {
        std::io::Write::write_all(file, stamp.as_bytes())?;
        file.set_modified(long_ago)
    })
}
