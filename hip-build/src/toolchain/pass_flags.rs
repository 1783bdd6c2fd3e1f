//! Chooses the flags of one compiler pass over one source.
//!
//! They come in layers: the defaults, the unit's flags, then each override. A later define or LLVM
//! option replaces an earlier one of the same name. For other flags, clang lets the last one win.

use std::collections::BTreeSet;

use super::flags::{HOST_DEFAULTS, find_other};
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::config::flags::{Flag, Kind, Scope, WavefrontSize};
use crate::config::package::Package;
use crate::config::settings::Origin;
use crate::config::sources::Source;
use crate::config::target_id::TargetId;

/// The first version that can describe a generic arch, such as `gfx11-generic`.
pub const GENERIC_CODE_OBJECT_VERSION: &str = "6";

/// The origin of the flags that hip-build adds.
pub(super) const DEFAULT: &str = "hip-build's default";
pub(super) const DEFAULT_STANDARD: &str = "c++17";

/// The flags for `arch`, or for the host. Without a source, those that all sources share.
pub fn for_pass(
    config: &Config,
    source: Option<&Source>,
    arch: Option<&TargetId>,
) -> Result<Vec<Flag>> {
    let mut flags = defaults(&config.package, arch);
    add_layer(&mut flags, &config.flags, arch, config)?;
    for entry in &config.overrides {
        if entry.applies(source, arch) {
            add_layer(&mut flags, &entry.flags, arch, config)?;
        }
    }
    if find_other(&flags, &["-fembed-bitcode"]).is_some() {
        flags.iter_mut().for_each(pass_section_flag_directly);
    }
    Ok(flags)
}

/// The flag that `c-std` stands for.
pub(super) fn c_standard(config: &Config) -> Option<Flag> {
    let given = config.c_std.as_ref()?;
    let kind = Kind::Standard(given.value.clone());
    Some(Flag::new(kind, Scope::Both, &given.origin))
}

/// The driver refuses our default section flags beside `-fembed-bitcode`. The front end does not.
fn pass_section_flag_directly(flag: &mut Flag) {
    match &mut flag.kind {
        Kind::Other(words)
            if flag.origin == Origin::new(DEFAULT) && words[0].ends_with("-sections") =>
        {
            words.insert(0, "-Xclang".into());
        }
        _ => {}
    }
}

pub(super) fn add_layer(
    flags: &mut Vec<Flag>,
    layer: &[Flag],
    arch: Option<&TargetId>,
    config: &Config,
) -> Result<()> {
    let mut reaching = Vec::new();
    for flag in layer {
        if flag.reaches(arch) && !asks_for_missing_wave32(flag, arch) {
            reaching.push(flag);
        }
    }
    for option in merge_llvm_options(reaching.iter().copied(), config)? {
        flags.retain(|old| llvm_name(old) != llvm_name(&option));
    }
    for flag in reaching {
        // LLVM refuses a repeated option.
        if flag.llvm_option().is_some() {
            flags.retain(|old| old.kind != flag.kind);
        }
        flags.push(flag.clone());
    }
    keep_last_definitions(flags);
    Ok(())
}

/// The compiler would warn of a second definition. A unit may have hundreds of passes and of
/// macros, so this takes one walk.
fn keep_last_definitions(flags: &mut Vec<Flag>) {
    let mut seen = BTreeSet::new();
    flags.reverse();
    flags.retain(|flag| {
        flag.define_name()
            .is_none_or(|name| seen.insert(name.to_owned()))
    });
    flags.reverse();
}

/// The host has no wavefronts, and GPUs before gfx10 run 64 lanes only.
pub fn asks_for_missing_wave32(flag: &Flag, arch: Option<&TargetId>) -> bool {
    flag.kind == Kind::WavefrontSize(WavefrontSize::Lanes32)
        && !arch.is_some_and(|arch| arch.processor.starts_with("gfx1"))
}

fn defaults(package: &Package, arch: Option<&TargetId>) -> Vec<Flag> {
    let default = Origin::new(DEFAULT);
    let profile = Origin::new("the cargo profile");
    let mut flags = Vec::new();
    let mut add = |kind, scope, origin: &Origin| flags.push(Flag::new(kind, scope, origin));
    add(
        Kind::Standard(DEFAULT_STANDARD.into()),
        Scope::Both,
        &default,
    );
    if let Some(arch) = arch {
        add(Kind::OptLevel("3".into()), Scope::Device, &default);
        if arch.is_generic() {
            let version = Kind::CodeObjectVersion(GENERIC_CODE_OBJECT_VERSION.into());
            add(version, Scope::Device, &default);
        }
    } else {
        let level = Kind::OptLevel(package.opt_level.clone());
        add(level, Scope::Host, &profile);
        if package.debug {
            add(Kind::DebugInfo, Scope::Host, &profile);
        }
        for word in HOST_DEFAULTS {
            add(Kind::Other(vec![word.into()]), Scope::Host, &default);
        }
    }
    if package.is_cross() {
        let triple = Kind::Target(package.target.replace("riscv64gc-", "riscv64-"));
        add(triple, Scope::Both, &Origin::new("cargo's target"));
    }
    flags
}

/// The defines that a source gets for this arch and not for the others or the host.
pub fn defines_for_arch_only(config: &Config, source: &Source, arch: &TargetId) -> Vec<Flag> {
    let mut defines = Vec::new();
    let mut add_from = |flags: &[Flag], list_is_per_arch: bool| {
        for flag in flags {
            let is_per_arch = list_is_per_arch || matches!(flag.scope, Scope::Arch(_));
            if is_per_arch && flag.reaches(Some(arch)) && flag.define_name().is_some() {
                defines.push(flag.clone());
            }
        }
    };
    add_from(&config.flags, false);
    for entry in &config.overrides {
        if entry.applies(Some(source), Some(arch)) {
            add_from(&entry.flags, entry.is_per_arch());
        }
    }
    defines
}

/// The LLVM options among `flags`, each once. They are global to a process, so only a list can
/// have two values.
pub fn merge_llvm_options<'a>(
    flags: impl IntoIterator<Item = &'a Flag>,
    config: &Config,
) -> Result<Vec<Flag>> {
    let mut merged: Vec<Flag> = Vec::new();
    for flag in flags {
        let Some(name) = llvm_name(flag) else {
            continue;
        };
        let earlier = || merged.iter().filter(|old| llvm_name(old) == Some(name));
        if earlier().any(|old| llvm_value(old) == llvm_value(flag)) {
            continue;
        }
        if let Some(old) = earlier().find(|_| !config.llvm_lists.contains(name)) {
            return Err(two_values(name, [old, flag]));
        }
        merged.push(flag.clone());
    }
    Ok(merged)
}

fn llvm_name(flag: &Flag) -> Option<&str> {
    flag.llvm_option()?.split('=').next()
}

fn llvm_value(flag: &Flag) -> &str {
    match flag.llvm_option().and_then(|option| option.split_once('=')) {
        None | Some((_, "true")) => "1",
        Some((_, "false")) => "0",
        Some((_, value)) => value,
    }
}

fn two_values(name: &str, flags: [&Flag; 2]) -> Error {
    let mut error = Error::new(format!("the LLVM option `{name}` has two values"));
    for flag in flags {
        let option = flag.llvm_option().unwrap_or_default();
        error = error.at(format_args!("{}: {option}", flag.origin));
    }
    error.help(
        "LLVM options are global to a compile or a device link: keep one value, or build the files \
         as separate units",
    )
}
