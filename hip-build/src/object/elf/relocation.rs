//! An entry of a `RELA` section, `Elf64_Rela`.

use super::field::Field;

/// `R_X86_64_PC32`: a 32-bit distance from the place that is relocated.
pub const X86_64_PC32: u32 = 2;

const OFFSET: Field = Field::new(0, 8);
const KIND: Field = Field::new(8, 4);
const SYMBOL: Field = Field::new(12, 4);
const ADDEND: Field = Field::new(16, 8);

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

impl Relocation {
    pub(super) const SIZE: usize = 24;

    pub(super) fn parse(entry: &[u8]) -> Self {
        Self {
            offset: OFFSET.read(entry),
            kind: KIND.read(entry) as u32,
            symbol: SYMBOL.read(entry) as usize,
            addend: ADDEND.read(entry) as i64,
        }
    }
}
