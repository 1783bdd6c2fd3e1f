//! Makes a forwarder: a shared library that stands for another one, wherever it is put.
//!
//! A symbolic link would not do, since a library looks for its dependencies and its data beside the
//! path that it was opened by. A forwarder has the library's soname, symbols and versions, so a
//! linker takes it for the library. It has no hash table, so the loader finds no symbol in it, and
//! goes on to its first dependency: the library, by its full path.
//!
//! The loader goes breadth first, and takes the first library of each name. So a forwarder also
//! depends on the C++ library beside the library, which then loads as early as it would have. The
//! names of its other dependencies may change with an update.

use camino::Utf8Path;

use super::field::{Field, append_string, c_string};
use super::section::{ALLOC, DYNSYM, EXECUTE, PROGBITS, STRTAB, Section, WRITE};
use super::symbol::Symbol;
use super::{Elf, header};
use crate::base::blob::View;

// Kinds of section (`SHT_*`).
const DYNAMIC: u32 = 6;
const VERSION_DEFINITIONS: u32 = 0x6fff_fffd;
const SYMBOL_VERSIONS: u32 = 0x6fff_ffff;
const SYMBOL_VERSION_SIZE: usize = 2;

// A forwarder's sections, by index.
const STRINGS: u32 = 1;
const SYMBOLS: u32 = 2;
/// It is empty, and every symbol is said to be in it.
const BODY: u32 = 3;

// An entry of the dynamic section, and its tags (`DT_*`).
const ENTRY_SIZE: usize = 16;
const TAG: Field = Field::new(0, 8);
const VALUE: Field = Field::new(8, 8);
const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;
const DT_SONAME: u64 = 14;
const DT_RUNPATH: u64 = 29;
const DT_VERSYM: u64 = 0x6fff_fff0;
const DT_VERDEF: u64 = 0x6fff_fffc;
const DT_VERDEFNUM: u64 = 0x6fff_fffd;

// A program header, `Elf64_Phdr`, and its kinds (`PT_*`).
const SEGMENT_SIZE: usize = 56;
const SEGMENT_COUNT: usize = 3;
const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
/// Without it, the loader makes the stack executable.
const PT_GNU_STACK: u64 = 0x6474_e551;
const READ_AND_WRITE: u64 = 6;
const LARGEST_PAGE: u64 = 1 << 16;
const ALIGNMENT: usize = 64;

/// The file so far. It is loaded whole, so an offset is also an address.
struct Writer {
    bytes: Vec<u8>,
    sections: Vec<Section>,
    section_names: Vec<u8>,
}

impl Writer {
    /// Returns the section's address.
    fn add(&mut self, name: &str, section: Section, data: &[u8]) -> u64 {
        let offset = self.align();
        self.sections.push(Section {
            name_offset: Some(append_string(&mut self.section_names, name)),
            flags: section.flags | ALLOC,
            address: offset,
            offset,
            size: data.len() as u64,
            alignment: ALIGNMENT as u64,
            ..section
        });
        self.bytes.extend_from_slice(data);
        offset
    }

    fn align(&mut self) -> u64 {
        let end = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(end, 0);
        end as u64
    }

    /// `model` is the header of a library for the same machine.
    fn finish(mut self, model: &[u8], dynamic: &[u8]) -> Vec<u8> {
        let table = section(DYNAMIC, STRINGS, ENTRY_SIZE);
        let dynamic_at = self.add(".dynamic", table, dynamic);
        let own_name = ".shstrtab";
        let mut names = self.section_names.clone();
        append_string(&mut names, own_name);
        self.add(own_name, section(STRTAB, 0, 0), &names);
        let headers_at = self.align();
        for section in &self.sections {
            self.bytes.extend(section.header());
        }

        let mut start = model.to_vec();
        let count = self.sections.len() as u64;
        header::ENTRY.write(&mut start, 0);
        header::SEGMENTS_OFFSET.write(&mut start, header::SIZE as u64);
        header::SEGMENT_COUNT.write(&mut start, SEGMENT_COUNT as u64);
        header::SECTION_HEADERS_OFFSET.write(&mut start, headers_at);
        header::SECTION_COUNT.write(&mut start, count);
        header::SECTION_NAMES_INDEX.write(&mut start, count - 1);
        start.extend(segment(PT_LOAD, 0, headers_at, LARGEST_PAGE));
        start.extend(segment(PT_DYNAMIC, dynamic_at, dynamic.len() as u64, 8));
        start.extend(segment(PT_GNU_STACK, 0, 0, 16));
        self.bytes[..start.len()].copy_from_slice(&start);
        self.bytes
    }
}

fn section(kind: u32, link: u32, entry_size: usize) -> Section {
    Section {
        kind,
        link,
        entry_size: entry_size as u64,
        ..Section::default()
    }
}

fn segment(kind: u64, at: u64, size: u64, alignment: u64) -> Vec<u8> {
    let words = [
        kind | READ_AND_WRITE << 32,
        at,
        at,
        at,
        size,
        size,
        alignment,
    ];
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Those of a dynamic section's entries that have the tag.
fn values(dynamic: &[u8], tag: u64) -> impl Iterator<Item = u64> {
    let entries = dynamic.chunks_exact(ENTRY_SIZE);
    let tagged = entries.filter(move |entry| TAG.read(entry) == tag);
    tagged.map(|entry| VALUE.read(entry))
}

impl Elf {
    /// The sonames that a shared library depends on. Its symbols, which may be many, are not read.
    pub fn needed_libraries(bytes: View) -> Vec<String> {
        let read = || -> Option<Vec<String>> {
            bytes.get(..header::SIZE)?.strip_prefix(header::MAGIC)?;
            let (sections, _) = super::file::parse_section_headers(&bytes)?;
            let dynamic = sections.iter().find(|it| it.kind == DYNAMIC)?;
            let strings = bytes.get(sections.get(dynamic.link as usize)?.range()?)?;
            let offsets = values(bytes.get(dynamic.range()?)?, DT_NEEDED);
            offsets.map(|offset| c_string(strings, offset)).collect()
        };
        read().unwrap_or_default()
    }

    /// A forwarder for this library, which the loader will find at `path`. It must have been parsed
    /// for its dynamic symbols.
    pub fn forwarder(&self, path: &Utf8Path) -> Vec<u8> {
        let mut strings = self.data(self.symbol_names()).to_vec();
        let mut entries = vec![(DT_NEEDED, append_string(&mut strings, path.as_str()).into())];
        let dynamic = self.find_data(|section| section.kind == DYNAMIC);
        let dynamic = dynamic.unwrap_or_default();
        let dir = path.parent().unwrap_or(path);
        for offset in values(dynamic, DT_NEEDED) {
            let name = c_string(&strings, offset).unwrap_or_default();
            if name.contains("c++.so") && dir.join(name).exists() {
                entries.push((DT_NEEDED, offset));
            }
        }
        entries.push((DT_RUNPATH, append_string(&mut strings, dir.as_str()).into()));
        entries.extend(values(dynamic, DT_SONAME).map(|it| (DT_SONAME, it)));
        let (symbols, versions) = self.exported_symbols();

        let mut file = Writer {
            bytes: vec![0; header::SIZE + SEGMENT_COUNT * SEGMENT_SIZE],
            sections: vec![Section::default()],
            section_names: vec![0],
        };
        let strings_at = file.add(".dynstr", section(STRTAB, 0, 0), &strings);
        let table = Section {
            // The number of local symbols.
            info: 1,
            ..section(DYNSYM, STRINGS, Symbol::ENTRY_SIZE)
        };
        entries.extend([
            (DT_STRTAB, strings_at),
            (DT_STRSZ, strings.len() as u64),
            (DT_SYMTAB, file.add(".dynsym", table, &symbols)),
            (DT_SYMENT, Symbol::ENTRY_SIZE as u64),
        ]);
        let body = Section {
            flags: WRITE | EXECUTE,
            ..section(PROGBITS, 0, 0)
        };
        file.add(".body", body, &[]);
        let mut sections = self.sections.iter();
        if let Some(index) = sections.position(|it| it.kind == VERSION_DEFINITIONS) {
            let of_symbols = section(SYMBOL_VERSIONS, SYMBOLS, SYMBOL_VERSION_SIZE);
            let count = self.sections[index].info;
            let definitions = Section {
                info: count,
                ..section(VERSION_DEFINITIONS, STRINGS, 0)
            };
            let definitions_at = file.add(".gnu.version_d", definitions, self.data(index));
            entries.extend([
                (DT_VERDEF, definitions_at),
                (DT_VERDEFNUM, count.into()),
                (DT_VERSYM, file.add(".gnu.version", of_symbols, &versions)),
            ]);
        }
        entries.push((DT_NULL, 0));
        let words = entries.into_iter().flat_map(|(tag, value)| [tag, value]);
        let dynamic: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        file.finish(&self.header, &dynamic)
    }

    /// Their table, and that of their versions. With the undefined ones, GNU ld would look for what
    /// defines them.
    fn exported_symbols(&self) -> (Vec<u8>, Vec<u8>) {
        let all_versions = self.find_data(|section| section.kind == SYMBOL_VERSIONS);
        let mut all_versions = all_versions.unwrap_or_default().chunks(SYMBOL_VERSION_SIZE);
        let entries = self.data(self.symbol_table).chunks(Symbol::ENTRY_SIZE);
        let (mut table, mut versions) = (vec![0; Symbol::ENTRY_SIZE], vec![0; SYMBOL_VERSION_SIZE]);
        for (symbol, entry) in self.symbols.iter().zip(entries) {
            let version = all_versions.next().unwrap_or_default();
            if symbol.is_undefined() || symbol.is_local() {
                continue;
            }
            let mut entry = entry.to_vec();
            if symbol.section.is_some() {
                super::symbol::SECTION.write(&mut entry, BODY.into());
            }
            table.extend(entry);
            versions.extend_from_slice(version);
        }
        (table, versions)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    #[test]
    fn a_forwarder_needs_its_library_and_a_damaged_one_is_no_panic() {
        let forward = |bytes: View| Some(Elf::parse(bytes, DYNSYM)?.forwarder("/a b/c.so".into()));
        let small = forward(View::open("/proc/self/exe".into()).unwrap()).unwrap();
        assert_eq!(Elf::needed_libraries(small.clone().into()), ["/a b/c.so"]);
        for_seeds(|rng| {
            let damaged = View::from(mutate(rng, &small));
            Elf::needed_libraries(damaged.clone());
            if let Some(again) = forward(damaged) {
                assert!(Elf::parse(again.into(), DYNSYM).is_some());
            }
        });
    }
}
