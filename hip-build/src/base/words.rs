//! Shell quoting, without a shell: for flag variables, response files and what `clang -###` prints.

/// Splits as a POSIX shell would, expanding nothing. `None` means an unclosed quote.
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
    let quote = |word: &str| {
        if !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_=+:,./@%".contains(c))
        {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words
        .into_iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The text of an `@file` for clang or lld, where a backslash escapes inside any quotes.
pub(crate) fn response_file(words: &[String]) -> String {
    words
        .iter()
        .map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")))
        .collect()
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
    fn split_undoes_both_kinds_of_quoting() {
        for_seeds(|rng| {
            let words: Vec<String> = (0..rng.usize(0..5))
                .map(|_| text(rng, "a-= '\"\\$`\n\té"))
                .collect();
            assert_eq!(split(&join(&words)).unwrap(), words);
            assert_eq!(split(&response_file(&words)).unwrap(), words);
        });
    }
}
