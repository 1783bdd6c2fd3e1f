//! Instructions, from the text that the disassembler prints.

use std::collections::HashMap;

use super::disassembler::Disassembler;

pub const VCC: Operand = Operand::Scalar {
    first: 106,
    count: 2,
};
pub const EXEC: Operand = Operand::Scalar {
    first: 126,
    count: 2,
};
/// They steer caches only.
const CACHE_HINTS: [&str; 5] = ["glc", "slc", "sc0", "sc1", "nt"];
/// The one way in which compilers use `v_pk_mov_b32`: as a 64-bit move.
const LOW_THEN_HIGH: &str = "op_sel:[0,1]";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Scalar { first: usize, count: usize },
    Vector { first: usize, count: usize },
    Integer(i64),
    Float(f64),
    Off,
}

pub struct Instruction {
    pub text: String,
    pub name: String,
    pub size: usize,
}

impl Instruction {
    pub fn unsupported(&self) -> ! {
        panic!("the interpreter does not know `{}`", self.text)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text
            .split_whitespace()
            .skip(1)
            .map(|word| word.trim_end_matches(','))
            .filter(|word| !CACHE_HINTS.contains(word))
    }

    /// A modifier that is not known is never ignored.
    pub fn operands(&self) -> Vec<Operand> {
        let is_known = |word: &&str| {
            word.starts_with("offset") || (self.name == "v_pk_mov_b32" && *word == LOW_THEN_HIGH)
        };
        let words = self.words().filter(|word| !is_known(word));
        words
            .map(|word| operand(word).unwrap_or_else(|| self.unsupported()))
            .collect()
    }

    pub fn offset(&self, name: &str) -> i64 {
        self.words()
            .find_map(|word| integer(word.strip_prefix(name)?.strip_prefix(':')?))
            .unwrap_or(0)
    }
}

fn integer(text: &str) -> Option<i64> {
    text.strip_prefix("0x").map_or(text.parse().ok(), |digits| {
        i64::from_str_radix(digits, 16).ok()
    })
}

fn operand(word: &str) -> Option<Operand> {
    let word = word
        .strip_prefix("lit(")
        .map_or(word, |inner| inner.trim_end_matches(')'));
    let single = |first: usize| Some(Operand::Scalar { first, count: 1 });
    let registers = |kind: char| {
        let range = word.strip_prefix(kind)?.trim_matches(['[', ']']);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let first: usize = first.parse().ok()?;
        Some((first, last.parse::<usize>().ok()? - first + 1))
    };
    match word {
        "off" => Some(Operand::Off),
        "vcc" => Some(VCC),
        "exec" => Some(EXEC),
        "flat_scratch_lo" => single(102),
        "flat_scratch_hi" => single(103),
        "vcc_lo" => single(106),
        "vcc_hi" => single(107),
        "exec_lo" => single(126),
        "exec_hi" => single(127),
        _ => (registers('s').map(|(first, count)| Operand::Scalar { first, count }))
            .or(registers('v').map(|(first, count)| Operand::Vector { first, count }))
            .or(integer(word).map(Operand::Integer))
            .or(word.parse().ok().map(Operand::Float)),
    }
}

/// The instructions that a dispatch has reached so far.
pub struct Code<'a> {
    disassembler: &'a Disassembler,
    by_address: HashMap<usize, Instruction>,
}

impl<'a> Code<'a> {
    pub fn new(disassembler: &'a Disassembler) -> Self {
        Self {
            disassembler,
            by_address: HashMap::new(),
        }
    }

    pub fn at(&mut self, address: usize) -> &Instruction {
        self.by_address.entry(address).or_insert_with(|| {
            let (text, size) = self.disassembler.instruction_at(address);
            let name = text.split_whitespace().next().unwrap_or_default();
            Instruction {
                name: name
                    .trim_end_matches("_e32")
                    .trim_end_matches("_e64")
                    .to_owned(),
                text,
                size,
            }
        })
    }
}
