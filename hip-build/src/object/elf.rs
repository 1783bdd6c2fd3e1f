//! As much of 64-bit little-endian ELF as hip-build needs. Edits are appended, so nothing already there moves.

use std::ops::Range;

use crate::base::blob::{Blob, View};

pub const PROGBITS: u32 = 1;
pub const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
pub const RELA: u32 = 4;
pub const NOTE: u32 = 7;
pub const NOBITS: u32 = 8;
pub const DYNSYM: u32 = 11;
pub const GROUP: u32 = 17;
const SYMTAB_SHNDX: u32 = 18;

pub const WRITE: u64 = 1;
pub const ALLOC: u64 = 2;
pub const EXECUTE: u64 = 4;
pub const STRINGS: u64 = 0x20;
pub const IN_GROUP: u64 = 0x200;
const RETAIN: u64 = 0x20_0000;

pub const X86_64: u16 = 62;
pub const AMDGPU: u16 = 224;

const HEADER_SIZE: usize = 64;
const SYMBOL_SIZE: usize = 24;
const RELOCATION_SIZE: usize = 24;
/// Section numbers from here up are special in a symbol, which then needs `SYMTAB_SHNDX`.
const FIRST_RESERVED: usize = 0xff00;
const EXTENDED: u16 = 0xffff;

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    name_at: Option<u32>,
    pub kind: u32,
    pub flags: u64,
    address: u64,
    offset: u64,
    size: u64,
    pub link: u32,
    pub info: u32,
    alignment: u64,
    entry_size: u64,
    /// What took the place of the file's own content.
    new_data: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Debug, Default)]
pub struct Symbol {
    pub name: String,
    name_at: Option<u32>,
    info: u8,
    other: u8,
    /// As in the file, unless `section` is set.
    special_section: u16,
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

impl Symbol {
    /// A data symbol that is not visible outside the final binary.
    pub fn hidden(name: String, binding: Binding, section: usize, value: u64, size: u64) -> Self {
        Self {
            name,
            info: 1,
            other: 2,
            section: Some(section),
            value,
            size,
            ..Self::default()
        }
        .with_binding(binding)
    }

    pub fn binding(&self) -> Binding {
        match self.info >> 4 {
            0 => Binding::Local,
            1 => Binding::Global,
            _ => Binding::Weak,
        }
    }

    pub fn with_binding(mut self, binding: Binding) -> Self {
        self.info = (binding as u8) << 4 | self.info & 0xf;
        self
    }

    pub fn is_undefined(&self) -> bool {
        self.section.is_none() && self.special_section == 0
    }

    pub fn rename(&mut self, name: String) {
        (self.name, self.name_at) = (name, None);
    }
}

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Clone)]
pub struct Elf {
    header: [u8; HEADER_SIZE],
    original: View,
    /// The original, then the edits. The header in it is out of date.
    content: Blob,
    pub sections: Vec<Section>,
    /// From `.symtab`, or from `.dynsym` if that was asked for.
    pub symbols: Vec<Symbol>,
    symbol_table: usize,
    section_names: usize,
}

/// A little-endian number of `N` bytes. Callers have checked the bounds.
fn number<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut wide = [0; 8];
    wide[..N].copy_from_slice(&bytes[at..at + N]);
    u64::from_le_bytes(wide)
}

fn range(offset: u64, size: u64) -> Option<Range<usize>> {
    Some(offset.try_into().ok()?..offset.checked_add(size)?.try_into().ok()?)
}

pub fn c_string(bytes: &[u8], at: u64) -> Option<String> {
    Some(
        std::ffi::CStr::from_bytes_until_nul(bytes.get(at.try_into().ok()?..)?)
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

impl Elf {
    /// Checks every index and range, so that nothing else has to.
    pub fn parse(bytes: View, symbol_table_kind: u32) -> Option<Self> {
        if bytes.len() < HEADER_SIZE || !bytes.starts_with(b"\x7fELF\x02\x01") {
            return None;
        }
        let headers = bytes.get(usize::try_from(number::<8>(&bytes, 40)).ok()?..)?;
        let first = parse_section(headers.get(..HEADER_SIZE)?);
        let count = Some(number::<2>(&bytes, 60))
            .filter(|&count| count != 0)
            .unwrap_or(first.size);
        let section_names = Some(number::<2>(&bytes, 62))
            .filter(|&index| index != EXTENDED.into())
            .unwrap_or(first.link.into()) as usize;
        let mut sections: Vec<Section> = headers
            .get(range(0, count.checked_mul(HEADER_SIZE as u64)?)?)?
            .chunks(HEADER_SIZE)
            .map(parse_section)
            .collect();
        *sections.first_mut()? = Section {
            name_at: Some(0),
            ..Section::default()
        };
        for section in sections.iter().filter(|section| section.kind != NOBITS) {
            bytes.get(range(section.offset, section.size)?)?;
        }
        let symbol_table = sections
            .iter()
            .position(|section| section.kind == symbol_table_kind)?;
        let mut elf = Self {
            header: *bytes.first_chunk()?,
            content: Blob::of(bytes.clone()),
            original: bytes,
            sections,
            symbols: Vec::new(),
            symbol_table,
            section_names,
        };
        for index in [section_names, elf.sections[symbol_table].link as usize] {
            elf.sections
                .get(index)
                .filter(|table| table.kind == STRTAB)?;
        }
        for index in 0..elf.sections.len() {
            elf.sections[index].name =
                c_string(elf.data(section_names), elf.sections[index].name_at?.into())?;
        }
        elf.symbols = elf.parse_symbols()?;
        elf.has_valid_references().then_some(elf)
    }

    fn parse_symbols(&self) -> Option<Vec<Symbol>> {
        let names = self.data(self.sections[self.symbol_table].link as usize);
        let extended = self
            .extended_table()
            .map_or(&[][..], |index| self.data(index));
        let symbol = |(index, entry): (usize, &[u8])| {
            let (name_at, short) = (number::<4>(entry, 0), number::<2>(entry, 6) as u16);
            let section = match short {
                EXTENDED => Some(number::<4>(extended.get(index * 4..index * 4 + 4)?, 0) as usize),
                _ => {
                    Some(usize::from(short)).filter(|section| (1..FIRST_RESERVED).contains(section))
                }
            };
            self.sections.get(section.unwrap_or(0))?;
            Some(Symbol {
                name: c_string(names, name_at)?,
                name_at: Some(name_at as u32),
                info: entry[4],
                other: entry[5],
                special_section: short,
                section,
                value: number::<8>(entry, 8),
                size: number::<8>(entry, 16),
            })
        };
        self.data(self.symbol_table)
            .chunks_exact(SYMBOL_SIZE)
            .enumerate()
            .map(symbol)
            .collect()
    }

    fn has_valid_references(&self) -> bool {
        self.sections
            .iter()
            .enumerate()
            .all(|(index, section)| match section.kind {
                RELA => (section.info as usize) < self.sections.len(),
                GROUP => {
                    (section.info as usize) < self.symbols.len()
                        && self
                            .group_members(index)
                            .all(|member| member < self.sections.len())
                }
                _ => true,
            })
    }

    fn extended_table(&self) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.kind == SYMTAB_SHNDX && section.link as usize == self.symbol_table
        })
    }

    /// An object with no content, for the same machine and ABI as `self`.
    pub fn empty_like(&self) -> Self {
        let mut elf = Self {
            header: self.header,
            original: self.header.to_vec().into(),
            content: Blob::of(self.header.to_vec()),
            sections: vec![Section::default()],
            symbols: vec![Symbol::default()],
            symbol_table: 2,
            section_names: 1,
        };
        elf.add_section(".strtab", STRTAB, 0, 1, &[0]);
        elf.add_section(".symtab", SYMTAB, 0, 8, &[]);
        (
            elf.sections[2].link,
            elf.sections[2].info,
            elf.sections[2].entry_size,
        ) = (1, 1, SYMBOL_SIZE as u64);
        // Without this, GNU ld makes the stack executable.
        elf.add_section(".note.GNU-stack", PROGBITS, 0, 1, &[]);
        elf
    }

    pub fn machine(&self) -> u16 {
        number::<2>(&self.header, 18) as u16
    }

    pub fn abi_version(&self) -> u8 {
        self.header[8]
    }

    pub fn data(&self, section: usize) -> &[u8] {
        let section = &self.sections[section];
        match &section.new_data {
            _ if section.kind == NOBITS => &[],
            Some(data) => data,
            None => {
                &self.original[section.offset as usize..(section.offset + section.size) as usize]
            }
        }
    }

    /// The entries of a `RELA` section.
    pub fn relocations(&self, section: usize) -> impl Iterator<Item = Relocation> {
        let entries = self
            .data(section)
            .chunks_exact(RELOCATION_SIZE)
            .map(|entry| Relocation {
                offset: number::<8>(entry, 0),
                kind: number::<4>(entry, 8) as u32,
                symbol: number::<4>(entry, 12) as usize,
                addend: number::<8>(entry, 16) as i64,
            });
        entries.filter(|relocation| relocation.symbol < self.symbols.len())
    }

    /// Each `RELA` section, with the section that it applies to.
    pub fn relocation_sections(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.kind == RELA)
            .map(|(index, section)| (index, section.info as usize))
    }

    pub fn group_members(&self, group: usize) -> impl Iterator<Item = usize> {
        self.data(group)
            .chunks_exact(4)
            .skip(1)
            .map(|word| number::<4>(word, 0) as usize)
    }

    /// For `NOBITS`, only the length of `data` counts.
    pub fn add_section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u64,
        alignment: u64,
        data: &[u8],
    ) -> usize {
        self.sections.push(Section {
            name: name.to_owned(),
            kind,
            flags,
            alignment,
            ..Section::default()
        });
        self.replace_data(self.sections.len() - 1, data);
        self.sections.len() - 1
    }

    /// `data` is empty for such a section: its content is only written out.
    pub fn add_large_section(
        &mut self,
        name: &str,
        flags: u64,
        alignment: u64,
        content: &Blob,
    ) -> usize {
        let section = self.add_section(name, PROGBITS, flags, alignment, &[]);
        self.sections[section].size = content.size() as u64;
        self.content.append(content);
        section
    }

    fn replace_data(&mut self, section: usize, data: &[u8]) {
        let section = &mut self.sections[section];
        self.content
            .pad_to_multiple_of(section.alignment.clamp(8, 4096) as usize, 0);
        section.offset = self.content.size() as u64;
        section.size = data.len() as u64;
        section.new_data = Some(data.to_vec());
        self.content.push(data.to_vec());
    }

    /// Of all groups with this signature, a linker keeps the first it meets.
    pub fn add_comdat_group(&mut self, signature: String, members: &[usize]) {
        let words: Vec<u8> = std::iter::once(1)
            .chain(members.iter().map(|&member| member as u32))
            .flat_map(u32::to_le_bytes)
            .collect();
        let group = self.add_section(".group", GROUP, 0, 4, &words);
        members
            .iter()
            .for_each(|&member| self.sections[member].flags |= IN_GROUP);
        let section = &mut self.sections[group];
        (section.link, section.info, section.entry_size) =
            (self.symbol_table as u32, self.symbols.len() as u32, 4);
        self.symbols
            .push(Symbol::hidden(signature, Binding::Weak, members[0], 0, 0));
    }

    pub fn rename_section(&mut self, section: usize, name: String) {
        (self.sections[section].name, self.sections[section].name_at) = (name, None);
    }

    /// Keeps a section through `--gc-sections` although only its `__start_` symbol is used.
    pub fn retain_section(&mut self, section: usize) {
        self.sections[section].flags |= RETAIN;
        // GNU ld knows the flag only in objects that are marked as GNU's.
        self.header[7] = 3;
    }

    pub fn into_blob(mut self) -> Blob {
        self.write_symbols();
        let mut names = self.data(self.section_names).to_vec();
        for section in &mut self.sections {
            section
                .name_at
                .get_or_insert_with(|| append_string(&mut names, &section.name));
        }
        self.replace_data(self.section_names, &names);

        let count = self.sections.len();
        let (short_count, short_names) = if count < FIRST_RESERVED {
            (count as u16, self.section_names as u16)
        } else {
            (0, EXTENDED)
        };
        if short_count == 0 {
            (self.sections[0].size, self.sections[0].link) =
                (count as u64, self.section_names as u32);
        }
        self.content.pad_to_multiple_of(8, 0);
        self.header[40..48].copy_from_slice(&(self.content.size() as u64).to_le_bytes());
        self.header[60..62].copy_from_slice(&short_count.to_le_bytes());
        self.header[62..64].copy_from_slice(&short_names.to_le_bytes());
        self.content.overwrite_start(&self.header);
        let mut bytes = Vec::new();
        for section in &self.sections {
            let Section {
                name_at,
                kind,
                flags,
                address,
                offset,
                size,
                link,
                info,
                alignment,
                entry_size,
                ..
            } = *section;
            let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
            for field in [
                pair(name_at.unwrap_or(0), kind),
                flags,
                address,
                offset,
                size,
                pair(link, info),
                alignment,
                entry_size,
            ] {
                bytes.extend_from_slice(&field.to_le_bytes());
            }
        }
        self.content.push(bytes);
        self.content
    }

    fn write_symbols(&mut self) {
        let strings = self.sections[self.symbol_table].link as usize;
        let mut names = self.data(strings).to_vec();
        let (mut table, mut extended) = (Vec::new(), Vec::new());
        for symbol in &self.symbols {
            let name_at = symbol
                .name_at
                .unwrap_or_else(|| append_string(&mut names, &symbol.name));
            let short = symbol.section.map_or(symbol.special_section, |section| {
                if section < FIRST_RESERVED {
                    section as u16
                } else {
                    EXTENDED
                }
            });
            let head = u64::from(name_at)
                | u64::from(symbol.info) << 32
                | u64::from(symbol.other) << 40
                | u64::from(short) << 48;
            for field in [head, symbol.value, symbol.size] {
                table.extend_from_slice(&field.to_le_bytes());
            }
            extended.extend_from_slice(
                &(symbol.section.filter(|_| short == EXTENDED).unwrap_or(0) as u32).to_le_bytes(),
            );
        }
        self.replace_data(strings, &names);
        self.replace_data(self.symbol_table, &table);
        // New symbols lie in sections that had symbols before, so an object that needs this table already has it.
        if let Some(index) = self.extended_table() {
            self.replace_data(index, &extended);
        }
    }
}

fn append_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let at = table.len() as u32;
    table.extend_from_slice(text.as_bytes());
    table.push(0);
    at
}

fn parse_section(header: &[u8]) -> Section {
    Section {
        name: String::new(),
        name_at: Some(number::<4>(header, 0) as u32),
        kind: number::<4>(header, 4) as u32,
        flags: number::<8>(header, 8),
        address: number::<8>(header, 16),
        offset: number::<8>(header, 24),
        size: number::<8>(header, 32),
        link: number::<4>(header, 40) as u32,
        info: number::<4>(header, 44) as u32,
        alignment: number::<8>(header, 48),
        entry_size: number::<8>(header, 56),
        new_data: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::object::host::HostObject;

    fn sample() -> Vec<u8> {
        let mut elf = Elf::parse(View::open("/proc/self/exe".as_ref()).unwrap(), DYNSYM)
            .unwrap()
            .empty_like();
        let text = elf.add_section(".text", PROGBITS, ALLOC | EXECUTE, 4, &[0; 16]);
        let strings = elf.add_section(
            ".rodata.str",
            PROGBITS,
            ALLOC | STRINGS,
            1,
            b"first\0second\0",
        );
        elf.symbols.push(Symbol::hidden(
            "__hip_module_ctor".into(),
            Binding::Global,
            text,
            0,
            16,
        ));
        elf.symbols.push(Symbol::hidden(
            "name".into(),
            Binding::Global,
            strings,
            6,
            0,
        ));
        let relocation: Vec<u8> = [4u64, 2 << 32 | 1, 0]
            .iter()
            .flat_map(|field| field.to_le_bytes())
            .collect();
        let rela = elf.add_section(".rela.text", RELA, 0, 8, &relocation);
        elf.sections[rela].info = text as u32;
        elf.add_comdat_group("group".into(), &[text, rela]);
        elf.into_blob().to_vec()
    }

    #[test]
    fn a_damaged_object_is_refused_or_survives_a_rewrite() {
        let sample = sample();
        assert_eq!(
            HostObject::read(sample.clone().into()).unwrap().registered,
            ["second"]
        );
        for_seeds(|rng| {
            if let Some(object) = HostObject::read(mutate(rng, &sample).into()) {
                let count = object.elf.symbols.len();
                assert!(
                    Elf::parse(object.elf.into_blob().to_vec().into(), SYMTAB)
                        .is_none_or(|again| again.symbols.len() == count)
                );
            }
        });
    }
}
