//! Doc comments. The compiler says where a declaration is, and its comment is read from above that line.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use super::ir::{Ir, Node};
use crate::base::fsutil;
use crate::config::package::Package;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u64,
}

impl Place {
    pub fn of(ir: &Ir<'_>, node: &Node<'_>) -> Self {
        let file = ir.node(node.field("file")).text("filename");
        Self {
            file: file.trim_start_matches("./").to_owned(),
            line: node.number("line"),
        }
    }

    pub fn path(&self, package: &Package) -> Utf8PathBuf {
        self.file
            .strip_prefix("OUT_DIR/")
            .map_or(package.dir.join(&self.file), |rest| {
                package.out_dir.join(rest)
            })
    }
}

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
        self.files.keys().cloned().collect()
    }

    /// The comment as Rust attributes, in which any text is safe.
    pub fn attributes(&mut self, place: &Place) -> String {
        // Generated fields, such as a vector's, are declared nowhere.
        if place.file.is_empty() {
            return String::new();
        }
        let path = place.path(self.package);
        let text = self.files.entry(path).or_insert_with_key(|path| {
            let text = fsutil::read_text(path).unwrap_or_default();
            // clang also counts a lone carriage return as the end of a line.
            text.replace("\r\n", "\n").replace('\r', "\n")
        });
        let above: Vec<&str> = text
            .lines()
            .take((place.line as usize).saturating_sub(1))
            .collect();
        as_markdown(&comment_at_end(&above))
            .iter()
            .map(|line| format!("#[doc = {:?}]\n", format!(" {line}")))
            .collect()
    }
}

fn comment_at_end<'a>(mut lines: &[&'a str]) -> Vec<&'a str> {
    // The compiler gives the line of the name, and `template <…>` or `__global__ void` may stand above that.
    let is_start_of_declaration = |line: &str| {
        line.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '[')
            && !line.contains([';', '{', '}', '/'])
    };
    while let Some((_, rest)) = lines
        .split_last()
        .filter(|(last, _)| is_start_of_declaration(last.trim()))
    {
        lines = rest;
    }
    let trimmed = || lines.iter().rev().map(|line| line.trim());
    let mut comment: Vec<&str> = if trimmed().next().is_some_and(|last| last.ends_with("*/")) {
        let count = trimmed()
            .position(|line| line.contains("/*"))
            .map_or(0, |at| at + 1);
        let block: Vec<&str> = trimmed().take(count).collect();
        let is_doc = block
            .last()
            .is_some_and(|first| first.starts_with("/**") || first.starts_with("/*!"));
        let bare = |line: &'a str| {
            line.trim_end_matches("*/")
                .trim_start_matches("/*")
                .trim_start_matches(['*', '!'])
        };
        block.into_iter().filter(|_| is_doc).map(bare).collect()
    } else {
        trimmed()
            .map_while(|line| line.strip_prefix("///").or(line.strip_prefix("//!")))
            .collect()
    };
    comment.reverse();
    comment
}

/// rustdoc would take fenced or indented text for Rust, and run it as a test.
fn as_markdown(lines: &[&str]) -> Vec<String> {
    let (mut markdown, mut is_fenced) = (Vec::new(), false);
    for line in lines
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end())
    {
        if ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence))
        {
            is_fenced = !is_fenced;
            markdown.push(if is_fenced { "```text" } else { "```" }.to_owned());
        } else if !line.is_empty() || !markdown.is_empty() {
            markdown.push(if is_fenced { line } else { line.trim_start() }.to_owned());
        }
    }
    markdown.extend(is_fenced.then(|| "```".to_owned()));
    markdown.truncate(
        markdown
            .iter()
            .rposition(|line| !line.is_empty())
            .map_or(0, |last| last + 1),
    );
    markdown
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
        assert_eq!(doc("/** One. */"), "One.");
        for text in [
            "/// Far.\n\n",
            "/// Other.\nint x;",
            "// Plain.",
            "/* Plain. */",
            "int x; /** Trailing. */",
            "",
        ] {
            assert_eq!(doc(text), "", "{text}");
        }
    }

    #[test]
    fn leaves_nothing_for_rustdoc_to_run() {
        assert_eq!(
            doc("/// A\n///\n///     k<<<1, 1>>>();\n/// ```\n///   x;"),
            "A\n\nk<<<1, 1>>>();\n```text\n  x;\n```"
        );
    }
}
