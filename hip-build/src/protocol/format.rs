//! Reads a versioned file, and tells one from a later version apart from a damaged one.

use std::fmt::{self, Display};
use std::io::ErrorKind;

use camino::Utf8Path;

use crate::base::table::{self, Row, Writer};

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
    /// The whole text of a file with these rows.
    pub fn text(&self, writer: Writer) -> String {
        writer.finish(&self.to_string())
    }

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
    std::fs::read(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => ReadError::Absent,
        _ => ReadError::Damaged,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    const FORMAT: Format = Format {
        name: "sample",
        version: 2,
    };

    #[test]
    fn only_a_higher_number_means_a_later_format() {
        let text = FORMAT.text(Writer::default());
        assert_eq!(FORMAT.rows(text.as_bytes()), Ok(Vec::new()));
        for later in [&b"hip-build sample 3 x\n"[..], b"hip-build sample 10\xff\0"] {
            assert_eq!(FORMAT.rows(later), Err(ReadError::LaterFormat));
        }
        for damaged in ["", "hip-build sample 2 x\n", "hip-build other 3 x\n"] {
            assert_eq!(FORMAT.rows(damaged.as_bytes()), Err(ReadError::Damaged));
        }
    }

    #[test]
    fn what_exists_but_cannot_be_read_is_not_absent() {
        let dir = folder_with(&["folder/file"]);
        assert_eq!(read_file(&dir.join("none")), Err(ReadError::Absent));
        assert_eq!(read_file(&dir.join("folder")), Err(ReadError::Damaged));
    }
}
