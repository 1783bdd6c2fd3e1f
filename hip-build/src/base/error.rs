//! The one error type: a cause, the places it comes from, and a cure.

use std::fmt::{self, Display};
use std::io;

use camino::Utf8Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed. Its `Display` text is complete, and meant for the person who ran cargo.
#[derive(Clone)]
pub struct Error {
    message: String,
    places: Vec<String>,
    cures: Vec<String>,
    tool_output: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            places: Vec::new(),
            cures: Vec::new(),
            tool_output: String::new(),
        }
    }

    /// Adds a place that the error comes from, such as a line of Cargo.toml.
    pub(crate) fn at(mut self, place: impl Display) -> Self {
        let place = place.to_string();
        if !self.places.contains(&place) {
            self.places.push(place);
        }
        self
    }

    /// Adds something that the user can do about it.
    pub(crate) fn help(mut self, cure: impl Into<String>) -> Self {
        self.cures.push(cure.into());
        self
    }

    /// One error for two causes, with the cures of both.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.message += &format!("\n  and {}", other.message);
        for cure in other.cures {
            if !self.cures.contains(&cure) {
                self.cures.push(cure);
            }
        }
        other.places.iter().fold(self, Self::at)
    }

    /// Puts a tool's own text above the message.
    pub(crate) fn after(mut self, tool_output: &str) -> Self {
        if !tool_output.trim().is_empty() {
            self.tool_output = format!("{}\n\n{}", tool_output.trim_end(), self.tool_output);
        }
        self
    }

    pub(crate) fn message_and_cures(&self) -> (&str, &[String]) {
        (&self.message, &self.cures)
    }

    pub(crate) fn places_and_tool_output(&self) -> (&[String], &str) {
        (&self.places, &self.tool_output)
    }

    /// The whole text, with the `error:` label in front of the message.
    pub(crate) fn report(&self) -> String {
        format!("{}error: {}", self.tool_output, self.summary())
    }

    fn summary(&self) -> String {
        let mut text = self.message.clone();
        for place in &self.places {
            text += &format!("\n  --> {place}");
        }
        for cure in &self.cures {
            text += &format!("\n  help: {cure}");
        }
        text
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        match self.tool_output.trim_end() {
            "" => Ok(()),
            text => write!(f, "\n\n{text}"),
        }
    }
}

// `unwrap` and `?` in `main` print this form, so it has to be readable too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Turns an I/O error into "cannot VERB PATH: CAUSE".
pub(crate) trait IoContext<T> {
    fn cannot(self, verb: &str, path: &Utf8Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Utf8Path) -> Result<T> {
        self.map_err(|cause| {
            let error = Error::new(format!("cannot {verb} {path}: {cause}"));
            match cause.kind() {
                io::ErrorKind::StorageFull => error.help("free some disk space, then build again"),
                _ => error,
            }
        })
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    candidates.into_iter().min_by_key(|candidate| {
        let distance = edit_distance(word, candidate);
        // A name that was cut short or extended is likelier than one with other letters.
        if candidate.contains(word) || word.contains(candidate) {
            distance
        } else {
            2 * distance
        }
    })
}

/// The Levenshtein distance, in bytes.
fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = row[0];
        row[0] = i + 1;
        for (j, y) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y))
                .min(row[j] + 1)
                .min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
