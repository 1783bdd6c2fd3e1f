//! A host object: what it registers with the runtime, and the names by which it refers to its
//! device code.

use std::ops::Range;

use super::elf::{self, Binding, Elf, Relocation, Section, Symbol};
use crate::base::blob::View;

/// The section in which clang's new offload driver lists kernels and variables.
const ENTRIES_SECTION: &str = "llvm_offload_entries";
/// Its earlier names, one for each language.
const OLD_HIP_ENTRIES_SECTION: &str = "hip_offloading_entries";
const OLD_OPENMP_ENTRIES_SECTION: &str = "omp_offloading_entries";
/// The section that holds the names which those entries point to.
const ENTRY_NAMES_SECTION: &str = ".llvm.rodata.offloading";

const ENTRY_SIZE: usize = 56;
/// An entry starts with eight zero bytes and then its version.
const ENTRY_VERSION: Range<usize> = 8..10;
const KNOWN_ENTRY_VERSION: u16 = 1;

/// The old driver registers from these. Without optimisation the first calls the second; with it,
/// the second is inlined.
const REGISTRATION_FUNCTIONS: [&str; 2] = ["__hip_module_ctor", "__hip_register_globals"];

const BUNDLE_PREFIX: &str = "__hip_fatbin";
const HANDLE_PREFIX: &str = "__hip_gpubin_handle";
/// clang defines one such symbol for each source.
const SOURCE_ID_PREFIX: &str = "__hip_cuid_";

/// The names under which an image is defined. They replace clang's, which differ by version and
/// collide across units.
pub struct ImageNames {
    pub bundle: String,
    pub handle: String,
}

impl ImageNames {
    pub fn new(id: &str) -> Self {
        Self {
            bundle: format!("{BUNDLE_PREFIX}_{id}"),
            handle: format!("{HANDLE_PREFIX}_{id}"),
        }
    }
}

pub struct HostObject {
    pub elf: Elf,
    /// The device names that the runtime will look up, in order.
    pub registered: Vec<String>,
    /// The indices of the symbols that stand for those kernels and variables in host code.
    pub host_handles: Vec<usize>,
}

impl HostObject {
    /// Finds what is registered from the relocations in the registration code. Each string that
    /// it refers to is a device name, and each other datum is a host handle.
    pub fn read(bytes: View) -> Option<Self> {
        let elf = Elf::parse_object(bytes)?;
        let mut registered = Vec::new();
        let mut host_handles = Vec::new();
        for relocation in registration_relocations(&elf)? {
            let symbol = &elf.symbols[relocation.symbol];
            let Some(index) = symbol.section else {
                continue;
            };
            let section = &elf.sections[index];
            if holds_strings(section) {
                let offset = target_offset(&elf, &relocation)?;
                registered.push(elf::c_string(elf.data(index), offset)?);
            } else if !section.has_flag(elf::EXECUTE) && !symbol.name.starts_with(HANDLE_PREFIX) {
                host_handles.push(relocation.symbol);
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

    /// The name of the section that lists the kernels and variables, if the new offload driver
    /// compiled this object. Such an object does not register them itself.
    pub fn entries_section(&self) -> Option<&str> {
        let mut names = self.elf.sections.iter().map(|section| &*section.name);
        names.find(|name| [ENTRIES_SECTION, OLD_HIP_ENTRIES_SECTION].contains(name))
    }

    /// Whether it has such a list, in the format that hip-build's registration code reads.
    pub fn has_readable_entries(&self) -> bool {
        let Some(entries) = self.elf.find_data(|it| it.name == ENTRIES_SECTION) else {
            return false;
        };
        entries.chunks(ENTRY_SIZE).all(|entry| {
            entry.len() == ENTRY_SIZE && entry[ENTRY_VERSION] == KNOWN_ENTRY_VERSION.to_le_bytes()
        })
    }

    /// The symbol with this name, and the section that defines it.
    fn definition(&self, name: &str) -> Option<(&Symbol, usize)> {
        let symbols = self.elf.symbols.iter();
        symbols
            .filter(|symbol| symbol.name == name)
            .find_map(|symbol| Some((symbol, symbol.section?)))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definition(name).is_some()
    }

    /// Whether it defines `name` with internal linkage, so that no other object can refer to it.
    pub fn defines_locally(&self, name: &str) -> bool {
        self.definition(name)
            .is_some_and(|(symbol, _)| symbol.is_local())
    }

    /// Gives a symbol, even a local one, a name that Rust code can link to. The alias is weak,
    /// since several objects may define one instance of a template.
    pub fn add_alias(&mut self, name: &str, alias: String) {
        if let Some((symbol, section)) = self.definition(name) {
            let alias = Symbol::hidden(alias, Binding::Weak, section, symbol.value, symbol.size);
            self.elf.symbols.push(alias);
        }
    }

    /// Points the object at the image `id`. Returns whether it refers to an image at all.
    pub fn bind_to_image(&mut self, id: &str) -> bool {
        let names = ImageNames::new(id);
        let mut uses_image = false;
        for symbol in &mut self.elf.symbols {
            let name = &symbol.name;
            if symbol.is_local() || !name.starts_with("__") {
                continue;
            }
            if name.starts_with(BUNDLE_PREFIX) && symbol.is_undefined() {
                uses_image = true;
                symbol.rename(names.bundle.clone());
            } else if name.starts_with(HANDLE_PREFIX) {
                symbol.rename(names.handle.clone());
            } else if name.starts_with(SOURCE_ID_PREFIX) || name.ends_with(ENTRIES_SECTION) {
                // The latter are the section's `__start_` and `__stop_` symbols.
                symbol.rename(format!("{name}_{id}"));
            }
        }
        for section in &mut self.elf.sections {
            if section.name == ENTRIES_SECTION {
                section.rename(format!("{ENTRIES_SECTION}_{id}"));
            }
        }
        retain_offload_entries(&mut self.elf);
        uses_image
    }

    /// Whether both objects put the same code and data in a program.
    pub fn has_same_content(&self, other: &Self) -> bool {
        self.loaded_sections() == other.loaded_sections()
            && self.undefined_symbols() == other.undefined_symbols()
    }

    fn loaded_sections(&self) -> Vec<(&str, &[u8])> {
        let mut loaded = Vec::new();
        for (index, section) in self.elf.sections.iter().enumerate() {
            if section.has_flag(elf::ALLOC) {
                loaded.push((section.name.as_str(), self.elf.data(index)));
            }
        }
        loaded
    }

    fn undefined_symbols(&self) -> Vec<&str> {
        let symbols = self.elf.symbols.iter();
        symbols
            .filter(|symbol| symbol.is_undefined())
            .map(|symbol| symbol.name.as_str())
            .collect()
    }
}

/// The relocations in the old driver's registration functions and in the new driver's entries.
fn registration_relocations(elf: &Elf) -> Option<Vec<Relocation>> {
    let mut extents = Vec::new();
    for symbol in &elf.symbols {
        if let Some(section) = symbol.section {
            if REGISTRATION_FUNCTIONS.contains(&symbol.name.as_str()) {
                let end = symbol.value.checked_add(symbol.size)?;
                extents.push((section, symbol.value..end));
            }
        }
    }
    for (index, section) in elf.sections.iter().enumerate() {
        if section.name == ENTRIES_SECTION {
            extents.push((index, 0..u64::MAX));
        }
    }

    let mut found = Vec::new();
    for (relocations, target) in elf.relocation_sections() {
        for (section, range) in &extents {
            if *section == target {
                let all = elf.relocations(relocations);
                found.extend(all.filter(|relocation| range.contains(&relocation.offset)));
            }
        }
    }
    Some(found)
}

fn holds_strings(section: &Section) -> bool {
    section.has_flag(elf::STRINGS)
        || section.name == ENTRY_NAMES_SECTION
        // A string that is not marked as one has a section of its own, named after its label.
        || section.name.contains(".L__unnamed_")
}

/// The offset, in its symbol's section, that a relocation points to.
fn target_offset(elf: &Elf, relocation: &Relocation) -> Option<u64> {
    let mut addend = relocation.addend;
    if elf.machine() == elf::X86_64 && relocation.kind == elf::X86_64_PC32 {
        // x86 counts from the end of the instruction, so the addend is short by the operand's size.
        addend = addend.checked_add(size_of::<i32>() as i64)?;
    }
    let symbol = &elf.symbols[relocation.symbol];
    symbol.value.checked_add_signed(addend)
}

/// Marks the lists of offload entries as used, since lld would drop them. The linker flag that
/// stops it does not reach a crate's dependents.
pub fn retain_offload_entries(elf: &mut Elf) {
    for index in 0..elf.sections.len() {
        let section = &elf.sections[index];
        let is_list = section.name.starts_with(ENTRIES_SECTION)
            || section.name.starts_with(OLD_OPENMP_ENTRIES_SECTION);
        if is_list && section.has_flag(elf::ALLOC) {
            elf.retain_section(index);
        }
    }
}

/// Puts the object's code and data in one COMDAT group. A link may then meet the object several
/// times, in its own crate and in each importer, and keeps one copy.
pub fn make_repeatable(elf: &mut Elf, signature: String) {
    let is_member = |index: usize| {
        let section = &elf.sections[index];
        section.is_code_or_data() && !section.has_flag(elf::IN_GROUP)
    };
    let mut members: Vec<usize> = (0..elf.sections.len())
        .filter(|&index| is_member(index))
        .collect();
    for (relocations, target) in elf.relocation_sections() {
        if is_member(target) {
            members.push(relocations);
        }
    }
    if !members.is_empty() {
        elf.add_comdat_group(signature, &members);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    /// An object whose constructor refers to the second of two strings.
    fn sample() -> Vec<u8> {
        let mut elf = Elf::empty();
        let code_flags = elf::ALLOC | elf::EXECUTE;
        let text = elf.add_section(".text", elf::PROGBITS, code_flags, 4, &[0; 16]);
        let string_flags = elf::ALLOC | elf::STRINGS;
        let names = b"first\0second\0";
        let strings = elf.add_section(".rodata.str", elf::PROGBITS, string_flags, 1, names);
        elf.symbols.extend([
            Symbol::hidden("__hip_module_ctor".into(), Binding::Global, text, 0, 16),
            Symbol::hidden("name".into(), Binding::Global, strings, 6, 0),
            Symbol::hidden("local".into(), Binding::Local, strings, 0, 0),
        ]);
        let (offset, symbol, absolute_64, addend) = (4, 2, 1, 0);
        let relocation = [offset, (symbol << 32) | absolute_64, addend].map(u64::to_le_bytes);
        let rela = elf.add_section(".rela.text", elf::RELA, 0, 8, &relocation.concat());
        elf.sections[rela].info = text as u32;
        elf.add_comdat_group("group".into(), &[text, rela]);
        elf.into_blob().to_vec()
    }

    #[test]
    fn a_damaged_object_is_refused_or_survives_a_rewrite() {
        let sample = sample();
        let intact = HostObject::read(sample.clone().into()).unwrap();
        assert_eq!(intact.registered, ["second"]);
        for_seeds(|rng| {
            if let Some(object) = HostObject::read(mutate(rng, &sample).into()) {
                let count = object.elf.symbols.len();
                let again = Elf::parse_object(object.elf.into_blob().to_vec().into());
                assert!(again.is_none_or(|again| again.symbols.len() == count));
            }
        });
    }

    #[test]
    fn a_local_symbol_gets_an_alias_that_others_can_link_to() {
        let mut object = HostObject::read(sample().into()).unwrap();
        object.add_alias("local", "alias".into());
        assert!(object.defines_locally("local"));
        assert!(object.defines("alias") && !object.defines_locally("alias"));
        assert!(!object.defines_locally("absent"));
    }
}
