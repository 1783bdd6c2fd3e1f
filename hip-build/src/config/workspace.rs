//! Finds the workspaces around a package. Cargo does not tell a build script of them.

use camino::{Utf8Path, Utf8PathBuf};

use super::cargo_toml::{self, CargoToml, at, text_at};
use super::package::Package;
use crate::base::error::Result;
use crate::base::fsutil;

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
    let around_target = package.target_dir().and_then(Utf8Path::parent);
    let mut dirs = around_target.into_iter().chain([own_root, &package.dir]);
    dirs.find_map(|dir| {
        let lock = fsutil::read_text(&dir.join(LOCK_FILE)).ok()?;
        let is_root = dir.join(cargo_toml::FILE).is_file();
        (is_root && locks(&lock, &package.name, &package.version)).then(|| (dir.to_owned(), lock))
    })
}

/// Whether the text of a lock file has this package. Cargo writes the version after the name.
pub fn locks(lock: &str, name: &str, version: &str) -> bool {
    let entry = format!("name = \"{name}\"\nversion = \"{version}\"\n");
    lock.replace('\r', "").contains(&entry)
}
