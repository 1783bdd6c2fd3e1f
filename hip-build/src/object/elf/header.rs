//! The layout of the file header, `Elf64_Ehdr`.

use super::field::Field;

pub const SIZE: usize = 64;
/// ELF's magic number, then the marks for 64 bits and for little-endian.
pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";

pub const OS_ABI: Field = Field::new(7, 1);
pub const ABI_VERSION: Field = Field::new(8, 1);
pub const KIND: Field = Field::new(16, 2);
pub const MACHINE: Field = Field::new(18, 2);
pub const ENTRY: Field = Field::new(24, 8);
pub const SEGMENTS_OFFSET: Field = Field::new(32, 8);
pub const SECTION_HEADERS_OFFSET: Field = Field::new(40, 8);
pub const SEGMENT_COUNT: Field = Field::new(56, 2);
/// If it is 0, the count is in section 0's `size`.
pub const SECTION_COUNT: Field = Field::new(60, 2);
/// If it is `EXTENDED_INDEX`, the index is in section 0's `link`.
pub const SECTION_NAMES_INDEX: Field = Field::new(62, 2);

pub const OS_ABI_GNU: u64 = 3;
pub const RELOCATABLE: u64 = 1;

// Machines (`EM_*`).
pub const X86_64: u16 = 62;
pub const PPC64: u16 = 21;
pub const AARCH64: u16 = 183;
pub const RISCV: u16 = 243;
pub const AMDGPU: u16 = 224;

/// The machine of a Rust triple, if it is one of these.
pub fn machine_of(triple: &str) -> Option<u16> {
    match triple.split('-').next()? {
        "x86_64" => Some(X86_64),
        "aarch64" => Some(AARCH64),
        "powerpc64le" => Some(PPC64),
        "riscv64gc" => Some(RISCV),
        _ => None,
    }
}
