//! Replaces an alias by what it stands for.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::arguments::{CommandLine, move_config};
use super::ask;
use super::configuration::Configuration;
use super::options::CargoOptions;

/// The user can give these another meaning.
const CARGOS_OWN: [(&str, &str); 5] = [
    ("b", "build"),
    ("c", "check"),
    ("d", "doc"),
    ("r", "run"),
    ("t", "test"),
];

/// `None` for what is best left to cargo: a cycle, or options before the verb both inside the alias
/// and outside.
pub fn expand(mut line: CommandLine) -> Option<CommandLine> {
    // Cargo looks aliases up before it reads `--config`.
    let configuration = Configuration::of(&CargoOptions {
        directory: CargoOptions::read(&line.leading).directory,
        ..CargoOptions::default()
    });
    let mut seen = BTreeSet::new();
    while let Some(meaning) = meaning(line.verb_text(), &configuration) {
        if !seen.insert(line.verb) {
            return None;
        }
        let meaning: Vec<OsString> = meaning.into_iter().map(Into::into).collect();
        let mut leading = line.leading;
        line = CommandLine::split(&[meaning, line.rest].concat());
        if !leading.is_empty() && !line.leading.is_empty() {
            return None;
        }
        // Those before an alias count together with those after it.
        move_config(&mut leading, &mut line.rest);
        line.leading.extend(leading);
    }
    Some(line)
}

fn meaning(verb: &str, configuration: &Configuration) -> Option<Vec<String>> {
    let cargos_own = CARGOS_OWN.iter().find(|(name, _)| *name == verb);
    match configuration.words(&["alias", verb]) {
        Some(words) if cargos_own.is_some() || !ask::built_in_verbs().contains(verb) => Some(words),
        _ => cargos_own.map(|(_, verb)| vec![verb.to_string()]),
    }
}
