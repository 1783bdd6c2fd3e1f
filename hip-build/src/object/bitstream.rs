//! The container of LLVM bitcode: nested blocks of records.

pub const MAGIC: &[u8] = b"BC\xc0\xde";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

pub const MODULE_BLOCK: u64 = 8;
pub const ATTRIBUTE_GROUPS_BLOCK: u64 = 10;
pub const IDENTIFICATION_BLOCK: u64 = 13;
pub const STRING_TABLE_BLOCK: u64 = 23;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Takes a record's block, its code and its values. Returns whether to go on in that block.
pub type Visitor<'a> = dyn FnMut(u64, u64, &[u64]) -> bool + 'a;

/// Visits the records of the file's identification, of its module, and of the module's blocks
/// whose IDs are in `inner`.
pub fn visit(bytes: &[u8], inner: &[u64], visitor: &mut Visitor<'_>) -> Option<()> {
    let mut bits = Bits {
        bytes: bytes.strip_prefix(MAGIC)?,
        at: 0,
    };
    for block in [IDENTIFICATION_BLOCK, MODULE_BLOCK] {
        if bits.fixed(2)? != ENTER_BLOCK {
            return None;
        }
        let header = bits.block_header().filter(|it| it.id == block)?;
        visit_block(&mut bits, &header, inner, visitor)?;
        bits.at = header.end;
    }
    Some(())
}

fn visit_block(
    bits: &mut Bits<'_>,
    block: &BlockHeader,
    inner: &[u64],
    visitor: &mut Visitor<'_>,
) -> Option<()> {
    let mut abbreviations = Vec::new();
    loop {
        let record = match bits.fixed(block.id_width)? {
            END_BLOCK => return Some(()),
            ENTER_BLOCK => {
                let header = bits.block_header()?;
                if block.id == MODULE_BLOCK && inner.contains(&header.id) {
                    visit_block(bits, &header, inner, visitor)?;
                }
                bits.at = header.end;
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
        if !visitor(block.id, code, values) {
            return Some(());
        }
    }
}

/// The bytes of a block at the top level that holds nothing else.
pub fn blob(bytes: &[u8], id: u64) -> Option<&[u8]> {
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
                    // Only blocks that are not entered have blobs.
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
