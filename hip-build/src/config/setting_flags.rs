//! Turns the settings that stand for one compiler flag into flags.

use camino::Utf8PathBuf;

use super::flags::{Flag, Kind, Scope, SearchList, WavefrontSize};
use super::package::Package;
use super::settings::{Given, Lto, Settings, origin_if};
use crate::base::error::{Error, Result};

pub fn flags_from_settings(
    settings: &Settings,
    include: &[Given<Utf8PathBuf>],
    package: &Package,
) -> Result<Vec<Flag>> {
    let mut flags = device_flags(settings)?;
    if let Some(std) = &settings.std {
        let kind = Kind::Standard(std.value.clone());
        flags.push(Flag::new(kind, Scope::Both, &std.origin));
    }
    for dir in include {
        let kind = Kind::SearchDir(SearchList::Ordinary, package.argument(&dir.value));
        flags.push(Flag::new(kind, Scope::Both, &dir.origin));
    }
    for header in &settings.force_include {
        let path = package.dir.join(&header.value);
        // A name that is not a file of the package is left for the compiler to search for.
        let name = if path.is_file() {
            package.argument(&path)
        } else {
            header.value.clone()
        };
        let kind = Kind::ForceInclude(name);
        flags.push(Flag::new(kind, Scope::Both, &header.origin));
    }
    Ok(flags)
}

fn device_flags(settings: &Settings) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    let mut add = |kind, origin| flags.push(Flag::new(kind, Scope::Device, origin));
    if let Some(origin) = origin_if(&settings.debug, true) {
        add(Kind::DebugInfo, origin);
    }
    if let Some(origin) = origin_if(&settings.lto, Lto::Thin) {
        add(Kind::DeviceLto(Some("thin".into())), origin);
    }
    if let Some(origin) = origin_if(&settings.uniform_block, false) {
        add(Kind::NoUniformBlock, origin);
    }
    if let Some(size) = &settings.wavefront_size {
        add(Kind::WavefrontSize(wavefront_size(size)?), &size.origin);
    }
    if let Some(version) = &settings.code_object_version {
        let kind = Kind::CodeObjectVersion(version.value.to_string());
        add(kind, &version.origin);
    }
    Ok(flags)
}

fn wavefront_size(size: &Given<u32>) -> Result<WavefrontSize> {
    match size.value {
        32 => Ok(WavefrontSize::Lanes32),
        64 => Ok(WavefrontSize::Lanes64),
        other => Err(Error::new(format!("{other} is not a wavefront size"))
            .at(&size.origin)
            .help("use 32 or 64")),
    }
}
