//! Content hashes.

use std::fmt;
use std::io::{self, Read};

use camino::Utf8Path;

const READ_BUFFER_SIZE: usize = 64 << 10;

/// The first 128 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u128);

impl Digest {
    pub const ZERO: Self = Self(0);

    pub fn of(bytes: &[u8]) -> Self {
        Self::truncate(blake3::hash(bytes))
    }

    pub fn of_file(path: &Utf8Path) -> io::Result<Self> {
        let mut file = std::fs::File::open(path)?;
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; READ_BUFFER_SIZE];
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(Self::truncate(hasher.finalize())),
                count => hasher.update(&buffer[..count]),
            };
        }
    }

    /// Hashes a list so that moving a boundary between items changes the result.
    pub fn of_list(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut joined = Vec::new();
        for item in items {
            joined.extend_from_slice(&(item.as_ref().len() as u64).to_le_bytes());
            joined.extend_from_slice(item.as_ref());
        }
        Self::of(&joined)
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self)
    }

    /// The first 16 hexadecimal digits, for file and symbol names.
    pub fn short(self) -> String {
        format!("{:016x}", self.0 >> 64)
    }

    fn truncate(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(
            *hash.as_bytes().first_chunk().expect("a hash has 32 bytes"),
        ))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
