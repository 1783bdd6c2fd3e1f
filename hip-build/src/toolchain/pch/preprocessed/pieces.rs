//! Splits the preprocessor's output at its directives.

use crate::base::search;

/// A directive's line, and the code up to the next directive.
pub struct Piece<'a> {
    pub directive: &'a str,
    /// Starts with the line feed that ends the directive.
    pub code: &'a [u8],
}

/// The first piece has an empty directive.
pub fn pieces(text: &[u8]) -> Vec<Piece<'_>> {
    // Where each directive starts, and then the end of the text.
    let mut bounds = Vec::new();
    if text.starts_with(b"#") {
        bounds.push(0);
    }
    for line_feed in search::positions(text, "\n#") {
        bounds.push(line_feed + 1);
    }
    bounds.push(text.len());

    let mut pieces = vec![Piece {
        directive: "",
        code: &text[..bounds[0]],
    }];
    for pair in bounds.windows(2) {
        let piece = &text[pair[0]..pair[1]];
        let (line, code) = piece.split_at(search::line_end(piece, 0));
        // A directive that is not UTF-8 can only be a macro with such a string in it. The part
        // before the string has the macro's name, which is enough.
        let directive = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        pieces.push(Piece { directive, code });
    }
    pieces
}

/// The macro that a `#define` or an `#undef` is about.
pub fn macro_name(directive: &str) -> Option<&str> {
    let rest = directive
        .strip_prefix("#define ")
        .or_else(|| directive.strip_prefix("#undef "))?;
    Some(search::split_word(rest).0)
}
