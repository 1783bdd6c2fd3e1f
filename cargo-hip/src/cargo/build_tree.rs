//! Finds out-of-date units that cargo would take for fresh, and has cargo rerun their scripts.

use std::fs::File;
use std::time::SystemTime;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::layout::ABSENT_PATHS_DIR;
use hip_build::__private::{children, is_profile_dir, stamp};

use crate::unit::{Details, Unit, Units};

/// The units of every package, profile and target that was ever built here.
///
/// Cargo names an `OUT_DIR` only once it builds, which is late. If a later layout hides one from
/// this search, `run` still finds it then, and builds again.
pub fn scan(build_dir: &Utf8Path) -> Units {
    // With `--target`, profiles are a level deeper. So are scripts' folders in cargo's new layout.
    let two_levels = |dir: &Utf8Path, is_wanted: fn(&Utf8Path) -> bool| {
        let (mut wanted, others): (Vec<_>, Vec<_>) =
            children(dir).into_iter().partition(|it| is_wanted(it));
        let below = others.iter().flat_map(|dir| children(dir));
        wanted.extend(below.filter(|it| is_wanted(it)));
        wanted
    };
    let mut units = Units::default();
    for profile_dir in two_levels(build_dir, is_profile_dir) {
        for dir in two_levels(&profile_dir.join("build"), |dir| dir.join("out").is_dir()) {
            units.extend(Units::in_out_dir(&dir.join("out")));
        }
    }
    units
}

/// The folder of the profile that this path was built in.
pub fn profile_dir(path: &Utf8Path) -> Option<&Utf8Path> {
    path.ancestors().find(|dir| is_profile_dir(dir))
}

/// Cargo compares modification times, so it misses a file that was replaced by an older one.
/// Returns whether a script must run again.
pub fn force_stale_scripts(units: &Units) -> Result<bool> {
    let is_stale = |unit: &&Unit| unit.details == Details::Damaged || inputs_changed(unit);
    let readable = units.readable.iter().filter(is_stale);
    let mut stale: Vec<&Utf8PathBuf> = readable.map(|unit| &unit.dir).collect();
    // Their inputs are unknown here, so their own hip-build has to check them.
    stale.extend(units.unreadable.iter().map(|unit| &unit.dir));
    for dir in &stale {
        // Cargo watches this folder. If it is missing, cargo reruns the script anyway.
        if let Ok(folder) = File::open(dir.join(ABSENT_PATHS_DIR)) {
            let marked = folder.set_modified(SystemTime::now());
            marked.with_context(|| format!("cannot mark {dir} as out of date"))?;
        }
    }
    Ok(!stale.is_empty())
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
