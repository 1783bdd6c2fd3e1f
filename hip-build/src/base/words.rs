//! Shell quoting without a shell, for flag variables and what `clang -###` prints.

/// The punctuation that a shell takes literally.
const NEEDS_NO_QUOTES: &str = "-_=+:,./@%";

/// Splits as a POSIX shell would, expanding nothing. `None` means an unclosed quote.
///
/// The `shlex` crate would misread flags from a file: it keeps the carriage return of a CRLF line
/// end, makes an empty word of a `\` that continues a line, and takes `#` to start a comment.
pub fn split(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        match character {
            ' ' | '\t' | '\r' | '\n' => words.extend(word.take()),
            '\\' => match rest.next()? {
                '\n' => {}
                escaped => word.get_or_insert_default().push(escaped),
            },
            '\'' => {
                let (quoted, after) = rest.as_str().split_once('\'')?;
                word.get_or_insert_default().push_str(quoted);
                rest = after.chars();
            }
            '"' => {
                let word = word.get_or_insert_default();
                loop {
                    match rest.next()? {
                        '"' => break,
                        '\\' => match rest.next()? {
                            escaped @ ('"' | '\\' | '$' | '`') => word.push(escaped),
                            other => word.extend(['\\', other]),
                        },
                        other => word.push(other),
                    }
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
    words.extend(word);
    Some(words)
}

/// Joins words into a line that is ready to paste into a shell.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<String> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || NEEDS_NO_QUOTES.contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn quotes_group_and_nothing_expands() {
        let words = split(r#" -DA='x y' "-DB=\"$q\"" a\ b '' "c\d""#).unwrap();
        assert_eq!(words, ["-DA=x y", "-DB=\"$q\"", "a b", "", "c\\d"]);
        assert_eq!(split("-DA='x"), None);
    }

    #[test]
    fn a_file_of_flags_may_have_crlf_continued_lines_and_hashes() {
        for text in ["-DA\r\n-DB\r\n", "-DA \\\n  -DB"] {
            assert_eq!(split(text).unwrap(), ["-DA", "-DB"]);
        }
        assert_eq!(split("-I #dir -DB").unwrap(), ["-I", "#dir", "-DB"]);
    }

    #[test]
    fn only_words_that_need_quotes_get_them() {
        let words = ["--arch=gfx90a:xnack+", "", "a b", "it's"];
        assert_eq!(join(words), r"--arch=gfx90a:xnack+ '' 'a b' 'it'\''s'");
    }

    #[test]
    fn split_undoes_join() {
        for_seeds(|rng| {
            let words: Vec<String> = (0..rng.usize(0..5))
                .map(|_| text(rng, "a-= '\"\\$`\n\té"))
                .collect();
            assert_eq!(split(&join(&words)).unwrap(), words);
        });
    }
}
