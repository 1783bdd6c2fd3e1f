//! The unit's include folders: those that it searches, and those that it offers to dependents.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::export::Export;
use super::imports;
use super::package::Package;
use super::settings::{Given, Settings, origin_if};
use super::sources::{self, Language, Source};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::os;

/// The unit's own folders, then those from `include-from`, then those of its imports, each once.
pub fn search_path(
    settings: &Settings,
    imports: &[Given<Export>],
    package: &Package,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Vec<Given<Utf8PathBuf>>> {
    let mut dirs = Vec::new();
    for given in &settings.include {
        let dir = package.resolve(&given.value);
        if !dir.is_dir() {
            warnings.push(format!(
                "the include folder {dir} ({}) does not exist",
                given.origin
            ));
        }
        dirs.push(given.origin.gives(dir));
    }
    for links in &settings.include_from {
        for dir in offered_by_dependency(links, env)?.split(os::PATH_LIST_SEPARATOR) {
            if !dir.is_empty() {
                dirs.push(links.origin.gives(Utf8PathBuf::from(dir)));
            }
        }
    }
    for import in imports {
        for dir in &import.value.include {
            dirs.push(import.origin.gives(dir.clone()));
        }
    }
    let mut seen = BTreeSet::new();
    dirs.retain(|dir| seen.insert(dir.value.clone()));
    Ok(dirs)
}

fn offered_by_dependency(links: &Given, env: &Env) -> Result<String> {
    let variable = imports::dependency_variable(&links.value, "include");
    env.undeclared(&variable)?.ok_or_else(|| {
        Error::new(format!(
            "no dependency with `links = \"{}\"` offers an include path",
            links.value
        ))
        .at(&links.origin)
        .help(
            "it must be a direct entry of [dependencies], and its build script must print \
             `cargo::metadata=include=…`",
        )
    })
}

/// The folders that dependents get, which are those of the search path. If the unit has `export`
/// and no `include`, the folders of its HIP sources come before them.
pub fn offered(
    settings: &Settings,
    search_path: &[Given<Utf8PathBuf>],
    sources: &[Source],
) -> Vec<Utf8PathBuf> {
    let mut dirs = Vec::new();
    if offers_source_dirs(settings) {
        for source in sources {
            if let (Language::Hip, Some(dir)) = (source.language, source.path.parent()) {
                dirs.push(dir.to_owned());
            }
        }
        dirs.sort();
        dirs.dedup();
    }
    for dir in search_path {
        dirs.push(dir.value.clone());
    }
    dirs
}

/// As [`offered`], for a build that compiles nothing. Such a build needs neither its sources nor
/// its dependencies' metadata, so whatever is missing is left out.
pub fn offered_when_skipped(settings: &Settings, package: &Package, env: &Env) -> Vec<Utf8PathBuf> {
    let mut dirs = Vec::new();
    if offers_source_dirs(settings) {
        if let Ok(found) = sources::discover(settings, package, &mut Vec::new()) {
            dirs = offered(settings, &[], &found.sources);
        }
    }
    dirs.extend(search_path_when_skipped(settings, package, env));
    dirs
}

/// As [`search_path`], without whatever is missing.
pub fn search_path_when_skipped(
    settings: &Settings,
    package: &Package,
    env: &Env,
) -> Vec<Utf8PathBuf> {
    let own = settings.include.iter();
    let mut dirs: Vec<Utf8PathBuf> = own.map(|it| package.resolve(&it.value)).collect();
    // A skipped crate exports nothing, but it offers the same folders.
    for links in settings.include_from.iter().chain(&settings.import) {
        let list = offered_by_dependency(links, env).unwrap_or_default();
        let listed = list.split(os::PATH_LIST_SEPARATOR);
        dirs.extend(listed.filter(|dir| !dir.is_empty()).map(Utf8PathBuf::from));
    }
    dirs
}

fn offers_source_dirs(settings: &Settings) -> bool {
    origin_if(&settings.export, true).is_some() && settings.include.is_empty()
}
