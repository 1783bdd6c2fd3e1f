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
use crate::exec::{Execution, Found};
use crate::protocol::layout::ABSENT_PATHS_DIR;
use crate::toolchain::Toolchain;

/// After the epoch. The folder of links gets this time, so that changing it triggers no rerun.
const LONG_AGO: Duration = Duration::from_secs(86_400);

/// In a unit's folder. Watching it has cargo run the script on every build.
const NEVER_THERE: &str = "inputs-not-all-known";
/// Beside `OUT_DIR`. Cargo touches it before it runs the script.
const CARGOS_START_MARK: &str = "invoked.timestamp";

/// The paths are strings, since comparing paths is slow in an unoptimised build script.
#[derive(Default)]
pub struct Watch {
    present: BTreeSet<String>,
    absent: BTreeSet<String>,
    /// Folders that hold cargo's own output, which cargo cannot watch.
    unwatchable: Vec<Utf8PathBuf>,
    /// Not all that the result depends on is known.
    must_run_again: bool,
}

impl Watch {
    pub fn run_every_time(&mut self) {
        self.must_run_again = true;
    }

    /// Watches what the steps read, and where they looked.
    pub fn steps(&mut self, execution: &mut Execution, package: &Package) {
        self.must_run_again |= execution.must_run_again;
        for (path, found) in std::mem::take(&mut execution.dependencies) {
            match found {
                Found::Folder => self.folder(&path, package),
                _ => self.known(path, found == Found::File),
            }
        }
    }

    fn known(&mut self, path: Utf8PathBuf, exists: bool) {
        if exists {
            self.present.insert(path.into_string());
        } else {
            self.absent.insert(path.into_string());
        }
    }

    pub fn file(&mut self, path: &Utf8Path) {
        self.known(path.to_owned(), path.exists());
    }

    /// Watches the paths that are not folders, which cargo would search through.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Utf8Path>>) {
        for path in paths.into_iter().filter(|path| !path.as_ref().is_dir()) {
            self.file(path.as_ref());
        }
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
        self.files(config.device_crates.iter().flat_map(|it| &it.files_read));
        if let Some(dir) = self.unwatchable.first() {
            warnings.push(format!(
                "a pattern starts in {dir}, which holds cargo's own output, so plain cargo will \
                 not notice a file added directly to it: move its files to a folder of their own"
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
        for paths in [&mut self.present, &mut self.absent] {
            leave_out_dir(paths, &package.out_dir);
        }
        if self.must_run_again {
            directives.add("rerun-if-changed", unit_dir.join(NEVER_THERE))?;
        }
        for path in &self.present {
            directives.add("rerun-if-changed", path)?;
        }
        let folder = unit_dir.join(ABSENT_PATHS_DIR);
        self.link_absent_paths(&folder)?;
        directives.add("rerun-if-changed", &folder)
    }

    /// Cargo takes a file that changed after it started the script for a reason to run it again.
    pub fn warn_of_own_writes(&self, package: &Package, until: i64, warnings: &mut Vec<String>) {
        let modified = |path: &Utf8Path| Some(os::stamp(&path.metadata().ok()?).modified);
        let Some(started) = modified(&package.out_dir.with_file_name(CARGOS_START_MARK)) else {
            return;
        };
        let mut paths = self.present.iter().map(Utf8Path::new);
        let written = paths.find(|path| {
            paths::is_inside(path.as_str(), package.dir.as_str())
                && modified(path).is_some_and(|time| started < time && time <= until)
                && path.is_file()
        });
        warnings.extend(written.map(|path| {
            format!(
                "{} was written while the build script ran, so cargo will run that again: if the \
                 script writes it on every run, write it to OUT_DIR, or only when its text changes",
                package.label(path)
            )
        }));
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
                os::touch_link(&link);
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

/// The script itself writes what is in `OUT_DIR`, so watching that would rerun it for ever. But a
/// link there may lead to anyone's files.
fn leave_out_dir(watched: &mut BTreeSet<String>, out_dir: &Utf8Path) {
    let mut linked = Vec::new();
    watched.retain(|path| {
        let is_inside = paths::is_inside(path, out_dir.as_str());
        if is_inside {
            linked.extend(fsutil::link_out_of(out_dir, path.as_ref()));
        }
        !is_inside
    });
    watched.extend(linked.into_iter().map(Utf8PathBuf::into_string));
}
