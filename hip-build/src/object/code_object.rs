//! A linked AMDGPU code object.

use std::collections::HashMap;

use super::bundle;
use super::elf::{self, Elf};
use super::metadata::{self, Parameters};
use crate::base::blob::View;

/// The code object version that an ABI version of 0 in the ELF header stands for.
const FIRST_VERSION: u8 = 2;
/// Added to a kernel's name, it gives the symbol of its kernel descriptor.
pub(super) const DESCRIPTOR_SUFFIX: &str = ".kd";

pub struct CodeObject {
    pub bytes: View,
    /// The symbols that the runtime can look up, with their sizes.
    exported: HashMap<String, u64>,
    pub(super) notes: Vec<u8>,
    /// As in `-mcode-object-version`.
    pub version: u8,
}

impl CodeObject {
    /// Takes a code object, or a bundle that holds one.
    pub fn read(bytes: View) -> Option<Self> {
        let bytes = bundle::unwrap(&bytes).unwrap_or(bytes);
        let elf = Elf::parse(bytes.clone(), elf::DYNSYM)?;
        if elf.machine() != elf::AMDGPU {
            return None;
        }
        let version = elf.abi_version().saturating_add(FIRST_VERSION);
        let notes = elf.find_data(|section| section.kind == elf::NOTE);
        let notes = notes.unwrap_or_default().to_vec();
        let mut exported = HashMap::new();
        for symbol in elf.symbols {
            if !symbol.is_undefined() {
                exported.insert(symbol.name, symbol.size);
            }
        }
        Some(Self {
            bytes,
            exported,
            notes,
            version,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.exported.keys()
    }

    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.exported.get(name).copied()
    }

    /// Each kernel's parameters. The map is empty if the metadata cannot be read.
    pub fn kernels(&self) -> HashMap<String, Parameters> {
        metadata::kernels(&self.notes).unwrap_or_default()
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.has(&format!("{name}{DESCRIPTOR_SUFFIX}"))
    }
}
