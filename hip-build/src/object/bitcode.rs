//! A file of LLVM bitcode: who wrote it, for what, and which symbols it defines.
//!
//! No tool says this of bitcode that it cannot read, and an older LLVM may misread a newer one's.

use std::collections::BTreeSet;

use crate::config::target_id::FEATURES;

pub const MAGIC: &[u8] = b"BC\xc0\xde";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_GROUPS_BLOCK: u64 = 10;
const IDENTIFICATION_BLOCK: u64 = 13;
const STRING_TABLE_BLOCK: u64 = 23;
const SYMBOL_TABLE_BLOCK: u64 = 25;
const PRODUCER_RECORD: u64 = 1;
const TRIPLE_RECORD: u64 = 2;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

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
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mut bits = Bits {
            bytes: bytes.strip_prefix(MAGIC)?,
            at: 0,
        };
        let mut summary = Self::default();
        for block in [IDENTIFICATION_BLOCK, MODULE_BLOCK] {
            if bits.fixed(2)? != ENTER_BLOCK {
                return None;
            }
            let header = bits.block_header().filter(|it| it.id == block)?;
            summary.read_block(&mut bits, &header)?;
        }
        Some(summary)
    }

    /// The module is read only up to its triple, which follows the attributes.
    fn read_block(&mut self, bits: &mut Bits<'_>, block: &BlockHeader) -> Option<()> {
        let mut abbreviations = Vec::new();
        loop {
            let record = match bits.fixed(block.id_width)? {
                END_BLOCK => {
                    bits.at = block.end;
                    return Some(());
                }
                ENTER_BLOCK => {
                    let inner = bits.block_header()?;
                    if (block.id, inner.id) == (MODULE_BLOCK, ATTRIBUTE_GROUPS_BLOCK) {
                        self.read_block(bits, &inner)?;
                    }
                    bits.at = inner.end;
                    continue;
                }
                DEFINE_ABBREVIATION => {
                    abbreviations.push(bits.abbreviation()?);
                    continue;
                }
                PLAIN_RECORD => bits.plain_record()?,
                id => bits.record(abbreviations.get((id - PLAIN_RECORD - 1) as usize)?)?,
            };
            let (&code, values) = record.split_first()?;
            let text = || -> String { values.iter().map(|&it| char::from(it as u8)).collect() };
            match (block.id, code) {
                (IDENTIFICATION_BLOCK, PRODUCER_RECORD) => self.producer = text(),
                (ATTRIBUTE_GROUPS_BLOCK, _) => self.read_attributes(&text()),
                (MODULE_BLOCK, TRIPLE_RECORD) => {
                    self.triple = text();
                    return Some(());
                }
                _ => {}
            }
        }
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

/// The bytes of a block at the top level that holds nothing else.
fn blob(bytes: &[u8], id: u64) -> Option<&[u8]> {
    /// After its code, the block's one abbreviation says "a literal, and a blob".
    const ABBREVIATION_BITS: usize = 18;
    let mut bits = Bits {
        bytes: bytes.strip_prefix(MAGIC)?,
        at: 0,
    };
    while bits.fixed(2)? == ENTER_BLOCK {
        let block = bits.block_header()?;
        if block.id == id {
            bits.at += ABBREVIATION_BITS + 2 * block.id_width as usize;
            let length = bits.variable(6)? as usize;
            let start = bits.at.next_multiple_of(32) / 8;
            return bits.bytes.get(start..)?.get(..length);
        }
        bits.at = block.end;
    }
    None
}

/// In a group, a string attribute is a 4, and then its key and value with a zero after each.
fn attribute<'a>(group: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = group.split_once(&format!("\x04{key}\0"))?;
    Some(rest.split_once('\0')?.0)
}

struct BlockHeader {
    id: u64,
    /// The number of bits that start each entry.
    id_width: u64,
    /// In bits.
    end: usize,
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Char6,
    /// The next operand says how its items are written.
    Array,
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        let mut value = 0;
        for shift in 0..u32::try_from(width).ok()? {
            let bit = (self.bytes.get(self.at / 8)? >> (self.at % 8)) & 1;
            value |= u64::from(bit).checked_shl(shift)?;
            self.at += 1;
        }
        Some(value)
    }

    /// The top bit of each chunk says that another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let (mut value, mut shift) = (0, 0);
        loop {
            value |= self.fixed(width.checked_sub(1)?)?.checked_shl(shift)?;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
            shift += width as u32 - 1;
        }
    }

    fn block_header(&mut self) -> Option<BlockHeader> {
        let (id, id_width) = (self.variable(8)?, self.variable(4)?);
        self.at = self.at.next_multiple_of(32);
        let words = self.fixed(32)? as usize;
        let end = self.at + 32 * words;
        (end <= 8 * self.bytes.len()).then_some(BlockHeader { id, id_width, end })
    }

    fn abbreviation(&mut self) -> Option<Vec<Operand>> {
        let mut operands = Vec::new();
        for _ in 0..self.variable(5)? {
            operands.push(match self.fixed(1)? {
                1 => Operand::Literal(self.variable(8)?),
                _ => match self.fixed(3)? {
                    1 => Operand::Fixed(self.variable(5)?),
                    2 => Operand::Variable(self.variable(5)?),
                    3 => Operand::Array,
                    4 => Operand::Char6,
                    // No blob comes before the triple.
                    _ => return None,
                },
            });
        }
        Some(operands)
    }

    /// Its code, and then its values.
    fn plain_record(&mut self) -> Option<Vec<u64>> {
        let number = Operand::Variable(6);
        self.record(&[number, Operand::Array, number])
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Option<Vec<u64>> {
        let mut values = Vec::new();
        let mut operands = abbreviation.iter();
        while let Some(&operand) = operands.next() {
            let (count, item) = match operand {
                Operand::Array => (self.variable(6)?, *operands.next()?),
                single => (1, single),
            };
            // An item may take no bits, so the end of the file would not stop a wrong count.
            if count > 8 * self.bytes.len() as u64 {
                return None;
            }
            for _ in 0..count {
                values.push(self.value(item)?);
            }
        }
        Some(values)
    }

    fn value(&mut self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Some(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array => None,
        }
    }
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
