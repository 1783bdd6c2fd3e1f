//! What the dependents of a `links` crate get as `DEP_<LINKS>_*`.

use super::directives::Directives;
use crate::base::error::Result;
use crate::config::{Config, export};
use crate::plan::Product;
use crate::toolchain::capabilities::Capabilities;

/// One for each build script. Cargo keeps only the last value of a key, so each unit repeats the
/// include folders of those before it.
pub struct Offer {
    include: Vec<String>,
}

impl Offer {
    pub const fn new() -> Self {
        Self {
            include: Vec::new(),
        }
    }

    pub fn declare(
        &mut self,
        config: &Config,
        capabilities: &Capabilities,
        product: &Product,
        directives: &mut Directives,
    ) -> Result<()> {
        if config.package.links.is_none() {
            return Ok(());
        }
        if let Product::Library(archive) = product {
            if let Some(exporter) = &archive.exporter {
                directives.add(&format!("{}{}", export::KEY, config.name), &exporter.file)?;
            }
        }
        for dir in config.offered_include.clone() {
            if !self.include.iter().any(|known| known == dir.as_str()) {
                self.include.push(dir.into_string());
            }
        }
        if !self.include.is_empty() {
            directives.add("include", self.include.join(":"))?;
        }
        let archs = capabilities.compiler.archs.iter();
        let archs: Vec<String> = archs.map(ToString::to_string).collect();
        directives.add("hip_root", &capabilities.toolchain.root)?;
        directives.add("hip_version", capabilities.toolchain.version)?;
        directives.add("hip_archs", archs.join(","))
    }
}
