//! What a file's text may have clang look for.
//!
//! clang reports the headers that it found, and has no way to report where it looked in vain. So
//! this reads the text, with no regard for comments or conditions, and gives too many names rather
//! than too few. It runs unoptimised over all of the system's headers, so it looks only around the
//! few words that matter.

use camino::Utf8PathBuf;

use crate::base::os;
use crate::base::search::{self, is_word_byte};
use crate::graph::search::{Lookups, SearchRules};

/// A quoted name with one of these endings is taken for a header wherever a macro could pass it on.
const HEADER_ENDINGS: [&str; 12] = [
    ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def", ".hip", ".H",
];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// `defines` are those of the unit's commands.
pub fn search_rules<'a>(
    system_dirs: &[Utf8PathBuf],
    defines: impl Iterator<Item = &'a str>,
) -> SearchRules {
    let mut tested = Vec::new();
    for (name, value) in defines.filter_map(|it| it.split_once('=')) {
        tested.extend(lookups_in(format!("#define {name} {value}").as_bytes()).tested);
    }
    tested.sort_unstable();
    tested.dedup();
    SearchRules {
        system_dirs: system_dirs.to_vec(),
        lookups_in: Some(lookups_in),
        tested_by_commands: tested,
    }
}

fn lookups_in(text: &[u8]) -> Lookups {
    let mut lookups = Lookups::default();
    for word in ["include", "embed", "import"] {
        for at in search::positions(text, word) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let after = after.strip_prefix(b"_next").unwrap_or(after);
            if before.ends_with(b"__has_") {
                let argument = skip_blanks(after).strip_prefix(b"(");
                lookups
                    .tested
                    .extend(argument.and_then(name_at).map(|(name, _)| name));
            } else if ends_with_hash(before) && !after.first().is_some_and(|it| is_word_byte(*it)) {
                match name_at(after) {
                    Some((name, Delimiter::Quote)) => lookups.beside.push(name),
                    Some((_, Delimiter::Angle)) => {}
                    None => lookups.has_computed_name = true,
                }
            }
        }
    }
    // A macro may stand for the name, or for `__has_include` itself.
    for at in search::positions(text, "define") {
        if ends_with_hash(&text[..at]) {
            let rest = skip_blanks(&text[at + "define".len()..]);
            let length = rest.iter().take_while(|it| is_word_byte(**it)).count();
            lookups.tested.extend(header_at(&rest[length..]));
        }
    }
    for opening in ["(<", "( <", "(\"", "( \""] {
        for at in search::positions(text, opening) {
            lookups.tested.extend(header_at(&text[at + 1..]));
        }
    }
    lookups.tested.extend(bare_names(text));
    lookups.tested.sort_unstable();
    lookups.tested.dedup();
    lookups
}

/// The headers that directives name with no delimiters, which a macro may add: `#if HAS(a/b.h)`.
fn bare_names(text: &[u8]) -> Vec<String> {
    let is_in_name = |byte: &u8| is_word_byte(*byte) || b"./-+".contains(byte);
    let mut names = Vec::new();
    for ending in HEADER_ENDINGS {
        for at in search::positions(text, ending) {
            let end = at + ending.len();
            if text
                .get(end)
                .is_some_and(|it| is_in_name(it) || b">\"".contains(it))
            {
                continue;
            }
            let length = text[..at].iter().rev().take_while(|it| is_in_name(it));
            let start = at - length.count();
            if start < at && is_in_condition_or_macro(&text[..start]) {
                names.push(String::from_utf8_lossy(&text[start..end]).into_owned());
            }
        }
    }
    names
}

/// Whether the last line of `text`, with the lines that it continues, is such a directive.
fn is_in_condition_or_macro(text: &[u8]) -> bool {
    let mut start = text.len();
    while let Some(feed) = text[..start].iter().rposition(|&byte| byte == b'\n') {
        if !matches!(text[..feed], [.., b'\\'] | [.., b'\\', b'\r']) {
            return starts_condition_or_macro(&text[feed + 1..]);
        }
        start = feed;
    }
    starts_condition_or_macro(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
}

fn starts_condition_or_macro(line: &[u8]) -> bool {
    let Some(directive) = skip_blanks(line).strip_prefix(b"#").map(skip_blanks) else {
        return false;
    };
    ["if", "elif", "define"]
        .iter()
        .any(|name| directive.starts_with(name.as_bytes()))
}

#[derive(PartialEq, Eq)]
enum Delimiter {
    Quote,
    Angle,
}

/// Also passes over comments, and the end of a line that is continued.
fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b' ' | b'\t', rest @ ..]
            | [b'\\', b'\n', rest @ ..]
            | [b'\\', b'\r', b'\n', rest @ ..] => rest,
            [b'/', b'*', rest @ ..] => match os::find(rest, b"*/") {
                Some(end) => &rest[end + "*/".len()..],
                None => return text,
            },
            _ => return text,
        };
    }
}

/// Apart from what [`skip_blanks`] passes over.
fn ends_with_hash(mut text: &[u8]) -> bool {
    loop {
        text = match text {
            [rest @ .., b' ' | b'\t']
            | [rest @ .., b'\\', b'\n']
            | [rest @ .., b'\\', b'\r', b'\n'] => rest,
            [rest @ .., b'*', b'/'] => match rest.windows(2).rposition(|it| it == b"/*") {
                Some(start) => &rest[..start],
                None => return false,
            },
            _ => return text.ends_with(b"#"),
        };
    }
}

/// The name in `"…"` or `<…>` that `text` starts with.
fn name_at(text: &[u8]) -> Option<(String, Delimiter)> {
    let (rest, end, delimiter) = match skip_blanks(text) {
        [b'"', rest @ ..] => (rest, b'"', Delimiter::Quote),
        [b'<', rest @ ..] => (rest, b'>', Delimiter::Angle),
        _ => return None,
    };
    let length = rest.iter().position(|&byte| byte == end || byte == b'\n')?;
    let name = String::from_utf8_lossy(&rest[..length]).into_owned();
    (rest[length] == end && length > 0).then_some((name, delimiter))
}

/// The same, if the name looks like a header's and not like any other string.
fn header_at(text: &[u8]) -> Option<String> {
    let (name, delimiter) = name_at(text)?;
    let has_ending = || HEADER_ENDINGS.iter().any(|ending| name.ends_with(ending));
    (!name.contains(' ') && (delimiter == Delimiter::Angle || has_ending())).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    const TEXT: &str = "#if __has_include(<a/b.h>) || __has_include_next ( \\\r\n \"c\" )\r\n\
                        #  include \"near.h\"\n#include <far.h>\n#embed \"t.bin\" limit(1)\n\
                        #define NAME \"named.hpp\" // why\n#define LOG \"out.txt\"\n\
                        #if HAS(<wrapped>) && __has_embed(\"e.bin\") && __has_include(NAME)\n\
                        void included() { puts(\"see x.h\"); }";

    #[test]
    fn every_name_that_may_be_looked_for_is_found() {
        let lookups = lookups_in(TEXT.as_bytes());
        assert_eq!(lookups.beside, ["near.h", "t.bin"]);
        assert_eq!(
            lookups.tested,
            ["a/b.h", "c", "e.bin", "named.hpp", "wrapped"]
        );
        assert!(!lookups.has_computed_name);
        assert!(lookups_in(b"#include NAME").has_computed_name);
    }

    #[test]
    fn a_macro_may_add_the_delimiters_and_comments_may_stand_anywhere() {
        let text = "\u{feff}#if HAS(opt/a.h) && \\\r\n __has_include(STR(b.hpp))\r\n\
                    # /* why */ include /**/ \"c.h\"\n#define NAME d.cuh\n\
                    #elif __has_include /* x */ (/* y */ \"e\")\nint area = box.h;\n#endif // f.h";
        let lookups = lookups_in(text.as_bytes());
        assert_eq!(lookups.beside, ["c.h"]);
        assert_eq!(lookups.tested, ["b.hpp", "d.cuh", "e", "opt/a.h"]);
    }

    #[test]
    fn a_define_may_name_a_header() {
        let rules = search_rules(&[], ["A=<a.h>", "B=\"b.txt\"", "C"].into_iter());
        assert_eq!(rules.tested_by_commands, ["a.h"]);
    }

    #[test]
    fn damaged_text_gives_only_names_from_one_line() {
        for_seeds(|rng| {
            let lookups = lookups_in(&mutate(rng, TEXT.as_bytes()));
            for name in lookups.beside.iter().chain(&lookups.tested) {
                assert!(!name.is_empty() && !name.contains('\n'));
            }
        });
    }
}
