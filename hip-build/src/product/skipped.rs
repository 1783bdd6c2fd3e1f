//! What a build that compiles nothing leaves in `OUT_DIR`, so that the crate still type-checks.

use camino::Utf8PathBuf;

use super::module::ModuleFiles;
use super::parts::rust_file;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings;
use crate::config::package::Package;
use crate::config::settings::{Output, Settings, origin_if};

/// Returns the files that it wrote.
pub fn write(settings: &Settings, unit: &str, package: &Package) -> Result<Vec<Utf8PathBuf>> {
    let mut written = Vec::new();
    let mut rust = String::new();
    if settings.output() == Output::Module {
        let files = ModuleFiles {
            unit: unit.to_owned(),
            archs: Vec::new(),
            has_code_objects: false,
        };
        fsutil::write_if_changed(&package.out_dir.join(files.bundle()), b"")?;
        written = files.paths(&package.out_dir);
        rust += &files.rust();
    }
    if origin_if(&settings.bindings, true).is_some() {
        let snapshot = settings.bindings_snapshot.as_ref();
        rust += &bindings::without_compiler(snapshot, settings.output(), package)?;
    }
    if !rust.is_empty() {
        let path = rust_file(package, unit);
        fsutil::write_if_changed(&path, rust.as_bytes())?;
        written.push(path);
    }
    Ok(written)
}
