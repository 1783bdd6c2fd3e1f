//! Reads the `#include` lines that a file starts with, up to the first line that could change what
//! a header means.
//!
//! Each function that recognises something takes the text from its start, and returns the rest.

use crate::base::search::{self, split_word};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IncludeLine {
    pub name: String,
    pub is_quoted: bool,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Directives {
    /// The macro of an `#ifndef` and a `#define` that come before the first include.
    pub guard: Option<String>,
    /// It looks as if including the file again does nothing.
    pub is_guarded: bool,
    pub leading: Vec<IncludeLine>,
    /// The first line that is neither an include nor part of a guard.
    pub stop_line: usize,
    /// What looks like an include after that line. It may be in a comment, or under a false `#if`.
    /// Each has `stop_line` as its line.
    pub later: Vec<IncludeLine>,
}

pub fn read(text: &str) -> Directives {
    if search::contains(text.as_bytes(), "\r") {
        return read(&text.replace("\r\n", "\n").replace('\r', "\n"));
    }
    let mut found = Directives::default();
    let mut rest = skip_blanks(text);
    while let Some(after) = found.read_leading_line(text, rest) {
        rest = skip_blanks(after);
    }
    found.stop_line = line_number(text, rest);
    for at in search::positions(rest.as_bytes(), "include") {
        let line = String::from_utf8_lossy(search::line_at(rest.as_bytes(), at));
        if let Some((name, is_quoted, _)) = include(line.trim_start()) {
            found.later.push(IncludeLine {
                name: name.into(),
                is_quoted,
                line: found.stop_line,
            });
        }
    }
    found
}

impl Directives {
    /// Records the include, `#pragma once` or guard at the start of `rest`, a tail of `file`.
    fn read_leading_line<'a>(&mut self, file: &str, rest: &'a str) -> Option<&'a str> {
        if let Some((name, is_quoted, after)) = include(rest) {
            if !ends_line(after) {
                return None;
            }
            self.leading.push(IncludeLine {
                name: name.into(),
                is_quoted,
                line: line_number(file, rest),
            });
            return Some(after);
        }
        if let Some(after) = pragma_once(rest) {
            self.is_guarded = true;
            return Some(after);
        }
        if self.guard.is_some() || !self.leading.is_empty() {
            return None;
        }
        let (name, after) = guard(rest)?;
        self.guard = Some(name.into());
        self.is_guarded |= ends_with_endif(file);
        Some(after)
    }
}

/// The line on which `rest`, a tail of `file`, starts.
fn line_number(file: &str, rest: &str) -> usize {
    search::line_number(file.as_bytes(), file.len() - rest.len())
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

/// What follows `word`, if the text starts with it.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (found, rest) = split_word(skip_spaces(text));
    (found == word).then_some(rest)
}

fn after_mark(text: &str, mark: char) -> Option<&str> {
    skip_spaces(text).strip_prefix(mark)
}

fn after_directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    after_word(text.strip_prefix('#')?, name)
}

/// Whether nothing but comments is left of the line.
fn ends_line(text: &str) -> bool {
    let mut rest = skip_spaces(text);
    while let Some((_, after)) = rest
        .strip_prefix("/*")
        .and_then(|comment| comment.split_once("*/"))
    {
        rest = skip_spaces(after);
    }
    rest.is_empty() || rest.starts_with('\n') || rest.starts_with("//")
}

/// The name, whether it is in quotes, and the rest.
fn include(text: &str) -> Option<(&str, bool, &str)> {
    let rest = skip_spaces(after_directive(text, "include")?);
    let is_quoted = rest.starts_with('"');
    let closer = if is_quoted { '"' } else { '>' };
    let (name, rest) = rest.strip_prefix(['"', '<'])?.split_once(closer)?;
    if name.is_empty() || name.contains(['\n', '\\']) {
        return None;
    }
    Some((name, is_quoted, rest))
}

fn pragma_once(text: &str) -> Option<&str> {
    after_word(after_directive(text, "pragma")?, "once").filter(|rest| ends_line(rest))
}

/// The macro of `#ifndef NAME` or `#if !defined(NAME)`, and the rest.
fn if_not_defined(text: &str) -> Option<(&str, &str)> {
    if let Some(rest) = after_directive(text, "ifndef") {
        return Some(split_word(skip_spaces(rest)));
    }
    let rest = after_mark(after_directive(text, "if")?, '!')?;
    let rest = after_mark(after_word(rest, "defined")?, '(')?;
    let (name, rest) = split_word(skip_spaces(rest));
    Some((name, after_mark(rest, ')')?))
}

/// The compiler's own macros start with two underscores, and are defined though no file says so.
/// Such a name is taken for a guard only if it looks like a header's.
fn could_be_predefined(name: &str) -> bool {
    name.starts_with("__") && !["_H", "_CUH", "INCLUDE"].iter().any(|it| name.contains(it))
}

/// The macro of an include guard's first two lines, and the rest.
fn guard(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = if_not_defined(text)?;
    if name.is_empty() || could_be_predefined(name) || !ends_line(rest) {
        return None;
    }
    let rest = after_word(after_directive(skip_blanks(rest), "define")?, name)?;
    let rest = after_word(rest, "1").unwrap_or(rest);
    ends_line(rest).then_some((name, rest))
}

fn ends_with_endif(text: &str) -> bool {
    let last = search::positions(text.as_bytes(), "endif").pop();
    last.is_some_and(|at| skip_blanks(&text[at + "endif".len()..]).is_empty())
}

/// Skips white space and comments. It stops at a comment in which a line ends with a backslash,
/// since that can move the comment's end.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\n']);
        let comment = match (text.strip_prefix("//"), text.strip_prefix("/*")) {
            (Some(rest), _) => Some(rest.split_at(search::line_end(rest.as_bytes(), 0))),
            (_, Some(rest)) => rest.split_once("*/"),
            _ => None,
        };
        let is_plain = |line: &str| !line.trim_end().ends_with('\\');
        match comment {
            Some((body, rest)) if body.lines().all(is_plain) => text = rest,
            _ => return text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn the_leading_includes_end_at_anything_that_could_change_a_header() {
        let harmless = [
            "",
            "\n",
            "\r\n",
            "// #include <no>\n",
            "/* \n#include <no>\n */",
            "\t",
            "#pragma once\r\n",
        ];
        let enders = [
            "#define A\n",
            "#if 1\n",
            "#ifndef A\n#define A 2\n",
            "int a;\n",
            "#pragma pack(1)\n",
            "// \\\n",
            "#include NAME\n",
            "#include_next <a.h>\n",
            "/* *\\\n/ int a; /* */",
        ];
        for_seeds(|rng| {
            let expected: Vec<String> = (0..rng.usize(0..4))
                .map(|index| format!("h{index}.h"))
                .collect();
            let mut text = String::new();
            for name in &expected {
                text += harmless[rng.usize(..harmless.len())];
                text += &[
                    format!("#include <{name}> /* a\n b */\n"),
                    format!("# include\"{name}\" // why\r\n"),
                ][rng.usize(..2)];
            }
            let stop_line = text.matches('\n').count() + 1;
            text += enders[rng.usize(..enders.len())];
            let found = read(&(text + "\n#include <late.h>\n"));
            assert_eq!(
                found
                    .leading
                    .into_iter()
                    .map(|line| line.name)
                    .collect::<Vec<_>>(),
                expected
            );
            assert_eq!(
                (found.stop_line, &*found.later.last().unwrap().name),
                (stop_line, "late.h")
            );
        });
    }

    #[test]
    fn guards_are_known_in_their_usual_spellings() {
        for start in [
            "#ifndef G\n#define G\n",
            "// a\r#ifndef G\r#define G\r",
            "#if !defined( G ) // why\r\n\r\n#  define G 1\r\n",
        ] {
            let found = read(&format!(
                "/* licence */\n{start}#include <a>\nint a;\n#endif // G"
            ));
            assert_eq!(
                (
                    found.guard.as_deref(),
                    found.is_guarded,
                    found.leading.len()
                ),
                (Some("G"), true, 1)
            );
        }
        assert!(!read("#ifndef G\n#define G\n#endif\nint a;").is_guarded);
        assert_eq!(
            read("#ifndef G\n#define GG\n#include <a>\n#endif").leading,
            []
        );
        assert_eq!(
            read("#ifndef __gfx90a__\n#define __gfx90a__\n#include <a>\n#endif").leading,
            []
        );
    }

    #[test]
    fn no_text_is_too_odd() {
        let starts = [
            "#include ",
            "#ifndef ",
            "#if !defined",
            "#pragma once",
            "/*",
            "#include <a>",
        ];
        for_seeds(|rng| {
            let text = format!(
                "{}{}",
                starts[rng.usize(..starts.len())],
                text(rng, "é/*\"<>()\n\r\\ #a")
            );
            assert!(read(&text).stop_line <= text.matches(['\n', '\r']).count() + 1);
        });
    }
}
