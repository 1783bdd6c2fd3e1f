//! Refuses settings that are each valid but cannot go together.

use super::flags::Kind;
use super::resolved::Config;
use super::settings::{Given, Lto, Origin, Output, Settings, origin_if};
use crate::base::error::{Error, Result};

/// `settings` are those that `config` came from. They say where each thing was set.
pub fn check(config: &Config, settings: &Settings) -> Result<()> {
    let export = origin_if(&settings.export, true);
    if !config.bindings {
        refuse(
            config.bindings_snapshot.as_ref().map(|path| &path.origin),
            "there are no bindings to keep a snapshot of",
            "set `bindings = true`",
        )?;
    }
    if !config.rdc {
        check_without_rdc(config, settings)?;
    }
    if config.hip_sources().next().is_none() {
        refuse(
            export.or(first_origin(&settings.import)),
            "this unit has no HIP source to link",
            "add one",
        )?;
    }
    for name in &settings.link_libs {
        if !is_library_name(&name.value) {
            return Err(Error::new("this is not the name of a library")
                .at(&name.origin)
                .help("for librocblas.so, write \"rocblas\""));
        }
    }
    if config.package.links.is_none() {
        refuse(
            export,
            "`export` needs a `links` name, by which dependents import it",
            "add `links = \"NAME\"` under [package]",
        )?;
    }
    match config.output {
        Output::Module => check_module(config, settings),
        Output::Static => refuse(
            origin_if(&settings.code_objects, true),
            "`code-objects` applies to modules only",
            "set `output = \"module\"`",
        ),
    }
}

fn check_without_rdc(config: &Config, settings: &Settings) -> Result<()> {
    let cure = "set `rdc = true`";
    refuse(
        origin_if(&settings.export, true),
        "only RDC device code can be exported",
        cure,
    )?;
    refuse(
        first_origin(&settings.import),
        "`import` needs a device link to join",
        cure,
    )?;
    refuse(
        origin_if(&settings.lto, Lto::Thin),
        "`lto` applies to RDC device links only",
        cure,
    )?;
    let linker_option = config
        .all_flags()
        .find(|flag| matches!(flag.kind, Kind::LinkerLlvm(_)));
    refuse(
        linker_option.map(|flag| &flag.origin),
        "without RDC the linker gets finished code, and would ignore this LLVM option",
        "give it as `mllvm`, which reaches the compile, or set `rdc = true`",
    )
}

fn check_module(config: &Config, settings: &Settings) -> Result<()> {
    let cure = "put it in a unit with `output = \"static\"`";
    refuse(
        origin_if(&settings.export, true),
        "a module cannot export device code",
        cure,
    )?;
    refuse(
        first_origin(&settings.openmp_sources),
        "a module cannot hold OpenMP code",
        cure,
    )?;
    refuse(
        first_origin(&settings.link_libs),
        "a module links no libraries",
        cure,
    )?;
    let import_with_state = config.imports.iter().find(|import| import.value.has_state);
    refuse(
        import_with_state.map(|import| &import.origin),
        "a module would get its own copy of this import's device variables",
        "use `output = \"static\"`, where each variable has one copy",
    )
}

/// Fails if the setting was given. `given_at` is `None` if it was not.
fn refuse(given_at: Option<&Origin>, message: &str, cure: &str) -> Result<()> {
    match given_at {
        Some(origin) => Err(Error::new(message).at(origin).help(cure)),
        None => Ok(()),
    }
}

fn first_origin(list: &[Given]) -> Option<&Origin> {
    list.first().map(|given| &given.origin)
}

fn is_library_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed)
}
