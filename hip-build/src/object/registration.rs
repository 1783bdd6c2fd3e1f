//! Reads what a host object registers with the runtime.
//!
//! The registration code passes each device name and each host handle to the runtime, so it has a
//! relocation for each. Instrumentation moves those to other sections, and adds counters and
//! strings of its own. So they are known by how they match: a handle's symbol is its device name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::elf::{self, Elf, Relocation, Symbol};
use super::symbol_name::without_static_suffix;
use crate::base::mangling;

/// The section in which clang's new offload driver lists kernels and variables.
pub const ENTRIES_SECTION: &str = "llvm_offload_entries";
/// The old driver registers from these. Without optimisation the first calls the second; with it,
/// the second is inlined.
const REGISTRATION_FUNCTIONS: [&str; 2] = ["__hip_module_ctor", "__hip_register_globals"];
/// Each registers one kernel or variable.
const RUNTIME_FUNCTIONS: [&str; 5] = [
    "__hipRegisterFunction",
    "__hipRegisterVar",
    "__hipRegisterManagedVar",
    "__hipRegisterSurface",
    "__hipRegisterTexture",
];
/// A managed variable has a second handle, with this after its name.
const MANAGED_SUFFIX: &str = ".managed";

/// A symbol that stands for a kernel or a device variable in host code.
pub struct Handle {
    /// Its index in the symbol table.
    pub symbol: usize,
    /// `None` if clang named the two differently, as it may for a type that has no name.
    pub device_name: Option<String>,
}

pub struct Registration {
    /// The device names that the runtime will look up, sorted.
    pub names: Vec<String>,
    pub handles: Vec<Handle>,
}

pub fn read(elf: &Elf) -> Registration {
    let mut places = HashSet::new();
    for relocations in sections(elf) {
        let relocations = elf
            .relocations(relocations.section)
            .filter(|it| relocations.has(it));
        places.extend(relocations.filter_map(|relocation| target(elf, &relocation)));
    }
    let symbols: HashSet<&str> = elf.symbols.iter().map(|it| it.name.as_str()).collect();
    let mut names = BTreeSet::new();
    for &(section, offset) in &places {
        if !elf.sections[section].has_flag(elf::WRITE | elf::EXECUTE) {
            let text = elf::c_string(elf.data(section), offset).unwrap_or_default();
            if mangling::is_mangled(&text) || (!text.is_empty() && symbols.contains(&*text)) {
                names.insert(text);
            }
        }
    }

    let by_host_name: HashMap<&str, &String> =
        names.iter().map(|name| (host_name(name), name)).collect();
    let mut handles = Vec::new();
    for (index, symbol) in elf.symbols.iter().enumerate() {
        let Some(section) = symbol.section else {
            continue;
        };
        if symbol.name.is_empty() || !places.contains(&(section, symbol.value)) {
            continue;
        }
        let device_name = by_host_name.get(host_name(&symbol.name));
        // A kernel's handle is a constant that points to its stub.
        if device_name.is_some() || (symbol.size > 0 && elf.sections[section].is_relro()) {
            handles.push(Handle {
                symbol: index,
                device_name: device_name.map(|&name| name.clone()),
            });
        }
    }
    Registration {
        names: names.into_iter().collect(),
        handles,
    }
}

fn host_name(name: &str) -> &str {
    without_static_suffix(name.strip_suffix(MANAGED_SUFFIX).unwrap_or(name))
}

/// Whether the object registers a kernel or a variable, in a form that [`read`] knows or not.
pub fn is_present(elf: &Elf) -> bool {
    let is_called = |it: &Symbol| it.is_undefined() && RUNTIME_FUNCTIONS.contains(&&*it.name);
    elf.symbols.iter().any(is_called)
}

/// Makes the registration code pass other symbols. The map goes from index to index.
pub fn replace_handles(elf: &mut Elf, replacements: &BTreeMap<usize, usize>) {
    for relocations in sections(elf) {
        elf.retarget(relocations.section, |relocation| {
            let replacement = replacements.get(&relocation.symbol).copied();
            replacement.filter(|_| relocations.has(relocation))
        });
    }
}

/// A `RELA` section, and the offsets between which it applies to registration code.
struct Relocations {
    section: usize,
    start: u64,
    end: u64,
}

impl Relocations {
    fn has(&self, relocation: &Relocation) -> bool {
        (self.start..self.end).contains(&relocation.offset)
    }
}

/// Those of the old driver's registration functions, and of the new driver's entries.
fn sections(elf: &Elf) -> Vec<Relocations> {
    let mut extents = Vec::new();
    for symbol in &elf.symbols {
        if let Some(section) = symbol.section {
            if REGISTRATION_FUNCTIONS.contains(&symbol.name.as_str()) {
                extents.push((
                    section,
                    symbol.value,
                    symbol.value.saturating_add(symbol.size),
                ));
            }
        }
    }
    for (index, section) in elf.sections.iter().enumerate() {
        if section.name.starts_with(ENTRIES_SECTION) {
            extents.push((index, 0, u64::MAX));
        }
    }
    let applying_to: HashMap<usize, usize> = elf
        .relocation_sections()
        .map(|(relocations, target)| (target, relocations))
        .collect();
    let mut found = Vec::new();
    for (target, start, end) in extents {
        if let Some(&section) = applying_to.get(&target) {
            found.push(Relocations {
                section,
                start,
                end,
            });
        }
    }
    found
}

/// The section that a relocation points into, and the offset there.
fn target(elf: &Elf, relocation: &Relocation) -> Option<(usize, u64)> {
    let symbol = &elf.symbols[relocation.symbol];
    let mut addend = relocation.addend;
    if !symbol.name.is_empty() && addend < 0 {
        // It names what it points to, or that symbol's slot in the GOT.
        addend = 0;
    } else if elf.machine() == elf::X86_64 && relocation.kind == elf::X86_64_PC32 {
        // x86 counts from the end of the instruction, so the addend is short by the operand's size.
        addend = addend.checked_add(size_of::<i32>() as i64)?;
    }
    Some((symbol.section?, symbol.value.checked_add_signed(addend)?))
}
