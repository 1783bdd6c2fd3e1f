//! Rust as device code: what it needs of the toolchains, and the commands of rustc and cargo.
//!
//! `core` is built by rustc alone, so that it is one cached file. The device crates are built by
//! cargo, as dependencies of a package that hip-build writes, and end as one module of bitcode.

pub mod actions;
pub mod commands;
mod dep_info;
pub mod needs;
pub mod root_package;
mod target;
pub mod tree;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use self::needs::Rustc;
pub use self::target::DeviceTarget;
use super::probe::CompilerProbe;
use super::tool_identity;
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::config::cargo_toml::{CargoToml, text_at};
use crate::config::device_crates::DeviceCrates;
use crate::config::target_id::TargetId;

/// All that planning needs to know for a unit's device crates.
pub struct RustCapabilities {
    pub rustc: Rustc,
    pub cargo: Utf8PathBuf,
    /// The folder of `core`'s package.
    pub core_dir: Utf8PathBuf,
    pub core_edition: String,
    pub targets: BTreeMap<TargetId, DeviceTarget>,
    /// Where cargo may find its configuration.
    pub config_files: Vec<Utf8PathBuf>,
    pub cargo_identity: Digest,
}

impl RustCapabilities {
    /// The error names all that is missing.
    pub fn ask(crates: &DeviceCrates, probe: &CompilerProbe, env: &Env) -> Result<Self> {
        let rustc = Rustc::ask(&env.set_by_cargo("RUSTC")?, env)?;
        let linker = probe.links[&probe.archs[0]].start.tool.program.as_ref();
        let needs = rustc.needs(linker, env).into_iter();
        if let Some(error) = needs.filter_map(|(_, it)| it.err()).reduce(Error::and) {
            return Err(error.at(&crates.crates[0].origin));
        }
        let core_dir = rustc.core_dir(env)?;
        let core = CargoToml::read(&core_dir)?;
        let core_edition = text_at(&core.table()?, &["package", "edition"]).map(str::to_owned);
        let cargo = Utf8PathBuf::from(env.set_by_cargo("CARGO")?);
        let target = |arch: &TargetId| (arch.clone(), DeviceTarget::of(arch, probe));
        Ok(Self {
            core_edition: core_edition.unwrap_or_default(),
            core_dir,
            targets: probe.archs.iter().map(target).collect(),
            config_files: config_files(env)?,
            cargo_identity: Digest::of(tool_identity::of(&cargo).as_bytes()),
            cargo,
            rustc,
        })
    }
}

fn config_files(env: &Env) -> Result<Vec<Utf8PathBuf>> {
    let package = Utf8PathBuf::from(env.set_by_cargo("CARGO_MANIFEST_DIR")?);
    let mut dirs: Vec<Utf8PathBuf> = package.ancestors().map(|it| it.join(".cargo")).collect();
    let default_home = env.undeclared("HOME")?.map(|home| home + "/.cargo");
    let home = env.undeclared("CARGO_HOME")?.or(default_home);
    dirs.extend(home.map(Utf8PathBuf::from));
    let files = |dir: &Utf8PathBuf| [dir.join("config.toml"), dir.join("config")];
    Ok(dirs.iter().flat_map(files).collect())
}
