//! Makes a [`Config`]. This file decides which setting, flag or variable wins, except for the
//! list of archs, which `archs` chooses.

use camino::{Utf8Path, Utf8PathBuf};

use super::archs::{self, Arch, ArchFlags};
use super::cache::CacheSettings;
use super::flags::{Scope, Sorted};
use super::overrides::Override;
use super::package::Package;
use super::resolved::Config;
use super::settings::{Given, Output, Settings, origin_if};
use super::sources::{self, Language, Source};
use super::{combinations, imports, include, named_headers, setting_flags, variables};
use crate::base::env::Env;
use crate::base::error::{Error, Result};

pub fn check_name(name: &Given) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.value.is_empty() || !name.value.chars().all(is_allowed) {
        return Err(Error::new(format!("`{}` cannot name a unit", name.value))
            .at(&name.origin)
            .help("use letters, digits, `_` and `-`, such as \"kernels\""));
    }
    Ok(())
}

impl Config {
    pub fn resolve(
        settings: &Settings,
        name: &str,
        package: &Package,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let imports = imports::find(&settings.import, &package.name, env)?;
        let include = include::search_path(settings, &imports, package, env, warnings)?;
        let mut flags = setting_flags::flags_from_settings(settings, &include, package)?;
        let environment_flags = variables::flags(env)?;
        let (mut sorted, arch_flags) = sort_flags(settings, &environment_flags, &package.dir)?;
        flags.append(&mut sorted.flags);
        warnings.append(&mut sorted.warnings);

        let found = sources::discover(settings, package, warnings)?;
        let requested_archs = archs::choose(settings, &arch_flags, env, warnings)?;
        let mut overrides = Vec::new();
        for given in &settings.overrides {
            overrides.push(Override::resolve(given, &found.sources, package, warnings)?);
        }

        // A flag, such as `--offload-compress`, wins over the key that means the same.
        let rdc = sorted.rdc.or(settings.rdc.clone());
        let compress = sorted.compress.or(settings.compress.clone());
        let output = settings.output();
        let cxx_library = match output {
            Output::Static => env.get("CXXSTDLIB")?,
            Output::Module => None,
        };
        let mut arch_specific = Vec::new();
        for name in &settings.arch_specific {
            arch_specific.push(name.value.clone());
        }
        let cache_parent = match package.target_dir() {
            Some(dir) => dir.to_owned(),
            None => package.work_dir(),
        };

        let mut config = Self {
            name: name.to_owned(),
            package: package.clone(),
            rdc: uses_rdc(rdc, settings, &found.sources),
            offered_include: include::offered(settings, &include, &found.sources),
            sources: found.sources,
            searched_dirs: found.searched_dirs,
            requested_archs,
            output,
            code_objects: is_on(&settings.code_objects),
            bindings: is_on(&settings.bindings),
            bindings_snapshot: settings.bindings_snapshot.clone(),
            compress: origin_if(&compress, true).cloned(),
            // Either the variable or the key can turn it off.
            precompile: env.switch("HIP_BUILD_PRECOMPILE")?.unwrap_or(true)
                && origin_if(&settings.precompile, false).is_none(),
            precompile_headers: Vec::new(),
            export: is_on(&settings.export),
            imports,
            flags,
            overrides,
            link_libs: settings.link_libs.clone(),
            cxx_library,
            arch_specific,
            launcher: variables::launcher(env)?,
            response_files: response_files(settings, &environment_flags, &package.dir),
            cache: CacheSettings::locate(env, &cache_parent)?,
        };
        config.precompile_headers = named_headers::find(&settings.precompile_headers, &config)?;
        combinations::check(&config, settings)?;
        Ok(config)
    }
}

/// The archs alone, for a build script that asks before it compiles.
pub fn resolve_archs(settings: &Settings, package_dir: &Utf8Path, env: &Env) -> Result<Vec<Arch>> {
    let (_, arch_flags) = sort_flags(settings, &variables::flags(env)?, package_dir)?;
    archs::choose(settings, &arch_flags, env, &mut Vec::new())
}

/// Sorts the project's flags and then the environment's, which therefore win. The archs that each
/// names are kept apart, because the environment's replace the project's.
fn sort_flags(
    settings: &Settings,
    environment_flags: &[Given],
    package_dir: &Utf8Path,
) -> Result<(Sorted, ArchFlags)> {
    let mut sorted = Sorted::default();
    sorted.add_tuning(&settings.tuning, package_dir)?;
    sorted.add_linker_options(&settings.offload_linker)?;
    let project = std::mem::take(&mut sorted.archs);
    sorted.add(environment_flags, &Scope::Both, package_dir)?;
    let environment = std::mem::take(&mut sorted.archs);
    let arch_flags = ArchFlags {
        project,
        environment,
    };
    Ok((sorted, arch_flags))
}

fn is_on(setting: &Option<Given<bool>>) -> bool {
    origin_if(setting, true).is_some()
}

fn uses_rdc(requested: Option<Given<bool>>, settings: &Settings, sources: &[Source]) -> bool {
    let hip_sources = sources
        .iter()
        .filter(|source| source.language == Language::Hip);
    // A module is one code object per arch, which takes a link as soon as there are two sources.
    if settings.output() == Output::Module && hip_sources.count() > 1 {
        return true;
    }
    match requested {
        Some(rdc) => rdc.value,
        None => is_on(&settings.export),
    }
}

/// The files that flags of the form `@FILE` name.
fn response_files(
    settings: &Settings,
    environment_flags: &[Given],
    package_dir: &Utf8Path,
) -> Vec<Utf8PathBuf> {
    let mut lists = Vec::new();
    for entry in &settings.overrides {
        lists.extend(entry.tuning.flag_lists());
    }
    lists.extend(settings.tuning.flag_lists());
    lists.push(environment_flags);

    let mut files = Vec::new();
    for word in lists.into_iter().flatten() {
        if let Some(name) = word.value.strip_prefix('@') {
            files.push(package_dir.join(name));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use crate::base::testing::folder_with;
    use crate::config::testing::resolve;

    #[test]
    fn only_a_static_library_reads_the_cxx_library() {
        let dir = folder_with(&["src/a.hip"]);
        let variables = [("CXXSTDLIB", "c++"), ("HIP_OFFLOAD_ARCH", "gfx90a")];
        let library = |table| resolve(&dir, table, &variables).unwrap().cxx_library;
        assert_eq!(library("").as_deref(), Some("c++"));
        assert_eq!(library("output = 'module'"), None);
    }
}
