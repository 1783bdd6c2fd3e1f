//! A section header, `Elf64_Shdr`.

use std::ops::Range;

use super::field::Field;

// Kinds (`SHT_*`).
pub const PROGBITS: u32 = 1;
pub const SYMTAB: u32 = 2;
pub(super) const STRTAB: u32 = 3;
pub const RELA: u32 = 4;
pub const NOTE: u32 = 7;
pub const NOBITS: u32 = 8;
pub const DYNSYM: u32 = 11;
pub const GROUP: u32 = 17;
pub(super) const SYMTAB_SHNDX: u32 = 18;

// Flags (`SHF_*`).
pub const WRITE: u64 = 1;
pub const ALLOC: u64 = 2;
pub const EXECUTE: u64 = 4;
pub const IN_GROUP: u64 = 0x200;
pub(super) const RETAIN: u64 = 0x20_0000;
/// On x86-64: no 32-bit distance has to reach it, so a linker may put it out of the way.
pub const X86_64_LARGE: u64 = 0x1000_0000;

/// In a 16-bit field, section indices from this one up have special meanings.
pub(super) const FIRST_RESERVED_INDEX: usize = 0xff00;
/// In a 16-bit field, it says that the real index is too large and is stored elsewhere.
pub(super) const EXTENDED_INDEX: u16 = 0xffff;

const NAME: Field = Field::new(0, 4);
const KIND: Field = Field::new(4, 4);
const FLAGS: Field = Field::new(8, 8);
const ADDRESS: Field = Field::new(16, 8);
const OFFSET: Field = Field::new(24, 8);
const SIZE: Field = Field::new(32, 8);
const LINK: Field = Field::new(40, 4);
const INFO: Field = Field::new(44, 4);
const ALIGNMENT: Field = Field::new(48, 8);
const ENTRY_SIZE: Field = Field::new(56, 8);

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    /// Where `name` is in the string table, unless it is new.
    pub(super) name_offset: Option<u32>,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
    /// For a symbol table, its string table. For a group or relocations, their symbol table.
    pub link: u32,
    /// For relocations, the section that they apply to. For a group, its signature symbol.
    pub info: u32,
    pub(super) alignment: u64,
    pub(super) entry_size: u64,
    /// The content, if it is not that of the original file.
    pub(super) new_data: Option<Vec<u8>>,
}

impl Section {
    pub(super) const HEADER_SIZE: usize = 64;

    /// Leaves `name` empty.
    pub(super) fn parse(header: &[u8]) -> Self {
        Self {
            name: String::new(),
            name_offset: Some(NAME.read(header) as u32),
            kind: KIND.read(header) as u32,
            flags: FLAGS.read(header),
            address: ADDRESS.read(header),
            offset: OFFSET.read(header),
            size: SIZE.read(header),
            link: LINK.read(header) as u32,
            info: INFO.read(header) as u32,
            alignment: ALIGNMENT.read(header),
            entry_size: ENTRY_SIZE.read(header),
            new_data: None,
        }
    }

    pub(super) fn header(&self) -> [u8; Self::HEADER_SIZE] {
        let mut header = [0; Self::HEADER_SIZE];
        NAME.write(&mut header, self.name_offset.unwrap_or(0).into());
        KIND.write(&mut header, self.kind.into());
        FLAGS.write(&mut header, self.flags);
        ADDRESS.write(&mut header, self.address);
        OFFSET.write(&mut header, self.offset);
        SIZE.write(&mut header, self.size);
        LINK.write(&mut header, self.link.into());
        INFO.write(&mut header, self.info.into());
        ALIGNMENT.write(&mut header, self.alignment);
        ENTRY_SIZE.write(&mut header, self.entry_size);
        header
    }

    /// Where its content is in the file. Returns `None` if that overflows.
    pub(super) fn range(&self) -> Option<Range<usize>> {
        let end = self.offset.checked_add(self.size)?;
        Some(self.offset.try_into().ok()?..end.try_into().ok()?)
    }

    /// Where it is loaded, in a linked file.
    pub fn addresses(&self) -> Range<u64> {
        let size = if self.has_flag(ALLOC) { self.size } else { 0 };
        self.address..self.address.saturating_add(size)
    }

    /// Whether it holds constants, and is writable only so that the loader can fill in addresses.
    pub fn is_relro(&self) -> bool {
        self.name.starts_with(".data.rel.ro") || self.name.starts_with(".ldata.rel.ro")
    }

    /// With several flags, whether it has any.
    pub fn has_flag(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Whether it is loaded with the program, and is not unwind data. Linkers remove the unwind
    /// and debug data of dropped code by themselves.
    pub fn is_code_or_data(&self) -> bool {
        self.has_flag(ALLOC) && self.name != ".eh_frame"
    }

    pub fn rename(&mut self, name: String) {
        self.name = name;
        self.name_offset = None;
    }
}
