//! Warns of settings that are valid, but do not do what they seem to.

use super::flags::Scope;
use super::resolved::Config;
use super::settings::{Given, Origin, Output, Settings, macro_name, origin_if};

/// The lists that are not "none" when they are empty, and what they are then.
const UNIT_LISTS: [(&str, &str); 3] = [
    (
        "archs",
        "the archs come from elsewhere, or are this machine's",
    ),
    ("supported-archs", "every arch is allowed"),
    ("precompile", "the default headers are still precompiled"),
];
const OVERRIDE_LISTS: [(&str, &str); 2] = [
    ("files", "the override applies to every source"),
    ("archs", "the override applies to every arch and the host"),
];

/// `rdc` is what the key or a flag asked for.
pub fn warn(
    config: &Config,
    settings: &Settings,
    rdc: &Option<Given<bool>>,
    warnings: &mut Vec<String>,
) {
    warnings.extend_from_slice(&settings.disagreements);
    empty_lists(settings, warnings);
    blank_entries(settings, warnings);
    macro_names(settings, warnings);

    // What the environment or a later call has overruled is no mistake.
    let stands = |origin: &Origin, against: &Origin| !against.outranks(origin);
    if let (true, Some(origin)) = (config.rdc, origin_if(rdc, false)) {
        warnings.push(format!(
            "turning RDC off ({origin}) has no effect, since a module of several sources needs \
             a device link: remove that, or set `output = \"modules\"`"
        ));
    }
    if let (Some(off), Some(header)) = (
        origin_if(&settings.precompile, false),
        settings.precompile_headers.last(),
    ) {
        if stands(&header.origin, off) {
            let Given { value, origin } = header;
            warnings.push(format!(
                "`{value}` ({origin}) is not precompiled, since precompiling is off ({off}): \
                 remove one"
            ));
        }
    }
    let has_c = config.sources.iter().any(|source| source.language.is_c());
    if let (Some(Given { origin, .. }), false) = (&config.c_std, has_c) {
        if settings.dormant_sources.is_empty() {
            warnings.push(format!(
                "`c-std` ({origin}) has no effect, since no source is compiled as C: list the C \
                 files under `host-sources`, or remove it"
            ));
        }
    }
    let output = settings.output.as_ref();
    if let Some(Given { origin: module, .. }) = output.filter(|it| it.value != Output::Static) {
        let host_flags = config.all_flags().filter(|flag| flag.scope == Scope::Host);
        let mut origins = host_flags.map(|flag| &flag.origin);
        if let Some(origin) = origins.find(|it| it.is_project() && stands(it, module)) {
            warnings.push(format!(
                "a host flag ({origin}) has no effect, since a module has no host code: move it \
                 to `flags`, or remove it"
            ));
        }
    }
}

fn empty_lists(settings: &Settings, warnings: &mut Vec<String>) {
    let mut check = |empty: &[Given], lists: &[(&str, &str)], is_filled: &dyn Fn(&str) -> bool| {
        for (key, effect) in lists.iter().filter(|(key, _)| !is_filled(key)) {
            if let Some(Given { origin, .. }) = empty.iter().find(|list| list.value == *key) {
                warnings.push(format!(
                    "`{key}` ({origin}) is empty, so {effect}: fill it, or remove it"
                ));
            }
        }
    };
    check(&settings.empty_lists, &UNIT_LISTS, &|key| match key {
        "archs" => !settings.archs.is_empty() || !settings.optional_archs.is_empty(),
        "supported-archs" => !settings.supported_archs.is_empty(),
        _ => !settings.precompile_headers.is_empty() || settings.precompile.is_some(),
    });
    for entry in &settings.overrides {
        check(&entry.empty_lists, &OVERRIDE_LISTS, &|key| match key {
            "files" => !entry.files.is_empty(),
            _ => !entry.archs.is_empty(),
        });
    }
}

/// These usually come from a variable that a build script found unset.
fn blank_entries(settings: &Settings, warnings: &mut Vec<String>) {
    let mut paths = vec![
        &settings.globs,
        &settings.exclude,
        &settings.host_sources,
        &settings.openmp_sources,
        &settings.extra_inputs,
        &settings.include,
    ];
    let mut archs = vec![
        &settings.archs,
        &settings.optional_archs,
        &settings.supported_archs,
    ];
    for entry in &settings.overrides {
        paths.push(&entry.files);
        archs.push(&entry.archs);
    }
    for Given { value, origin } in paths.into_iter().flatten() {
        if value.is_empty() {
            warnings.push(format!(
                "an empty path ({origin}) stands for the whole package: write `.` if that is meant"
            ));
        }
    }
    for Given { value, origin } in archs.into_iter().flatten() {
        if !value.contains(|c: char| !c.is_whitespace() && c != ',' && c != ';') {
            warnings.push(format!(
                "`{value}` ({origin}) names no arch, and is ignored: fill it, or remove it"
            ));
        }
    }
}

fn macro_names(settings: &Settings, warnings: &mut Vec<String>) {
    let overrides = settings.overrides.iter().map(|entry| &entry.tuning);
    for tuning in overrides.chain([&settings.tuning]) {
        for Given { value, origin } in tuning.defines.iter().chain(&tuning.undefines) {
            // Clang reads `-DA B=1` as `#define A B 1`, and says nothing.
            let name = macro_name(value);
            if name.contains(char::is_whitespace) {
                warnings.push(format!(
                    "`{name}` ({origin}) is not the name of a macro: remove the space"
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::testing::{assert_quiet, assert_warns};

    #[test]
    fn an_empty_list_is_named_where_it_does_not_mean_none() {
        for (table, start) in [
            ("archs = []", "`archs` (Cargo.toml:2:9"),
            ("supported-archs = []", "`supported-archs` ("),
            ("precompile = []", "`precompile` ("),
            ("override = [{ files = [] }]", "`files` ("),
            ("override = [{ archs = [] }]", "`archs` ("),
        ] {
            assert!(assert_warns(table, start).contains("is empty, so"));
        }
        assert_quiet("flags = []\ninclude = []\nexclude = []\ndefines = {}\noverride = []");
        assert_quiet("archs = []\noptional-archs = ['gfx90a']");
    }

    #[test]
    fn so_is_a_blank_or_odd_entry() {
        for (table, start) in [
            ("sources = ['']", "an empty path"),
            ("include = ['']", "an empty path"),
            ("override = [{ files = [''] }]", "an empty path"),
            ("override = [{ archs = [''] }]", "`` (Cargo.toml:2:"),
            ("archs = [' , ']", "` , ` (Cargo.toml:2:"),
            ("defines = { 'A B' = 1 }", "`A B` (Cargo.toml:2:"),
        ] {
            assert_warns(table, start);
        }
        assert_quiet("defines = { 'MAX(a, b)' = 'a > b ? a : b' }");
    }

    #[test]
    fn a_module_names_what_it_cannot_honour() {
        assert_warns("output = 'module'\nrdc = false", "turning RDC off");
        assert_warns("output = 'module'\nhost-flags = ['-g']", "a host flag");
        assert_quiet("output = 'module'\nrdc = false\nsources = ['src/a.hip']");
    }
}
