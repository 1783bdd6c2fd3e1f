//! What a code object tells the runtime, in its notes and its ELF header.
//!
//! Every key is compared, known or not, so the notes are read as untyped values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use object::LittleEndian as LE;
use object::read::elf::{ElfFile64, FileHeader};
use rmpv::Value;

use crate::inspect::code_object::{MAX_METADATA_DEPTH, metadata_notes};

const KERNELS_KEY: &str = "amdhsa.kernels";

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
        // Each note repeats the keys that are not about a kernel.
        let mut values_by_key: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for mut note in metadata_notes(file)? {
            let metadata = rmpv::decode::read_value_with_max_depth(&mut note, MAX_METADATA_DEPTH)?;
            for kernel in metadata[KERNELS_KEY].as_array().into_iter().flatten() {
                let name = kernel[".name"].as_str().context("a kernel has no name")?;
                kernels.insert(name.to_owned(), fields(kernel).collect());
            }
            for (key, value) in fields(&metadata).filter(|(key, _)| key != KERNELS_KEY) {
                values_by_key.entry(key).or_default().insert(value);
            }
        }
        let mut general = Fields::new();
        for (key, values) in values_by_key {
            general.insert(key, Vec::from_iter(values).join(", "));
        }
        let header = file.elf_header();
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
