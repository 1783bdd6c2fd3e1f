//! An entry of a `RELA` section, `Elf64_Rela`.

use super::field::Field;
use super::header::{AARCH64, PPC64, RISCV, X86_64};

/// `R_X86_64_PC32`: a 32-bit distance from the place that is relocated.
pub const X86_64_PC32: u32 = 2;

const OFFSET: Field = Field::new(0, 8);
const KIND: Field = Field::new(8, 4);
pub(super) const SYMBOL: Field = Field::new(12, 4);
const ADDEND: Field = Field::new(16, 8);

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

impl Relocation {
    pub(super) const SIZE: usize = 24;

    /// Whether it is known to be that of a direct call or jump.
    pub fn is_call(&self, machine: u16) -> bool {
        // `PLT32`; `JUMP26` and `CALL26`; `REL24`; `CALL_PLT`.
        matches!(
            (machine, self.kind),
            (X86_64, 4) | (AARCH64, 282 | 283) | (PPC64, 10) | (RISCV, 19)
        )
    }

    pub(super) fn parse(entry: &[u8]) -> Self {
        Self {
            offset: OFFSET.read(entry),
            kind: KIND.read(entry) as u32,
            symbol: SYMBOL.read(entry) as usize,
            addend: ADDEND.read(entry) as i64,
        }
    }
}
