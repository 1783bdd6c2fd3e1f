//! Joins the builder, the manifest and the environment. This is the only place where precedence is decided.

pub mod archs;
pub mod export;
pub mod flags;
pub mod gpus;
pub mod manifest;
mod named_headers;
pub mod package;
mod setting_flags;
#[warn(missing_docs)]
pub mod settings;
pub mod sources;
pub mod target_id;

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use self::archs::{Arch, ArchFlags};
use self::export::Export;
use self::flags::{Flag, Kind, Scope, Sorted};
use self::package::Package;
use self::settings::{Given, Lto, Origin, Output, OverrideSettings, Settings, origin_if};
use self::sources::{Selector, Source, Sources};
use self::target_id::{TargetId, split_lists};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::words;

const FLAG_VARIABLES: [&str; 2] = ["HIPFLAGS", "HIPCC_COMPILE_FLAGS_APPEND"];

pub struct Config {
    pub name: String,
    pub package: Package,
    pub sources: Sources,
    pub archs: Vec<Arch>,
    /// Device code is compiled to bitcode and linked per arch.
    pub rdc: bool,
    pub output: Output,
    pub code_objects: bool,
    pub bindings: bool,
    pub bindings_snapshot: Option<Given>,
    pub compress: Option<Origin>,
    pub precompile: bool,
    /// The headers that may be precompiled though they define functions, with links resolved.
    pub precompile_headers: Vec<Given<Utf8PathBuf>>,
    pub export: bool,
    /// Every unit whose device code joins the link, however deep, each once.
    pub imports: Vec<Given<Export>>,
    include: Vec<Utf8PathBuf>,
    names_include: bool,
    /// For every file, in the order clang gets them.
    pub flags: Vec<Flag>,
    pub overrides: Vec<Override>,
    pub link_libs: Vec<Given>,
    pub arch_specific: Vec<String>,
    /// A program, with its arguments, that wraps compile steps.
    pub launcher: Vec<String>,
    /// Files of flags that were read.
    pub response_files: Vec<Utf8PathBuf>,
}

pub struct Override {
    /// The labels of the sources it applies to, or `None` for all.
    files: Option<BTreeSet<String>>,
    archs: Vec<Given>,
    pub flags: Vec<Flag>,
}

impl Override {
    /// Without a source, only an override for every file applies. Without an arch, the pass is the host's.
    pub fn applies(&self, source: Option<&Source>, arch: Option<&TargetId>) -> bool {
        self.files
            .as_ref()
            .is_none_or(|files| source.is_some_and(|source| files.contains(&source.label)))
            && (self.archs.is_empty()
                || arch.is_some_and(|arch| {
                    self.archs
                        .iter()
                        .any(|pattern| arch.matches(&pattern.value))
                }))
    }

    pub fn is_per_arch(&self) -> bool {
        !self.archs.is_empty()
    }
}

/// Whether this build compiles nothing, as on docs.rs.
pub fn skip_requested(env: &Env) -> Result<bool> {
    Ok(env.switch("HIP_BUILD_SKIP")?.unwrap_or(false) | env.get("DOCS_RS")?.is_some())
}

pub fn check_name(name: &Given) -> Result<()> {
    if !name.value.is_empty()
        && name
            .value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    {
        return Ok(());
    }
    Err(Error::new(format!("`{}` cannot name a unit", name.value))
        .at(&name.origin)
        .help("use letters, digits, `_` and `-`, such as \"kernels\""))
}

impl Config {
    pub fn resolve(
        settings: &Settings,
        name: &str,
        package: &Package,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut sorted = Sorted::default();
        let imports = export::imported(&settings.import, env)?;
        let include = include_dirs(settings, &imports, package, env, warnings)?;
        sorted.flags = setting_flags::flags_from_settings(settings, &include, package)?;
        sorted.add_tuning(&settings.tuning, &package.dir)?;
        sorted.add_linker_options(&settings.offload_linker)?;
        let project_archs = std::mem::take(&mut sorted.archs);
        let environment_flags = environment_flags(env)?;
        sorted.add(&environment_flags, &Scope::Both, &package.dir)?;
        warnings.append(&mut sorted.warnings);

        let sources = sources::discover(settings, package, warnings)?;
        let arch_flags = ArchFlags {
            project: project_archs,
            environment: sorted.archs,
        };
        let output = settings.output();
        let rdc = sorted.rdc.or(settings.rdc.clone());
        let export = origin_if(&settings.export, true).is_some();
        let tunings = settings
            .overrides
            .iter()
            .map(|given| &given.tuning)
            .chain([&settings.tuning]);
        let words = tunings
            .flat_map(|tuning| [&tuning.flags, &tuning.device_flags, &tuning.host_flags])
            .flatten();
        let mut config = Self {
            name: name.to_owned(),
            archs: archs::choose(settings, &arch_flags, env, warnings)?,
            // A module is one code object per arch, which takes a link as soon as there are two sources.
            rdc: rdc.as_ref().map_or(export, |rdc| rdc.value)
                || (output == Output::Module && sources.hip.len() > 1),
            output,
            code_objects: origin_if(&settings.code_objects, true).is_some(),
            bindings: origin_if(&settings.bindings, true).is_some(),
            bindings_snapshot: settings.bindings_snapshot.clone(),
            compress: origin_if(&sorted.compress.or(settings.compress.clone()), true).cloned(),
            precompile: env.switch("HIP_BUILD_PRECOMPILE")?.unwrap_or(true)
                && origin_if(&settings.precompile, false).is_none(),
            precompile_headers: Vec::new(),
            export,
            imports,
            include: include.into_iter().map(|dir| dir.value).collect(),
            names_include: !settings.include.is_empty(),
            flags: sorted.flags,
            overrides: settings
                .overrides
                .iter()
                .map(|given| resolve_override(given, &sources, package, warnings))
                .collect::<Result<_>>()?,
            link_libs: settings.link_libs.clone(),
            arch_specific: settings
                .arch_specific
                .iter()
                .map(|name| name.value.clone())
                .collect(),
            launcher: launcher(env)?,
            response_files: words
                .chain(&environment_flags)
                .filter_map(|word| Some(package.dir.join(word.value.strip_prefix('@')?)))
                .collect(),
            sources,
            package: package.clone(),
        };
        config.precompile_headers = named_headers::find(&settings.precompile_headers, &config)?;
        config.check_combinations(settings)?;
        Ok(config)
    }

    pub fn all_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .chain(self.overrides.iter().flat_map(|entry| &entry.flags))
    }

    /// The include path for dependents. An exporter that names no folders offers those of its sources.
    pub fn offered_include(&self) -> Vec<Utf8PathBuf> {
        let beside_sources = self
            .sources
            .hip
            .iter()
            .filter(|_| self.export && !self.names_include)
            .filter_map(|source| source.path.parent());
        beside_sources
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(Utf8Path::to_owned)
            .chain(self.include.iter().cloned())
            .collect()
    }

    fn check_combinations(&self, settings: &Settings) -> Result<()> {
        let refuse = |origin: Option<&Origin>, message: &str, cure: &str| match origin {
            Some(origin) => Err(Error::new(message).at(origin).help(cure)),
            None => Ok(()),
        };
        let export = origin_if(&settings.export, true);
        refuse(
            self.bindings_snapshot
                .as_ref()
                .filter(|_| !self.bindings)
                .map(|path| &path.origin),
            "there are no bindings to keep a snapshot of",
            "set `bindings = true`",
        )?;
        if !self.rdc {
            let cure = "set `rdc = true`";
            refuse(export, "only RDC device code can be exported", cure)?;
            refuse(
                settings.import.first().map(|name| &name.origin),
                "`import` needs a device link to join",
                cure,
            )?;
            refuse(
                origin_if(&settings.lto, Lto::Thin),
                "`lto` applies to RDC device links only",
                cure,
            )?;
            refuse(
                self.all_flags()
                    .find(|flag| matches!(flag.kind, Kind::LinkerLlvm(_)))
                    .map(|flag| &flag.origin),
                "without RDC the linker gets finished code, and would ignore this LLVM option",
                "give it as `mllvm`, which reaches the compile, or set `rdc = true`",
            )?;
        }
        if self.sources.hip.is_empty() {
            refuse(
                export.or(settings.import.first().map(|name| &name.origin)),
                "this unit has no HIP source to link",
                "add one",
            )?;
        }
        let is_library_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c))
        };
        refuse(
            settings
                .link_libs
                .iter()
                .find(|name| !is_library_name(&name.value) || name.value.starts_with('-'))
                .map(|name| &name.origin),
            "this is not the name of a library",
            "for librocblas.so, write \"rocblas\"",
        )?;
        if self.package.links.is_none() {
            refuse(
                export,
                "`export` needs a `links` name, by which dependents import it",
                "add `links = \"NAME\"` under [package]",
            )?;
        }
        if self.output == Output::Module {
            let cure = "put it in a unit with `output = \"static\"`";
            refuse(export, "a module cannot export device code", cure)?;
            refuse(
                settings.openmp_sources.first().map(|given| &given.origin),
                "a module cannot hold OpenMP code",
                cure,
            )?;
            refuse(
                settings.link_libs.first().map(|given| &given.origin),
                "a module links no libraries",
                cure,
            )?;
            refuse(
                self.imports
                    .iter()
                    .find(|import| import.value.has_state)
                    .map(|import| &import.origin),
                "a module would get its own copy of this import's device variables",
                "use `output = \"static\"`, where each variable has one copy",
            )
        } else {
            refuse(
                origin_if(&settings.code_objects, true),
                "`code-objects` applies to modules only",
                "set `output = \"module\"`",
            )
        }
    }
}

/// The archs alone, for a build script that asks before it compiles.
pub fn resolve_archs(settings: &Settings, package_dir: &Utf8Path, env: &Env) -> Result<Vec<Arch>> {
    let mut sorted = Sorted::default();
    sorted.add_tuning(&settings.tuning, package_dir)?;
    let project = std::mem::take(&mut sorted.archs);
    sorted.add(&environment_flags(env)?, &Scope::Both, package_dir)?;
    archs::choose(
        settings,
        &ArchFlags {
            project,
            environment: sorted.archs,
        },
        env,
        &mut Vec::new(),
    )
}

fn split_variable(env: &Env, name: &str) -> Result<Vec<String>> {
    words::split(&env.get(name)?.unwrap_or_default()).ok_or_else(|| {
        Error::new(format!("{name} has an unclosed quote")).help("quote it as you would in a shell")
    })
}

fn environment_flags(env: &Env) -> Result<Vec<Given>> {
    let mut flags = Vec::new();
    for name in FLAG_VARIABLES {
        flags.extend(
            split_variable(env, name)?
                .into_iter()
                .map(|word| Origin::new(name).gives(word)),
        );
    }
    Ok(flags)
}

fn launcher(env: &Env) -> Result<Vec<String>> {
    let mut launcher = split_variable(env, "HIP_BUILD_LAUNCHER")?;
    match launcher.first().map(String::as_str) {
        Some("off") => return Ok(Vec::new()),
        Some(program) => {
            let missing = || {
                Error::new(format!(
                    "HIP_BUILD_LAUNCHER names `{program}`, which is not a program"
                ))
                .help("correct it, or unset it")
            };
            launcher[0] = env.find_program(program).ok_or_else(missing)?.into_string();
        }
        // `cargo hip` may stand in for the user's wrapper, and then names it in the second variable.
        None => {
            for name in ["RUSTC_WRAPPER", "CARGO_HIP_RUSTC_WRAPPER"] {
                let wrapper = env
                    .undeclared(name)?
                    .and_then(|wrapper| env.find_program(&wrapper));
                if let Some(wrapper) =
                    wrapper.filter(|path| matches!(path.file_stem(), Some("sccache" | "ccache")))
                {
                    launcher = vec![wrapper.into_string()];
                }
            }
        }
    }
    Ok(launcher)
}

fn include_dirs(
    settings: &Settings,
    imports: &[Given<Export>],
    package: &Package,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Vec<Given<Utf8PathBuf>>> {
    let mut dirs = Vec::new();
    for given in &settings.include {
        let dir: Utf8PathBuf = package.dir.join(&given.value).components().collect();
        if !dir.is_dir() {
            warnings.push(format!(
                "the include folder {dir} ({}) does not exist",
                given.origin
            ));
        }
        dirs.push(given.origin.gives(dir));
    }
    for links in &settings.include_from {
        let list = env.undeclared(&format!("{}INCLUDE", export::variable_prefix(&links.value)))?.ok_or_else(|| {
            Error::new(format!("no dependency with `links = \"{}\"` offers an include path", links.value))
                .at(&links.origin)
                .help("it must be a direct entry of [dependencies], and its build script must print `cargo::metadata=include=…`")
        })?;
        dirs.extend(
            list.split(':')
                .filter(|dir| !dir.is_empty())
                .map(|dir| links.origin.gives(Utf8PathBuf::from(dir))),
        );
    }
    for import in imports {
        dirs.extend(
            import
                .value
                .include
                .iter()
                .map(|dir| import.origin.gives(dir.clone())),
        );
    }
    let mut seen = BTreeSet::new();
    dirs.retain(|dir| seen.insert(dir.value.clone()));
    Ok(dirs)
}

fn resolve_override(
    given: &OverrideSettings,
    sources: &Sources,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Override> {
    let mut sorted = Sorted::default();
    sorted.add_tuning(&given.tuning, &package.dir)?;
    warnings.append(&mut sorted.warnings);
    let unit_wide = sorted.archs.first().map(|arch| &arch.origin).or(sorted
        .rdc
        .as_ref()
        .or(sorted.compress.as_ref())
        .map(|flag| &flag.origin));
    if let Some(origin) = unit_wide {
        return Err(Error::new(
            "this flag applies to a whole unit, so it cannot be in an override",
        )
        .at(origin)
        .help("move it to `flags`"));
    }
    let archs = split_lists(&given.archs);
    for pattern in archs
        .iter()
        .filter(|pattern| !pattern.value.contains(['*', '?', '[']))
    {
        TargetId::parse(pattern)?;
    }
    if let Some(flag) = sorted
        .flags
        .iter()
        .find(|flag| flag.scope == Scope::Host && !archs.is_empty())
    {
        return Err(Error::new(
            "a host flag cannot depend on the arch, since there is one host compile",
        )
        .at(&flag.origin)
        .help("put it in an override without `archs`"));
    }
    let mut files = BTreeSet::new();
    for pattern in &given.files {
        let selector = Selector::new(pattern, package)?;
        let mut matching = sources
            .hip
            .iter()
            .chain(&sources.openmp)
            .filter(|source| selector.matches(&source.path))
            .peekable();
        if matching.peek().is_none() {
            return Err(Error::new(format!(
                "the override's `{}` matches none of this unit's sources",
                pattern.value
            ))
            .at(&pattern.origin)
            .at(&given.origin)
            .help("paths are relative to the folder that holds Cargo.toml"));
        }
        files.extend(matching.map(|source| source.label.clone()));
    }
    Ok(Override {
        files: (!given.files.is_empty()).then_some(files),
        archs,
        flags: sorted.flags,
    })
}
