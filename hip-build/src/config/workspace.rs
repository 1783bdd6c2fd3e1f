//! Finds the workspaces around a package. Cargo does not tell a build script of them.

use camino::{Utf8Path, Utf8PathBuf};

use super::cargo_toml::{self, CargoToml, at, text_at};
use super::package::Package;
use crate::base::error::Result;
use crate::base::{fsutil, os};

pub const LOCK_FILE: &str = "Cargo.lock";

/// The manifest that `own` would inherit from.
pub fn root_of(own: &CargoToml) -> Result<CargoToml> {
    if let Some(dir) = text_at(&own.table()?, &["package", "workspace"]) {
        return CargoToml::read(&own.dir.join(dir));
    }
    for dir in own.dir.ancestors() {
        if dir.join(cargo_toml::FILE).is_file() {
            let manifest = CargoToml::read(dir)?;
            if at(&manifest.table()?, &["workspace"]).is_some() {
                return Ok(manifest);
            }
        }
    }
    CargoToml::read(&own.dir)
}

/// The folder and the text of the lock file that this build has its versions from, as far as can
/// be told. The package may be a dependency of the workspace that is being built.
pub fn find_lock(package: &Package, own_root: &Utf8Path) -> Option<(Utf8PathBuf, String)> {
    let start = os::parent_command().map(|(dir, words)| where_cargo_starts(dir, &words));
    let above_start = start.iter().flat_map(|dir| dir.ancestors());
    let mut dirs = above_start.chain([own_root, &package.dir]);
    dirs.find_map(|dir| {
        let lock = fsutil::read_text(&dir.join(LOCK_FILE)).ok()?;
        let is_root = dir.join(cargo_toml::FILE).is_file();
        (is_root && locks(&lock, &package.name, &package.version)).then(|| (dir.to_owned(), lock))
    })
}

/// The folder from which cargo looks for its workspace. `dir` is where it runs.
fn where_cargo_starts(dir: Utf8PathBuf, words: &[String]) -> Utf8PathBuf {
    let words = words.iter().take_while(|word| *word != "--");
    let mut words = words.flat_map(|word| word.splitn(2, '='));
    // The second is that of `cargo install`.
    words.find(|word| ["--manifest-path", "--path"].contains(word));
    match words.next() {
        Some(path) => fsutil::canonical(&dir.join(path)),
        None => dir,
    }
}

/// Whether the text of a lock file has this package. Cargo writes the version after the name.
pub fn locks(lock: &str, name: &str, version: &str) -> bool {
    let entry = format!("name = \"{name}\"\nversion = \"{version}\"\n");
    lock.replace('\r', "").contains(&entry)
}
