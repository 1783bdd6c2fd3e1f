//! The flags of one compiler pass over one source, and of one device link.

use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::package::Package;
use crate::config::settings::Origin;
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::toolchain::pch::is_system;
use crate::toolchain::pch::leading_includes::Search;
use crate::toolchain::probe::CompilerProbe;

pub const WAVE32: &str = "-mno-wavefrontsize64";

/// GPUs before gfx10 run 64 lanes only.
pub fn has_wave32(arch: &TargetId) -> bool {
    arch.processor.starts_with("gfx1")
}

/// The flags for `arch`, or for the host. Without a source, those that all sources share.
pub fn flags(
    config: &Config,
    source: Option<&Source>,
    arch: Option<&TargetId>,
) -> Result<Vec<Flag>> {
    let mut flags = defaults(&config.package, arch);
    let overrides = config
        .overrides
        .iter()
        .filter(|entry| entry.applies(source, arch))
        .map(|entry| &entry.flags);
    for layer in std::iter::once(&config.flags).chain(overrides) {
        let mut layer: Vec<Flag> = layer
            .iter()
            .filter(|flag| flag.reaches(arch))
            .cloned()
            .collect();
        layer.retain(|flag| flag.value_of(WAVE32).is_none() || arch.is_some_and(has_wave32));
        let replaced = merge_llvm_options(&layer)?;
        flags.retain(|old| {
            llvm_name(old)
                .is_none_or(|name| !replaced.iter().any(|new| llvm_name(new) == Some(name)))
        });
        for flag in layer {
            // A second definition replaces the first, and clang would warn about that.
            let is_repeat =
                |old: &Flag| define_name(old).is_some_and(|name| define_name(&flag) == Some(name));
            flags.retain(|old| {
                !is_repeat(old) && (llvm_name(old).is_none() || old.kind != flag.kind)
            });
            flags.push(flag);
        }
    }
    Ok(flags)
}

fn defaults(package: &Package, arch: Option<&TargetId>) -> Vec<Flag> {
    let (default, profile) = (
        Origin::new("hip-build's default"),
        Origin::new("the cargo profile"),
    );
    let mut flags = vec![Flag::compiler(Scope::Both, &default, "-std=c++17")];
    match arch {
        Some(arch) => {
            flags.push(Flag::compiler(Scope::Device, &default, "-O3"));
            if arch.is_generic() {
                flags.push(Flag::compiler(
                    Scope::Device,
                    &default,
                    "-mcode-object-version=6",
                ));
            }
        }
        None => {
            flags.push(Flag::compiler(
                Scope::Host,
                &profile,
                format!("-O{}", package.opt_level),
            ));
            flags.extend(
                package
                    .debug
                    .then(|| Flag::compiler(Scope::Host, &profile, "-g")),
            );
            // With a section each, `object::privacy` can tell which functions launch a kernel.
            flags.extend(
                ["-fPIC", "-ffunction-sections", "-fdata-sections"]
                    .map(|word| Flag::compiler(Scope::Host, &default, word)),
            );
        }
    }
    if package.is_cross() {
        let triple = package.target.replace("riscv64gc-", "riscv64-");
        flags.push(Flag::compiler(
            Scope::Both,
            &Origin::new("cargo's target"),
            format!("--target={triple}"),
        ));
    }
    flags
}

pub fn define_name(flag: &Flag) -> Option<&str> {
    flag.value_of("-D")?.split(['=', '(']).next()
}

pub fn llvm_option(flag: &Flag) -> Option<&str> {
    match &flag.kind {
        Kind::Llvm(option) | Kind::LinkerLlvm(option) => Some(option),
        _ => None,
    }
}

fn llvm_name(flag: &Flag) -> Option<&str> {
    llvm_option(flag)?.split('=').next()
}

/// The LLVM options among `flags`, each once. They are global to a process, so one cannot have two values.
pub fn merge_llvm_options<'a>(flags: impl IntoIterator<Item = &'a Flag>) -> Result<Vec<Flag>> {
    fn value(flag: &Flag) -> &str {
        match llvm_option(flag).and_then(|option| option.split_once('=')) {
            None | Some((_, "true")) => "1",
            Some((_, "false")) => "0",
            Some((_, value)) => value,
        }
    }
    let mut merged: Vec<Flag> = Vec::new();
    for flag in flags {
        let Some(name) = llvm_name(flag) else {
            continue;
        };
        match merged.iter().find(|old| llvm_name(old) == Some(name)) {
            None => merged.push(flag.clone()),
            Some(old) if value(old) == value(flag) => {}
            Some(old) => {
                let place = |flag: &Flag| {
                    format!("{}: {}", flag.origin, llvm_option(flag).unwrap_or_default())
                };
                return Err(Error::new(format!("the LLVM option `{name}` has two values"))
                    .at(place(old))
                    .at(place(flag))
                    .help("LLVM options are global to a compile or a device link: keep one value, or build the files as separate units"));
            }
        }
    }
    Ok(merged)
}

/// The words that the compile itself takes.
pub fn compile_words(flags: &[Flag]) -> Vec<String> {
    flags
        .iter()
        .filter(|flag| matches!(flag.kind, Kind::Compiler(_) | Kind::Llvm(_)))
        .flat_map(Flag::words)
        .collect()
}

/// Where a compile with these flags finds the project's headers.
pub fn search(flags: &[Flag], survey: &CompilerProbe) -> Search {
    let values = |option: &str| -> Vec<String> {
        flags
            .iter()
            .filter_map(|flag| flag.value_of(option))
            .map(str::to_owned)
            .collect()
    };
    let mut search = Search {
        quoted_dirs: values("-iquote"),
        dirs: values("-I"),
        forced: values("-include"),
    };
    search
        .dirs
        .retain(|dir| !is_system(&format!("{dir}/"), &survey.system_includes));
    search
}

/// Keeps this checkout's and this profile's paths out of the output, so that it can be shared.
pub fn path_mapping(words: &[String], package: &Package) -> Vec<String> {
    let mut mapping = Vec::new();
    if words
        .iter()
        .any(|word| word.starts_with("-g") || word.contains("coverage"))
    {
        mapping.push("-ffile-compilation-dir=.".into());
    }
    let maps = [&package.dir, &package.out_dir]
        .into_iter()
        .zip(prefix_maps(package));
    mapping.extend(
        maps.filter(|(dir, _)| words.iter().any(|word| word.contains(dir.as_str())))
            .map(|(_, map)| map),
    );
    mapping
}

/// `OUT_DIR` is often inside the package, and the last match wins.
pub fn prefix_maps(package: &Package) -> [String; 2] {
    [
        format!("-ffile-prefix-map={}/=", package.dir),
        format!("-ffile-prefix-map={}=OUT_DIR", package.out_dir),
    ]
}
