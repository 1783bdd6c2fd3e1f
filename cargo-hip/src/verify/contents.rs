//! An object's code and data in a form that does not depend on where each piece was placed.
//!
//! A precompiled header changes the order in which clang emits things, and so the addresses in
//! them. Here each address is taken out of the bytes and kept as a reference to what it points at.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::metadata::Metadata;

/// A kernel's descriptor has the kernel's symbol with this ending.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";
/// The functions that register a source's kernels and variables. Optimisation inlines the second.
const REGISTERING: [&str; 2] = ["__hip_module_ctor", "__hip_register_globals"];
/// The sections in which the new offload driver lists those kernels and variables instead.
const ENTRY_SECTIONS: [&str; 2] = ["llvm_offload_entries", "hip_offloading_entries"];
/// With RDC, a list of what host code uses, so that the link keeps it. No code reads it.
const KEEP_ALIVE_LIST: &str = "__clang_gpu_used_external";
/// An unnamed item is identified by its contents, and by what it refers to up to this depth, as
/// from a table to the strings in it.
const IDENTITY_DEPTH: usize = 4;

#[derive(Default)]
pub struct Contents {
    pub items: Vec<Item>,
    pub metadata: Metadata,
    /// A hash for each item. References to two items are equal if these are.
    identities: Vec<u64>,
}

/// A symbol, or a piece of a section that no symbol covers.
#[derive(Default)]
pub struct Item {
    /// Without the numbers that clang adds to keep local names apart.
    pub name: Option<String>,
    pub section: String,
    pub is_code: bool,
    /// Labels and values, such as its binding and visibility.
    pub attributes: Vec<(&'static str, String)>,
    pub size: u64,
    /// With zeros in place of addresses. Empty in a section such as `.bss`.
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
}

pub struct Reference {
    pub offset: u64,
    /// The type of its relocation, or 0 if the linker has resolved it.
    pub kind: u32,
    pub target: Target,
    /// The same address, relative to the next item. `table[i - 1]` compiles to an address just
    /// before `table`.
    pub from_next_item: Option<Target>,
}

#[derive(Clone, Copy)]
pub struct Target {
    /// `None` for an address that no item comes before, and then `offset` is that address.
    pub item: Option<usize>,
    pub offset: i64,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Contents {
    pub fn new(mut items: Vec<Item>, metadata: Metadata) -> Self {
        sort_keep_alive_lists(&mut items);
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for name in items.iter().filter_map(|item| item.name.as_deref()) {
            *uses.entry(name).or_default() += 1;
        }
        // An item is known by its name if no other has it, and otherwise by what it holds.
        let has_own_name = |item: &Item| item.name.as_deref().is_some_and(|name| uses[name] == 1);
        let known_by_content: Vec<usize> = (0..items.len())
            .filter(|&index| !has_own_name(&items[index]))
            .collect();
        let identities = items.iter().map(|item| hash(&item.name)).collect();
        let mut contents = Self {
            items,
            metadata,
            identities,
        };
        for _ in 0..IDENTITY_DEPTH {
            let digests: Vec<u64> = known_by_content
                .iter()
                .map(|&at| contents.digest(&contents.items[at]))
                .collect();
            for (&index, digest) in known_by_content.iter().zip(digests) {
                contents.identities[index] = digest;
            }
        }
        contents
    }

    /// Equal for two items that are the same in every way.
    pub fn digest(&self, item: &Item) -> u64 {
        let references: Vec<_> = item
            .references
            .iter()
            .map(|it| (it.offset, it.kind, self.key(it.target)))
            .collect();
        hash((
            &item.name,
            &item.section,
            &item.attributes,
            item.size,
            &item.bytes,
            references,
        ))
    }

    /// Equal for the same place in two objects.
    pub fn key(&self, target: Target) -> (Option<u64>, i64) {
        (
            target.item.map(|index| self.identities[index]),
            target.offset,
        )
    }

    /// The device names that a host object has the runtime look up.
    pub fn registered_names(&self) -> BTreeSet<String> {
        let registers = |item: &&Item| {
            item.is_registering_function() || ENTRY_SECTIONS.contains(&&*item.section)
        };
        let references = self
            .items
            .iter()
            .filter(registers)
            .flat_map(|item| &item.references);
        let targets = references.filter_map(|reference| Some(&self.items[reference.target.item?]));
        let names =
            targets.filter(|item| item.name.is_none() || item.section == ".llvm.rodata.offloading");
        names.filter_map(Item::text).map(str::to_owned).collect()
    }

    /// The calls that a registering function makes, in order. Each is a digest of the addresses
    /// that it passes.
    pub fn registrations(&self, function: &Item) -> Vec<u64> {
        let mut calls = Vec::new();
        let mut addresses = BTreeSet::new();
        for reference in &function.references {
            let name = reference
                .target
                .item
                .and_then(|index| self.items[index].name.as_deref())
                .unwrap_or_default();
            // The image's handle is loaded once, before whichever call comes first.
            if !name.starts_with("__hip_gpubin_handle") {
                addresses.insert(self.key(reference.target));
            }
            if name.starts_with("__hipRegister") {
                calls.push(hash(std::mem::take(&mut addresses)));
            }
        }
        calls.push(hash(addresses));
        calls
    }
}

/// clang 15 fills these lists in the order of a hash table, which differs between runs.
fn sort_keep_alive_lists(items: &mut [Item]) {
    for index in 0..items.len() {
        if items[index].name.as_deref() != Some(KEEP_ALIVE_LIST) {
            continue;
        }
        let mut references = std::mem::take(&mut items[index].references);
        let offsets: Vec<u64> = references
            .iter()
            .map(|reference| reference.offset)
            .collect();
        references.sort_by_key(|reference| reference.target.item.map(|target| &items[target].name));
        for (reference, offset) in references.iter_mut().zip(offsets) {
            reference.offset = offset;
        }
        items[index].references = references;
    }
}

impl Item {
    pub fn is_registering_function(&self) -> bool {
        self.name
            .as_deref()
            .is_some_and(|name| REGISTERING.contains(&name))
    }

    /// Its contents, if they are a C string.
    pub fn text(&self) -> Option<&str> {
        let text = std::str::from_utf8(&self.bytes)
            .ok()?
            .trim_end_matches('\0');
        let is_readable = text.chars().all(|c| !c.is_control() || c.is_whitespace());
        (is_readable && !text.is_empty() && self.references.is_empty()).then_some(text)
    }

    pub fn is_all_zeros(&self) -> bool {
        self.references.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}
