//! Follows the preprocessor's line markers, to know which file and line each piece comes from.

use super::pieces::Piece;
use super::rules::Rules;
use crate::base::search;
use crate::toolchain::pch::is_system;

/// The flags that may follow the file's name in a line marker.
const ENTERS_FILE: &str = " 1";
const RETURNS_TO_FILE: &str = " 2";
/// A marker writes each byte outside ASCII as a backslash and this many octal digits.
const OCTAL_DIGITS: usize = 3;

pub struct OpenFile {
    pub name: String,
    pub is_project: bool,
    /// It is listed under `precompile`, or is included from a header that is.
    pub is_within_named: bool,
}

pub struct Position<'a> {
    rules: &'a Rules<'a>,
    pieces: &'a [Piece<'a>],
    /// The index of the current piece.
    index: usize,
    /// The include stack. Its first file is hip-build's own, and holds nothing but includes.
    files: Vec<OpenFile>,
    /// The index of the piece with the last line marker.
    marker_index: usize,
    /// The number that this marker gives to the line after it.
    marker_line: usize,
}

impl<'a> Position<'a> {
    pub fn new(pieces: &'a [Piece<'a>], rules: &'a Rules<'a>) -> Self {
        Self {
            rules,
            pieces,
            index: 0,
            files: Vec::new(),
            marker_index: 0,
            marker_line: 1,
        }
    }

    /// Call this for each piece in turn.
    pub fn move_to(&mut self, index: usize) {
        self.index = index;
        let Some((line, name, flags)) = line_marker(self.pieces[index].directive) else {
            return;
        };
        self.marker_index = index;
        self.marker_line = line;
        if flags.starts_with(RETURNS_TO_FILE) {
            self.files.pop();
        } else if flags.starts_with(ENTERS_FILE) || self.files.is_empty() {
            self.enter(unescape(name));
        }
    }

    fn enter(&mut self, name: String) {
        // The compiler's own "files" have names such as `<built-in>`.
        let is_project = !self.files.is_empty()
            && !name.starts_with('<')
            && !is_system(&name, self.rules.system_dirs);
        let is_within_named = self.file().is_some_and(|file| file.is_within_named)
            || (is_project && self.rules.is_named(&name));
        self.files.push(OpenFile {
            name,
            is_project,
            is_within_named,
        });
    }

    pub fn file(&self) -> Option<&OpenFile> {
        self.files.last()
    }

    pub fn outermost_project_file(&self) -> Option<&OpenFile> {
        self.files.iter().find(|file| file.is_project)
    }

    /// The file and line of the current piece's directive.
    pub fn directive_place(&self) -> String {
        self.place(0)
    }

    /// The file and line of an offset in the current piece's code.
    pub fn place(&self, offset: usize) -> String {
        let count_lines = |code: &[u8]| search::positions(code, "\n").len();
        let mut line_feeds = count_lines(&self.pieces[self.index].code[..offset]);
        for piece in &self.pieces[self.marker_index..self.index] {
            line_feeds += count_lines(piece.code);
        }
        // The first line feed is the one that ends the marker.
        let line = self
            .marker_line
            .saturating_add(line_feeds)
            .saturating_sub(1);
        let name = self.file().map_or("", |file| &file.name);
        format!("{}:{line}", self.rules.relative(name))
    }
}

/// Splits `# LINE "FILE" FLAGS` into its three parts.
fn line_marker(directive: &str) -> Option<(usize, &str, &str)> {
    let (line, rest) = directive.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    Some((line.parse().unwrap_or(1), name, flags))
}

/// Besides its octal escapes, a marker has a backslash before each quote and backslash.
fn unescape(name: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = name;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let (digits, after) = escaped.split_at_checked(OCTAL_DIGITS).unwrap_or_default();
        if let Ok(byte) = u8::from_str_radix(digits, 8) {
            bytes.push(byte);
            rest = after;
        } else {
            let length = escaped.chars().next().map_or(0, char::len_utf8);
            bytes.extend_from_slice(&escaped.as_bytes()[..length]);
            rest = &escaped[length..];
        }
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
