//! A file of LLVM bitcode: who wrote it, for what, and which symbols it defines.
//!
//! No tool says this of bitcode that it cannot read, and an older LLVM may misread a newer one's.

use std::collections::BTreeSet;

pub use super::bitstream::MAGIC;
use super::bitstream::{
    self, ATTRIBUTE_GROUPS_BLOCK, IDENTIFICATION_BLOCK, MODULE_BLOCK, STRING_TABLE_BLOCK, blob,
};
use crate::config::target_id::FEATURES;

const SYMBOL_TABLE_BLOCK: u64 = 25;
const PRODUCER_RECORD: u64 = 1;
const TRIPLE_RECORD: u64 = 2;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Such as `LLVM19.1.7`.
    pub producer: String,
    pub triple: String,
    /// Those that its functions are for. With none, it suits every processor.
    pub processors: BTreeSet<String>,
    /// The settings that any of its functions needs, each as in a target ID: `:xnack+`.
    pub features: BTreeSet<String>,
}

impl Summary {
    /// The module is read only up to its triple, which follows the attributes.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut summary = Self::default();
        bitstream::visit(
            bytes,
            &[ATTRIBUTE_GROUPS_BLOCK],
            &mut |block, code, values| {
                let text = || -> String { values.iter().map(|&it| char::from(it as u8)).collect() };
                match (block, code) {
                    (IDENTIFICATION_BLOCK, PRODUCER_RECORD) => summary.producer = text(),
                    (ATTRIBUTE_GROUPS_BLOCK, _) => summary.read_attributes(&text()),
                    (MODULE_BLOCK, TRIPLE_RECORD) => summary.triple = text(),
                    _ => {}
                }
                (block, code) != (MODULE_BLOCK, TRIPLE_RECORD)
            },
        )?;
        Some(summary)
    }

    fn read_attributes(&mut self, group: &str) {
        let processor = attribute(group, "target-cpu").filter(|it| it.starts_with("gfx"));
        self.processors.extend(processor.map(str::to_owned));
        for feature in attribute(group, "target-features")
            .unwrap_or_default()
            .split(',')
        {
            match feature.split_at_checked(1) {
                Some((sign, name)) if FEATURES.contains(&name) => {
                    self.features.insert(format!(":{name}{sign}"));
                }
                _ => {}
            }
        }
    }
}

/// From the table that LLVM keeps for linkers. `None` if there is none.
pub fn definitions(bytes: &[u8]) -> Option<Vec<String>> {
    /// In the table's header: the offset of the symbols, and then their number.
    const SYMBOLS_AT: usize = 28;
    /// A symbol starts with the offset and the length of its name, and ends with its flags.
    const SYMBOL_BYTES: usize = 24;
    const FLAGS_AT: usize = 20;
    const UNDEFINED: usize = 1 << 3;

    let table = blob(bytes, SYMBOL_TABLE_BLOCK)?;
    let strings = blob(bytes, STRING_TABLE_BLOCK)?;
    let word = |at: usize| Some(u32::from_le_bytes(*table.get(at..)?.first_chunk()?) as usize);
    let mut names = Vec::new();
    for index in 0..word(SYMBOLS_AT + 4)? {
        let at = word(SYMBOLS_AT)? + index * SYMBOL_BYTES;
        if word(at + FLAGS_AT)? & UNDEFINED == 0 {
            let name = strings.get(word(at)?..)?.get(..word(at + 4)?)?;
            names.push(String::from_utf8_lossy(name).into_owned());
        }
    }
    Some(names)
}

/// In a group, a string attribute is a 4, and then its key and value with a zero after each.
fn attribute<'a>(group: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = group.split_once(&format!("\x04{key}\0"))?;
    Some(rest.split_once('\0')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    /// What clang 19 makes of one small function for gfx90a.
    const SAMPLE: &[u8] = include_bytes!("sample.bc");

    #[test]
    fn the_producer_and_the_target_are_read() {
        let summary = Summary::read(SAMPLE).unwrap();
        assert!(summary.producer.starts_with("LLVM19."), "{summary:?}");
        assert_eq!(summary.triple, "amdgcn-amd-amdhsa");
        assert_eq!(Vec::from_iter(summary.processors), ["gfx90a"]);
    }

    #[test]
    fn a_file_cut_short_is_refused_and_a_damaged_one_does_no_harm() {
        for length in 0..SAMPLE.len() / 2 {
            assert_eq!(Summary::read(&SAMPLE[..length]), None, "{length}");
        }
        for_seeds(|rng| {
            let damaged = mutate(rng, SAMPLE);
            let triple = Summary::read(&damaged).unwrap_or_default().triple;
            assert!(triple.chars().count() <= 8 * damaged.len());
        });
    }
}
