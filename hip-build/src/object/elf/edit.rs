//! Adds to an ELF file, and writes it out.

use super::field::{WORD_SIZE, append_string};
use super::file::Elf;
use super::header;
use super::relocation::{self, Relocation};
use super::section::{
    EXTENDED_INDEX, FIRST_RESERVED_INDEX, GROUP, IN_GROUP, PROGBITS, RETAIN, STRTAB, SYMTAB,
    Section,
};
use super::symbol::{Binding, Symbol};
use crate::base::blob::Blob;

/// The flag in a group's first word that lets the linker drop its duplicates.
const GROUP_COMDAT: u32 = 1;
/// Enough for any of ELF's own tables.
const TABLE_ALIGNMENT: u64 = 8;
/// No section's offset in the file is aligned to more than this.
const PAGE_SIZE: u64 = 4096;

impl Elf {
    /// An object with no content, for the same machine and ABI as `self`.
    pub fn empty_like(&self) -> Self {
        let mut elf = Self {
            header: self.header,
            original: self.header.to_vec().into(),
            content: Blob::of(self.header.to_vec()),
            sections: vec![Section::default()],
            symbols: vec![Symbol::default()],
            symbol_table: 0,
            section_names: 0,
        };
        // One string table holds the names of both sections and symbols.
        elf.section_names = elf.add_section(".strtab", STRTAB, 0, 1, &[0]);
        elf.symbol_table = elf.add_section(".symtab", SYMTAB, 0, TABLE_ALIGNMENT, &[]);
        let table = &mut elf.sections[elf.symbol_table];
        table.link = elf.section_names as u32;
        // The number of local symbols. The null symbol is the only one.
        table.info = 1;
        table.entry_size = Symbol::ENTRY_SIZE as u64;
        // Without this, GNU ld makes the stack executable.
        elf.add_section(".note.GNU-stack", PROGBITS, 0, 1, &[]);
        elf
    }

    /// Returns the new section's index. For `NOBITS`, only the length of `data` counts.
    pub fn add_section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u64,
        alignment: u64,
        data: &[u8],
    ) -> usize {
        let index = self.sections.len();
        self.sections.push(Section {
            name: name.to_owned(),
            kind,
            flags,
            alignment,
            ..Section::default()
        });
        self.replace_data(index, data);
        index
    }

    /// Adds a section without loading its content, so [`Self::data`] is empty for it.
    pub fn add_large_section(
        &mut self,
        name: &str,
        flags: u64,
        alignment: u64,
        content: &Blob,
    ) -> usize {
        let index = self.add_section(name, PROGBITS, flags, alignment, &[]);
        self.sections[index].size = content.size() as u64;
        self.content.append(content);
        index
    }

    fn replace_data(&mut self, section: usize, data: &[u8]) {
        let section = &mut self.sections[section];
        let alignment = section.alignment.clamp(TABLE_ALIGNMENT, PAGE_SIZE);
        self.content.pad_to_multiple_of(alignment as usize, 0);
        section.offset = self.content.size() as u64;
        section.size = data.len() as u64;
        section.new_data = Some(data.to_vec());
        self.content.push(data.to_vec());
    }

    /// Points each entry of a `RELA` section at the symbol that `new_symbol` gives, if any.
    pub fn retarget(&mut self, section: usize, new_symbol: impl Fn(&Relocation) -> Option<usize>) {
        let mut entries = self.data(section).to_vec();
        for entry in entries.chunks_exact_mut(Relocation::SIZE) {
            if let Some(symbol) = new_symbol(&Relocation::parse(entry)) {
                relocation::SYMBOL.write(entry, symbol as u64);
            }
        }
        self.replace_data(section, &entries);
    }

    /// Of all groups with this signature, a linker keeps the first that it meets. `members` must
    /// not be empty.
    pub fn add_comdat_group(&mut self, signature: String, members: &[usize]) {
        let mut words = GROUP_COMDAT.to_le_bytes().to_vec();
        for &member in members {
            words.extend_from_slice(&(member as u32).to_le_bytes());
            self.sections[member].flags |= IN_GROUP;
        }
        let index = self.add_section(".group", GROUP, 0, WORD_SIZE as u64, &words);
        let group = &mut self.sections[index];
        group.link = self.symbol_table as u32;
        group.info = self.symbols.len() as u32;
        group.entry_size = WORD_SIZE as u64;
        let signature = Symbol::hidden(signature, Binding::Weak, members[0], 0, 0);
        self.symbols.push(signature);
    }

    /// Keeps a section through `--gc-sections` although only its `__start_` symbol is used.
    pub fn retain_section(&mut self, section: usize) {
        self.sections[section].flags |= RETAIN;
        // GNU ld knows the flag only in objects that are marked as GNU's.
        header::OS_ABI.write(&mut self.header, header::OS_ABI_GNU);
    }

    pub fn into_blob(mut self) -> Blob {
        self.write_symbols();
        self.write_section_names();
        self.write_headers();
        self.content
    }

    fn write_symbols(&mut self) {
        let mut names = self.data(self.symbol_names()).to_vec();
        let mut entries = Vec::new();
        let mut extended_indices = Vec::new();
        for symbol in &self.symbols {
            entries.extend_from_slice(&symbol.entry(&mut names));
            extended_indices.extend_from_slice(&symbol.extended_index().to_le_bytes());
        }
        self.replace_data(self.symbol_names(), &names);
        self.replace_data(self.symbol_table, &entries);
        // New symbols lie in sections that had symbols before, so an object that needs this table
        // already has it.
        if let Some(table) = self.extended_index_table() {
            self.replace_data(table, &extended_indices);
        }
    }

    fn write_section_names(&mut self) {
        let mut names = self.data(self.section_names).to_vec();
        for section in &mut self.sections {
            if section.name_offset.is_none() {
                section.name_offset = Some(append_string(&mut names, &section.name));
            }
        }
        self.replace_data(self.section_names, &names);
    }

    /// Appends the section headers, and points the file header at them.
    fn write_headers(&mut self) {
        let count = self.sections.len();
        if count < FIRST_RESERVED_INDEX {
            header::SECTION_COUNT.write(&mut self.header, count as u64);
            header::SECTION_NAMES_INDEX.write(&mut self.header, self.section_names as u64);
        } else {
            header::SECTION_COUNT.write(&mut self.header, 0);
            header::SECTION_NAMES_INDEX.write(&mut self.header, EXTENDED_INDEX.into());
            self.sections[0].size = count as u64;
            self.sections[0].link = self.section_names as u32;
        }
        self.content.pad_to_multiple_of(TABLE_ALIGNMENT as usize, 0);
        header::SECTION_HEADERS_OFFSET.write(&mut self.header, self.content.size() as u64);
        self.content.overwrite_start(&self.header);

        let mut headers = Vec::new();
        for section in &self.sections {
            headers.extend_from_slice(&section.header());
        }
        self.content.push(headers);
    }
}

#[cfg(test)]
impl Elf {
    /// An object with no content, for x86-64.
    pub fn empty() -> Self {
        let mut header = [0; header::SIZE];
        header[..header::MAGIC.len()].copy_from_slice(header::MAGIC);
        header::MACHINE.write(&mut header, header::X86_64.into());
        let model = Self {
            header,
            original: Vec::new().into(),
            content: Blob::default(),
            sections: Vec::new(),
            symbols: Vec::new(),
            symbol_table: 0,
            section_names: 0,
        };
        model.empty_like()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::elf::section::SYMTAB_SHNDX;

    fn written_and_read(elf: Elf) -> Elf {
        Elf::parse_object(elf.into_blob().to_vec().into()).unwrap()
    }

    #[test]
    fn edits_survive_being_written() {
        let mut elf = Elf::empty();
        let data = elf.add_section(".old", PROGBITS, 0, 4, b"abc");
        let symbol = Symbol::hidden("old".into(), Binding::Global, data, 1, 2);
        elf.symbols.push(symbol);

        let mut elf = written_and_read(elf);
        elf.sections[data].rename(".new".into());
        elf.symbols[1].rename("new".into());
        elf.add_comdat_group("signature".into(), &[data]);

        let elf = written_and_read(elf);
        assert_eq!(elf.sections[data].name, ".new");
        assert_eq!(elf.data(data), b"abc");
        let symbol = &elf.symbols[1];
        assert_eq!((&*symbol.name, symbol.binding()), ("new", Binding::Global));
        assert_eq!(
            (symbol.section, symbol.value, symbol.size),
            (Some(data), 1, 2)
        );
        let group = elf.groups()[0];
        assert!(elf.group_members(group).eq([data]));
        assert_eq!(
            elf.symbols[elf.sections[group].info as usize].name,
            "signature"
        );
    }

    #[test]
    fn section_indices_may_pass_16_bits() {
        let mut elf = Elf::empty();
        let table = elf.add_section(".symtab_shndx", SYMTAB_SHNDX, 0, 4, &[]);
        elf.sections[table].link = elf.symbol_table as u32;
        elf.sections.resize(0x1_0000, Section::default());
        let last = elf.add_section(".last", PROGBITS, 0, 1, b"x");
        let symbol = Symbol::hidden("far".into(), Binding::Global, last, 0, 1);
        elf.symbols.push(symbol);

        let elf = written_and_read(elf);
        assert_eq!(elf.symbols[1].section, Some(0x1_0000));
        assert_eq!(elf.data(last), b"x");
    }
}
