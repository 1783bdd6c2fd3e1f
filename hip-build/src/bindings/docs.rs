//! Doc comments. Debug information holds no comments, but it gives each declaration's line, and
//! the comment is read from above that line.

use std::collections::BTreeMap;
use std::fmt::Write;

use camino::Utf8PathBuf;

use super::markdown::as_markdown;
use super::place::Place;
use crate::base::fsutil;
use crate::config::package::Package;

/// What may have parentheses after it, above the name of a declaration.
const ATTRIBUTES: [&str; 5] = [
    "__launch_bounds__",
    "__attribute__",
    "__align__",
    "alignas",
    "requires",
];

/// Reads each file once.
pub struct Comments<'a> {
    package: &'a Package,
    files: BTreeMap<Utf8PathBuf, String>,
}

impl<'a> Comments<'a> {
    pub fn new(package: &'a Package) -> Self {
        Self {
            package,
            files: BTreeMap::new(),
        }
    }

    /// The files that were opened or tried, in order of their names.
    pub fn files_read(&self) -> Vec<Utf8PathBuf> {
        // A `#line` can name a folder, all of which cargo would watch.
        let paths = self.files.keys().filter(|path| !path.is_dir());
        paths.cloned().collect()
    }

    /// The comment above `place` as `#[doc]` attributes, which can hold any text.
    pub fn attributes(&mut self, place: &Place) -> String {
        if place.file.is_empty() {
            return String::new();
        }
        let path = place.path(self.package);
        let text = self.files.entry(path).or_insert_with_key(|path| {
            let text = fsutil::read_text(path).unwrap_or_default();
            // clang also counts a lone carriage return as the end of a line.
            text.replace("\r\n", "\n").replace('\r', "\n")
        });
        let count = (place.line as usize).saturating_sub(1);
        let above: Vec<&str> = text.lines().take(count).collect();
        let mut attributes = String::new();
        for line in as_markdown(&comment_at_end(&above)) {
            let _ = writeln!(attributes, "#[doc = {:?}]", format!(" {line}"));
        }
        attributes
    }
}

/// The text of the doc comment that `lines` end with, if they do.
fn comment_at_end<'a>(mut lines: &[&'a str]) -> Vec<&'a str> {
    // The compiler gives the line of the name. `template <…>` or `__global__` may be above it.
    while let [rest @ .., last] = lines {
        if !is_start_of_declaration(last.trim()) {
            break;
        }
        lines = rest;
    }
    match lines.last() {
        Some(last) if last.trim().ends_with("*/") => block_comment_at_end(lines),
        _ => line_comments_at_end(lines),
    }
}

/// A macro could be a whole declaration, so a line that may be one is not a start.
fn is_start_of_declaration(line: &str) -> bool {
    let is_macro = !line.contains(|c: char| c.is_lowercase() || c == '>');
    line.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '[')
        && !line.contains([';', '{', '}', '/'])
        && !line.ends_with(':')
        && !is_macro
        && has_only_attribute_calls(line)
}

fn has_only_attribute_calls(line: &str) -> bool {
    let mut depth = 0;
    for (at, bracket) in line.match_indices(['(', ')', '[', ']', '<', '>']) {
        let before = line[..at].trim_end();
        if bracket == "(" && depth <= 0 && !ATTRIBUTES.iter().any(|name| before.ends_with(name)) {
            return false;
        }
        depth += if "([<".contains(bracket) { 1 } else { -1 };
    }
    true
}

fn block_comment_at_end<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let Some(start) = lines.iter().rposition(|line| line.contains("/*")) else {
        return Vec::new();
    };
    let first = lines[start].trim();
    if !(first.starts_with("/**") || first.starts_with("/*!")) || first[3..].starts_with('<') {
        return Vec::new();
    }
    let without_marks = |line: &&'a str| {
        line.trim()
            .trim_end_matches("*/")
            .trim_start_matches("/*")
            .trim_start_matches(['*', '!'])
    };
    lines[start..].iter().map(without_marks).collect()
}

fn line_comments_at_end<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut comment = Vec::new();
    for line in lines.iter().rev().map(|line| line.trim()) {
        match line.strip_prefix("///").or(line.strip_prefix("//!")) {
            // `///<` is about what comes before it, and `////` is a rule.
            Some(text) if text.starts_with('<') => break,
            Some(text) if text.starts_with('/') => {}
            Some(text) => comment.push(text),
            None => break,
        }
    }
    comment.reverse();
    comment
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doc(text: &str) -> String {
        as_markdown(&comment_at_end(&text.lines().collect::<Vec<_>>())).join("\n")
    }

    #[test]
    fn takes_only_a_doc_comment_that_touches_the_declaration() {
        assert_eq!(
            doc("int x;\n/// One.\n///\n/// Two.\ntemplate <class T>\n__global__ void"),
            "One.\n\nTwo."
        );
        assert_eq!(doc("/**\n * One.\n * Two.\n */"), "One.\nTwo.");
        assert_eq!(
            doc("/** One. */\n__global__ __launch_bounds__(f(1))"),
            "One."
        );
        for text in [
            "/// Far.\n\n",
            "/// Other.\nint x;",
            "// Plain.",
            "/* Plain. */",
            "int x; /** Trailing. */",
            "/// Adds.\nBIN(add)",
            "/// Adds.\ntemplate <int N> BIN(add)",
            "/// All.\nKERNELS",
            "int x;\n///< Of x.",
            "////////",
            "",
        ] {
            assert_eq!(doc(text), "", "{text}");
        }
    }
}
