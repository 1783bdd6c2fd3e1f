//! Refuses settings that are each valid but cannot go together.

use super::flags::Kind;
use super::resolved::Config;
use super::settings::{Given, Lto, Origin, Output, Settings, origin_if};
use crate::base::error::{Error, Result};

/// `settings` are those that `config` came from. Errors take their origins from them.
pub fn check(config: &Config, settings: &Settings) -> Result<()> {
    let export = origin_if(&settings.export, true);
    if !config.bindings {
        refuse(
            config.bindings_snapshot.as_ref().map(|path| &path.origin),
            "there are no bindings to keep a snapshot of",
            "set `bindings = true`",
        )?;
        let types = settings.bindings_types.iter().map(|(name, _)| name);
        let mut entries = (settings.bindings_constants.iter())
            .chain(&settings.bindings_derive)
            .chain(types);
        let typed_pointers = origin_if(&settings.bindings_typed_pointers, true);
        refuse(
            entries.next().map(|it| &it.origin).or(typed_pointers),
            "there are no bindings for this setting to change",
            "set `bindings = true`",
        )?;
    }
    if !config.rdc {
        check_without_rdc(config, settings)?;
    }
    if config.hip_sources().next().is_none() {
        refuse(
            origin_if(&settings.output, Output::Modules),
            "this unit has no HIP source to make a module of",
            "add one, or use `output = \"module\"`",
        )?;
    }
    if let Some(standard) = config.c_std.as_ref().filter(|it| it.value.contains("++")) {
        refuse(
            Some(&standard.origin),
            "this is a standard of C++, and `c-std` is for C",
            "write one such as \"c11\", or give it as `std`",
        )?;
    }
    if config.hip_sources().next().is_none() && !config.has_other_device_code() {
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
                .help("for librocblas.so, write \"rocblas\"")
                .help("for lib/libx.a, write \"static=x\", and add \"lib\" to `link-search`"));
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
        Output::Module | Output::Modules => check_module(config, settings),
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
        first_origin(&settings.device_libs),
        "`device-libs` needs a device link to join",
        cure,
    )?;
    refuse(
        first_origin(&settings.device_crates),
        "`device-crates` needs a device link to join",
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
        first_origin(&settings.host_sources),
        "a module cannot hold host code",
        cure,
    )?;
    refuse(
        first_origin(&settings.link_libs).or(first_origin(&settings.link_search)),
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

fn is_library_name(entry: &str) -> bool {
    let name = match entry.split_once('=') {
        Some(("static" | "dylib", name)) => name,
        _ => entry,
    };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use crate::base::testing::folder_with;
    use crate::config::export::{self, Export};
    use crate::config::testing::resolve;

    /// The error for a table, if any. The package can import `code`, and `data`, which has device
    /// variables. `links` is its own `links` name, or empty.
    fn error(table: &str, links: &str) -> Option<String> {
        let dir = folder_with(&["src/a.hip", "b.c"]);
        let write_export = |id: &str, has_state| {
            let export = Export {
                id: id.into(),
                has_state,
                ..Export::default()
            };
            std::fs::write(dir.join(id), export::encode([&export].into_iter())).unwrap();
            dir.join(id).into_string()
        };
        let variables = [
            ("HIP_OFFLOAD_ARCH", "gfx90a"),
            ("CARGO_MANIFEST_LINKS", links),
            ("DEP_CODE_HIP_EXPORT_UNIT", &write_export("code", false)),
            ("DEP_DATA_HIP_EXPORT_UNIT", &write_export("data", true)),
        ];
        let error = resolve(&dir, table, &variables).err()?;
        Some(error.to_string())
    }

    /// `setting` must be refused beside `refused_with`, at its own line and with a cure. It must be
    /// accepted beside `accepted_with`.
    #[track_caller]
    fn check(setting: &str, refused_with: &str, accepted_with: &str, message: &str) {
        let text = error(&format!("{setting}\n{refused_with}"), "app").expect("an error");
        assert!(text.contains(message), "{text}");
        assert!(text.contains("\n  --> Cargo.toml:2:"), "{text}");
        assert!(text.contains("\n  help: "), "{text}");
        assert_eq!(error(&format!("{setting}\n{accepted_with}"), "app"), None);
    }

    #[test]
    fn some_settings_need_rdc() {
        for (setting, message) in [
            ("export = true", "only RDC device code"),
            ("import = ['code']", "needs a device link"),
            ("lto = 'thin'", "RDC device links only"),
            ("offload-linker = ['-mllvm=-x']", "would ignore"),
        ] {
            check(setting, "rdc = false", "rdc = true", message);
        }
    }

    #[test]
    fn some_settings_need_a_static_library() {
        let module = "rdc = true\noutput = 'module'";
        for (setting, message) in [
            ("export = true", "a module cannot export"),
            ("openmp-sources = ['b.c']", "a module cannot hold OpenMP"),
            ("link-libs = ['rocblas']", "a module links no libraries"),
            ("import = ['data']", "its own copy"),
        ] {
            check(setting, module, "rdc = true", message);
        }
        assert_eq!(error(&format!("{module}\nimport = ['code']"), ""), None);
    }

    #[test]
    fn exporting_and_importing_need_a_hip_source() {
        let with_hip = "rdc = true\nopenmp-sources = ['b.c']";
        let without_hip = format!("{with_hip}\nexclude = ['src']");
        for setting in ["export = true", "import = ['code']"] {
            check(setting, &without_hip, with_hip, "no HIP source");
        }
    }

    #[test]
    fn a_setting_that_refines_another_needs_it() {
        let module = "output = 'module'";
        check("code-objects = true", "", module, "modules only");
        let snapshot = "bindings-snapshot = 'a.rs'";
        check(snapshot, "", "bindings = true", "no bindings");
        for setting in [
            "bindings-constants = ['A']",
            "bindings-derive = ['A']",
            "bindings-types = { a = 'A' }",
            "bindings-typed-pointers = true",
        ] {
            check(setting, "", "bindings = true", "no bindings");
        }
        let text = error("export = true", "").unwrap();
        assert!(text.starts_with("`export` needs a `links` name"), "{text}");
    }

    #[test]
    fn a_library_is_given_by_its_name() {
        for name in [
            "",
            "-lrocblas",
            "lib/librocblas.so",
            "static=",
            "framework=m",
        ] {
            let text = error(&format!("link-libs = ['{name}']"), "").expect(name);
            assert!(text.contains("not the name of a library"), "{text}");
        }
        assert_eq!(
            error("link-libs = ['stdc++', 'z-1.2', 'static=m']", ""),
            None
        );
    }
}
