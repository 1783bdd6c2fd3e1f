//! What plain cargo leaves behind when it uses a build script's result without running the script.
//!
//! No message or query tells of a past build. These files are cargo's own affair, so they only help
//! to choose among builds, and the one that is chosen is named to the user.

use std::time::SystemTime;

use camino::Utf8Path;
use hip_build::__private::children;

use crate::cargo::build_tree;
use crate::cargo::workspace::Workspace;
use crate::unit::Unit;

/// When one of a package's crates was compiled, and with which features.
pub struct Compile {
    pub time: SystemTime,
    pub features: Vec<String>,
}

pub fn compiles(package: &str, profile_dir: &Utf8Path) -> Vec<Compile> {
    let mut dirs = children(&profile_dir.join(".fingerprint"));
    dirs.retain(|dir| {
        let name_and_hash = dir.file_name().and_then(|name| name.rsplit_once('-'));
        name_and_hash.is_some_and(|(name, _)| name == package)
    });
    let in_new_layout = children(&profile_dir.join("build").join(package));
    dirs.extend(in_new_layout.iter().map(|dir| dir.join("fingerprint")));

    let read = |path: &Utf8Path| {
        let name = path.file_name()?;
        if !name.ends_with(".json") || name.contains("build-script") {
            return None;
        }
        let record: serde_json::Value = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        Some(Compile {
            time: modified(path)?,
            features: serde_json::from_str(record["features"].as_str()?).ok()?,
        })
    };
    let files = dirs.iter().flat_map(|dir| children(dir));
    files.filter_map(|path| read(&path)).collect()
}

/// The last time that the unit was built, or that something was built with it.
pub fn last_used(unit: &Unit, workspace: &Workspace) -> Option<SystemTime> {
    let profile_dir = build_tree::profile_dir(&unit.dir)?;
    let mut times = Vec::from_iter(unit.last_used());
    if let Some(variant) = &unit.journal.variant {
        let mut compiles = compiles(&unit.journal.package, profile_dir);
        compiles.retain(|compile| compile.features == variant.features);
        times.extend(compiles.iter().map(|compile| compile.time));
    }

    // Beside each program and library is a list of its inputs, which changes even if all is fresh.
    let profile = profile_dir.strip_prefix(&workspace.build_dir).ok()?;
    let own_path = unit.dir.strip_prefix(profile_dir).ok()?;
    for path in children(&workspace.target_dir.join(profile)) {
        let read = || std::fs::read_to_string(&path).unwrap_or_default();
        if path.extension() == Some("d") && read().contains(own_path.as_str()) {
            times.extend(modified(&path));
        }
    }
    times.into_iter().max()
}

fn modified(path: &Utf8Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
