//! Searches in megabytes of compiler output. Build scripts run unoptimised, so these functions
//! leave the inner loop to the C library.

use crate::base::os;

/// The offset of each occurrence of `needle`, which must not be empty. They do not overlap.
pub fn positions(text: &[u8], needle: &str) -> Vec<usize> {
    let mut found = Vec::new();
    let mut start = 0;
    while let Some(offset) = os::find(&text[start..], needle.as_bytes()) {
        found.push(start + offset);
        start += offset + needle.len();
    }
    found
}

pub fn first(text: &[u8], needle: &str) -> Option<usize> {
    os::find(text, needle.as_bytes())
}

pub fn contains(text: &[u8], needle: &str) -> bool {
    os::find(text, needle.as_bytes()).is_some()
}

/// Whether the byte can be part of a C++ identifier.
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// Whether `word` occurs as a whole identifier.
pub fn has_word(text: &[u8], word: &str) -> bool {
    let is_edge = |at: usize| text.get(at).is_none_or(|&byte| !is_word_byte(byte));
    positions(text, word)
        .into_iter()
        .any(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + word.len()))
}

/// The end of the line that holds `at`, before its line feed.
pub fn line_end(text: &[u8], at: usize) -> usize {
    os::find(&text[at..], b"\n").map_or(text.len(), |offset| at + offset)
}

/// The line that holds `at`.
pub fn line_at(text: &[u8], at: usize) -> &[u8] {
    let start = text[..at]
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(0, |feed| feed + 1);
    &text[start..line_end(text, at)]
}

/// The number of the line that holds `at`. The first is 1.
pub fn line_number(text: &[u8], at: usize) -> usize {
    positions(&text[..at], "\n").len() + 1
}

/// Splits `text` after its leading identifier, which may be empty.
pub fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| is_word_byte(byte)).count())
}
