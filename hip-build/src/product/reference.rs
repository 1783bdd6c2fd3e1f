//! Saves what `cargo hip verify` needs to check a product against clang's driver.

use camino::Utf8Path;

use super::{Built, library};
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::package::OUT_DIR_LABEL;
use crate::config::settings::Output;
use crate::plan::reference::driver_plan;
use crate::protocol::reference::{FILE, HostObject, Image, Reference};
use crate::toolchain::probe::{INCLUDE_VARIABLES, OTHER_VARIABLES};

pub(super) fn save(built: &Built<'_>, product: &Utf8Path) -> Result<()> {
    let (config, plan) = (built.config, built.plan);
    let driver = driver_plan(config, built.toolchain, built.survey, plan)?;
    let mut reference = Reference {
        jobs: driver.jobs,
        ..Reference::default()
    };
    // Cargo's `[env]` table gives these to a build script and not to `cargo hip`.
    for name in INCLUDE_VARIABLES.into_iter().chain(OTHER_VARIABLES) {
        if let Some(value) = built.env.undeclared(name)? {
            reference.environment.push((name.into(), value));
        }
    }
    for (job, &step) in reference.jobs.iter_mut().zip(&driver.steps) {
        job.log = built.reports[step]
            .log
            .replace(OUT_DIR_LABEL, config.package.out_dir.as_str());
    }
    for (&job, &step) in driver.host_objects.iter().zip(&plan.host_objects) {
        reference.host_objects.push(HostObject {
            job,
            path: built.output(step).to_owned(),
        });
    }
    let symbols = match config.output {
        Output::Static => library::bundle_symbols(built),
        Output::Module => Vec::new(),
    };
    for (index, jobs) in driver.images.into_iter().enumerate() {
        reference.images.push(Image {
            file: product.to_owned(),
            symbol: symbols.get(index).cloned(),
            jobs,
        });
    }
    for source in config.openmp_sources() {
        reference
            .omissions
            .push(format!("{}, which is OpenMP", source.label));
    }
    for import in &config.imports {
        let package = &import.value.package;
        reference.omissions.push(format!(
            "the sources of `{package}`, whose bitcode both device links import"
        ));
    }
    fsutil::write_if_changed(&built.unit_dir.join(FILE), reference.encode().as_bytes())
}
