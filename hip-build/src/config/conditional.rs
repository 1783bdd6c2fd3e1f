//! Applies the tables for a profile and for features, after the main table.
//!
//! The profile's comes first. The features' follow in an order that does not depend on the file's,
//! which `cargo publish` may change: each after those that it enables, and otherwise by name.

use super::features::{self, Features, Profile};
use super::keys::{self, FEATURES, PROFILE, REQUIRED_FEATURES};
use super::language::List;
use super::manifest_entry::Entry;
use super::settings::{Given, Rank, Settings};
use crate::base::env::Env;
use crate::base::error::{Error, Result};

pub fn apply(
    main: &Entry<'_>,
    features: &Features,
    env: &Env,
    settings: &mut Settings,
) -> Result<()> {
    for table in tables(main, PROFILE, "dev")? {
        let profile = Profile::named(&name_of(&table))?;
        if profile == Profile::of_build(env)? {
            let earlier = ArchCounts::of(settings);
            merge(table.with_rank(Rank::Table(0)), settings)?;
            earlier.give_way(profile, settings);
        } else {
            note_dormant(&table, settings)?;
        }
    }

    let mut active = Vec::new();
    for table in tables(main, FEATURES, "NAME")? {
        features.check(&name_of(&table))?;
        if features::is_on(table.key, env)? {
            active.push(table);
        } else {
            note_dormant(&table, settings)?;
        }
    }
    active.sort_by_key(|table| (features.enabled_by(table.key).len(), table.key));
    for (index, table) in active.iter().enumerate() {
        let enabled = features.enabled_by(table.key);
        for rival in active[..index]
            .iter()
            .filter(|it| !enabled.contains(it.key))
        {
            settings.disagreements.extend(disagreements(rival, table));
        }
        merge(table.clone().with_rank(Rank::Table(index + 1)), settings)?;
    }
    Ok(())
}

/// How many archs were listed before a profile's settings.
pub struct ArchCounts {
    required: usize,
    optional: usize,
}

impl ArchCounts {
    pub fn of(settings: &Settings) -> Self {
        Self {
            required: settings.archs.len(),
            optional: settings.optional_archs.len(),
        }
    }

    /// The dev profile is where fewer archs are wanted, so there `archs` replaces those.
    pub fn give_way(self, profile: Profile, settings: &mut Settings) {
        if profile == Profile::Dev && settings.archs.len() > self.required {
            let replaced = settings.archs.drain(..self.required);
            settings.dormant_archs.extend(replaced);
            let replaced = settings.optional_archs.drain(..self.optional);
            settings.dormant_archs.extend(replaced);
        }
    }
}

/// The tables under `key`. `example` is the name of one, for the error.
fn tables<'a>(main: &Entry<'a>, key: &str, example: &str) -> Result<Vec<Entry<'a>>> {
    let Some(parent) = main.get(key) else {
        return Ok(Vec::new());
    };
    let shape = format!("a table of settings, written [package.metadata.hip.{key}.{example}]");
    let tables = parent.entries().map_err(|_| parent.expected(&shape))?;
    for table in &tables {
        if !table.is_table() {
            return Err(table.expected(&shape));
        }
        let mut nested = [FEATURES, PROFILE, REQUIRED_FEATURES].into_iter();
        if let Some(entry) = nested.find_map(|key| table.get(key)) {
            let message = format!("`{}` cannot depend on a feature or a profile", entry.key);
            return Err(Error::new(message)
                .at(entry.key_origin())
                .help("move it to [package.metadata.hip]"));
        }
    }
    Ok(tables)
}

fn name_of(table: &Entry<'_>) -> Given {
    table.key_origin().gives(table.key.to_owned())
}

/// Its `sources` add to the default ones too, and an empty list adds nothing.
fn merge(table: Entry<'_>, settings: &mut Settings) -> Result<()> {
    let (keeps_defaults, empty_lists) = (settings.keep_default_sources, settings.empty_lists.len());
    keys::merge_unit(&table, settings)?;
    settings.keep_default_sources = keeps_defaults;
    settings.empty_lists.truncate(empty_lists);
    Ok(())
}

/// Checks a table that does not apply, and keeps what the main table may refer to.
fn note_dormant(table: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    let mut own = Settings::default();
    keys::merge_unit(table, &mut own)?;
    for (list, entries) in [
        (List::Hip, own.globs),
        (List::Host, own.host_sources),
        (List::OpenMp, own.openmp_sources),
    ] {
        settings
            .dormant_sources
            .extend(entries.into_iter().map(|it| (list, it)));
    }
    let archs = [own.archs, own.optional_archs];
    settings.dormant_archs.extend(archs.concat());
    Ok(())
}

/// A warning for each value or macro that both tables set, and set differently.
fn disagreements(lost: &Entry<'_>, kept: &Entry<'_>) -> Vec<String> {
    let value_of = |entry: &Entry<'_>| match entry.boolean() {
        Ok(switch) => Some(switch.value.to_string()),
        Err(_) => Some(entry.string_or_number().ok()?.value),
    };
    let mut warnings = Vec::new();
    for old in lost.entries().unwrap_or_default() {
        let Some(new) = kept.get(old.key) else {
            continue;
        };
        match (value_of(&old), value_of(&new)) {
            (Some(was), Some(is)) if was != is => warnings.push(format!(
                "`{}` is both {was} ({}) and {is} ({}), which wins: turn one of the features off, \
                 or have the one that should win enable the other",
                old.key,
                old.origin(),
                new.origin()
            )),
            _ => warnings.extend(disagreements(&old, &new)),
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use crate::base::testing::folder_with;
    use crate::config::testing::resolve_with_warnings;
    use crate::toolchain::{flags, pass_flags};

    const FEATURES: &str = "\n[features]\na = []\nb = []\na-b = ['dep:hidden', 'b']\na_b = []\n\
        [dependencies]\nhidden = { optional = true }\n\
        [target.'cfg(unix)'.build-dependencies]\nimplied = { optional = true }";

    /// The archs, the sources and the macros, and then the warnings.
    fn outcome(table: &str, features: &str, profile: &str) -> (String, Vec<String>) {
        let dir = folder_with(&["src/a.hip", "more/b.hip", "more/c.hip", "more/h.c"]);
        let variables = [("CARGO_CFG_FEATURE", features), ("PROFILE", profile)];
        let (table, mut warnings) = (format!("{table}{FEATURES}"), Vec::new());
        let config = resolve_with_warnings(&dir, &table, &variables, &mut warnings).unwrap();
        let mut words: Vec<String> = Vec::new();
        words.extend(config.requested_archs.iter().map(|it| it.id.to_string()));
        words.extend(config.sources.iter().map(|it| it.label.clone()));
        let host = pass_flags::for_pass(&config, None, None).unwrap();
        let defines = host.iter().filter(|flag| flag.definition().is_some());
        words.extend(defines.flat_map(flags::words));
        (words.join(" "), warnings)
    }

    #[track_caller]
    fn quiet(table: &str, features: &str, profile: &str) -> String {
        let (words, warnings) = outcome(table, features, profile);
        assert_eq!(warnings, [""; 0]);
        words
    }

    #[test]
    fn lists_add_and_values_replace_except_for_the_dev_profiles_archs() {
        let table = "archs = ['gfx90a']\noptional-archs = ['gfx950']\nflags = ['-DN=1', '-DM']\n\
            override = [{ archs = ['gfx942'], flags = ['-g'] }]\n\
            profile.dev = { archs = ['gfx1100'], defines.N = 2 }\n\
            profile.release.archs = ['gfx942']\n\
            features.a = { archs = ['gfx908'], sources = ['more/b.hip'], \
            defines = { N = 3, M = false } }";
        assert_eq!(quiet(table, "", "debug"), "gfx1100 src/a.hip -DN=2 -DM");
        assert_eq!(
            quiet(table, "", "release"),
            "gfx90a gfx942 gfx950 src/a.hip -DN=1 -DM"
        );
        assert_eq!(
            quiet(table, "a", "debug"),
            "gfx1100 gfx908 src/a.hip more/b.hip -DN=3"
        );
    }

    #[test]
    fn a_feature_wins_over_those_that_it_enables_and_other_clashes_are_named() {
        let table = "features = { a.defines.N = 1, a-b.defines.N = 3, b.defines.N = 2 }";
        assert_eq!(quiet(table, "a-b,b", "debug"), "gfx90a src/a.hip -DN=3");
        assert_eq!(quiet(table, "a_b", "debug"), "gfx90a src/a.hip");
        let (words, warnings) = outcome(table, "a,b", "debug");
        assert!(
            words.ends_with("-DN=2") && warnings.len() == 1,
            "{warnings:?}"
        );
        assert!(
            warnings[0].starts_with("`N` is both 1 (Cargo.toml:2:"),
            "{warnings:?}"
        );
    }

    #[test]
    fn an_optional_dependency_is_a_feature_unless_one_names_it_with_dep() {
        let table = |name: &str| format!("features.{name}.defines.N = 1");
        assert!(quiet(&table("implied"), "implied", "debug").ends_with("-DN=1"));
        let error = crate::config::testing::settings(&(table("hidden") + FEATURES)).unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("this package has no feature `hidden`")
        );
    }

    #[test]
    fn the_main_table_may_speak_of_sources_that_a_feature_adds_or_removes() {
        let table = "exclude = ['more', '**/c.hip']\nc-std = 'c11'\n\
            override = [{ files = ['more/b.hip', 'src/a.hip'], flags = ['-g'] }]\n\
            features.a = { sources = ['more'], host-sources = ['more'] }\n\
            features.b.exclude = ['src']";
        assert_eq!(quiet(table, "", "debug"), "gfx90a src/a.hip");
        assert_eq!(quiet(table, "a,b", "debug"), "gfx90a more/b.hip more/h.c");
    }
}
