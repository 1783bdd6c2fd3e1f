//! Makes a [`Config`]. This file decides which setting, flag or variable wins, except for the
//! list of archs, which `archs` chooses.
//!
//! From weakest to strongest: the manifest's keys, its flags, each call of the builder, the
//! environment's flags, overrides.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::archs::{self, Arch, ArchFlags, FindGpus};
use super::binding_options::BindingOptions;
use super::cache::CacheSettings;
use super::device_crates::DeviceCrates;
use super::flag_parser::Sorted;
use super::flags::{Flag, Scope};
use super::overrides::Override;
use super::package::Package;
use super::resolved::Config;
use super::settings::{Given, Output, Settings, origin_if};
use super::sources::{self, Language, Source};
use super::{arch_patterns, combinations, file_lists, imports, include, ineffective};
use super::{named_headers, overruled, setting_flags, variables};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::response_file;

/// A unit's name becomes part of file names, so few characters are allowed.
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
        find_gpus: FindGpus<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let imports = imports::find(&settings.import, &package.name, env)?;
        let mut include = include::search_path(settings, &imports, package, env, warnings)?;
        let device_crates = DeviceCrates::find(&settings.device_crates, name, package, env)?;
        include.extend(device_crates.as_ref().map(DeviceCrates::include_dir));
        let environment_flags = variables::flags(env)?;
        let (mut sorted, arch_flags) = sort_flags(settings, &environment_flags, &package.dir)?;
        let flags = unit_flags(settings, &include, &mut sorted, package, warnings)?;

        let mut found = sources::discover(settings, package, warnings)?;
        let searched_dirs = &mut found.searched_dirs;
        let extra_inputs =
            file_lists::extra_inputs(&settings.extra_inputs, package, searched_dirs, warnings)?;
        let device_libs = file_lists::device_libs(&settings.device_libs, package, searched_dirs)?;
        let requested_archs = archs::choose(settings, &arch_flags, env, find_gpus, warnings)?;
        let mut overrides = Vec::new();
        for given in &settings.overrides {
            overrides.push(Override::resolve(given, &found, package, warnings)?);
        }

        let rdc = overruled::settle_switch("rdc", &settings.rdc, sorted.rdc, warnings);
        let compress =
            overruled::settle_switch("compress", &settings.compress, sorted.compress, warnings);
        let output = settings.output();
        if output == Output::Static || is_on(&settings.bindings) {
            package.check_can_link_shared_libraries(env)?;
        }
        let cxx_library = match output {
            Output::Static => package.variable_as_cc_reads_it("CXXSTDLIB", env)?,
            Output::Module | Output::Modules => None,
        };
        let cache_parent = match package.target_dir() {
            Some(dir) => dir.to_owned(),
            None => package.work_dir(),
        };

        let mut config = Self {
            name: name.to_owned(),
            package: package.clone(),
            rdc: uses_rdc(&rdc, settings, &found.sources),
            offered_include: include::offered(settings, &include, &found.sources),
            sources: found.sources,
            extra_inputs,
            searched_dirs: found.searched_dirs,
            requested_archs,
            output,
            code_objects: is_on(&settings.code_objects),
            bindings: is_on(&settings.bindings),
            bindings_snapshot: settings.bindings_snapshot.clone(),
            binding_options: BindingOptions::of(settings)?,
            compress: origin_if(&compress, true).cloned(),
            // Either the variable or the key can turn it off.
            precompile: env.switch("HIP_BUILD_PRECOMPILE")?.unwrap_or(true)
                && origin_if(&settings.precompile, false).is_none(),
            precompile_headers: Vec::new(),
            export: is_on(&settings.export),
            imports,
            flags,
            overrides,
            llvm_lists: BTreeSet::new(),
            c_std: settings.c_std.clone(),
            link_libs: settings.link_libs.clone(),
            link_search: file_lists::link_search(&settings.link_search, package)?,
            device_libs,
            device_crates,
            cxx_library,
            arch_specific: settings.arch_specific.clone(),
            expected_names: sources::meant_for_this_unit(&settings.arch_specific, settings),
            launcher: variables::launcher(env)?,
            response_files: response_files(settings, &environment_flags, &package.dir),
            cache: CacheSettings::locate(env, &cache_parent)?,
        };
        config.precompile_headers = named_headers::find(&settings.precompile_headers, &config)?;
        combinations::check(&config, settings)?;
        ineffective::warn(&config, settings, &rdc, warnings);
        arch_patterns::warn(&config, settings, &arch_flags.project, warnings);
        Ok(config)
    }
}

/// The archs alone, for a build script that asks before it compiles.
pub fn resolve_archs(
    settings: &Settings,
    package_dir: &Utf8Path,
    env: &Env,
    find_gpus: FindGpus<'_>,
) -> Result<Vec<Arch>> {
    let (_, arch_flags) = sort_flags(settings, &variables::flags(env)?, package_dir)?;
    archs::choose(settings, &arch_flags, env, find_gpus, &mut Vec::new())
}

/// The flags for every source: those that keys stand for, and then those taken from `sorted`.
pub(super) fn unit_flags(
    settings: &Settings,
    include: &[Given<Utf8PathBuf>],
    sorted: &mut Sorted,
    package: &Package,
    warnings: &mut Vec<String>,
) -> Result<Vec<Flag>> {
    let mut flags = setting_flags::flags_from_settings(settings, include, package)?;
    flags.append(&mut sorted.flags);
    warnings.append(&mut sorted.warnings);
    for Given { value, origin } in &settings.tuning.undefines {
        flags.retain(|it| it.define_name() != Some(value) || !origin.outranks(&it.origin));
    }
    overruled::settle_unit(&mut flags, settings, warnings);
    Ok(flags)
}

/// Sorts the project's flags and then the environment's, which therefore win. The archs that each
/// names are kept apart, because the environment's replace the project's.
pub(super) fn sort_flags(
    settings: &Settings,
    environment_flags: &[Given],
    package_dir: &Utf8Path,
) -> Result<(Sorted, ArchFlags)> {
    let mut sorted = Sorted::default();
    sorted.add_tuning(&settings.tuning, package_dir)?;
    sorted.add_linker_options(&settings.offload_linker, package_dir)?;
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

fn uses_rdc(requested: &Option<Given<bool>>, settings: &Settings, sources: &[Source]) -> bool {
    let hip_sources = sources
        .iter()
        .filter(|source| source.language == Language::Hip);
    // A module is one code object per arch, which takes a link as soon as there are two sources.
    if settings.output() == Output::Module && hip_sources.count() > 1 {
        return true;
    }
    match requested {
        Some(rdc) => rdc.value,
        None => is_on(&settings.export) || settings.has_other_device_code(),
    }
}

/// The files that flags of the form `@FILE` lead to.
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
    lists.extend([environment_flags, &settings.offload_linker]);

    let mut files = Vec::new();
    for word in lists.into_iter().flatten() {
        // Any error was reported when the flags were sorted.
        let _ = response_file::expand(&word.value, package_dir, &mut files);
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;
    use crate::config::settings::Origin;
    use crate::config::testing::resolve;

    /// Resolves a table for a package with one source, on a machine that has a gfx90a.
    fn try_config(table: &str, variables: &[(&str, &str)]) -> Result<Config> {
        resolve(&folder_with(&["src/a.hip"]), table, variables)
    }

    fn config(table: &str, variables: &[(&str, &str)]) -> Config {
        try_config(table, variables).unwrap()
    }

    #[test]
    fn only_a_static_library_reads_the_cxx_library() {
        let library = |table| config(table, &[("CXXSTDLIB", "c++")]).cxx_library;
        assert_eq!(library("").as_deref(), Some("c++"));
        assert_eq!(library("output = 'module'"), None);
    }

    #[test]
    fn archs_come_from_a_variable_then_hipflags_then_the_project_then_the_machine() {
        let archs = |table, variables: &[_]| -> Vec<String> {
            let archs = config(table, variables).requested_archs;
            archs.iter().map(|arch| arch.id.to_string()).collect()
        };
        let table = "archs = ['gfx90a']\nflags = ['--offload-arch=gfx942']";
        let variables = [
            ("HIPFLAGS", "--offload-arch=gfx1030"),
            ("HCC_AMDGPU_TARGET", "gfx1100"),
        ];
        assert_eq!(archs(table, &variables), ["gfx1100"]);
        assert_eq!(archs(table, &variables[..1]), ["gfx1030"]);
        assert_eq!(archs(table, &[]), ["gfx90a", "gfx942"]);
        assert_eq!(archs("", &[]), ["gfx90a"]);
    }

    #[test]
    fn the_environments_flags_come_after_the_projects() {
        let variables = [
            ("HIPCC_COMPILE_FLAGS_APPEND", "-DN=4"),
            ("HIPFLAGS", "'-DN=3'"),
        ];
        let config = config("flags = ['-DN=2']\ndefines = { N = 1 }", &variables);
        let origins: Vec<String> = config
            .all_flags()
            .map(|flag| flag.origin.to_string())
            .collect();
        let expected = [
            "Cargo.toml:3:17, package.metadata.hip.defines.N",
            "Cargo.toml:2:10, package.metadata.hip.flags",
            "HIPFLAGS",
            "HIPCC_COMPILE_FLAGS_APPEND",
        ];
        assert_eq!(origins, expected);
    }

    #[test]
    fn a_flag_wins_over_its_key_and_hipflags_over_both() {
        let table = "rdc = false\ncompress = false\nflags = ['-fgpu-rdc', '--offload-compress']";
        let on = config(table, &[]);
        assert!(on.rdc && on.compress.is_some());
        let off = config(table, &[("HIPFLAGS", "-fno-gpu-rdc --no-offload-compress")]);
        assert!(!off.rdc && off.compress.is_none());
    }

    #[test]
    fn an_export_or_a_module_of_two_sources_turns_rdc_on() {
        assert!(!config("", &[]).rdc);
        assert!(config("export = true", &[("CARGO_MANIFEST_LINKS", "app")]).rdc);
        assert!(!config("output = 'module'", &[]).rdc);

        let dir = folder_with(&["src/a.hip", "src/b.hip"]);
        let table = "archs = ['gfx90a']\noutput = 'module'";
        assert!(resolve(&dir, table, &[]).unwrap().rdc);
    }

    #[test]
    fn either_the_key_or_the_variable_turns_precompiling_off() {
        for (table, variable, expected) in [
            ("", "", true),
            ("precompile = true", "off", false),
            ("precompile = false", "1", false),
        ] {
            let config = config(table, &[("HIP_BUILD_PRECOMPILE", variable)]);
            assert_eq!(config.precompile, expected, "{table}, {variable}");
        }
    }

    #[test]
    fn an_override_applies_to_its_files_and_to_the_device_passes_of_its_archs() {
        let dir = folder_with(&["src/a.hip", "src/b.hip"]);
        let table = "archs = ['gfx1100', 'gfx90a']\n\
            override = [{ files = ['src/b.*'] }, { archs = ['gfx9*'] }]";
        let config = resolve(&dir, table, &[]).unwrap();
        let [a, b] = [0, 1].map(|index| Some(&config.sources[index]));
        let [gfx1100, gfx90a] = [0, 1].map(|index| Some(&config.requested_archs[index].id));

        let for_file = &config.overrides[0];
        assert!(for_file.applies(b, gfx1100) && for_file.applies(b, None));
        assert!(!for_file.applies(a, gfx1100) && !for_file.applies(None, gfx1100));
        let for_arch = &config.overrides[1];
        assert!(for_arch.applies(a, gfx90a) && for_arch.applies(None, gfx90a));
        assert!(!for_arch.applies(a, gfx1100) && !for_arch.applies(a, None));
    }

    #[test]
    fn a_bad_override_is_refused() {
        for (keys, message) in [
            (
                "files = ['src/b.hip']",
                "matches none of this unit's sources",
            ),
            ("archs = ['sm_80']", "is not an AMD GPU architecture"),
            ("flags = ['-fgpu-rdc']", "applies to a whole unit"),
            ("flags = ['--offload-compress']", "applies to a whole unit"),
            (
                "flags = ['--offload-arch=gfx942']",
                "applies to a whole unit",
            ),
            ("archs = ['gfx9*'], host-flags = ['-g']", "one host compile"),
        ] {
            let result = try_config(&format!("override = [{{ {keys} }}]"), &[]);
            let error = result.err().expect(keys).to_string();
            assert!(error.contains(message), "{error}");
            assert!(error.contains("--> Cargo.toml:2:"), "{error}");
        }
    }

    #[test]
    fn a_bad_variable_is_named_with_a_cure() {
        for (name, value) in [
            ("HIPFLAGS", "-DA='x"),
            ("HIP_BUILD_PRECOMPILE", "maybe"),
            ("HIP_BUILD_LAUNCHER", "no-such-program"),
            ("HIP_OFFLOAD_ARCH", "sm_80"),
        ] {
            let error = try_config("", &[(name, value)]).err().expect(name);
            let text = error.to_string();
            assert!(text.contains(name) && text.contains("help: "), "{text}");
        }
    }

    #[test]
    fn a_static_c_runtime_suits_only_a_unit_that_links_nothing() {
        let features = |list| [("CARGO_CFG_TARGET_FEATURE", list)];
        for table in ["", "output = 'module'\nbindings = true"] {
            let error = try_config(table, &features("crt-static,fxsr")).err();
            assert!(error.unwrap().to_string().contains("`crt-static`"));
            config(table, &features("fxsr"));
        }
        config("output = 'module'", &features("crt-static,fxsr"));
    }

    #[test]
    fn a_units_name_must_suit_a_file_name() {
        let is_valid = |name: &str| check_name(&Origin::new("test").gives(name.into())).is_ok();
        assert!(is_valid("my-kernels_2"));
        assert_eq!(["", "a/b", "a b", ".."].map(is_valid), [false; 4]);
    }
}
