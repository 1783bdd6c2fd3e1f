//! What a build that compiles nothing leaves in `OUT_DIR`, so that the crate still type-checks.

use camino::Utf8PathBuf;

use super::module::ModuleFiles;
use super::modules::{self, Module};
use super::parts::rust_file;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings::{self, Coverage};
use crate::config::package::Package;
use crate::config::settings::{Given, Output, Settings, origin_if};
use crate::config::sources::{self, Language};

/// Without a `snapshot`, the bindings have only the items that every unit has. Returns the files
/// that it wrote.
pub fn write(
    settings: &Settings,
    snapshot: Option<&Given>,
    unit: &str,
    package: &Package,
) -> Result<Vec<Utf8PathBuf>> {
    let (output, files) = (settings.output(), ModuleFiles::empty(unit.to_owned()));
    let has_bindings = origin_if(&settings.bindings, true).is_some();
    let snapshot = snapshot.filter(|_| has_bindings);
    let snapshot = snapshot.map(|it| read_snapshot(it, package)).transpose()?;
    let coverage = &Coverage::default();
    let mut bundles = Vec::new();
    let mut rust = String::new();
    if output == Output::Modules {
        let modules = modules_of(settings, &files, package)?;
        bundles.extend(modules.iter().map(|module| module.files.bundle()));
        let no_launchers = has_bindings.then_some(&[][..]);
        rust = snapshot.unwrap_or_else(|| modules::rust(&modules, no_launchers, coverage, &[]));
    } else {
        if output == Output::Module {
            bundles.push(files.bundle());
            rust += &files.rust();
        }
        if has_bindings {
            rust += &snapshot.unwrap_or_else(|| bindings::common_items(output, coverage, &[]));
        }
    }

    let mut written = Vec::new();
    for name in bundles {
        let path = package.out_dir.join(name);
        fsutil::write_if_changed(&path, b"")?;
        written.push(path);
    }
    if !rust.is_empty() {
        let path = rust_file(package, unit);
        fsutil::write_if_changed(&path, rust.as_bytes())?;
        written.push(path);
    }
    Ok(written)
}

/// Such a build need not have its sources.
fn modules_of(settings: &Settings, files: &ModuleFiles, package: &Package) -> Result<Vec<Module>> {
    let found = sources::discover(settings, package, &mut Vec::new()).unwrap_or_default();
    let sources = found.sources.iter();
    let sources: Vec<_> = sources.filter(|it| it.language == Language::Hip).collect();
    Module::for_each(&sources, files)
}

fn read_snapshot(path: &Given, package: &Package) -> Result<String> {
    fsutil::read_text(&package.dir.join(&path.value)).map_err(|error| {
        error
            .at(&path.origin)
            .help("build once with a HIP toolchain, which says where to copy the snapshot from")
    })
}
