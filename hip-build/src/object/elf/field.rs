//! The numbers and strings that ELF's structures are made of.

use std::ffi::CStr;

/// Where a little-endian number lies in a structure.
#[derive(Clone, Copy)]
pub struct Field {
    offset: usize,
    size: usize,
}

impl Field {
    pub const fn new(offset: usize, size: usize) -> Self {
        Self { offset, size }
    }

    /// `structure` must be long enough to hold the field.
    pub fn read(self, structure: &[u8]) -> u64 {
        let mut wide = [0; 8];
        wide[..self.size].copy_from_slice(&structure[self.offset..self.offset + self.size]);
        u64::from_le_bytes(wide)
    }

    pub fn write(self, structure: &mut [u8], value: u64) {
        let bytes = value.to_le_bytes();
        structure[self.offset..self.offset + self.size].copy_from_slice(&bytes[..self.size]);
    }
}

/// Groups and the table of extended section indices are arrays of 32-bit words.
pub const WORD_SIZE: usize = 4;
pub const WORD: Field = Field::new(0, WORD_SIZE);

/// The string that starts at `offset` and ends with a zero byte.
pub fn c_string(bytes: &[u8], offset: u64) -> Option<String> {
    let start = usize::try_from(offset).ok()?;
    let text = CStr::from_bytes_until_nul(bytes.get(start..)?).ok()?;
    Some(text.to_string_lossy().into_owned())
}

/// Adds `text` to a string table, and returns its offset.
pub fn append_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(text.as_bytes());
    table.push(0);
    offset
}
