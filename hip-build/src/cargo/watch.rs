//! Tells cargo when to run the build script again: when an input changes, and not otherwise.
//!
//! Cargo reruns a script on every build if it watches a missing path. So a path that must stay
//! missing gets a dangling link in a watched folder, which cargo ignores until its target appears.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::directives::Directives;
use crate::base::digest::Digest;
use crate::base::error::{IoContext, Result};
use crate::base::os::{self, Stamp};
use crate::base::{fsutil, paths};
use crate::config::Config;
use crate::config::package::Package;
use crate::protocol::layout::ABSENT_PATHS_DIR;
use crate::toolchain::Toolchain;

/// After the epoch. The folder of links gets this time, so that changing it triggers no rerun.
const LONG_AGO: Duration = Duration::from_secs(86_400);

/// The paths are strings, since comparing paths is slow in an unoptimised build script.
#[derive(Default)]
pub struct Watch {
    present: BTreeSet<String>,
    absent: BTreeSet<String>,
    /// Folders that hold cargo's own output, which cargo cannot watch.
    unwatchable: Vec<Utf8PathBuf>,
}

impl Watch {
    pub fn known(&mut self, path: Utf8PathBuf, exists: bool) {
        if exists {
            self.present.insert(path.into_string());
        } else {
            self.absent.insert(path.into_string());
        }
    }

    pub fn file(&mut self, path: &Utf8Path) {
        self.known(path.to_owned(), path.exists());
    }

    /// Watches all that is in a folder, except cargo's own output.
    pub fn folder(&mut self, dir: &Utf8Path, package: &Package) {
        let is_output = package.target_dir() == Some(dir)
            || dir.starts_with(&package.out_dir)
            || dir.join("CACHEDIR.TAG").exists();
        if is_output {
            return;
        }
        if !package.out_dir.starts_with(dir) {
            return self.file(dir);
        }
        self.unwatchable.push(dir.to_owned());
        for child in fsutil::children(dir) {
            let is_hidden = child.file_name().is_some_and(|name| name.starts_with('.'));
            if child.is_dir() && !is_hidden {
                self.folder(&child, package);
            }
        }
    }

    /// Watches the folders where a new source could appear, and the files that flags came from.
    pub fn settings(&mut self, config: &Config, warnings: &mut Vec<String>) {
        for dir in &config.searched_dirs {
            self.folder(dir, &config.package);
        }
        for file in &config.response_files {
            self.file(file);
        }
        if let Some(dir) = self.unwatchable.first() {
            warnings.push(format!(
                "a source pattern starts in {dir}, which holds cargo's own output, so plain cargo \
                 will not notice a file added directly to it: move the sources to a folder of \
                 their own"
            ));
        }
    }

    /// A package manager keeps the old times of the files that it installs, but not of the folders
    /// that it writes to. So these folders show an upgrade.
    pub fn installation(&mut self, toolchain: &Toolchain) {
        self.file(&toolchain.device_libs);
        self.file(&toolchain.include_dir.join("hip"));
    }

    pub fn declare(
        &mut self,
        package: &Package,
        unit_dir: &Utf8Path,
        directives: &mut Directives,
    ) -> Result<()> {
        // The script itself writes these, so watching them would rerun it for ever.
        let is_outside_out_dir = |path: &String| !paths::is_inside(path, package.out_dir.as_str());
        self.present.retain(is_outside_out_dir);
        self.absent.retain(is_outside_out_dir);
        for path in &self.present {
            directives.add("rerun-if-changed", path)?;
        }
        let folder = unit_dir.join(ABSENT_PATHS_DIR);
        self.link_absent_paths(&folder)?;
        directives.add("rerun-if-changed", &folder)
    }

    fn link_absent_paths(&self, folder: &Utf8Path) -> Result<()> {
        fsutil::create_dir(folder)?;
        let entries = std::fs::read_dir(folder).cannot("list", folder)?;
        let mut old: HashSet<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        for path in &self.absent {
            let name = Digest::of(path.as_bytes()).short();
            let link = folder.join(&name);
            // What appears at the target may have any time, so the link itself must be newer than
            // the start of this run.
            let is_renewed = old.remove(OsStr::new(&name)) && os::touch_link(&link);
            if !is_renewed {
                fsutil::link(path.as_ref(), &link)?;
            }
        }
        for name in old {
            std::fs::remove_file(folder.as_std_path().join(name)).cannot("clean", folder)?;
        }
        File::open(folder)
            .and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO))
            .cannot("set the time of", folder)
    }

    /// The stamp of each path that exists. With these, `cargo hip` sees the changes that cargo
    /// misses, since cargo only compares times.
    pub fn stamps(&self) -> Vec<(Utf8PathBuf, Stamp)> {
        let unwatchable = self.unwatchable.iter().map(Utf8PathBuf::as_path);
        let mut stamps = Vec::new();
        for path in self.present.iter().map(Utf8Path::new).chain(unwatchable) {
            if let Ok(metadata) = path.metadata() {
                stamps.push((path.to_owned(), os::stamp(&metadata)));
            }
        }
        stamps
    }
}
