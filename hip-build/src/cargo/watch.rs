//! Tells cargo when to run the build script again: when something changes, and not otherwise.
//!
//! Cargo reruns a script on every build if it watches a missing path. So a path that must stay missing gets a
//! dangling link in a watched folder, which cargo ignores until its target appears.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::error::{IoContext, Result};
use crate::base::{fsutil, os};
use crate::cargo::directives::Directives;
use crate::config::package::Package;

/// In a unit's folder. Touching it makes cargo rerun the script.
pub const ABSENT_PATHS_DIR: &str = "missing";

#[derive(Default)]
pub struct Watch {
    /// Strings, since comparing paths is slow without optimisation.
    pub present: BTreeSet<String>,
    missing: BTreeSet<String>,
    /// Folders that hold cargo's own output, which cargo cannot watch.
    pub unwatchable: Vec<Utf8PathBuf>,
}

impl Watch {
    pub fn known(&mut self, path: Utf8PathBuf, exists: bool) {
        if exists {
            &mut self.present
        } else {
            &mut self.missing
        }
        .insert(path.into_string());
    }

    pub fn file(&mut self, path: &Utf8Path) {
        self.known(path.to_owned(), path.exists());
    }

    pub fn folder(&mut self, dir: &Utf8Path, package: &Package) {
        if package.target_dir() == Some(dir)
            || dir.starts_with(&package.out_dir)
            || dir.join("CACHEDIR.TAG").exists()
        {
            return;
        }
        if !package.out_dir.starts_with(dir) {
            return self.file(dir);
        }
        self.unwatchable.push(dir.to_owned());
        let is_visible = |path: &&Utf8PathBuf| {
            path.is_dir() && !path.file_name().is_some_and(|name| name.starts_with('.'))
        };
        fsutil::children(dir)
            .iter()
            .filter(is_visible)
            .for_each(|child| self.folder(child, package));
    }

    pub fn declare(
        &mut self,
        package: &Package,
        unit_dir: &Utf8Path,
        directives: &mut Directives,
    ) -> Result<()> {
        // The script itself writes these, so watching them would rerun it for ever.
        let generated = format!("{}/", package.out_dir);
        self.present.retain(|path| !path.starts_with(&generated));
        self.missing.retain(|path| !path.starts_with(&generated));
        self.present
            .iter()
            .try_for_each(|path| directives.add("rerun-if-changed", path))?;

        let folder = unit_dir.join(ABSENT_PATHS_DIR);
        fsutil::create_dir(&folder)?;
        let mut old: HashSet<_> = std::fs::read_dir(&folder)
            .cannot("list", &folder)?
            .flatten()
            .map(|entry| entry.file_name())
            .collect();
        for path in &self.missing {
            let name = Digest::of(path.as_bytes()).short();
            // A link must be newer than this run's start, since what appears at its target may have any time.
            if !(old.remove(std::ffi::OsStr::new(&name)) && os::touch_link(&folder.join(&name))) {
                fsutil::link(path.as_ref(), &folder.join(name))?;
            }
        }
        for name in old {
            std::fs::remove_file(folder.as_std_path().join(name)).cannot("clean", &folder)?;
        }
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400);
        File::open(&folder)
            .and_then(|folder| folder.set_modified(long_ago))
            .cannot("set the time of", &folder)?;
        directives.add("rerun-if-changed", &folder)
    }
}
