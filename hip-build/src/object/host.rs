//! A host object: what it registers with the runtime, and the names by which it asks for its device code.

use super::elf::{self, Binding, Elf, Symbol};
use crate::base::blob::View;

/// The new driver's list of kernels and variables.
const ENTRIES: &str = "llvm_offload_entries";
const BUNDLE: &str = "__hip_fatbin";
const HANDLE: &str = "__hip_gpubin_handle";

/// The names under which an image is defined, in place of clang's, which differ by version and collide across units.
pub struct ImageNames {
    pub bundle: String,
    pub handle: String,
}

impl ImageNames {
    pub fn new(id: &str) -> Self {
        Self {
            bundle: format!("{BUNDLE}_{id}"),
            handle: format!("{HANDLE}_{id}"),
        }
    }
}

pub struct HostObject {
    pub elf: Elf,
    /// The device names that the runtime will look up.
    pub registered: Vec<String>,
    /// The symbols that stand for those kernels and variables in host code.
    pub host_handles: Vec<usize>,
}

impl HostObject {
    pub fn read(bytes: View) -> Option<Self> {
        let elf = Elf::parse(bytes, elf::SYMTAB)?;
        // Without optimisation, the constructor calls the second of these. With it, that one is inlined.
        let functions = elf.symbols.iter().filter(|symbol| {
            symbol.name == "__hip_module_ctor" || symbol.name == "__hip_register_globals"
        });
        let mut places: Vec<_> = functions
            .filter_map(|symbol| {
                Some((
                    symbol.section?,
                    symbol.value..symbol.value.checked_add(symbol.size)?,
                ))
            })
            .collect();
        places.extend(
            elf.sections
                .iter()
                .enumerate()
                .filter(|(_, section)| section.name == ENTRIES)
                .map(|(index, _)| (index, 0..u64::MAX)),
        );

        let (mut registered, mut host_handles) = (Vec::new(), Vec::new());
        for (relocations, target) in elf.relocation_sections() {
            let ranges: Vec<_> = places
                .iter()
                .filter(|(section, _)| *section == target)
                .map(|(_, range)| range)
                .collect();
            if ranges.is_empty() {
                continue;
            }
            for relocation in elf.relocations(relocations).filter(|relocation| {
                ranges
                    .iter()
                    .any(|range| range.contains(&relocation.offset))
            }) {
                let symbol = &elf.symbols[relocation.symbol];
                let Some(index) = symbol.section else {
                    continue;
                };
                let section = &elf.sections[index];
                if section.flags & elf::STRINGS != 0
                    || section.name == ".llvm.rodata.offloading"
                    || section.name.contains(".L__unnamed_")
                {
                    // x86 counts from the end of the instruction.
                    let is_relative = elf.machine() == elf::X86_64 && relocation.kind == 2;
                    let at = symbol.value.checked_add_signed(
                        relocation
                            .addend
                            .checked_add(if is_relative { 4 } else { 0 })?,
                    )?;
                    registered.push(elf::c_string(elf.data(index), at)?);
                } else if section.flags & elf::EXECUTE == 0 && !symbol.name.starts_with(HANDLE) {
                    host_handles.push(relocation.symbol);
                }
            }
        }
        registered.sort();
        registered.dedup();
        Some(Self {
            elf,
            registered,
            host_handles,
        })
    }

    /// The name of the section in which a new-driver object lists what it leaves to others to register.
    pub fn entries_section(&self) -> Option<&str> {
        self.elf
            .sections
            .iter()
            .map(|section| section.name.as_str())
            .find(|name| *name == ENTRIES || *name == "hip_offloading_entries")
    }

    pub fn has_readable_entries(&self) -> bool {
        // Each entry starts with eight zero bytes and a version.
        let entries = self
            .elf
            .sections
            .iter()
            .position(|section| section.name == ENTRIES)
            .map(|index| self.elf.data(index));
        entries.is_some_and(|data| {
            data.len() % 56 == 0 && data.chunks(56).all(|entry| entry[8..10] == [1, 0])
        })
    }

    fn definition(&self, name: &str) -> Option<(usize, &Symbol)> {
        self.elf
            .symbols
            .iter()
            .filter(|symbol| symbol.name == name)
            .find_map(|symbol| Some((symbol.section?, symbol)))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definition(name).is_some()
    }

    /// Gives a symbol, even a local one, a name that Rust code can link to. It is weak, as a template's symbol is.
    pub fn add_alias(&mut self, name: &str, alias: String) {
        let alias = self
            .definition(name)
            .map(|(at, old)| Symbol::hidden(alias, Binding::Weak, at, old.value, old.size));
        self.elf.symbols.extend(alias);
    }

    /// Points the object at the image `id`, and returns whether it uses one.
    pub fn bind_to_image(&mut self, id: &str) -> bool {
        let names = ImageNames::new(id);
        let mut uses_image = false;
        for symbol in
            self.elf.symbols.iter_mut().filter(|symbol| {
                symbol.binding() != Binding::Local && symbol.name.starts_with("__")
            })
        {
            if symbol.name.starts_with(BUNDLE) && symbol.is_undefined() {
                uses_image = true;
                symbol.rename(names.bundle.clone());
            } else if symbol.name.starts_with(HANDLE) {
                symbol.rename(names.handle.clone());
            } else if symbol.name.starts_with("__hip_cuid_") || symbol.name.ends_with(ENTRIES) {
                symbol.rename(format!("{}_{id}", symbol.name));
            }
        }
        for index in 0..self.elf.sections.len() {
            if self.elf.sections[index].name == ENTRIES {
                self.elf.rename_section(index, format!("{ENTRIES}_{id}"));
            }
        }
        retain_offload_entries(&mut self.elf);
        uses_image
    }

    /// Whether both objects put the same code and data in a program.
    pub fn has_same_content(&self, other: &Self) -> bool {
        fn content(elf: &Elf) -> impl Iterator<Item = (&str, &[u8])> {
            let loaded = elf
                .sections
                .iter()
                .enumerate()
                .filter(|(_, section)| section.flags & elf::ALLOC != 0);
            loaded.map(|(index, section)| (section.name.as_str(), elf.data(index)))
        }
        fn undefined(elf: &Elf) -> impl Iterator<Item = &String> {
            elf.symbols
                .iter()
                .filter(|symbol| symbol.is_undefined())
                .map(|symbol| &symbol.name)
        }
        content(&self.elf).eq(content(&other.elf)) && undefined(&self.elf).eq(undefined(&other.elf))
    }
}

/// lld would drop these lists. The linker flag that stops it does not reach a crate's dependents.
pub fn retain_offload_entries(elf: &mut Elf) {
    for index in 0..elf.sections.len() {
        let section = &elf.sections[index];
        if section.flags & elf::ALLOC != 0
            && (section.name.starts_with(ENTRIES)
                || section.name.starts_with("omp_offloading_entries"))
        {
            elf.retain_section(index);
        }
    }
}

/// Lets a link meet this object several times, in its own crate and in each importer, and keep one copy.
pub fn make_repeatable(elf: &mut Elf, signature: String) {
    // Linkers deal with unwind and debug data for dropped code themselves.
    let is_member = |section: &elf::Section| {
        section.flags & (elf::ALLOC | elf::IN_GROUP) == elf::ALLOC && section.name != ".eh_frame"
    };
    let mut members: Vec<usize> = (0..elf.sections.len())
        .filter(|&index| is_member(&elf.sections[index]))
        .collect();
    members.extend(
        elf.relocation_sections()
            .filter(|(_, target)| is_member(&elf.sections[*target]))
            .map(|(index, _)| index),
    );
    if !members.is_empty() {
        elf.add_comdat_group(signature, &members);
    }
}
