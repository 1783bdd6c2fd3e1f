//! Finds the programs that plain cargo linked with no rpath to a private runtime, and has cargo
//! link them again, through our wrapper.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::{RUNTIME_LIBRARY, system_library_dirs};
use object::elf::{DT_NEEDED, DT_RPATH, DT_RUNPATH, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{LittleEndian as LE, ReadCache};
use walkdir::WalkDir;

use super::messages::{Artifacts, BuildScript};
use super::workspace::Workspace;
use super::{build_tree, lock_file};

/// Makes each such program look older than the crates in it. Returns those programs.
pub fn outdate_programs(
    artifacts: &Artifacts,
    workspace: Option<&Workspace>,
) -> Result<Vec<Utf8PathBuf>> {
    let mut scripts: Vec<&BuildScript> = artifacts.scripts.iter().collect();
    scripts.retain(|script| !script.private_dirs().is_empty());
    let mut outdated = Vec::new();
    if scripts.is_empty() {
        return Ok(outdated);
    }
    for program in &artifacts.fresh_programs {
        let Some(runtime) = unreachable_runtime(&program.path) else {
            continue;
        };
        // Linking again must help, or it would be done in every build.
        let used = workspace.and_then(|it| lock_file::with_dependencies(it, &[&program.package]));
        let helps = |script: &&&BuildScript| {
            let dirs = script.private_dirs();
            used.as_ref().is_none_or(|it| it.contains(&script.package))
                && dirs.iter().any(|dir| dir.join(&runtime).exists())
        };
        let helping = scripts.iter().filter(helps);
        let mut dirs: Vec<_> = helping
            .filter_map(|it| build_tree::profile_dir(&it.out_dir))
            .collect();
        dirs.dedup();
        for dir in &dirs {
            backdate_originals(&program.path, dir)
                .with_context(|| format!("cannot mark {} as out of date", program.path))?;
        }
        if !dirs.is_empty() {
            outdated.push(program.path.clone());
        }
    }
    Ok(outdated)
}

/// Cargo names a link or a copy, and judges by the file that rustc wrote.
fn backdate_originals(program: &Utf8Path, profile_dir: &Utf8Path) -> io::Result<()> {
    let bytes = std::fs::read(program)?;
    for entry in WalkDir::new(profile_dir).into_iter().flatten() {
        let has_size = |it: std::fs::Metadata| it.is_file() && it.len() == bytes.len() as u64;
        if entry.metadata().is_ok_and(has_size) && std::fs::read(entry.path())? == bytes {
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
            File::open(entry.path())?.set_modified(long_ago)?;
        }
    }
    Ok(())
}

/// The HIP runtime that a program needs, if it is neither on its rpath nor in a system folder.
fn unreachable_runtime(path: &Utf8Path) -> Option<String> {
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
    let is_found = search_dirs.iter().any(|dir| dir.join(runtime).exists());
    (!is_found).then(|| runtime.to_owned())
}
