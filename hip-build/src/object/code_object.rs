//! A linked AMDGPU code object.

use std::collections::HashSet;

use super::bundle;
use super::elf::{self, Elf};

pub struct CodeObject {
    pub bytes: Vec<u8>,
    /// The symbols that the runtime can look up.
    exported: HashSet<String>,
    pub version: u8,
}

impl CodeObject {
    pub fn read(bytes: Vec<u8>) -> Option<Self> {
        let bytes = bundle::unwrap(&bytes).map(<[u8]>::to_vec).unwrap_or(bytes);
        let elf = Elf::parse(bytes.clone(), elf::DYNSYM).filter(|elf| elf.machine() == elf::AMDGPU)?;
        let version = elf.abi_version().saturating_add(2);
        let exported =
            elf.symbols.into_iter().filter(|symbol| !symbol.is_undefined()).map(|symbol| symbol.name).collect();
        Some(Self { bytes, exported, version })
    }

    pub fn has(&self, name: &str) -> bool {
        self.exported.contains(name)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.has(&format!("{name}.kd"))
    }
}
