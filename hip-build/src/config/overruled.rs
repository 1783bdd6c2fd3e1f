//! Settles keys and flags that give one thing two values.
//!
//! Clang takes the last of two flags, and the keys' flags come first. That stands when the last one
//! has the higher [rank](super::settings::Rank). When the first has, as a method called after
//! `from_manifest` does, the last gives way. Between equals, the user is told which one is lost.

use super::flags::{Flag, Kind, Scope, WavefrontSize};
use super::settings::{Given, Lto, Origin, Settings};

/// What a key or a flag decides.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Topic {
    Macro(String),
    Standard,
    OptLevel,
    DebugInfo,
    Lto,
    UniformBlock,
    WavefrontSize,
    CodeObjectVersion,
}

impl Topic {
    fn name(&self) -> String {
        match self {
            Self::Macro(name) => return format!("the macro `{name}`"),
            Self::Standard => "`std`",
            Self::OptLevel => "`opt-level`",
            Self::DebugInfo => "`debug`",
            Self::Lto => "`lto`",
            Self::UniformBlock => "`uniform-block`",
            Self::WavefrontSize => "`wavefront-size`",
            Self::CodeObjectVersion => "`code-object-version`",
        }
        .to_owned()
    }

    /// Whether host code can have a value of its own.
    fn is_per_pass(&self) -> bool {
        matches!(self, Self::Macro(_) | Self::OptLevel | Self::DebugInfo)
    }
}

const UNDEFINED: &str = "undefined";

struct Choice {
    topic: Topic,
    /// As a message shows it.
    value: String,
    /// `None` once it has given way in every pass.
    scope: Option<Scope>,
    origin: Origin,
    /// The index of its flag. A key that only restates the default has none.
    flag: Option<usize>,
}

/// Settles the unit's flags, which include those that its keys stand for.
pub fn settle_unit(flags: &mut Vec<Flag>, settings: &Settings, warnings: &mut Vec<String>) {
    settle(flags, keys_without_flags(settings), warnings);
}

pub fn settle_override(flags: &mut Vec<Flag>, warnings: &mut Vec<String>) {
    settle(flags, Vec::new(), warnings);
}

/// The value of a key such as `rdc`, whose flag was taken out of the list. `key` may be an earlier
/// flag.
pub fn settle_switch(
    name: &str,
    key: &Option<Given<bool>>,
    flag: Option<Given<bool>>,
    warnings: &mut Vec<String>,
) -> Option<Given<bool>> {
    let (Some(key), Some(flag)) = (key, &flag) else {
        return flag.or(key.clone());
    };
    if key.origin.outranks(&flag.origin) {
        return Some(key.clone());
    }
    if key.value != flag.value && !flag.origin.outranks(&key.origin) {
        let [lost, kept] = [key, flag].map(|given| (given.value.to_string(), &given.origin));
        warnings.push(two_values(&format!("`{name}`"), lost, kept));
    }
    Some(flag.clone())
}

fn settle(flags: &mut Vec<Flag>, mut choices: Vec<Choice>, warnings: &mut Vec<String>) {
    for (index, flag) in flags.iter().enumerate() {
        choices.extend(meaning(flag).map(|(topic, value)| Choice {
            topic,
            value,
            scope: Some(flag.scope.clone()),
            origin: flag.origin.clone(),
            flag: Some(index),
        }));
    }
    let mut rest = &mut choices[..];
    while let Some((first, later)) = rest.split_first_mut() {
        warnings.extend(contest(first, later));
        rest = later;
    }
    for choice in choices.into_iter().rev() {
        match (choice.flag, choice.scope) {
            (Some(index), Some(scope)) => flags[index].scope = scope,
            (Some(index), None) => drop(flags.remove(index)),
            (None, _) => {}
        }
    }
}

/// Has the later choices of lower rank give way to `first`. Returns a warning if another leaves
/// `first` with no effect. One for fewer passes is a refinement, and is left alone.
fn contest(first: &Choice, later: &mut [Choice]) -> Option<String> {
    // `-UN -DN=2` is the usual way to replace a macro.
    let scope = first.scope.as_ref().filter(|_| first.value != UNDEFINED)?;
    for other in later.iter_mut().filter(|other| other.topic == first.topic) {
        let Some(other_scope) = other.scope.clone().filter(|it| covers(it, scope)) else {
            continue;
        };
        if first.origin.outranks(&other.origin) {
            if other.value == first.value {
                continue;
            }
            if let Some(rest) = without(&other_scope, scope, &first.topic) {
                other.scope = rest;
                continue;
            }
        }
        if other.value == first.value || other.origin.outranks(&first.origin) {
            return None;
        }
        let [lost, kept] = [first, other].map(|choice| (choice.value.clone(), &choice.origin));
        return Some(two_values(&first.topic.name(), lost, kept));
    }
    None
}

fn covers(wide: &Scope, narrow: &Scope) -> bool {
    wide == narrow
        || matches!(
            (wide, narrow),
            (Scope::Both, _) | (Scope::Device, Scope::Arch(_))
        )
}

/// The passes of `wide`, if any, that `narrow` leaves to it. `None` if no scope names just those.
fn without(wide: &Scope, narrow: &Scope, topic: &Topic) -> Option<Option<Scope>> {
    match narrow {
        _ if wide == narrow => Some(None),
        Scope::Device => Some(topic.is_per_pass().then_some(Scope::Host)),
        Scope::Host => Some(Some(Scope::Device)),
        _ => None,
    }
}

fn two_values(topic: &str, lost: (String, &Origin), kept: (String, &Origin)) -> String {
    let ((lost, lost_at), (kept, kept_at)) = (lost, kept);
    format!("{topic} is both {lost} ({lost_at}) and {kept} ({kept_at}), which wins: remove one")
}

fn keys_without_flags(settings: &Settings) -> Vec<Choice> {
    fn origin_of<T>(key: &Option<Given<T>>, is_default: fn(&T) -> bool) -> Option<Origin> {
        let key = key.as_ref().filter(|key| is_default(&key.value))?;
        Some(key.origin.clone())
    }
    let debug = origin_of(&settings.debug, |is_on| !is_on);
    let lto = origin_of(&settings.lto, |lto| *lto == Lto::Full);
    let uniform_block = origin_of(&settings.uniform_block, |is_on| *is_on);
    let mut choices = Vec::new();
    for (topic, value, origin) in [
        (Topic::DebugInfo, "false", debug),
        (Topic::Lto, "full", lto),
        (Topic::UniformBlock, "true", uniform_block),
    ] {
        choices.extend(origin.map(|origin| Choice {
            topic,
            value: value.to_owned(),
            scope: Some(Scope::Device),
            origin,
            flag: None,
        }));
    }
    choices
}

fn meaning(flag: &Flag) -> Option<(Topic, String)> {
    if let Some(name) = flag.other_value("-U") {
        return Some((Topic::Macro(name.to_owned()), UNDEFINED.to_owned()));
    }
    let (topic, value) = match &flag.kind {
        Kind::Define(definition) => {
            let value = definition.split_once('=').map_or("1", |(_, value)| value);
            let name = flag.define_name()?.to_owned();
            return Some((Topic::Macro(name), format!("`{value}`")));
        }
        Kind::Standard(standard) => (Topic::Standard, standard.as_str()),
        Kind::OptLevel(level) if level.is_empty() => (Topic::OptLevel, "1"),
        Kind::OptLevel(level) => (Topic::OptLevel, level.as_str()),
        Kind::DebugInfo => (Topic::DebugInfo, "true"),
        Kind::DeviceLto(mode) => (Topic::Lto, mode.as_deref().unwrap_or("full")),
        Kind::NoUniformBlock => (Topic::UniformBlock, "false"),
        Kind::WavefrontSize(WavefrontSize::Lanes32) => (Topic::WavefrontSize, "32"),
        Kind::WavefrontSize(WavefrontSize::Lanes64) => (Topic::WavefrontSize, "64"),
        Kind::CodeObjectVersion(version) => (Topic::CodeObjectVersion, version.as_str()),
        _ => match flag.other_words().first()?.as_str() {
            "-g0" | "-ggdb0" => (Topic::DebugInfo, "false"),
            "-g1" | "-g2" | "-g3" | "-gline-tables-only" => (Topic::DebugInfo, "true"),
            "-ggdb" | "-ggdb1" | "-ggdb2" | "-ggdb3" => (Topic::DebugInfo, "true"),
            "--debug" | "-gfull" | "-glldb" | "-gmlt" => (Topic::DebugInfo, "true"),
            "-gdwarf" | "-gdwarf-2" | "-gdwarf-3" | "-gdwarf-4" | "-gdwarf-5" => {
                (Topic::DebugInfo, "true")
            }
            "-fno-offload-lto" => (Topic::Lto, "off"),
            "-foffload-uniform-block" => (Topic::UniformBlock, "true"),
            _ => return None,
        },
    };
    Some((topic, value.to_owned()))
}

#[cfg(test)]
mod tests {
    use crate::config::testing::{assert_quiet, assert_warns, warnings};

    #[test]
    fn a_key_that_a_flag_leaves_with_no_effect_is_named() {
        for (key, flag, start) in [
            ("rdc = false", "-fgpu-rdc", "`rdc` is both false"),
            ("compress = true", "--no-offload-compress", "`compress`"),
            ("std = 'c++17'", "-std=c++20", "`std` is both c++17"),
            ("std = 'c++17'", "--std=c++20", "`std` is both c++17"),
            ("debug = false", "-gdwarf-4", "`debug` is both false"),
            ("defines = { N = 1 }", "--define-macro=N=2", "the macro `N`"),
            ("opt-level = 2", "--optimize=1", "`opt-level` is both 2"),
            ("opt-level = 2", "-O1", "`opt-level` is both 2"),
            ("debug = true", "-g0", "`debug` is both true"),
            ("debug = false", "-gline-tables-only", "`debug`"),
            ("lto = 'thin'", "-foffload-lto", "`lto` is both thin"),
            ("lto = 'full'", "-foffload-lto=thin", "`lto` is both full"),
            ("uniform-block = true", "-fno-offload-uniform-block", "`uni"),
            ("uniform-block = false", "-foffload-uniform-block", "`uni"),
            ("wavefront-size = 32", "-mwavefrontsize64", "`wavefront"),
            ("code-object-version = 5", "-mcode-object-version=4", "`cod"),
            ("defines = { N = 1 }", "-DN=2", "the macro `N` is both `1`"),
            ("defines = { N = 1 }", "-UN", "the macro `N` is both `1`"),
        ] {
            let rdc = if key.starts_with("lto") {
                "rdc = true"
            } else {
                ""
            };
            let text = assert_warns(&format!("{key}\nflags = ['{flag}']\n{rdc}"), start);
            assert!(
                text.ends_with("hip.flags), which wins: remove one"),
                "{text}"
            );

            let table = format!("{key}\n{rdc}");
            assert_eq!(warnings(&table, &[("HIPFLAGS", flag)]), [""; 0]);
        }
    }

    #[test]
    fn so_is_a_flag_that_another_of_its_rank_overrules() {
        assert_warns("flags = ['-DN=1', '-D', 'N=2']", "the macro `N`");
        assert_warns("flags = ['-fgpu-rdc', '-fno-gpu-rdc']", "`rdc` is both");
        assert_warns("override = [{ opt-level = 1, flags = ['-O2'] }]", "`opt");
        assert_eq!(warnings("", &[("HIPFLAGS", "-DN=1 -DN=2")]).len(), 1);
    }

    #[test]
    fn agreeing_refining_and_overriding_are_quiet() {
        for table in [
            "defines = { N = 1 }\nflags = ['-DN']",
            "flags = ['-UN', '-DN=2']",
            "rdc = true\nstd = 'c++20'\nflags = ['-fgpu-rdc', '-std=c++20']",
            "debug = true\nflags = ['-gline-tables-only']",
            "debug = false\nopt-level = 2\nhost-flags = ['-g', '-O1']",
            "flags = ['-O1']\ndevice-flags = ['-O2', '-Xarch_gfx90a', '-O3']",
            "defines = { N = 1 }\noverride = [{ defines = { N = 2 } }, { flags = ['-DN=3'] }]",
        ] {
            assert_quiet(table);
        }
        let both = [("HIPFLAGS", "-O1"), ("HIPCC_COMPILE_FLAGS_APPEND", "-O2")];
        assert_eq!(warnings("", &both), [""; 0]);
    }
}
