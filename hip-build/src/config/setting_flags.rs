//! Turns the settings that stand for one compiler flag into flags.

use camino::Utf8PathBuf;

use super::flags::{Flag, Kind, Scope};
use super::package::Package;
use super::settings::{Given, Lto, Origin, Settings, origin_if};
use crate::base::error::{Error, Result};

pub fn flags_from_settings(
    settings: &Settings,
    include: &[Given<Utf8PathBuf>],
    package: &Package,
) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    let mut device = |origin: Option<&Origin>, word: &str| {
        flags.extend(origin.map(|origin| Flag::compiler(Scope::Device, origin, word)))
    };
    device(origin_if(&settings.debug, true), "-g");
    device(origin_if(&settings.lto, Lto::Thin), "-foffload-lto=thin");
    device(
        origin_if(&settings.uniform_block, false),
        "-fno-offload-uniform-block",
    );
    device(origin_if(&settings.wavefront_size, 64), "-mwavefrontsize64");
    device(
        origin_if(&settings.wavefront_size, 32),
        "-mno-wavefrontsize64",
    );
    if let Some(size) = settings
        .wavefront_size
        .as_ref()
        .filter(|size| ![32, 64].contains(&size.value))
    {
        return Err(
            Error::new(format!("{} is not a wavefront size", size.value))
                .at(&size.origin)
                .help("use 32 or 64"),
        );
    }
    if let Some(version) = &settings.code_object_version {
        flags.push(Flag::compiler(
            Scope::Device,
            &version.origin,
            format!("-mcode-object-version={}", version.value),
        ));
    }
    if let Some(std) = &settings.std {
        flags.push(Flag::compiler(
            Scope::Both,
            &std.origin,
            format!("-std={}", std.value),
        ));
    }
    for dir in include {
        flags.push(Flag::compiler(
            Scope::Both,
            &dir.origin,
            format!("-I{}", package.argument(&dir.value)),
        ));
    }
    for header in &settings.force_include {
        let path = package.dir.join(&header.value);
        let name = if path.is_file() {
            package.argument(&path)
        } else {
            header.value.clone()
        };
        flags.push(Flag {
            kind: Kind::Compiler(vec!["-include".into(), name]),
            scope: Scope::Both,
            origin: header.origin.clone(),
        });
    }
    Ok(flags)
}
