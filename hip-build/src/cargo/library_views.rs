//! Shows the linker and the loader only some of a folder's libraries.
//!
//! A conda prefix has ROCm beside its own zstd, OpenSSL and curl. On a search path, those would
//! replace the user's. A view is a folder of forwarders to the libraries that are wanted.

use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::blob::View;
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, os};
use crate::config::package::Package;
use crate::object::elf::{DYNSYM, Elf};
use crate::toolchain::runtime;

/// How the names of ROCm's libraries go on after `lib`.
const ROCM_NAMES: [&str; 8] = [
    "amd", "hip", "hsa", "roc", "rccl", "MIOpen", "migraphx", "oam",
];
/// An installation of ROCm alone has none of these.
const SIGNS_OF_SHARING: [&str; 5] = ["libz.", "libzstd.", "libssl.", "libcurl.", "libstdc++."];
/// Says what a view was made from.
const STAMP_FILE: &str = "stamp";
const FORMAT: &str = "hip-build library view 1";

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
            Self::Rocm => name.strip_prefix("lib").is_some_and(is_rocms) || uses_runtime(file),
        }
    }
}

/// `name` is as for `-l`.
pub fn is_rocms(name: &str) -> bool {
    ROCM_NAMES.iter().any(|start| name.starts_with(start))
}

/// Whether the folder holds libraries that have nothing to do with ROCm.
pub fn is_shared(dir: &Utf8Path) -> bool {
    let is_sign = |file: &Utf8PathBuf| {
        let name = file.file_name().unwrap_or_default();
        SIGNS_OF_SHARING.iter().any(|it| name.starts_with(it))
    };
    dir.with_file_name("conda-meta").is_dir() || fsutil::children(dir).iter().any(is_sign)
}

fn shared_library(file: &Utf8Path) -> Option<Elf> {
    file.file_name().filter(|name| name.contains(".so"))?;
    Elf::parse(View::open(file).ok()?, DYNSYM)
}

fn uses_runtime(file: &Utf8Path) -> bool {
    let runtime = format!("lib{}.", runtime::NAME);
    let needed = View::open(file).ok().map(Elf::needed_libraries);
    needed.is_some_and(|names| names.iter().any(|name| name.starts_with(&runtime)))
}

/// Makes the view, unless it is there, and returns its stamp file. A program's rpath names the view,
/// and `cargo install` removes the build tree. So the view is kept with the user's data if it can be.
pub fn make(dir: &Utf8Path, wanted: &Wanted, package: &Package, env: &Env) -> Result<Utf8PathBuf> {
    let name = Digest::of_list([FORMAT, dir.as_str(), &format!("{wanted:?}")]).short();
    let in_home = env.undeclared("HOME")?.map(|it| it + "/.local/share");
    let data = env.undeclared("XDG_DATA_HOME")?.or(in_home);
    if let Some(data) = data.map(Utf8PathBuf::from).filter(|it| it.is_absolute()) {
        let view = data.join("cargo-hip/libraries").join(&name);
        // In an rpath, a colon separates and a dollar sign substitutes.
        if !view.as_str().contains([':', '$']) && fill(&view, dir, wanted).is_ok() {
            return Ok(view.join(STAMP_FILE));
        }
    }
    let view = package.work_dir().join("libraries").join(name);
    fill(&view, dir, wanted)?;
    Ok(view.join(STAMP_FILE))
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
        match shared_library(file) {
            Some(library) => fsutil::write(&in_view, &library.forwarder(file))?,
            // An archive or a linker script. Another build may have made the link just now.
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
