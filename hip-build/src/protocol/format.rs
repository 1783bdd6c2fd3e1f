//! Reads a versioned file, and tells one from a later version apart from a damaged one.

use std::fmt::{self, Display};

use camino::Utf8Path;

use crate::base::table::{self, Row};

/// Why a file gave no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadError {
    Absent,
    Damaged,
    /// A later hip-build wrote it, in a format that this version does not know.
    LaterFormat,
}

/// What a file's first line starts with.
pub(super) struct Format {
    pub name: &'static str,
    pub version: u32,
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hip-build {} {}", self.name, self.version)
    }
}

impl Format {
    pub fn rows<'a>(&self, bytes: &'a [u8]) -> Result<Vec<Row<'a>>, ReadError> {
        match self.version_of(bytes) {
            Some(version) if version > self.version => Err(ReadError::LaterFormat),
            _ => table::read(&self.to_string(), bytes).ok_or(ReadError::Damaged),
        }
    }

    /// Looks at nothing after the number, since a later format need not even be text.
    fn version_of(&self, bytes: &[u8]) -> Option<u32> {
        let rest = bytes.strip_prefix(format!("hip-build {} ", self.name).as_bytes())?;
        let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    }
}

pub(super) fn read_file(path: &Utf8Path) -> Result<Vec<u8>, ReadError> {
    std::fs::read(path).map_err(|_| ReadError::Absent)
}
