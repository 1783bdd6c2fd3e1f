//! GPU target IDs, such as `gfx90a:xnack+`.

use std::collections::BTreeMap;
use std::fmt;

use super::arch_hints::{self, suggestion};
use super::settings::Given;
use crate::base::error::{Error, Result};

/// The settings that may follow a processor's name.
pub const FEATURES: [&str; 2] = ["sramecc", "xnack"];
const HOW_TO_WRITE_FEATURES: &str =
    "the features are sramecc and xnack, each once and with a sign: gfx90a:xnack+";
/// For each generic target, the start of the name of each processor that it serves.
const SERVED_BY_GENERIC: [(&str, &[&str]); 6] = [
    (
        "gfx9-generic",
        &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    ),
    ("gfx9-4-generic", &["gfx94", "gfx950"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx12-generic", &["gfx120"]),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    pub processor: String,
    /// Whether each feature that the ID names is on. Code runs with either setting of the others.
    pub features: BTreeMap<String, bool>,
}

impl TargetId {
    pub fn parse(given: &Given) -> Result<Self> {
        let text = given.value.to_ascii_lowercase();
        let invalid = |cure: &str| {
            Error::new(format!("`{}` is not an AMD GPU architecture", given.value))
                .at(&given.origin)
                .help(cure)
        };
        let mut parts = text.split(':');
        let processor = parts.next().unwrap_or_default();
        if let Some((problem, cure)) = arch_hints::refusal(processor) {
            let error = Error::new(format!("`{}` {problem}", given.value));
            return Err(error.at(&given.origin).help(cure));
        }
        if !is_processor_name(processor) {
            return Err(invalid(&suggestion(processor)));
        }
        let mut features = BTreeMap::new();
        for part in parts {
            match part.strip_suffix(['+', '-']) {
                Some(name) if FEATURES.contains(&name) && !features.contains_key(name) => {
                    features.insert(name.to_owned(), part.ends_with('+'));
                }
                _ => return Err(invalid(HOW_TO_WRITE_FEATURES)),
            }
        }
        Ok(Self {
            processor: processor.to_owned(),
            features,
        })
    }

    /// Whether it stands for a family of processors, as `gfx11-generic` does.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// Whether its code is for this processor, whatever the features.
    pub fn serves(&self, processor: &str) -> bool {
        serves(&self.processor, processor)
    }

    /// Whether a GPU that loads this ID's code may also load finished code for the ID `other`.
    pub fn can_load(&self, other: &str) -> bool {
        let mut parts = other.split(':');
        let processor = parts.next().unwrap_or_default();
        let mut features = parts.map(|it| (it.trim_end_matches(['+', '-']), it.ends_with('+')));
        (processor == self.processor || serves(processor, &self.processor))
            && features.all(|(name, is_on)| self.features.get(name) != Some(&!is_on))
    }

    /// Whether code that was compiled for the ID `other` may be linked for this one.
    pub fn can_link(&self, other: &str) -> bool {
        let id = self.to_string();
        let mut parts = other.split(':');
        parts.next() == Some(&self.processor)
            && parts.all(|feature| id.split(':').any(|own| own == feature))
    }

    /// Whether one bundle can hold both. IDs with the same processor must name the same features.
    pub fn can_join(&self, other: &Self) -> bool {
        self.processor != other.processor || self.features.keys().eq(other.features.keys())
    }

    /// Matches a pattern such as `gfx9*` or `gfx90a:xnack+`. A feature that the pattern leaves out
    /// may have any setting.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.to_ascii_lowercase();
        let id = self.to_string();
        let mut parts = pattern.split(':');
        let processor = glob::Pattern::new(parts.next().unwrap_or_default());
        processor.is_ok_and(|processor| processor.matches(&self.processor))
            && parts.all(|feature| id.split(':').any(|own| own == feature))
    }

    pub fn matches_any(&self, patterns: &[Given]) -> bool {
        patterns.iter().any(|pattern| self.matches(&pattern.value))
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, &is_on) in &self.features {
            let sign = if is_on { '+' } else { '-' };
            write!(f, ":{name}{sign}")?;
        }
        Ok(())
    }
}

fn serves(target: &str, processor: &str) -> bool {
    match SERVED_BY_GENERIC.iter().find(|(name, _)| *name == target) {
        Some((_, starts)) => starts.iter().any(|start| processor.starts_with(start)),
        None => target == processor,
    }
}

/// Checks the form only. The compiler is asked later whether it knows the processor.
pub fn is_processor_name(word: &str) -> bool {
    let Some(rest) = word.strip_prefix("gfx") else {
        return false;
    };
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.ends_with(|c: char| c.is_ascii_alphanumeric())
        && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// The cure for a pattern that [`TargetId::matches`] would refuse for every ID.
pub fn pattern_problem(pattern: &str) -> Option<String> {
    let pattern = pattern.to_ascii_lowercase();
    let mut parts = pattern.split(':');
    let processor = parts.next().unwrap_or_default();
    if let Err(error) = glob::Pattern::new(processor) {
        return Some(format!("{}; write a pattern such as gfx9*", error.msg));
    }
    if let Some((_, cure)) = arch_hints::refusal(processor) {
        return Some(cure);
    }
    let could_be_processor = match processor.split_once(['*', '?', '[']) {
        Some((start, _)) => "gfx".starts_with(start) || is_processor_name(&format!("{start}0")),
        None => is_processor_name(processor),
    };
    if !could_be_processor {
        return Some(suggestion(processor));
    }
    let is_feature = |part: &str| {
        let name = part.strip_suffix(['+', '-']);
        name.is_some_and(|name| FEATURES.contains(&name))
    };
    (!parts.all(is_feature)).then(|| HOW_TO_WRITE_FEATURES.to_owned())
}

/// Splits each entry at commas, semicolons and spaces.
pub fn split_lists(lists: &[Given]) -> Vec<Given> {
    let is_separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    let mut words = Vec::new();
    for list in lists {
        for word in list.value.split(is_separator) {
            if !word.is_empty() {
                words.push(list.origin.gives(word.to_owned()));
            }
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};
    use crate::config::settings::Origin;

    fn parse(text: &str) -> Result<TargetId> {
        TargetId::parse(&Origin::new("test").gives(text.to_owned()))
    }

    #[test]
    fn case_and_feature_order_do_not_matter() {
        assert_eq!(
            parse("GFX90A:xnack-:sramecc+").unwrap().to_string(),
            "gfx90a:sramecc+:xnack-"
        );
    }

    #[test]
    fn usual_mistakes_say_what_to_write() {
        for (text, cure) in [
            ("MI250X", "`gfx90a`"),
            ("MI25", "`gfx900`"),
            ("mi-300x", "`gfx942`"),
            ("RX7900XTX", "`gfx1100`"),
            ("gfx94X-dcgpu", "write `gfx942`"),
            ("gfx110X-all", "write `gfx1100,gfx1101,gfx1102,gfx1103`"),
            ("gfx110X-dgpu", "write `gfx1100,gfx1101,gfx1102`"),
            ("gfx120X", "write `gfx1200,gfx1201`"),
            ("gfx950-dcgpu", "write `gfx950`"),
            ("igpu-all", "write `gfx1035,gfx1036,gfx1103,"),
            ("gfx130X-all", "each GPU"),
            ("amdgcnspirv", "is not supported"),
            ("sm_80", "NVIDIA"),
            ("gfx90a:xnack", "with a sign"),
            ("90a", "gfx90a"),
        ] {
            assert!(
                parse(text).unwrap_err().to_string().contains(cure),
                "{text}"
            );
        }
    }

    #[test]
    fn patterns_match_processors_and_named_features() {
        let id = parse("gfx90a:sramecc+:xnack-").unwrap();
        assert!(id.matches("gfx9*") && id.matches("GFX90A") && id.matches("gfx90a:xnack-"));
        assert!(!id.matches("gfx90") && !id.matches("gfx90a:xnack+"));
    }

    #[test]
    fn whatever_parses_is_stable_and_safe_in_a_file_name() {
        for_seeds(|rng| {
            let features = [":xnack+", ":xnack-", ":sramecc+", ":", ""];
            let mut id = format!(
                "gfx9{}",
                text(rng, "09aA-/é").chars().take(3).collect::<String>()
            );
            id.extend((0..2).map(|_| features[rng.usize(..features.len())]));
            if let Ok(parsed) = parse(&id) {
                assert_eq!(parse(&parsed.to_string()).unwrap(), parsed);
                assert!(!parsed.to_string().contains('/') && parsed.matches(&id));
            }
        });
    }
}
