//! What `cargo hip` sets right in the build tree before cargo runs, where cargo alone would see nothing to do.

use std::fs::File;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::layout::ABSENT_PATHS_DIR;
use hip_build::__private::{runtime, stamp};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{LittleEndian as LE, ReadCache};

use crate::units::{Unit, children};

/// Below a target directory: a triple, a profile, `build`, a package, and room for a layout with more levels.
const DEEPEST: usize = 7;
/// Large, and with no build script's output in them.
const NOT_SEARCHED: [&str; 7] = [
    "incremental",
    ".fingerprint",
    "hip-cache",
    "doc",
    "tmp",
    "package",
    "hip",
];

#[derive(Default)]
pub struct BuildTree {
    pub units: Vec<Unit>,
    /// Where rustc writes programs.
    link_dirs: Vec<Utf8PathBuf>,
}

impl BuildTree {
    pub fn scan(root: &Utf8Path) -> Self {
        let mut tree = Self::default();
        tree.visit(root, DEEPEST);
        tree
    }

    fn visit(&mut self, dir: &Utf8Path, depth: usize) {
        match dir.file_name().unwrap_or_default() {
            "out" if depth < DEEPEST => self.units.extend(Unit::all_in(dir)),
            "deps" | "examples" if depth < DEEPEST => self.link_dirs.push(dir.to_owned()),
            name if depth == 0 || (depth < DEEPEST && NOT_SEARCHED.contains(&name)) => {}
            _ => children(dir)
                .filter(|path| !path.is_symlink() && path.is_dir())
                .for_each(|path| self.visit(&path, depth - 1)),
        }
    }

    /// Cargo goes by modification times, and so misses a file that was replaced by an older one.
    pub fn force_stale_scripts(&self) -> std::io::Result<()> {
        for unit in &self.units {
            let tripwire = unit.dir.join(ABSENT_PATHS_DIR);
            let has_changed = unit.journal.watched.iter().any(|(path, old)| {
                old.changed > unit.journal.started
                    || path.metadata().ok().map(|now| stamp(&now)) != Some(*old)
            });
            // Each link there points to where a file would have been read, had it existed.
            if has_changed || children(&tripwire).any(|link| link.exists()) {
                // Without the folder, cargo reruns the script anyway.
                File::open(&tripwire)
                    .ok()
                    .map_or(Ok(()), |folder| folder.set_modified(SystemTime::now()))?;
            }
        }
        Ok(())
    }

    /// Has cargo link again the programs that plain cargo linked with no way to find a private runtime.
    pub fn remove_programs_without_rpath(&self) {
        let is_private = |unit: &Unit| unit.dir.with_file_name(runtime::LINKS_FOLDER).is_dir();
        let private: Vec<&Unit> = self.units.iter().filter(|unit| is_private(unit)).collect();
        let uses_it = |dir: &&Utf8PathBuf| {
            private.iter().any(|unit| {
                dir.parent()
                    .is_some_and(|profile| unit.dir.starts_with(profile))
            })
        };
        for path in self
            .link_dirs
            .iter()
            .filter(uses_it)
            .flat_map(|dir| children(dir))
        {
            if matches!(path.extension(), None | Some("so")) && lacks_rpath(&path) == Some(true) {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}

/// Whether the program needs a HIP runtime that is in none of the loader's usual places, and does not say where it is.
fn lacks_rpath(path: &Utf8Path) -> Option<bool> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let sections = FileHeader64::<LE>::parse(data)
        .ok()?
        .sections(LE, data)
        .ok()?;
    let (entries, names) = sections.dynamic(LE, data).ok()??;
    let names = sections.strings(LE, data, names).ok()?;
    let texts = |tags: &'static [u32]| {
        let tagged = entries
            .iter()
            .filter(move |entry| entry.tag32(LE).is_some_and(|tag| tags.contains(&tag)));
        tagged.filter_map(move |entry| std::str::from_utf8(names.get(entry.val32(LE)?).ok()?).ok())
    };
    let needed = texts(&[DT_NEEDED]).find(|name| name.starts_with(runtime::LIBRARY))?;
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let mut dirs = texts(&[DT_RPATH, DT_RUNPATH])
        .flat_map(|list| list.split(':'))
        .chain([&multiarch, "/usr/lib64", "/usr/lib"]);
    Some(!dirs.any(|dir| Utf8Path::new(dir).join(needed).exists()))
}
