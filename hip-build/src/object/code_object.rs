//! A linked AMDGPU code object.

use std::collections::HashMap;

use super::bundle;
use super::elf::{self, Elf};
use super::metadata::{self, Parameters};
use crate::base::blob::View;

pub struct CodeObject {
    pub bytes: View,
    /// The symbols that the runtime can look up, with their sizes.
    exported: HashMap<String, u64>,
    notes: Vec<u8>,
    pub version: u8,
}

impl CodeObject {
    pub fn read(bytes: View) -> Option<Self> {
        let bytes = bundle::unwrap(&bytes).unwrap_or(bytes);
        let elf =
            Elf::parse(bytes.clone(), elf::DYNSYM).filter(|elf| elf.machine() == elf::AMDGPU)?;
        let version = elf.abi_version().saturating_add(2);
        let notes = elf
            .sections
            .iter()
            .position(|section| section.kind == elf::NOTE);
        let notes = notes.map_or(Vec::new(), |index| elf.data(index).to_vec());
        let defined = elf
            .symbols
            .into_iter()
            .filter(|symbol| !symbol.is_undefined());
        Some(Self {
            bytes,
            exported: defined.map(|symbol| (symbol.name, symbol.size)).collect(),
            notes,
            version,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.exported.get(name).copied()
    }

    /// Empty if the metadata cannot be read.
    pub fn kernels(&self) -> HashMap<String, Parameters> {
        metadata::kernels(&self.notes).unwrap_or_default()
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.has(&format!("{name}.kd"))
    }
}
