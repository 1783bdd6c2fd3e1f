//! An entry of a symbol table, `Elf64_Sym`.

use super::field::{Field, append_string, c_string};
use super::section::{EXTENDED_INDEX, FIRST_RESERVED_INDEX};

const NAME: Field = Field::new(0, 4);
const INFO: Field = Field::new(4, 1);
const OTHER: Field = Field::new(5, 1);
pub(super) const SECTION: Field = Field::new(6, 2);
const VALUE: Field = Field::new(8, 8);
const SIZE: Field = Field::new(16, 8);

const BINDING_SHIFT: u8 = 4;
const TYPE_MASK: u8 = 0xf;
const TYPE_OBJECT: u8 = 1;
const VISIBILITY_HIDDEN: u8 = 2;
const UNDEFINED_SECTION: u16 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local = 0,
    Global = 1,
    Weak = 2,
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    pub name: String,
    /// Where `name` is in the string table, unless it is new.
    name_offset: Option<u32>,
    /// Its binding and its type.
    info: u8,
    /// Its visibility.
    other: u8,
    /// If `section` is `None`, this says whether the symbol is undefined, absolute or common.
    special_section: u16,
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

impl Symbol {
    pub(super) const ENTRY_SIZE: usize = 24;

    /// A data symbol that is not visible outside the final binary.
    pub fn hidden(name: String, binding: Binding, section: usize, value: u64, size: u64) -> Self {
        let symbol = Self {
            name,
            info: TYPE_OBJECT,
            other: VISIBILITY_HIDDEN,
            section: Some(section),
            value,
            size,
            ..Self::default()
        };
        symbol.with_binding(binding)
    }

    /// `extended_index` is the symbol's entry in the `SYMTAB_SHNDX` section, if there is one.
    pub(super) fn parse(entry: &[u8], names: &[u8], extended_index: Option<u64>) -> Option<Self> {
        let name_offset = NAME.read(entry);
        let short_index = SECTION.read(entry) as u16;
        let section = match short_index {
            UNDEFINED_SECTION => None,
            EXTENDED_INDEX => Some(extended_index? as usize),
            index if usize::from(index) >= FIRST_RESERVED_INDEX => None,
            index => Some(index.into()),
        };
        Some(Self {
            name: c_string(names, name_offset)?,
            name_offset: Some(name_offset as u32),
            info: INFO.read(entry) as u8,
            other: OTHER.read(entry) as u8,
            special_section: short_index,
            section,
            value: VALUE.read(entry),
            size: SIZE.read(entry),
        })
    }

    /// Also adds the name to the string table `names`, if it is new.
    pub(super) fn entry(&self, names: &mut Vec<u8>) -> [u8; Self::ENTRY_SIZE] {
        let name_offset = match self.name_offset {
            Some(offset) => offset,
            None => append_string(names, &self.name),
        };
        let short_index = match self.section {
            None => self.special_section,
            Some(index) if index < FIRST_RESERVED_INDEX => index as u16,
            Some(_) => EXTENDED_INDEX,
        };
        let mut entry = [0; Self::ENTRY_SIZE];
        NAME.write(&mut entry, name_offset.into());
        INFO.write(&mut entry, self.info.into());
        OTHER.write(&mut entry, self.other.into());
        SECTION.write(&mut entry, short_index.into());
        VALUE.write(&mut entry, self.value);
        SIZE.write(&mut entry, self.size);
        entry
    }

    /// Its entry in the `SYMTAB_SHNDX` section.
    pub(super) fn extended_index(&self) -> u32 {
        match self.section {
            Some(index) if index >= FIRST_RESERVED_INDEX => index as u32,
            _ => 0,
        }
    }

    /// GNU's "unique" binding counts as weak.
    pub fn binding(&self) -> Binding {
        match self.info >> BINDING_SHIFT {
            0 => Binding::Local,
            1 => Binding::Global,
            _ => Binding::Weak,
        }
    }

    pub fn with_binding(mut self, binding: Binding) -> Self {
        self.info = ((binding as u8) << BINDING_SHIFT) | (self.info & TYPE_MASK);
        self
    }

    pub fn is_local(&self) -> bool {
        self.binding() == Binding::Local
    }

    pub fn is_undefined(&self) -> bool {
        self.section.is_none() && self.special_section == UNDEFINED_SECTION
    }

    pub fn rename(&mut self, name: String) {
        self.name = name;
        self.name_offset = None;
    }
}
