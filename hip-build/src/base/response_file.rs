//! The `@file`s of clang and lld. Unlike a shell, they take a backslash as an escape inside both
//! kinds of quotes.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::{Error, Result};
use crate::base::fsutil;

pub fn text(words: &[String]) -> String {
    words
        .iter()
        .map(|word| format!("\"{}\"\n", word.replace('\\', "\\\\").replace('"', "\\\"")))
        .collect()
}

/// `None` means an unclosed quote. A backslash at the end of a line joins it to the next.
pub fn split(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut open_quote = None;
    let text = text.replace("\r\n", "\n");
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        match (character, open_quote) {
            ('\\', _) => match rest.next() {
                Some('\n') if open_quote.is_none() => {}
                escaped => word.push(escaped.unwrap_or('\\')),
            },
            ('"' | '\'', None) => open_quote = Some(character),
            (_, Some(quote)) if character == quote => open_quote = None,
            (' ' | '\t' | '\r' | '\n', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    open_quote.is_none().then_some(words)
}

/// The words that `word` stands for, for a tool that runs in `dir`. Each file that it leads to is
/// added to `files`, even if that cannot be read.
pub fn expand(word: &str, dir: &Utf8Path, files: &mut Vec<Utf8PathBuf>) -> Result<Vec<String>> {
    expand_within(word, dir, files, &[])
}

fn expand_within(
    word: &str,
    dir: &Utf8Path,
    files: &mut Vec<Utf8PathBuf>,
    enclosing: &[&str],
) -> Result<Vec<String>> {
    let Some(name) = word.strip_prefix('@') else {
        return Ok(vec![word.to_owned()]);
    };
    if enclosing.contains(&name) {
        let error = Error::new(format!("{name} names itself, through `{word}`"));
        return Err(error.help("remove that word from it"));
    }
    let path = dir.join(name);
    files.push(path.clone());
    let Some(words) = split(&fsutil::read_text(&path)?) else {
        let error = Error::new(format!("{name} has an unclosed quote"));
        return Err(error.help("close it, or put a backslash before it"));
    };
    let enclosing = [enclosing, &[name]].concat();
    let mut expanded = Vec::new();
    for word in &words {
        expanded.extend(expand_within(word, dir, files, &enclosing)?);
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{self, folder_with, for_seeds};

    #[test]
    fn a_backslash_escapes_in_either_kind_of_quotes() {
        let words = split("'-DN=\"a\\\\b\"' \"c\\d\" e\\ f '' -DA \\\r\n -DB\r\n").unwrap();
        assert_eq!(words, ["-DN=\"a\\b\"", "cd", "e f", "-DA", "-DB"]);
        assert_eq!(split("-DA='x"), None);
    }

    #[test]
    fn any_words_come_back() {
        for_seeds(|rng| {
            let words: Vec<String> = (0..rng.usize(0..5))
                .map(|_| format!("-{}", testing::text(rng, "a-= '\"\\$`\n\té")))
                .collect();
            assert_eq!(split(&text(&words)).unwrap(), words);
        });
    }

    #[test]
    fn a_nested_file_is_found_from_the_working_folder() {
        let dir = folder_with(&[]);
        for (name, text) in [("d/a", "1 @b 3 @b"), ("b", "2"), ("loop", "@./loop")] {
            fsutil::write(&dir.join(name), text.as_bytes()).unwrap();
        }
        let mut files = Vec::new();
        let words = expand("@d/a", &dir, &mut files).unwrap();
        assert_eq!(words, ["1", "2", "3", "2"]);
        assert_eq!(files, ["d/a", "b", "b"].map(|name| dir.join(name)));
        let error = expand("@loop", &dir, &mut files).unwrap_err();
        assert!(error.to_string().contains("./loop names itself"));
    }
}
