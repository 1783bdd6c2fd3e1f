//! What a code object tells the runtime, in its notes and its ELF header.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object};
use rmpv::Value;

use crate::inspect::code_object::{DEEPEST, METADATA_NOTE};

/// Each key with its value as text.
pub type Fields = BTreeMap<String, String>;

#[derive(Default)]
pub struct Metadata {
    /// By the kernel's symbol.
    pub kernels: BTreeMap<String, Fields>,
    pub general: Fields,
}

impl Metadata {
    pub fn read(file: &ElfFile64<'_, LE>) -> Result<Self> {
        let mut kernels = BTreeMap::new();
        // lld writes a note for each LTO partition, and they repeat what is not about a kernel.
        let mut general: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for section in file.sections() {
            for note in section
                .elf_section_header()
                .notes(LE, file.data())?
                .into_iter()
                .flatten()
            {
                let note = note?;
                if note.n_type(LE) != METADATA_NOTE || note.name() != b"AMDGPU" {
                    continue;
                }
                let metadata = rmpv::decode::read_value_with_max_depth(&mut note.desc(), DEEPEST)?;
                for kernel in metadata["amdhsa.kernels"].as_array().into_iter().flatten() {
                    let name = kernel[".name"].as_str().context("a kernel has no name")?;
                    kernels.insert(name.to_owned(), fields(kernel).collect());
                }
                for (key, value) in fields(&metadata).filter(|(key, _)| key != "amdhsa.kernels") {
                    general.entry(key).or_default().insert(value);
                }
            }
        }
        let joined = general
            .into_iter()
            .map(|(key, values)| (key, Vec::from_iter(values).join(", ")));
        let (mut general, header) = (Fields::from_iter(joined), file.elf_header());
        general.insert("the ELF machine".into(), header.e_machine(LE).to_string());
        general.insert("the ELF flags".into(), format!("{:#x}", header.e_flags(LE)));
        general.insert(
            "the ELF ABI version".into(),
            header.e_ident().abi_version.to_string(),
        );
        Ok(Self { kernels, general })
    }
}

fn fields(map: &Value) -> impl Iterator<Item = (String, String)> {
    let entries = map.as_map().into_iter().flatten();
    entries.map(|(key, value)| {
        (
            key.as_str().map_or_else(|| key.to_string(), str::to_owned),
            value.to_string(),
        )
    })
}
