//! Keeps `OUT_DIR` free of an earlier run's products, which a crate could still include.
//!
//! A unit lists the files that it wrote there, each with its size and time. A file that has changed
//! since is the script's own, such as a fallback, and is left alone.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::Result;
use crate::base::{fsutil, os, table};
use crate::protocol::layout;

const FORMAT: &str = "hip-build products 1";
/// Both are in a unit's folder.
const LIST_FILE: &str = "products";
const SET_ASIDE_DIR: &str = "set-aside";

pub struct PublicFiles {
    out_dir: Utf8PathBuf,
    unit_dir: Utf8PathBuf,
    /// The files that this run is to write, each with its version before the run.
    planned: Vec<(Utf8PathBuf, Option<String>)>,
}

impl PublicFiles {
    pub fn new(out_dir: &Utf8Path, unit_dir: &Utf8Path) -> Self {
        Self {
            out_dir: out_dir.to_owned(),
            unit_dir: unit_dir.to_owned(),
            planned: Vec::new(),
        }
    }

    /// For the script's first unit, which cannot know what others will follow. Each of those brings
    /// its own files back, so that its steps are still fresh.
    pub fn set_others_aside(&self) {
        for dir in fsutil::children(&self.out_dir.join(layout::WORK_DIR)) {
            if layout::unit_name(&dir).is_none() || dir == self.unit_dir {
                continue;
            }
            let aside = dir.join(SET_ASIDE_DIR);
            for name in Self::new(&self.out_dir, &dir).still_in_place() {
                let path = self.out_dir.join(&name);
                let _ = fsutil::create_dir(&aside);
                if std::fs::rename(&path, aside.join(name)).is_err() {
                    let _ = std::fs::remove_file(path);
                }
            }
        }
    }

    pub fn bring_back(&self) {
        for path in fsutil::children(&self.unit_dir.join(SET_ASIDE_DIR)) {
            let place = self.out_dir.join(path.file_name().unwrap_or_default());
            if place.exists() || std::fs::rename(&path, place).is_err() {
                let _ = std::fs::remove_file(path);
            }
        }
    }

    pub fn plan(&mut self, paths: &[Utf8PathBuf]) {
        let with_version = |path: &Utf8PathBuf| (path.clone(), version(path));
        self.planned = paths.iter().map(with_version).collect();
    }

    /// Leaves what a first run would have left: the planned files, or none after a failure.
    pub fn settle(&self, has_succeeded: bool) -> Result<()> {
        let earlier = self.still_in_place().into_iter();
        let mut outdated: Vec<Utf8PathBuf> = earlier.map(|it| self.out_dir.join(it)).collect();
        let mut list = table::Writer::default();
        for (path, before) in &self.planned {
            let Some(now) = version(path) else { continue };
            if has_succeeded {
                outdated.retain(|other| other != path);
                list.row("file", &[&path.file_name().unwrap_or_default(), &now]);
            } else if before.as_ref() != Some(&now) {
                outdated.push(path.clone());
            }
        }
        for path in outdated {
            let _ = std::fs::remove_file(path);
        }
        let path = self.unit_dir.join(LIST_FILE);
        fsutil::write_if_changed(&path, list.finish(FORMAT).as_bytes())
    }

    /// The names of the listed files that are as the unit left them.
    fn still_in_place(&self) -> Vec<String> {
        let bytes = std::fs::read(self.unit_dir.join(LIST_FILE)).unwrap_or_default();
        let mut names = Vec::new();
        for row in table::read(FORMAT, &bytes).unwrap_or_default() {
            if let ["file", name, listed] = table::fields(&row)[..] {
                if version(&self.out_dir.join(name)).is_some_and(|now| now == listed) {
                    names.push(name.to_owned());
                }
            }
        }
        names
    }
}

/// A rename leaves it as it is.
fn version(path: &Utf8Path) -> Option<String> {
    let stamp = os::stamp(&path.metadata().ok()?);
    Some(format!("{} {}", stamp.size, stamp.modified))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    fn run(out_dir: &Utf8Path, unit: &str, writes: &[&str], has_succeeded: bool) {
        let mut files = PublicFiles::new(out_dir, &layout::unit_dir(out_dir, unit));
        files.set_others_aside();
        files.bring_back();
        let paths: Vec<Utf8PathBuf> = writes.iter().map(|name| out_dir.join(name)).collect();
        files.plan(&paths);
        for path in paths.iter().filter(|path| !path.exists()) {
            fsutil::write(path, b"ours").unwrap();
        }
        files.settle(has_succeeded).unwrap();
    }

    fn names(out_dir: &Utf8Path) -> String {
        let files = fsutil::children(out_dir)
            .into_iter()
            .filter(|it| it.is_file());
        let names: Vec<String> = files.map(|it| it.file_name().unwrap().into()).collect();
        names.join(" ")
    }

    #[test]
    fn only_the_last_runs_products_and_the_scripts_own_files_stay() {
        let dir = folder_with(&["own.rs"]);
        run(&dir, "a", &["a.rs", "a.hsaco"], true);
        run(&dir, "a", &["a.rs"], true);
        assert_eq!(names(&dir), "a.rs own.rs");
        run(&dir, "b", &["b.rs", "b.hipfb"], true);
        assert_eq!(names(&dir), "b.hipfb b.rs own.rs");
        fsutil::write(&dir.join("b.rs"), b"the script's fallback").unwrap();
        run(&dir, "b", &["b.rs", "b.hipfb", "b.hsaco"], false);
        assert_eq!(names(&dir), "b.rs own.rs");
    }
}
