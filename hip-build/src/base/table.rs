//! The format of every file that hip-build keeps: a header line with the format's name and version and a checksum,
//! then rows of tab-separated fields. A file with another header or a wrong checksum reads as absent.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use crate::base::digest::Digest;

pub type Row<'a> = Vec<Cow<'a, str>>;

#[derive(Default)]
pub struct Writer {
    body: String,
}

impl Writer {
    pub fn row(&mut self, tag: &str, fields: &[&dyn Display]) {
        self.list(tag, fields);
    }

    pub fn list(&mut self, tag: &str, fields: impl IntoIterator<Item = impl Display>) {
        self.body.push_str(tag);
        for field in fields {
            self.body.push('\t');
            let start = self.body.len();
            write!(self.body, "{field}").expect("writing to a String");
            let written = &self.body.as_bytes()[start..];
            if written.contains(&b'\\') || written.contains(&b'\t') || written.contains(&b'\n') {
                let text = self.body.split_off(start);
                self.body.push_str(
                    &text
                        .replace('\\', "\\\\")
                        .replace('\t', "\\t")
                        .replace('\n', "\\n"),
                );
            }
        }
        self.body.push('\n');
    }

    pub fn finish(self, format: &str) -> String {
        format!(
            "{format} {}\n{}",
            Digest::of(self.body.as_bytes()),
            self.body
        )
    }
}

pub fn read<'a>(format: &str, bytes: &'a [u8]) -> Option<Vec<Row<'a>>> {
    let (header, body) = std::str::from_utf8(bytes).ok()?.split_once('\n')?;
    (header == format!("{format} {}", Digest::of(body.as_bytes())))
        .then(|| body.split_terminator('\n').map(split_row).collect())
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
