//! Parses an ELF file, and answers questions about it.

use super::field::{WORD, WORD_SIZE, c_string};
use super::header;
use super::relocation::Relocation;
use super::section::{EXTENDED_INDEX, GROUP, NOBITS, RELA, STRTAB, SYMTAB, SYMTAB_SHNDX, Section};
use super::symbol::Symbol;
use crate::base::blob::{Blob, View};

#[derive(Clone)]
pub struct Elf {
    pub(super) header: [u8; header::SIZE],
    pub(super) original: View,
    /// The original file, then the edits. The header in it is out of date.
    pub(super) content: Blob,
    pub sections: Vec<Section>,
    /// From `.symtab`, or from `.dynsym` if that was asked for.
    pub symbols: Vec<Symbol>,
    /// The index of the section that `symbols` came from.
    pub(super) symbol_table: usize,
    /// The index of the string table that holds the sections' names.
    pub(super) section_names: usize,
}

impl Elf {
    /// Parses a relocatable object, such as a compiler writes.
    pub fn parse_object(bytes: View) -> Option<Self> {
        Self::parse(bytes, SYMTAB)
    }

    /// Checks every index and range, so that no other method has to.
    pub fn parse(bytes: View, symbol_table_kind: u32) -> Option<Self> {
        if !bytes.starts_with(header::MAGIC) {
            return None;
        }
        let header = *bytes.first_chunk()?;
        let (sections, section_names) = parse_section_headers(&bytes)?;
        let symbol_table = sections
            .iter()
            .position(|section| section.kind == symbol_table_kind)?;
        let symbol_names = sections[symbol_table].link as usize;
        if sections.get(section_names)?.kind != STRTAB || sections.get(symbol_names)?.kind != STRTAB
        {
            return None;
        }

        let mut elf = Self {
            header,
            content: Blob::of(bytes.clone()),
            original: bytes,
            sections,
            symbols: Vec::new(),
            symbol_table,
            section_names,
        };
        for index in 0..elf.sections.len() {
            let offset = elf.sections[index].name_offset?;
            elf.sections[index].name = c_string(elf.data(section_names), offset.into())?;
        }
        elf.symbols = elf.parse_symbols()?;
        elf.has_valid_references().then_some(elf)
    }

    fn parse_symbols(&self) -> Option<Vec<Symbol>> {
        let names = self.data(self.symbol_names());
        let extended_table = match self.extended_index_table() {
            Some(index) => self.data(index),
            None => &[],
        };
        let mut extended_indices = extended_table.chunks_exact(WORD_SIZE);
        let entries = self.data(self.symbol_table);
        let mut symbols = Vec::new();
        for entry in entries.chunks_exact(Symbol::ENTRY_SIZE) {
            let extended_index = extended_indices.next().map(|word| WORD.read(word));
            let symbol = Symbol::parse(entry, names, extended_index)?;
            if symbol.section.unwrap_or(0) >= self.sections.len() {
                return None;
            }
            symbols.push(symbol);
        }
        Some(symbols)
    }

    fn has_valid_references(&self) -> bool {
        let is_section = |index: usize| index < self.sections.len();
        let is_valid = |(index, section): (usize, &Section)| match section.kind {
            RELA => is_section(section.info as usize),
            GROUP => {
                let signature = section.info as usize;
                signature < self.symbols.len() && self.group_members(index).all(is_section)
            }
            _ => true,
        };
        self.sections.iter().enumerate().all(is_valid)
    }

    /// The index of the string table that holds the symbols' names.
    pub(super) fn symbol_names(&self) -> usize {
        self.sections[self.symbol_table].link as usize
    }

    /// The index of the table of symbols' section indices that do not fit in 16 bits.
    pub(super) fn extended_index_table(&self) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.kind == SYMTAB_SHNDX && section.link as usize == self.symbol_table
        })
    }

    pub fn machine(&self) -> u16 {
        header::MACHINE.read(&self.header) as u16
    }

    /// Whether a compiler wrote it, and not a linker.
    pub fn is_relocatable(&self) -> bool {
        header::KIND.read(&self.header) == header::RELOCATABLE
    }

    pub fn abi_version(&self) -> u8 {
        header::ABI_VERSION.read(&self.header) as u8
    }

    pub fn data(&self, section: usize) -> &[u8] {
        let section = &self.sections[section];
        if section.kind == NOBITS {
            return &[];
        }
        match &section.new_data {
            Some(data) => data,
            None => &self.original[section.offset as usize..][..section.size as usize],
        }
    }

    /// The content of the first section for which `is_wanted` is true.
    pub fn find_data(&self, is_wanted: fn(&Section) -> bool) -> Option<&[u8]> {
        Some(self.data(self.sections.iter().position(is_wanted)?))
    }

    /// The entries of a `RELA` section, without any whose symbol does not exist.
    pub fn relocations(&self, section: usize) -> impl Iterator<Item = Relocation> {
        self.data(section)
            .chunks_exact(Relocation::SIZE)
            .map(Relocation::parse)
            .filter(|relocation| relocation.symbol < self.symbols.len())
    }

    /// Each `RELA` section, with the section that it applies to.
    pub fn relocation_sections(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.kind == RELA)
            .map(|(index, section)| (index, section.info as usize))
    }

    /// The index of each `GROUP` section.
    pub fn groups(&self) -> Vec<usize> {
        (0..self.sections.len())
            .filter(|&index| self.sections[index].kind == GROUP)
            .collect()
    }

    pub fn group_members(&self, group: usize) -> impl Iterator<Item = usize> {
        // The first word holds the group's flags.
        self.data(group)
            .chunks_exact(WORD_SIZE)
            .skip(1)
            .map(|word| WORD.read(word) as usize)
    }
}

/// Returns the sections, still without names, and the index of the one that holds those names.
/// `file` is at least as long as its header.
pub(super) fn parse_section_headers(file: &[u8]) -> Option<(Vec<Section>, usize)> {
    let start = usize::try_from(header::SECTION_HEADERS_OFFSET.read(file)).ok()?;
    let headers = file.get(start..)?;
    let first = Section::parse(headers.get(..Section::HEADER_SIZE)?);
    let count = match header::SECTION_COUNT.read(file) {
        0 => first.size,
        count => count,
    };
    let section_names = match header::SECTION_NAMES_INDEX.read(file) as u16 {
        EXTENDED_INDEX => first.link as usize,
        index => index.into(),
    };

    let count = usize::try_from(count).ok()?;
    let headers = headers.get(..count.checked_mul(Section::HEADER_SIZE)?)?;
    let mut sections: Vec<Section> = headers
        .chunks(Section::HEADER_SIZE)
        .map(Section::parse)
        .collect();
    // Section 0 is not a real section. What it held has been read above.
    *sections.first_mut()? = Section {
        name_offset: Some(0),
        ..Section::default()
    };
    for section in &sections {
        if section.kind != NOBITS && section.range()?.end > file.len() {
            return None;
        }
    }
    Some((sections, section_names))
}
