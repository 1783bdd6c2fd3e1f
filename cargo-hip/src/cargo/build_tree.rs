//! Finds out-of-date results that cargo would take for fresh, and makes cargo rebuild them.

use std::fs::File;
use std::io;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::layout::{
    ABSENT_PATHS_DIR, CACHE_DIR, RUNTIME_LINKS_DIR, WORK_DIR,
};
use hip_build::__private::{RUNTIME_LIBRARY, children, stamp, system_library_dirs};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{LittleEndian as LE, ReadCache};
use walkdir::WalkDir;

use crate::unit::{Details, Unit, Units};

/// An `OUT_DIR` is at `TRIPLE/PROFILE/build/PACKAGE/out`. This leaves room for two more levels.
const MAX_DEPTH: usize = 7;
/// These folders are large, and hold no `OUT_DIR`.
const NOT_SEARCHED: [&str; 7] = [
    "incremental",
    ".fingerprint",
    "doc",
    "tmp",
    "package",
    CACHE_DIR,
    WORK_DIR,
];

#[derive(Default)]
pub struct BuildTree {
    /// Of every package, profile and target that was ever built here.
    pub units: Units,
    /// The folders in which rustc writes programs.
    link_dirs: Vec<Utf8PathBuf>,
}

impl BuildTree {
    pub fn scan(root: &Utf8Path) -> Self {
        let mut tree = Self::default();
        let mut walk = WalkDir::new(root)
            .min_depth(1)
            .max_depth(MAX_DEPTH)
            .into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            if !entry.file_type().is_dir() {
                continue;
            }
            if let Some(dir) = Utf8Path::from_path(entry.path()) {
                match dir.file_name().unwrap_or_default() {
                    "out" => tree.units.extend(Units::in_out_dir(dir)),
                    "deps" | "examples" => tree.link_dirs.push(dir.to_owned()),
                    name if NOT_SEARCHED.contains(&name) => {}
                    _ => continue,
                }
            }
            walk.skip_current_dir();
        }
        tree
    }

    /// Cargo compares modification times, so it misses a file that was replaced by an older one.
    pub fn force_stale_scripts(&self) -> io::Result<()> {
        for unit in &self.units.readable {
            if unit.details == Details::Damaged || inputs_changed(unit) {
                force_rerun(&unit.dir)?;
            }
        }
        // Their inputs are unknown here, so their own hip-build has to check them.
        for unit in &self.units.unreadable {
            force_rerun(&unit.dir)?;
        }
        Ok(())
    }

    /// Plain cargo links a program with no rpath to a private runtime. Removing such a program
    /// makes cargo link it again, through our wrapper.
    pub fn remove_programs_without_rpath(&self) {
        let readable = self.units.readable.iter().map(|unit| &unit.dir);
        let unreadable = self.units.unreadable.iter().map(|unit| &unit.dir);
        let with_private_runtime: Vec<&Utf8PathBuf> = readable
            .chain(unreadable)
            .filter(|dir| dir.with_file_name(RUNTIME_LINKS_DIR).is_dir())
            .collect();
        for link_dir in &self.link_dirs {
            let profile_dir = link_dir.parent().unwrap_or(link_dir);
            if !with_private_runtime
                .iter()
                .any(|dir| dir.starts_with(profile_dir))
            {
                continue;
            }
            for path in children(link_dir) {
                let is_linked = matches!(path.extension(), None | Some("so"));
                if is_linked && lacks_rpath(&path) == Some(true) {
                    let _ = std::fs::remove_file(path);
                }
            }
        }
    }
}

fn inputs_changed(unit: &Unit) -> bool {
    for (path, recorded) in &unit.journal.watched {
        let changed_during_build = recorded.changed > unit.journal.started;
        let current = path.metadata().ok().map(|metadata| stamp(&metadata));
        if changed_during_build || !current.is_some_and(|it| recorded.still_holds(it)) {
            return true;
        }
    }
    // Each of these links points to where a file would have been read, had it existed.
    let links = children(&unit.dir.join(ABSENT_PATHS_DIR));
    links.iter().any(|link| link.exists())
}

/// Touches a folder that cargo watches for the unit's build script.
fn force_rerun(unit_dir: &Utf8Path) -> io::Result<()> {
    match File::open(unit_dir.join(ABSENT_PATHS_DIR)) {
        Ok(folder) => folder.set_modified(SystemTime::now()),
        // If a watched folder is missing, cargo reruns the script anyway.
        Err(_) => Ok(()),
    }
}

/// Whether the HIP runtime that a program needs is neither on its rpath nor in a system folder.
/// `None` if the file is not a program that needs one.
fn lacks_rpath(path: &Utf8Path) -> Option<bool> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let header = FileHeader64::<LE>::parse(data).ok()?;
    let sections = header.sections(LE, data).ok()?;
    let (entries, strings_index) = sections.dynamic(LE, data).ok()??;
    let strings = sections.strings(LE, data, strings_index).ok()?;

    let mut runtime = None;
    let mut search_dirs = system_library_dirs();
    for entry in entries {
        let text = || std::str::from_utf8(strings.get(entry.val32(LE)?).ok()?).ok();
        match entry.tag32(LE) {
            Some(DT_NEEDED) if text()?.starts_with(RUNTIME_LIBRARY) => runtime = text(),
            Some(DT_RPATH | DT_RUNPATH) => search_dirs.extend(text()?.split(':').map(Into::into)),
            _ => {}
        }
    }
    let runtime = runtime?;
    Some(!search_dirs.iter().any(|dir| dir.join(runtime).exists()))
}
