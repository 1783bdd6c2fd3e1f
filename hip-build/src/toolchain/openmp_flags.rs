//! Spells the flags of an OpenMP source, whose host and device passes are one call of clang.

use super::{Toolchain, flags, pass_flags, tools};
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::sources::{Language, Source};
use crate::config::target_id::TargetId;
use crate::graph::command::{Arg, Command};

pub struct Call {
    /// `flags`, each for its side.
    pub args: Vec<Arg>,
    /// The value of `-x`.
    pub language: &'static str,
    pub flags: Vec<Flag>,
    pub device_flags: Vec<Flag>,
}

impl Call {
    pub fn of(config: &Config, archs: &[TargetId], source: &Source) -> Result<Self> {
        let device_flags = device_flags(config, archs, source)?;
        let host_flags = pass_flags::for_pass(config, Some(source), None)?;
        let mut sided = by_side(&host_flags, &device_flags);
        let mut language = "c++";
        if source.language == Language::OpenMpC {
            language = "c";
            sided
                .retain(|(_, flag)| !matches!(&flag.kind, Kind::Standard(it) if it.contains("++")));
            let standard = pass_flags::c_standard(config);
            sided.splice(0..0, standard.map(|flag| (Side::Both, flag)));
        }
        Ok(Self {
            args: sided
                .iter()
                .flat_map(|(side, flag)| args_for(*side, flag))
                .collect(),
            language,
            flags: sided.into_iter().map(|(_, flag)| flag).collect(),
            device_flags,
        })
    }
}

/// The start of every OpenMP command.
pub fn driver(toolchain: &Toolchain, archs: &[TargetId]) -> Command {
    let mut command = toolchain.command();
    command.args(["-fopenmp", tools::ALLOW_UNUSED_FLAGS]);
    for arch in archs {
        command.arg(format!("--offload-arch={arch}"));
    }
    command
}

/// One call serves every arch, so all must have the same flags.
fn device_flags(config: &Config, archs: &[TargetId], source: &Source) -> Result<Vec<Flag>> {
    let first = pass_flags::for_pass(config, Some(source), archs.first())?;
    for arch in archs.iter().skip(1) {
        let other = pass_flags::for_pass(config, Some(source), Some(arch))?;
        let kinds = other.iter().map(|flag| &flag.kind);
        if !kinds.eq(first.iter().map(|flag| &flag.kind)) {
            let message = format!(
                "{} is OpenMP, where one clang call serves all archs, but their flags differ",
                source.label
            );
            return Err(Error::new(message).help(
                "limit the per-arch override to HIP sources with `files`, or build the OpenMP \
                 sources as a separate unit",
            ));
        }
    }
    Ok(first)
}

/// The passes of one call that a flag is for.
#[derive(Clone, Copy)]
enum Side {
    Both,
    Host,
    Device,
}

fn by_side(host_flags: &[Flag], device_flags: &[Flag]) -> Vec<(Side, Flag)> {
    let is_shared_with = |list: &[Flag], flag: &Flag| {
        flag.scope == Scope::Both && list.iter().any(|other| other.kind == flag.kind)
    };
    let mut flags = Vec::new();
    for flag in host_flags {
        if is_shared_with(device_flags, flag) {
            flags.push((Side::Both, flag.clone()));
        } else {
            flags.push((Side::Host, flag.clone()));
        }
    }
    for flag in device_flags {
        if flag.is_for_compile() && !is_shared_with(host_flags, flag) {
            flags.push((Side::Device, flag.clone()));
        }
    }
    flags
}

fn args_for(side: Side, flag: &Flag) -> Vec<Arg> {
    let mut args: Vec<Arg> = match side {
        Side::Both => return flags::args(flag),
        Side::Host => vec!["-Xarch_host".into()],
        Side::Device => vec!["-Xarch_device".into()],
    };
    // The selector applies to one word, so an option and its value are joined.
    match &flag.kind {
        Kind::Llvm(option) => args.push(format!("-mllvm={option}").into()),
        Kind::Other(words) => args.push(words.concat().into()),
        _ => args.extend(flags::args(&Flag {
            has_separate_value: false,
            ..flag.clone()
        })),
    }
    args
}
