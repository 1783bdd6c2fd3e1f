//! Cuts a code object or a host object into items, and resolves the addresses in them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use anyhow::{Context, Result};
use hip_build::__private::pc_relative_addresses;
use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader, Rela, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionIndex, SymbolIndex, elf,
};

use super::contents::{Contents, DESCRIPTOR_SUFFIX, Item, Reference, Target};
use super::metadata::Metadata;
use super::padding;

/// The sections of a host object all start at address 0. They are moved this far apart, so that an
/// address identifies a section.
const SECTION_SPACING: u64 = 1 << 36;
/// Where a kernel descriptor has the distance to its kernel's code.
const ENTRY_OFFSET: Range<usize> = 16..24;
const R_AMDGPU_RELATIVE64: u32 = 13;
/// The size of the field that `R_X86_64_PC32` and `R_X86_64_PLT32` fill.
const X86_DISPLACEMENT_SIZE: i64 = 4;
/// Local symbols that start like this are the assembler's labels, and name no item.
const LABEL_PREFIXES: [&str; 3] = [".L", "$", "GCC_except_table"];

pub fn read(bytes: &[u8]) -> Result<Contents> {
    let file = ElfFile64::<LE>::parse(bytes)?;
    let is_linked = file.elf_header().e_type(LE) != elf::ET_REL;
    let mut reader = Reader {
        file: &file,
        is_linked,
        sections: BTreeMap::new(),
        items: Vec::new(),
        places: Vec::new(),
        item_of_symbol: HashMap::new(),
        pointers: BTreeMap::new(),
    };
    reader.read_sections()?;
    reader.read_symbols()?;
    reader.read_relocations()?;
    if is_linked {
        reader.read_resolved_addresses();
    }
    reader.add_unnamed_items();
    Ok(Contents::new(reader.finish(), Metadata::read(&file)?))
}

/// A section that is loaded, and holds code or data.
struct Section {
    name: String,
    flags: u64,
    alignment: u64,
    range: Range<u64>,
    bytes: Vec<u8>,
}

impl Section {
    fn is_code(&self) -> bool {
        self.flags & u64::from(elf::SHF_EXECINSTR) != 0
    }

    fn bytes_in(&self, range: &Range<u64>) -> &[u8] {
        let offset = |address: u64| address.wrapping_sub(self.range.start) as usize;
        self.bytes
            .get(offset(range.start)..offset(range.end))
            .unwrap_or_default()
    }

    fn item(&self) -> Item {
        Item {
            section: self.name.clone(),
            is_code: self.is_code(),
            ..Item::default()
        }
    }
}

/// The section and the addresses of an item.
struct Place {
    item: usize,
    section: usize,
    range: Range<u64>,
}

struct Pointer {
    kind: u32,
    base: Base,
    addend: i64,
}

enum Base {
    Item(usize),
    Address(u64),
}

struct Reader<'a> {
    file: &'a ElfFile64<'a, LE>,
    is_linked: bool,
    /// By their index in the file.
    sections: BTreeMap<usize, Section>,
    items: Vec<Item>,
    places: Vec<Place>,
    item_of_symbol: HashMap<SymbolIndex, usize>,
    /// By the address at which each is stored.
    pointers: BTreeMap<u64, Pointer>,
}

impl Reader<'_> {
    fn read_sections(&mut self) -> Result<()> {
        const TYPES: [u32; 5] = [
            elf::SHT_PROGBITS,
            elf::SHT_NOBITS,
            elf::SHT_INIT_ARRAY,
            elf::SHT_FINI_ARRAY,
            elf::SHT_PREINIT_ARRAY,
        ];
        for section in self.file.sections() {
            let header = section.elf_section_header();
            let name = String::from_utf8_lossy(section.name_bytes()?);
            let index = section.index().0;
            let flags = header.sh_flags(LE);
            // Unwind tables follow from the code, and depend on the order of their own entries.
            let is_wanted = TYPES.contains(&header.sh_type(LE)) && !name.starts_with(".eh_frame");
            if !is_wanted || flags & u64::from(elf::SHF_ALLOC) == 0 {
                continue;
            }
            let start = if self.is_linked {
                section.address()
            } else {
                (index as u64).wrapping_mul(SECTION_SPACING)
            };
            let end = start.checked_add(section.size());
            let loaded = Section {
                name: section_stem(&name),
                flags,
                alignment: section.align(),
                range: start..end.context("a section is too large")?,
                bytes: section.data()?.to_vec(),
            };
            self.sections.insert(index, loaded);
        }
        Ok(())
    }

    fn address_of(&self, symbol: &ElfSymbol64<'_, '_, LE>) -> Option<u64> {
        let section = self.sections.get(&symbol.section_index()?.0)?;
        if self.is_linked {
            Some(symbol.address())
        } else {
            section.range.start.checked_add(symbol.address())
        }
    }

    fn read_symbols(&mut self) -> Result<()> {
        let is_stripped = self.file.symbols().next().is_none();
        let symbols = if is_stripped {
            self.file.dynamic_symbols()
        } else {
            self.file.symbols()
        };
        for symbol in symbols {
            let raw = symbol.elf_symbol();
            let name = String::from_utf8_lossy(symbol.name_bytes()?);
            let is_label =
                symbol.is_local() && LABEL_PREFIXES.iter().any(|it| name.starts_with(it));
            if is_label
                || name.is_empty()
                || [elf::STT_SECTION, elf::STT_FILE].contains(&raw.st_type())
            {
                continue;
            }
            let mut item = Item {
                size: symbol.size(),
                ..Item::default()
            };
            let mut attributes = symbol_attributes(raw);
            if let Some(SectionIndex(index)) = symbol.section_index() {
                let Some(start) = self.address_of(&symbol) else {
                    continue;
                };
                let end = start.checked_add(symbol.size());
                let range = start..end.context("a symbol is too large")?;
                let section = &self.sections[&index];
                item = Item {
                    size: item.size,
                    ..section.item()
                };
                attributes.push(("section's flags", format!("{:#x}", section.flags)));
                attributes.push(("section's alignment", section.alignment.to_string()));
                self.places.push(Place {
                    item: self.items.len(),
                    section: index,
                    range,
                });
            } else if symbol.is_undefined() {
                item.section = "undefined".into();
            } else {
                attributes.push(("value", symbol.address().to_string()));
            }
            let name = if symbol.is_local() {
                without_numbers(&name)
            } else {
                name.into_owned()
            };
            // Every string literal in device code is called this.
            item.name = (name != ".str").then_some(name);
            item.attributes = attributes;
            self.item_of_symbol.insert(symbol.index(), self.items.len());
            self.items.push(item);
        }
        Ok(())
    }

    fn read_relocations(&mut self) -> Result<()> {
        for section in self.file.sections() {
            let header = section.elf_section_header();
            let Some((relocations, _)) = header.rela(LE, self.file.data())? else {
                continue;
            };
            let target = header.sh_info(LE) as usize;
            if self.is_linked && header.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0 {
                self.read_dynamic_relocations(relocations)?;
            } else if !self.is_linked && self.sections.contains_key(&target) {
                self.read_static_relocations(relocations, target)?;
            }
        }
        Ok(())
    }

    fn read_dynamic_relocations(&mut self, relocations: &[elf::Rela64<LE>]) -> Result<()> {
        let named = self
            .items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| Some((item.name.as_deref()?, index)));
        let by_name: HashMap<&str, usize> = named.collect();
        let symbols = self.file.elf_dynamic_symbol_table();
        for relocation in relocations {
            let kind = relocation.r_type(LE, false);
            let addend = relocation.r_addend(LE);
            let pointer = match relocation.symbol(LE, false) {
                Some(index) if kind != R_AMDGPU_RELATIVE64 => {
                    let name =
                        String::from_utf8_lossy(symbols.symbol_name(LE, symbols.symbol(index)?)?);
                    let item = by_name
                        .get(&*name)
                        .with_context(|| format!("`{name}` is not among its symbols"))?;
                    Pointer {
                        kind,
                        base: Base::Item(*item),
                        addend,
                    }
                }
                _ => Pointer {
                    kind,
                    base: Base::Address(addend as u64),
                    addend: 0,
                },
            };
            self.pointers.insert(relocation.r_offset(LE), pointer);
        }
        Ok(())
    }

    fn read_static_relocations(
        &mut self,
        relocations: &[elf::Rela64<LE>],
        section: usize,
    ) -> Result<()> {
        let section = &self.sections[&section];
        // x86 counts from the end of the instruction, which is most often the end of the field.
        let is_x86_code =
            self.file.elf_header().e_machine(LE) == elf::EM_X86_64 && section.is_code();
        for relocation in relocations {
            let kind = relocation.r_type(LE, false);
            let addend = relocation.r_addend(LE);
            let mut pointer = Pointer {
                kind,
                base: Base::Address(0),
                addend,
            };
            if let Some(index) = relocation.symbol(LE, false) {
                let symbol = self.file.symbol_by_index(index)?;
                if let Some(&item) = self.item_of_symbol.get(&index) {
                    pointer.base = Base::Item(item);
                } else if let Some(address) = self.address_of(&symbol) {
                    let mut inside = 0;
                    if symbol.elf_symbol().st_type() == elf::STT_SECTION {
                        let is_relative = is_x86_code
                            && [elf::R_X86_64_PC32, elf::R_X86_64_PLT32].contains(&kind);
                        let bias = if is_relative {
                            X86_DISPLACEMENT_SIZE
                        } else {
                            0
                        };
                        inside = addend.saturating_add(bias).max(0);
                    }
                    pointer.base = Base::Address(address.wrapping_add_signed(inside));
                    pointer.addend = addend.wrapping_sub(inside);
                }
            }
            self.pointers.insert(
                section.range.start.wrapping_add(relocation.r_offset(LE)),
                pointer,
            );
        }
        Ok(())
    }

    /// Finds the addresses that the linker wrote into code and kernel descriptors, and zeroes them.
    fn read_resolved_addresses(&mut self) {
        let to = |address: u64| Pointer {
            kind: 0,
            base: Base::Address(address),
            addend: 0,
        };
        for section in self
            .sections
            .values_mut()
            .filter(|section| section.is_code())
        {
            let start = section.range.start;
            // Any other form is compared as bytes, which may report a false difference but never
            // hides a real one.
            for address in pc_relative_addresses(&section.bytes).into_iter().flatten() {
                let at = start + address.literals[0].start as u64;
                self.pointers
                    .insert(at, to(start.wrapping_add_signed(address.target)));
                for literal in address.literals {
                    section.bytes[literal].fill(0);
                }
            }
        }
        for place in &self.places {
            let is_descriptor = self.items[place.item]
                .name
                .as_ref()
                .is_some_and(|name| name.ends_with(DESCRIPTOR_SUFFIX));
            if !is_descriptor {
                continue;
            }
            let Some(section) = self.sections.get_mut(&place.section) else {
                continue;
            };
            let offset = place.range.start.wrapping_sub(section.range.start) as usize;
            let field = section
                .bytes
                .get_mut(offset..)
                .and_then(|descriptor| descriptor.get_mut(ENTRY_OFFSET));
            let Some(field) = field.and_then(|field| field.first_chunk_mut()) else {
                continue;
            };
            let entry = place
                .range
                .start
                .wrapping_add_signed(i64::from_le_bytes(std::mem::take(field)));
            self.pointers
                .insert(place.range.start + ENTRY_OFFSET.start as u64, to(entry));
        }
    }

    /// Makes items of what lies between the symbols. A new one starts wherever something points.
    fn add_unnamed_items(&mut self) {
        let address = |pointer: &Pointer| match pointer.base {
            Base::Address(address) => Some(address),
            Base::Item(_) => None,
        };
        let targets: BTreeSet<u64> = self.pointers.values().filter_map(address).collect();
        for (index, gap) in self.gaps() {
            let mut starts: Vec<u64> = targets.range(gap.start + 1..gap.end).copied().collect();
            starts.insert(0, gap.start);
            for (number, &start) in starts.iter().enumerate() {
                let end = starts.get(number + 1).copied().unwrap_or(gap.end);
                self.add_unnamed_item(index, start..end, targets.contains(&start));
            }
        }
    }

    /// The non-empty ranges that no symbol covers, each with the index of its section.
    fn gaps(&mut self) -> Vec<(usize, Range<u64>)> {
        self.places.sort_by_key(|place| place.range.start);
        let mut rest: BTreeMap<usize, Range<u64>> = self
            .sections
            .iter()
            .map(|(index, section)| (*index, section.range.clone()))
            .collect();
        let mut gaps = Vec::new();
        for place in self.places.iter().filter(|place| !place.range.is_empty()) {
            let Some(rest) = rest.get_mut(&place.section) else {
                continue;
            };
            gaps.push((place.section, rest.start..place.range.start.min(rest.end)));
            rest.start = rest.start.max(place.range.end);
        }
        gaps.extend(rest);
        gaps.retain(|(_, gap)| !gap.is_empty());
        gaps
    }

    fn add_unnamed_item(&mut self, index: usize, range: Range<u64>, is_pointed_at: bool) {
        let section = &self.sections[&index];
        let bytes = section.bytes_in(&range);
        // The padding at its end depends on what comes next.
        let length = if !section.is_code() {
            bytes
                .iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1)
        } else if self.is_linked {
            padding::length_without(bytes)
        } else if is_pointed_at {
            bytes.len()
        } else {
            0
        };
        let last_pointer = self
            .pointers
            .range(range.clone())
            .next_back()
            .map(|(at, _)| at + 1);
        let end = (range.start + length as u64).max(last_pointer.unwrap_or(0));
        if end > range.start || is_pointed_at {
            self.places.push(Place {
                item: self.items.len(),
                section: index,
                range: range.start..end,
            });
            self.items.push(Item {
                size: end - range.start,
                ..section.item()
            });
        }
    }

    fn finish(mut self) -> Vec<Item> {
        // Of several names for one address, every object must pick the same one.
        self.places.sort_by_key(|place| {
            (
                place.range.start,
                place.range.end,
                &self.items[place.item].name,
            )
        });
        let can_be_pointed_at =
            |place: &&Place| !place.range.is_empty() || self.items[place.item].name.is_none();
        let starts: BTreeMap<u64, usize> = self
            .places
            .iter()
            .filter(can_be_pointed_at)
            .map(|place| (place.range.start, place.item))
            .collect();
        for place in &self.places {
            let item = &mut self.items[place.item];
            item.bytes = self.sections[&place.section]
                .bytes_in(&place.range)
                .to_vec();
            for (at, pointer) in self.pointers.range(place.range.clone()) {
                item.references.push(pointer.resolve(
                    at - place.range.start,
                    &starts,
                    self.is_linked,
                ));
            }
        }
        self.items
    }
}

impl Pointer {
    /// `starts` maps the address of each item to its index.
    fn resolve(&self, offset: u64, starts: &BTreeMap<u64, usize>, is_linked: bool) -> Reference {
        let kind = self.kind;
        let address = match self.base {
            Base::Item(item) => {
                let target = Target {
                    item: Some(item),
                    offset: self.addend,
                };
                return Reference {
                    offset,
                    kind,
                    target,
                    from_next_item: None,
                };
            }
            Base::Address(address) => address,
        };
        let from = |start: u64, item: Option<usize>| Target {
            item,
            offset: (address.wrapping_sub(start) as i64).wrapping_add(self.addend),
        };
        let target = starts
            .range(..=address)
            .next_back()
            .map_or(from(0, None), |(at, item)| from(*at, Some(*item)));
        let next = if is_linked {
            starts.range(address.saturating_add(1)..).next()
        } else {
            None
        };
        Reference {
            offset,
            kind,
            target,
            from_next_item: next.map(|(at, item)| from(*at, Some(*item))),
        }
    }
}

fn symbol_attributes(symbol: &elf::Sym64<LE>) -> Vec<(&'static str, String)> {
    let word = |words: &[&str], value: u8| {
        words
            .get(usize::from(value))
            .map_or(value.to_string(), |&it| it.into())
    };
    vec![
        (
            "binding",
            word(&["local", "global", "weak"], symbol.st_bind()),
        ),
        (
            "visibility",
            word(
                &["default", "internal", "hidden", "protected"],
                symbol.st_visibility(),
            ),
        ),
        (
            "type",
            word(&["none", "object", "function"], symbol.st_type()),
        ),
    ]
}

/// Removes the numbers that LLVM gives clashing local names in the order that it meets them, and
/// the hash of the bitcode that ThinLTO adds.
fn without_numbers(name: &str) -> String {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts: Vec<&str> = Vec::new();
    for part in name.split('.') {
        if !is_number(part) {
            parts.push(part);
        } else if parts.last() == Some(&"llvm") {
            parts.pop();
        }
    }
    parts.join(".")
}

/// With `-fdata-sections`, a section's name ends in its symbol's, so it loses the same numbers.
/// The number in `.init_array.101` is a priority, and stays.
fn section_stem(name: &str) -> String {
    match name.split_once("..L") {
        Some((stem, _)) => stem.to_owned(),
        None if name.starts_with(".init_array") || name.starts_with(".fini_array") => {
            name.to_owned()
        }
        None => without_numbers(name),
    }
}
