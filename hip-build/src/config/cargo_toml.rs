//! Reads any package's Cargo.toml, and writes its values for a manifest of our own.

use std::fmt::Write;

use camino::{Utf8Path, Utf8PathBuf};
use toml::de::{DeTable, DeValue};

use super::features::entries;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

pub const FILE: &str = "Cargo.toml";

pub struct CargoToml {
    /// The folder that its relative paths start from.
    pub dir: Utf8PathBuf,
    text: String,
}

impl CargoToml {
    pub fn read(dir: &Utf8Path) -> Result<Self> {
        Ok(Self {
            dir: dir.to_owned(),
            text: fsutil::read_text(&dir.join(FILE))?,
        })
    }

    pub fn path(&self) -> Utf8PathBuf {
        self.dir.join(FILE)
    }

    pub fn table(&self) -> Result<DeTable<'_>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            Error::new(format!("cannot parse {}: {}", self.path(), error.message()))
                .help("correct it: `cargo check` in its folder shows the place")
        })?;
        Ok(table.into_inner())
    }

    /// The keys of a dependency in this manifest, each with its value as TOML. They mean the same
    /// in a manifest anywhere else.
    pub fn dependency_keys(&self, dependency: &DeValue<'_>) -> Vec<(String, String)> {
        let Some(table) = dependency.as_table() else {
            return vec![("version".into(), write(dependency))];
        };
        let mut keys = Vec::new();
        for (key, value) in table {
            let (key, value) = (key.get_ref().to_string(), value.get_ref());
            let text = match value.as_str().filter(|_| key == "path") {
                Some(path) => quote(self.dir.join(path).as_str()),
                None => write(value),
            };
            keys.push((key, text));
        }
        keys
    }

    /// Its `[patch]` and `[replace]` tables.
    pub fn overrides(&self) -> Result<String> {
        let table = self.table()?;
        let mut tables = Vec::new();
        for (source, patches) in entries(&table, "patch") {
            tables.push((format!("patch.{}", quote(source)), patches.as_table()));
        }
        let replace = at(&table, &["replace"]);
        tables.extend(replace.map(|it| ("replace".to_owned(), it.as_table())));
        let mut text = String::new();
        for (header, dependencies) in tables {
            text += &format!("\n[{header}]\n");
            for (name, dependency) in dependencies.into_iter().flatten() {
                let keys = self.dependency_keys(dependency.get_ref());
                text += &format!("{} = {}\n", quote(name.get_ref()), inline_table(&keys));
            }
        }
        Ok(text)
    }
}

/// The value that these keys lead to, one after another.
pub fn at<'a, 'i>(table: &'a DeTable<'i>, keys: &[&str]) -> Option<&'a DeValue<'i>> {
    let (first, rest) = keys.split_first()?;
    let mut value = table.get(*first)?.get_ref();
    for key in rest {
        value = value.get(*key)?.get_ref();
    }
    Some(value)
}

pub fn text_at<'a>(table: &'a DeTable<'_>, keys: &[&str]) -> Option<&'a str> {
    at(table, keys)?.as_str()
}

/// A dependency's values are strings, booleans and lists of strings.
fn write(value: &DeValue<'_>) -> String {
    if let Some(items) = value.as_array() {
        return list(items.iter().filter_map(|it| it.get_ref().as_str()));
    }
    match value.as_bool() {
        Some(switch) => switch.to_string(),
        None => quote(value.as_str().unwrap_or_default()),
    }
}

pub fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let items: Vec<String> = items.into_iter().map(quote).collect();
    format!("[{}]", items.join(", "))
}

/// Each value is TOML already.
pub fn inline_table(keys: &[(String, String)]) -> String {
    let pair = |(key, value): &(String, String)| format!("{} = {value}", quote(key));
    format!("{{ {} }}", Vec::from_iter(keys.iter().map(pair)).join(", "))
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        if character == '"' || character == '\\' || character.is_control() {
            let _ = write!(quoted, "\\u{:04X}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn any_text_comes_back() {
        for_seeds(|rng| {
            let value = text(rng, "a \"'\\\n\t\u{7f}é#");
            let line = format!("key = {}", quote(&value));
            let table = DeTable::parse(&line).unwrap().into_inner();
            assert_eq!(text_at(&table, &["key"]), Some(value.as_str()));
        });
    }

    #[test]
    fn patches_keep_their_meaning_in_another_folder() {
        let manifest = CargoToml {
            dir: "/ws".into(),
            text: "[patch.crates-io]\na.path = 'a'\n[patch.'x:y'.b]\ngit = 'g'\nfeatures = ['f']\n\
                   [replace]\n'c:1.0.0' = '2'"
                .into(),
        };
        let expected = r#"
[patch."crates-io"]
"a" = { "path" = "/ws/a" }

[patch."x:y"]
"b" = { "features" = ["f"], "git" = "g" }

[replace]
"c:1.0.0" = { "version" = "2" }
"#;
        assert_eq!(manifest.overrides().unwrap(), expected);
    }
}
