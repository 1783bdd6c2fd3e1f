//! The keys of `[package.metadata.hip]`. Parsing, and the suggestion for a misspelt key, both come
//! from the tables here.
//!
//! A new key needs a row here, a field in `settings`, a method in `builder` and a row in
//! docs/settings.md. The builder's tests fail until they agree.

use super::manifest_entry::Entry;
use super::settings::{Given, Lto, Output, OverrideSettings, Settings, Tuning};
use crate::base::error::{Error, Result, nearest};

use Field::{Custom, List, Number, Switch, Text};

/// A key's name, and the field of `S` that holds its value.
type Key<S> = (&'static str, Field<S>);

/// The kind of a field decides the type of the key's value, and how that value merges with what
/// the field already holds.
enum Field<S> {
    /// Strings, which are appended.
    List(fn(&mut S) -> &mut Vec<Given>),
    /// A string, which replaces the old one.
    Text(fn(&mut S) -> &mut Option<Given>),
    /// A boolean, which replaces the old one.
    Switch(fn(&mut S) -> &mut Option<Given<bool>>),
    /// A whole number, which replaces the old one.
    Number(fn(&mut S) -> &mut Option<Given<u32>>),
    /// A function that reads the value and merges it.
    Custom(fn(&Entry<'_>, &mut S) -> Result<()>),
}

/// The keys of the main table, besides [`TUNING_KEYS`].
const UNIT_KEYS: &[Key<Settings>] = &[
    ("name", Text(|s| &mut s.name)),
    ("sources", Custom(merge_sources)),
    ("exclude", List(|s| &mut s.exclude)),
    ("host-sources", List(|s| &mut s.host_sources)),
    ("openmp-sources", List(|s| &mut s.openmp_sources)),
    ("extra-inputs", List(|s| &mut s.extra_inputs)),
    ("archs", List(|s| &mut s.archs)),
    ("optional-archs", List(|s| &mut s.optional_archs)),
    ("supported-archs", List(|s| &mut s.supported_archs)),
    ("rdc", Switch(|s| &mut s.rdc)),
    ("output", Custom(merge_output)),
    ("code-objects", Switch(|s| &mut s.code_objects)),
    ("bindings", Switch(|s| &mut s.bindings)),
    ("bindings-snapshot", Text(|s| &mut s.bindings_snapshot)),
    ("bindings-constants", List(|s| &mut s.bindings_constants)),
    ("bindings-derive", List(|s| &mut s.bindings_derive)),
    ("bindings-types", Custom(merge_bindings_types)),
    (
        "bindings-typed-pointers",
        Switch(|s| &mut s.bindings_typed_pointers),
    ),
    ("include", List(|s| &mut s.include)),
    ("include-from", List(|s| &mut s.include_from)),
    ("force-include", List(|s| &mut s.force_include)),
    ("offload-linker", List(|s| &mut s.offload_linker)),
    ("link-libs", List(|s| &mut s.link_libs)),
    ("link-search", List(|s| &mut s.link_search)),
    ("device-libs", List(|s| &mut s.device_libs)),
    ("device-crates", List(|s| &mut s.device_crates)),
    ("std", Text(|s| &mut s.std)),
    ("c-std", Text(|s| &mut s.c_std)),
    ("debug", Switch(|s| &mut s.debug)),
    ("lto", Custom(merge_lto)),
    ("uniform-block", Switch(|s| &mut s.uniform_block)),
    ("wavefront-size", Number(|s| &mut s.wavefront_size)),
    (
        "code-object-version",
        Number(|s| &mut s.code_object_version),
    ),
    ("compress", Switch(|s| &mut s.compress)),
    ("precompile", Custom(merge_precompile)),
    ("export", Switch(|s| &mut s.export)),
    ("import", List(|s| &mut s.import)),
    ("arch-specific", List(|s| &mut s.arch_specific)),
    ("override", Custom(merge_overrides)),
    (REQUIRED_FEATURES, List(|s| &mut s.required_features)),
    // `conditional` applies these, after all the others.
    (FEATURES, Custom(|_, _| Ok(()))),
    (PROFILE, Custom(|_, _| Ok(()))),
];

pub const REQUIRED_FEATURES: &str = "required-features";
pub const FEATURES: &str = "features";
pub const PROFILE: &str = "profile";

/// The keys of an override, besides [`TUNING_KEYS`].
const OVERRIDE_KEYS: &[Key<OverrideSettings>] = &[
    ("files", List(|s| &mut s.files)),
    ("archs", List(|s| &mut s.archs)),
];

/// The keys that both the main table and an override take.
const TUNING_KEYS: &[Key<Tuning>] = &[
    ("defines", Custom(merge_defines)),
    ("flags", List(|s| &mut s.flags)),
    ("device-flags", List(|s| &mut s.device_flags)),
    ("host-flags", List(|s| &mut s.host_flags)),
    ("mllvm", List(|s| &mut s.mllvm)),
    ("opt-level", Custom(merge_opt_level)),
];

/// Reads a table of a unit's keys into `settings`.
pub fn merge_unit(table: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    settings.empty_lists.extend(empty_lists(table)?);
    merge_table(table, UNIT_KEYS, settings, |s| &mut s.tuning)
}

/// Reads a table that takes `own_keys` and the tuning keys. `tuning` finds where the latter go.
fn merge_table<S>(
    table: &Entry<'_>,
    own_keys: &[Key<S>],
    settings: &mut S,
    tuning: fn(&mut S) -> &mut Tuning,
) -> Result<()> {
    for entry in table.entries()? {
        if let Some(field) = field_of(entry.key, own_keys) {
            field.merge(&entry, settings)?;
        } else if let Some(field) = field_of(entry.key, TUNING_KEYS) {
            field.merge(&entry, tuning(settings))?;
        } else {
            let suggestion = nearest(entry.key, valid_names(own_keys)).unwrap_or_default();
            return Err(Error::new(format!("unknown key `{}`", entry.key))
                .at(entry.key_origin())
                .help(format!("the nearest valid key is `{suggestion}`")));
        }
    }
    Ok(())
}

fn empty_lists(table: &Entry<'_>) -> Result<Vec<Given>> {
    let entries = table.entries()?.into_iter().filter(Entry::is_empty_list);
    let keys = entries.map(|entry| entry.origin().gives(entry.key.to_owned()));
    Ok(keys.collect())
}

fn field_of<'a, S>(wanted: &str, keys: &'a [Key<S>]) -> Option<&'a Field<S>> {
    let (_, field) = keys.iter().find(|(name, _)| *name == wanted)?;
    Some(field)
}

fn valid_names<S>(own_keys: &[Key<S>]) -> Vec<&'static str> {
    let own = own_keys.iter().map(|(name, _)| *name);
    let tuning = TUNING_KEYS.iter().map(|(name, _)| *name);
    own.chain(tuning).collect()
}

/// Every key of the main table.
#[cfg(test)]
pub fn unit_key_names() -> Vec<&'static str> {
    valid_names(UNIT_KEYS)
}

/// Every key of an override.
#[cfg(test)]
pub fn override_key_names() -> Vec<&'static str> {
    valid_names(OVERRIDE_KEYS)
}

impl<S> Field<S> {
    fn merge(&self, entry: &Entry<'_>, settings: &mut S) -> Result<()> {
        match self {
            List(field) => field(settings).extend(entry.strings()?),
            Text(field) => *field(settings) = Some(entry.string()?),
            Switch(field) => *field(settings) = Some(entry.boolean()?),
            Number(field) => *field(settings) = Some(entry.number()?),
            Custom(merge) => merge(entry, settings)?,
        }
        Ok(())
    }
}

fn merge_sources(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    settings.globs.extend(entry.strings()?);
    settings.keep_default_sources = false;
    Ok(())
}

fn merge_output(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    let choices = [
        ("static", Output::Static),
        ("module", Output::Module),
        ("modules", Output::Modules),
    ];
    settings.output = Some(entry.choice(&choices)?);
    Ok(())
}

fn merge_lto(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    settings.lto = Some(entry.choice(&[("full", Lto::Full), ("thin", Lto::Thin)])?);
    Ok(())
}

fn merge_precompile(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    if entry.is_list() {
        settings.precompile_headers.extend(entry.strings()?);
    } else if let Ok(switch) = entry.boolean() {
        settings.precompile = Some(switch);
    } else {
        return Err(entry.expected("true, false or a list of headers, such as [\"src/common.h\"]"));
    }
    Ok(())
}

fn merge_overrides(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    for table in entry.items("a list of tables, written [[package.metadata.hip.override]]")? {
        let mut new = OverrideSettings::new(table.origin());
        new.empty_lists = empty_lists(&table)?;
        merge_table(&table, OVERRIDE_KEYS, &mut new, |s| &mut s.tuning)?;
        settings.overrides.push(new);
    }
    Ok(())
}

fn merge_bindings_types(entry: &Entry<'_>, settings: &mut Settings) -> Result<()> {
    for mapping in entry.entries()? {
        let name = mapping.origin().gives(mapping.key.to_owned());
        settings.bindings_types.push((name, mapping.string()?));
    }
    Ok(())
}

fn merge_defines(entry: &Entry<'_>, tuning: &mut Tuning) -> Result<()> {
    for define in entry.entries()? {
        let name = define.origin().gives(define.key.to_owned());
        match (define.boolean(), define.string_or_number()) {
            (Ok(switch), _) if switch.value => tuning.define(name),
            (Ok(_), _) => tuning.undefine(name),
            (_, Ok(Given { value, origin })) => {
                tuning.define(origin.gives(format!("{}={value}", define.key)));
            }
            _ => return Err(define.expected("a string, a whole number, true or false")),
        }
    }
    Ok(())
}

fn merge_opt_level(entry: &Entry<'_>, tuning: &mut Tuning) -> Result<()> {
    tuning.opt_level = Some(entry.string_or_number()?);
    Ok(())
}
