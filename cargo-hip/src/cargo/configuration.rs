//! Cargo's configuration, which stable cargo cannot be asked for.
//!
//! cargo-config2 finds the files. It knows neither `--config` nor `include`, so they are read here.
//! What cannot be read is passed over: cargo reports it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hip_build::__private::Env;
use toml_edit::{DocumentMut, Item, Value};

use super::options::CargoOptions;

pub struct Configuration {
    /// Those of `--config`. In both lists, the first that has a key counts.
    given: Vec<Document>,
    found: Vec<Document>,
    working_dir: PathBuf,
}

struct Document {
    content: DocumentMut,
    /// Where its relative paths start.
    root: PathBuf,
}

impl Document {
    fn get(&self, key: &[&str]) -> Option<&Item> {
        let top = self.content.as_item();
        key.iter().try_fold(top, |item, part| item.get(part))
    }
}

impl Configuration {
    pub fn of(options: &CargoOptions) -> Self {
        let working_dir = options.working_dir();
        let mut given = Vec::new();
        for setting in options.config.iter().rev() {
            let file = working_dir.join(setting);
            if file.exists() {
                add_file(&file, &mut given, &mut BTreeSet::new());
            } else {
                add_text(
                    setting,
                    &working_dir,
                    &working_dir,
                    &mut given,
                    &mut BTreeSet::new(),
                );
            }
        }
        let mut found = Vec::new();
        for file in cargo_config2::Walk::new(&search_start(options)) {
            add_file(&file, &mut found, &mut BTreeSet::new());
        }
        Self {
            given,
            found,
            working_dir,
        }
    }

    /// The value, and where it starts if it is a relative path.
    fn setting(&self, key: &[&str]) -> Option<(Value, &Path)> {
        let variable = key.join("_").replace('-', "_").to_uppercase();
        let from_variable = || {
            let text = std::env::var(format!("CARGO_{variable}")).ok()?;
            Some((text.into(), self.working_dir.as_path()))
        };
        first_value(&self.given, key)
            .or_else(from_variable)
            .or_else(|| first_value(&self.found, key))
    }

    /// Whether the setting is this word, or the boolean that it spells.
    pub fn is(&self, key: &[&str], word: &str) -> bool {
        self.setting(key).is_some_and(|(value, _)| {
            value.as_str() == Some(word) || value.as_bool().is_some_and(|it| it.to_string() == word)
        })
    }

    pub fn words(&self, key: &[&str]) -> Option<Vec<String>> {
        let (value, _) = self.setting(key)?;
        if let Some(text) = value.as_str() {
            return Some(text.split_whitespace().map(String::from).collect());
        }
        // Cargo joins the arrays of all files, from the least specific.
        let documents = self.given.iter().chain(&self.found).rev();
        let arrays = documents.filter_map(|document| document.get(key)?.as_array());
        let words = arrays.flatten().filter_map(Value::as_str);
        Some(words.map(String::from).collect())
    }

    /// A name with no separator is left for `PATH`.
    pub fn program(&self, key: &[&str]) -> Option<PathBuf> {
        let (value, root) = self.setting(key)?;
        Some(match value.as_str()? {
            path if path.contains('/') => root.join(path),
            name => name.into(),
        })
    }

    fn in_env_table(&self, key: &[&str]) -> Option<(Value, &Path)> {
        let key = [&["env"], key].concat();
        first_value(&self.given, &key).or_else(|| first_value(&self.found, &key))
    }

    fn has_switch(&self, variable: &str, switch: &str) -> bool {
        let value = self.in_env_table(&[variable, switch]);
        value.is_some_and(|(value, _)| value.as_bool() == Some(true))
    }

    /// Whether `[env]` sets the variable even if it has a value.
    pub fn forces(&self, variable: &str) -> bool {
        self.has_switch(variable, "force")
    }

    /// The value that `[env]` has for the variable.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let in_table = self.in_env_table(&[name, "value"]);
        let (value, root) = in_table.or_else(|| self.in_env_table(&[name]))?;
        Some(match self.has_switch(name, "relative") {
            true => root.join(value.as_str()?).into(),
            false => value.as_str()?.into(),
        })
    }

    /// The variables that a build script would get: ours, and those of `[env]`. Of two with one
    /// name, the later counts.
    pub fn script_variables(&self) -> Vec<(String, OsString)> {
        let ours = std::env::vars_os();
        let ours = ours.filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut pairs: Vec<_> = ours.collect();
        let documents = self.given.iter().chain(&self.found);
        let tables = documents.filter_map(|it| it.get(&["env"])?.as_table_like());
        for (name, _) in tables.flat_map(|table| table.iter()) {
            if self.forces(name) || std::env::var_os(name).is_none() {
                pairs.extend(self.variable(name).map(|value| (name.to_owned(), value)));
            }
        }
        pairs
    }
}

/// As [`Configuration::script_variables`], in the current folder.
pub fn script_variables() -> Vec<(String, OsString)> {
    Configuration::of(&CargoOptions::default()).script_variables()
}

pub fn script_environment() -> Env {
    Env::from_pairs(script_variables())
}

/// A TOML string.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The folder from which cargo looks upwards for its files. `cargo install` ignores the current
/// one.
pub fn search_start(options: &CargoOptions) -> PathBuf {
    let dir = options.working_dir();
    match (&options.install_path, options.is_install) {
        (Some(path), true) => dir.join(path).canonicalize().unwrap_or(dir),
        // Cargo's home is searched in any case.
        (None, true) => "/".into(),
        _ => dir,
    }
}

fn first_value<'a>(documents: &'a [Document], key: &[&str]) -> Option<(Value, &'a Path)> {
    let value = |it: &'a Document| Some((it.get(key)?.as_value()?.clone(), it.root.as_path()));
    documents.iter().find_map(value)
}

fn add_file(file: &Path, documents: &mut Vec<Document>, seen: &mut BTreeSet<PathBuf>) {
    let is_new = file.canonicalize().is_ok_and(|real| seen.insert(real));
    if is_new && let (Ok(text), Some(dir)) = (std::fs::read_to_string(file), file.parent()) {
        add_text(&text, dir, dir.parent().unwrap_or(dir), documents, seen);
    }
}

/// A document outranks those that it includes, and of those the last counts most.
fn add_text(
    text: &str,
    dir: &Path,
    root: &Path,
    documents: &mut Vec<Document>,
    seen: &mut BTreeSet<PathBuf>,
) {
    let Ok(content) = text.parse::<DocumentMut>() else {
        return;
    };
    let included = content.get("include").cloned().unwrap_or_default();
    let root = root.to_owned();
    documents.push(Document { content, root });
    let entries: Vec<&Item> = (0..).map_while(|index| included.get(index)).collect();
    for entry in entries.into_iter().rev() {
        if let Some(path) = entry.get("path").unwrap_or(entry).as_str() {
            add_file(&dir.join(path), documents, seen);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_outranks_a_file_which_outranks_what_it_includes() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        std::fs::create_dir(root.join(".cargo")).unwrap();
        for (path, text) in [
            (
                ".cargo/config.toml",
                "include = ['a.toml', { path = 'b.toml' }]\nx.own = 'own'",
            ),
            (
                ".cargo/a.toml",
                "include = ['config.toml']\nx = { a = 'a', b = 'a', own = 'a' }",
            ),
            (
                ".cargo/b.toml",
                "\u{feff}x.b = './b'\r\n[env.V]\r\nvalue = 'b'\r\nforce = true",
            ),
            ("given.toml", "x.a = 'file'\nx.c = 'file'"),
        ] {
            std::fs::write(root.join(path), text).unwrap();
        }
        let with = |config: &[&str]| {
            Configuration::of(&CargoOptions {
                directory: Some(root.into()),
                config: config.iter().map(|it| it.to_string()).collect(),
                ..CargoOptions::default()
            })
        };
        let plain = with(&[]);
        assert!(plain.is(&["x", "own"], "own") && plain.is(&["x", "a"], "a"));
        assert_eq!(plain.program(&["x", "b"]), Some(root.join("b")));

        let given = with(&["given.toml", "x.c='line'", "env.V.value='line'"]);
        assert!(given.is(&["x", "a"], "file") && given.is(&["x", "c"], "line"));
        assert!(given.forces("V") && given.variable("V") == Some("line".into()));
    }
}
