//! What a build that compiles nothing leaves in `OUT_DIR`, so that the crate still type-checks.

use super::module::ModuleFiles;
use super::parts::rust_file;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::bindings;
use crate::config::package::Package;
use crate::config::settings::{Output, Settings, origin_if};

pub fn write(settings: &Settings, unit: &str, package: &Package) -> Result<()> {
    let mut rust = String::new();
    if settings.output() == Output::Module {
        let files = ModuleFiles {
            unit: unit.to_owned(),
            archs: Vec::new(),
            has_code_objects: false,
        };
        fsutil::write_if_changed(&package.out_dir.join(files.bundle()), b"")?;
        rust += &files.rust();
    }
    if origin_if(&settings.bindings, true).is_some() {
        let snapshot = settings.bindings_snapshot.as_ref();
        rust += &bindings::without_compiler(snapshot, settings.output(), package)?;
    }
    if rust.is_empty() {
        return Ok(());
    }
    fsutil::write_if_changed(&rust_file(package, unit), rust.as_bytes())
}
