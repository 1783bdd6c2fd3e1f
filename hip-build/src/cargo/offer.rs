//! What the dependents of a `links` crate get as `DEP_<LINKS>_*`.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::directives::Directives;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::config::package::Package;
use crate::config::settings::Settings;
use crate::config::target_id::TargetId;
use crate::config::{self, Config, export};
use crate::plan::Product;
use crate::toolchain::Toolchain;
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::find::Finder;
use crate::toolchain::gpus;

/// One for each build script. Cargo keeps only the last value of a key, so each unit repeats the
/// include folders of those before it.
pub struct Offer {
    include: Vec<String>,
    export_keys: BTreeSet<String>,
}

impl Offer {
    pub const fn new() -> Self {
        Self {
            include: Vec::new(),
            export_keys: BTreeSet::new(),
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
                directives.add(&self.export_key(&config.name), &exporter.file)?;
            }
        }
        self.add_include(&config.offered_include, directives)?;
        let archs = capabilities.compiler.archs.iter();
        describe_build(Some(&capabilities.toolchain), archs, directives)
    }

    /// For a unit that compiles nothing: the same keys, since a dependent's script may unwrap them.
    /// Such a unit needs neither a toolchain nor archs, so a value that is not known is empty.
    pub fn declare_skipped(
        &mut self,
        settings: &Settings,
        package: &Package,
        env: &Env,
        directives: &mut Directives,
    ) -> Result<()> {
        if package.links.is_none() {
            return Ok(());
        }
        let include = config::offered_when_skipped(settings, package, env);
        self.add_include(&include, directives)?;
        let toolchain = Finder::new(env, None).toolchain(&package.target).ok();
        // Only a compiler can say which optional archs it knows.
        let archs = config::resolve_archs(settings, &package.dir, env, &gpus::local);
        let archs = archs.unwrap_or_default();
        let required = archs.iter().filter(|arch| !arch.optional);
        let archs = required.map(|arch| &arch.id);
        describe_build(toolchain.as_ref(), archs, directives)
    }

    fn add_include(&mut self, dirs: &[Utf8PathBuf], directives: &mut Directives) -> Result<()> {
        for dir in dirs {
            if !self.include.iter().any(|known| known == dir.as_str()) {
                self.include.push(dir.to_string());
            }
        }
        if self.include.is_empty() {
            return Ok(());
        }
        directives.add("include", self.include.join(":"))
    }

    /// A key that no other unit has. Cargo ignores case, and takes `-` for `_`.
    fn export_key(&mut self, unit: &str) -> String {
        let mut key = export::KEY.to_owned() + &unit.to_lowercase().replace('-', "_");
        while !self.export_keys.insert(key.clone()) {
            key.push('_');
        }
        key
    }
}

fn describe_build<'a>(
    toolchain: Option<&Toolchain>,
    archs: impl Iterator<Item = &'a TargetId>,
    directives: &mut Directives,
) -> Result<()> {
    let version = toolchain.map(|it| it.version.to_string());
    let archs: Vec<String> = archs.map(ToString::to_string).collect();
    directives.add("hip_root", toolchain.map_or("", |it| it.root.as_str()))?;
    directives.add("hip_version", version.unwrap_or_default())?;
    directives.add("hip_archs", archs.join(","))
}
