//! A host object: what it registers with the runtime, and the names by which it refers to its
//! device code.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::elf::{self, Binding, Elf, Symbol};
use super::registration::{self, ENTRIES_SECTION, Handle, Registration};
use crate::base::blob::View;

/// The earlier names of [`ENTRIES_SECTION`], one for each language.
const OLD_HIP_ENTRIES_SECTION: &str = "hip_offloading_entries";
const OLD_OPENMP_ENTRIES_SECTION: &str = "omp_offloading_entries";

const ENTRY_SIZE: usize = 56;
/// An entry starts with eight zero bytes and then its version.
const ENTRY_VERSION: Range<usize> = 8..10;
const KNOWN_ENTRY_VERSION: u16 = 1;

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
    pub handles: Vec<Handle>,
}

impl HostObject {
    pub fn read(bytes: View) -> Option<Self> {
        let elf = Elf::parse_object(bytes)?;
        let Registration { names, handles } = registration::read(&elf);
        Some(Self {
            elf,
            registered: names,
            handles,
        })
    }

    /// Whether it registers kernels or variables of its image, and none of them could be read.
    pub fn has_unreadable_registration(&self) -> bool {
        let has_entries = self.elf.find_data(|it| it.name == ENTRIES_SECTION);
        let is_bundle = |symbol: &Symbol| symbol.name.starts_with(BUNDLE_PREFIX);
        let has_calls =
            || self.elf.symbols.iter().any(is_bundle) && registration::is_present(&self.elf);
        self.registered.is_empty() && (has_entries.is_some_and(|it| !it.is_empty()) || has_calls())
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

    /// Gives symbols, even local ones, names that Rust code can link to. Each pair is a symbol and
    /// its alias. An alias is weak, since several objects may define one instance of a template.
    pub fn add_aliases<'a>(&mut self, aliases: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let elf = &mut self.elf;
        let mut defined = HashMap::new();
        for symbol in &elf.symbols {
            if let Some(section) = symbol.section {
                let place = (section, symbol.value, symbol.size);
                defined.entry(symbol.name.clone()).or_insert(place);
            }
        }
        // A weak kernel handle may lose to another unit's, and an alias cannot follow it there. So
        // this copy is kept in a group of its own, and is the one that this object registers.
        let mut weak_kernels = HashMap::new();
        for handle in &self.handles {
            let symbol = &elf.symbols[handle.symbol];
            if let (Some(section), Binding::Weak) = (symbol.section, symbol.binding()) {
                if elf.sections[section].is_relro() {
                    weak_kernels.insert((section, symbol.value), handle.symbol);
                }
            }
        }
        let mut group_of = HashMap::new();
        for group in elf.groups() {
            group_of.extend(elf.group_members(group).map(|member| (member, group)));
        }
        let mut replacements = BTreeMap::new();
        for (name, alias) in aliases {
            let Some(&(section, value, size)) = defined.get(name) else {
                continue;
            };
            if let Some(&handle) = weak_kernels.get(&(section, value)) {
                replacements.insert(handle, elf.symbols.len());
                if let Some(&group) = group_of.get(&section) {
                    elf.sections[group].info = elf.symbols.len() as u32;
                }
            }
            let alias = Symbol::hidden(alias.to_owned(), Binding::Weak, section, value, size);
            elf.symbols.push(alias);
        }
        if !replacements.is_empty() {
            registration::replace_handles(elf, &replacements);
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
pub(super) mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    /// An object whose constructor refers to the second of two strings.
    pub fn sample() -> Vec<u8> {
        let mut elf = Elf::empty();
        let code_flags = elf::ALLOC | elf::EXECUTE;
        let text = elf.add_section(".text", elf::PROGBITS, code_flags, 4, &[0; 16]);
        let names = b"first\0second\0";
        let strings = elf.add_section(".rodata.str", elf::PROGBITS, elf::ALLOC, 1, names);
        elf.symbols.extend([
            Symbol::hidden("__hip_module_ctor".into(), Binding::Global, text, 0, 16),
            Symbol::hidden("name".into(), Binding::Global, strings, 6, 0),
            Symbol::hidden("local".into(), Binding::Local, strings, 0, 0),
            Symbol::hidden("second".into(), Binding::Global, text, 0, 0),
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
            if let Some(mut object) = HostObject::read(mutate(rng, &sample).into()) {
                object.add_aliases([("second", "alias")]);
                let count = object.elf.symbols.len();
                let again = Elf::parse_object(object.elf.into_blob().to_vec().into());
                assert!(again.is_none_or(|again| again.symbols.len() == count));
            }
        });
    }

    #[test]
    fn a_local_symbol_gets_an_alias_that_others_can_link_to() {
        let mut object = HostObject::read(sample().into()).unwrap();
        object.add_aliases([("local", "alias")]);
        assert!(object.defines_locally("local"));
        assert!(object.defines("alias") && !object.defines_locally("alias"));
        assert!(!object.defines_locally("absent"));
    }
}
