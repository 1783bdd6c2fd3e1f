//! One value in Cargo.toml, read as the type that its key needs. Errors give its line and column.

use std::ops::Range;

use toml::Spanned;
use toml::de::DeValue;

use super::settings::{Given, Origin, Rank};
use crate::base::error::{Error, Result};

#[derive(Clone)]
pub struct Entry<'a> {
    /// The text of the whole file.
    document: &'a str,
    /// The dotted path, such as `package.metadata.hip.archs`.
    path: String,
    /// The last part of the path. An item of a list has the list's key.
    pub key: &'a str,
    key_span: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
    rank: Rank,
}

impl<'a> Entry<'a> {
    /// The value at the dotted `path` of `document`.
    pub fn new(document: &'a str, path: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self {
            document,
            path: path.to_owned(),
            key: path.rsplit('.').next().unwrap_or(path),
            key_span: value.span(),
            value,
            rank: Rank::Manifest,
        }
    }

    /// The same entry, with all that is in it at this rank.
    pub(super) fn with_rank(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    /// Where the value is.
    pub fn origin(&self) -> Origin {
        self.origin_at(self.value.span().start)
    }

    /// Where the key is.
    pub fn key_origin(&self) -> Origin {
        self.origin_at(self.key_span.start)
    }

    fn origin_at(&self, offset: usize) -> Origin {
        let position = position(self.document, offset);
        Origin::ranked(format_args!("{position}, {}", self.path), self.rank)
    }

    /// The error for a value of the wrong type. `what` describes the right type.
    pub fn expected(&self, what: &str) -> Error {
        Error::new(format!("`{}` must be {what}", self.key)).at(self.origin())
    }

    /// The entries of a table.
    pub fn entries(&self) -> Result<Vec<Entry<'a>>> {
        let Some(table) = self.value.get_ref().as_table() else {
            return Err(self.expected("a table, such as { NAME = \"1\" }"));
        };
        let entries = table.iter().map(|(key, value)| Entry {
            document: self.document,
            path: format!("{}.{}", self.path, key.get_ref()),
            key: key.get_ref(),
            key_span: key.span(),
            value,
            rank: self.rank,
        });
        Ok(entries.collect())
    }

    /// The entry with this key, if this is a table that has one.
    pub fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.entries().ok()?.into_iter().find(|it| it.key == key)
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn is_empty_list(&self) -> bool {
        let list = self.value.get_ref().as_array();
        list.is_some_and(|items| items.is_empty())
    }

    /// The items of a list. `what` describes the list, for the error.
    pub fn items(&self, what: &str) -> Result<Vec<Entry<'a>>> {
        let Some(array) = self.value.get_ref().as_array() else {
            return Err(self.expected(what));
        };
        let items = array.iter().map(|value| Entry {
            value,
            ..self.clone()
        });
        Ok(items.collect())
    }

    pub fn strings(&self) -> Result<Vec<Given>> {
        let what = "a list of strings, such as [\"a\", \"b\"]";
        let mut strings = Vec::new();
        for item in self.items(what)? {
            strings.push(item.string().map_err(|_| item.expected(what))?);
        }
        Ok(strings)
    }

    pub fn string(&self) -> Result<Given> {
        self.required(self.text().map(str::to_owned), "a string")
    }

    pub fn boolean(&self) -> Result<Given<bool>> {
        let value = self.value.get_ref().as_bool();
        self.required(value, "true or false, without quotes")
    }

    pub fn number(&self) -> Result<Given<u32>> {
        let value = self.integer().and_then(|value| value.try_into().ok());
        self.required(value, "a whole number, without quotes")
    }

    /// A string, or the digits of a whole number.
    pub fn string_or_number(&self) -> Result<Given> {
        let value = match self.text() {
            Some(text) => Some(text.to_owned()),
            None => self.integer().map(|integer| integer.to_string()),
        };
        self.required(value, "a string or a whole number")
    }

    /// The choice whose name is this string.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Given<T>> {
        let mut names = Vec::new();
        for &(name, value) in choices {
            if self.text() == Some(name) {
                return Ok(self.origin().gives(value));
            }
            names.push(format!("\"{name}\""));
        }
        Err(self.expected(&names.join(" or ")))
    }

    /// `value` is `None` if the entry does not have the type that `what` describes.
    fn required<T>(&self, value: Option<T>, what: &str) -> Result<Given<T>> {
        match value {
            Some(value) => Ok(self.origin().gives(value)),
            None => Err(self.expected(what)),
        }
    }

    fn text(&self) -> Option<&str> {
        self.value.get_ref().as_str()
    }

    fn integer(&self) -> Option<i64> {
        let integer = self.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }
}

/// A byte offset as `Cargo.toml:LINE:COLUMN`. Both count from 1.
pub fn position(document: &str, offset: usize) -> String {
    let before = document.get(..offset).unwrap_or(document);
    let line = before.matches('\n').count() + 1;
    let start_of_line = before.rsplit('\n').next().unwrap_or_default();
    let column = start_of_line.chars().count() + 1;
    format!("Cargo.toml:{line}:{column}")
}
