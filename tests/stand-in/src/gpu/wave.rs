//! A wavefront: its registers, and the loop that runs it.

use super::decode::{Code, EXEC, Operand};
use super::{scalar, transfer, vector};

pub const LANES: usize = 64;
/// In every register and in shared memory at the start, so that a use before a write shows.
pub const GARBAGE: u32 = 0xdead_beef;
const MOST_INSTRUCTIONS: usize = 10_000_000;

pub struct Wave {
    pub scalars: [u32; 128],
    pub vectors: Vec<[u32; LANES]>,
    pub condition: bool,
    pub next: usize,
    pub has_ended: bool,
}

impl Wave {
    pub fn new(entry: usize) -> Self {
        let (scalars, vectors) = ([GARBAGE; 128], vec![[GARBAGE; LANES]; 256]);
        Self {
            scalars,
            vectors,
            condition: false,
            next: entry,
            has_ended: false,
        }
    }

    pub fn words(&self, operand: Operand, lane: usize) -> Vec<u32> {
        match operand {
            Operand::Scalar { first, count } => self.scalars[first..first + count].to_vec(),
            Operand::Vector { first, count } => self.vectors[first..first + count]
                .iter()
                .map(|v| v[lane])
                .collect(),
            Operand::Integer(value) => vec![value as u32, (value >> 32) as u32],
            Operand::Float(value) => vec![(value as f32).to_bits()],
            Operand::Off => vec![0],
        }
    }

    pub fn set_words(&mut self, operand: Operand, lane: usize, words: &[u32]) {
        match operand {
            Operand::Scalar { first, count } => {
                self.scalars[first..first + count].copy_from_slice(&words[..count])
            }
            Operand::Vector { first, count } => {
                (0..count).for_each(|at| self.vectors[first + at][lane] = words[at])
            }
            _ => panic!("cannot write to {operand:?}"),
        }
    }

    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        self.words(operand, lane)
            .iter()
            .take(2)
            .rev()
            .fold(0, |sum, &word| sum << 32 | u64::from(word))
    }

    pub fn set(&mut self, operand: Operand, lane: usize, value: u64) {
        self.set_words(operand, lane, &[value as u32, (value >> 32) as u32]);
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mask = self.get(EXEC, 0);
        (0..LANES).filter(move |lane| mask >> lane & 1 == 1)
    }

    /// Runs to the next barrier, or to the end.
    pub fn run(&mut self, code: &mut Code, shared: &mut [u8]) {
        for _ in 0..MOST_INSTRUCTIONS {
            let instruction = code.at(self.next);
            self.next += instruction.size;
            match instruction.name.as_str() {
                "s_waitcnt" | "s_nop" | "buffer_wbl2" | "buffer_inv" => {}
                "s_barrier" => return,
                "s_endpgm" => return self.has_ended = true,
                "s_trap" => panic!("the kernel trapped"),
                name if name.starts_with("s_load_") => transfer::scalar_load(self, instruction),
                name if name.starts_with("s_") => scalar::execute(self, instruction),
                name if name.starts_with("v_") => vector::execute(self, instruction),
                name if name.starts_with("ds_") => transfer::shared(self, instruction, shared),
                _ => transfer::global(self, instruction),
            }
        }
        panic!("the kernel does not end");
    }
}
