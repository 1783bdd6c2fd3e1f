//! The text format of hip-build's own records.
//!
//! The first line has the format's name and version, and a checksum of the rest. Each further line
//! is a row: a tag, then fields, with tabs between them. A backslash escapes a tab, a line feed or
//! a backslash in a field.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use crate::base::digest::Digest;

pub type Row<'a> = Vec<Cow<'a, str>>;

#[derive(Default)]
pub struct Writer {
    body: String,
}

impl Writer {
    /// Adds a row whose fields have different types.
    pub fn row(&mut self, tag: &str, fields: &[&dyn Display]) {
        self.list(tag, fields);
    }

    /// Adds a row whose fields have one type.
    pub fn list(&mut self, tag: &str, fields: impl IntoIterator<Item = impl Display>) {
        self.body.push_str(tag);
        for field in fields {
            self.body.push('\t');
            let start = self.body.len();
            write!(self.body, "{field}").expect("writing to a String");
            let written = &self.body.as_bytes()[start..];
            if written.contains(&b'\\') || written.contains(&b'\t') || written.contains(&b'\n') {
                let text = self.body.split_off(start);
                self.body.push_str(&escape(&text));
            }
        }
        self.body.push('\n');
    }

    /// Returns the file's text. `format` is the format's name and version.
    pub fn finish(self, format: &str) -> String {
        format!("{}\n{}", header(format, &self.body), self.body)
    }
}

/// Returns `None` if the file has another format or a wrong checksum.
pub fn read<'a>(format: &str, bytes: &'a [u8]) -> Option<Vec<Row<'a>>> {
    let (first_line, body) = std::str::from_utf8(bytes).ok()?.split_once('\n')?;
    if first_line != header(format, body) {
        return None;
    }
    Some(body.split_terminator('\n').map(split_row).collect())
}

fn header(format: &str, body: &str) -> String {
    format!("{format} {}", Digest::of(body.as_bytes()))
}

fn split_row(line: &str) -> Row<'_> {
    if line.contains('\\') {
        line.split('\t')
            .map(|field| Cow::Owned(unescape(field)))
            .collect()
    } else {
        line.split('\t').map(Cow::Borrowed).collect()
    }
}

/// The fields as plain slices, for matching.
pub fn fields<'a>(row: &'a Row<'_>) -> Vec<&'a str> {
    row.iter().map(AsRef::as_ref).collect()
}

fn escape(field: &str) -> String {
    field
        .replace('\\', "\\\\")
        .replace('\t', "\\t")
        .replace('\n', "\\n")
}

fn unescape(field: &str) -> String {
    let mut text = String::with_capacity(field.len());
    let mut characters = field.chars();
    while let Some(character) = characters.next() {
        text.push(match character {
            '\\' => match characters.next() {
                Some('t') => '\t',
                Some('n') => '\n',
                _ => '\\',
            },
            other => other,
        });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate, text};

    #[test]
    fn any_fields_come_back_and_any_damage_is_noticed() {
        for_seeds(|rng| {
            let list: Vec<String> = (0..rng.usize(0..5))
                .map(|_| text(rng, "ab\\tn\t\n\r é"))
                .collect();
            let mut writer = Writer::default();
            writer.list("tag", &list);
            let file = writer.finish("test 1").into_bytes();
            assert_eq!(read("test 1", &file).unwrap()[0][1..], list[..]);
            assert!(read("test 2", &file).is_none());
            let damaged = mutate(rng, &file);
            assert_eq!(read("test 1", &damaged).is_some(), damaged == file);
        });
    }
}
