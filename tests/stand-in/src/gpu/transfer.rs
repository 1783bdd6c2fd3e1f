//! Loads and stores.

use super::decode::{Instruction, Operand};
use super::wave::Wave;
use crate::memory::{self, little_endian};

fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes
        .chunks(4)
        .map(|word| little_endian(word) as u32)
        .collect()
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The bytes that a suffix such as `dwordx2` moves.
fn width(suffix: &str) -> Option<usize> {
    match suffix {
        "byte" | "ubyte" | "b8" | "u8" => Some(1),
        "short" | "ushort" | "b16" | "u16" => Some(2),
        "dword" | "b32" => Some(4),
        "b64" => Some(8),
        "b128" => Some(16),
        _ => Some(4 * suffix.strip_prefix("dwordx")?.parse::<usize>().ok()?),
    }
}

fn address(wave: &Wave, instruction: &Instruction, parts: &[Operand], lane: usize) -> usize {
    let sum = parts
        .iter()
        .fold(0u64, |sum, &part| sum.wrapping_add(wave.get(part, lane)));
    sum.wrapping_add_signed(instruction.offset("offset")) as usize
}

pub fn scalar_load(wave: &mut Wave, instruction: &Instruction) {
    let operands = instruction.operands();
    let size =
        width(&instruction.name["s_load_".len()..]).unwrap_or_else(|| instruction.unsupported());
    let words = to_words(&memory::read(
        address(wave, instruction, &operands[1..], 0),
        size,
    ));
    wave.set_words(operands[0], 0, &words);
}

/// Flat addresses are taken as global ones.
pub fn global(wave: &mut Wave, instruction: &Instruction) {
    let ["global" | "flat", verb, suffix] = instruction.name.splitn(3, '_').collect::<Vec<_>>()[..]
    else {
        instruction.unsupported()
    };
    let operands = instruction.operands();
    for lane in wave.active_lanes() {
        let destination = || {
            address(
                wave,
                instruction,
                &[&operands[..1], &operands[2..]].concat(),
                lane,
            )
        };
        match (verb, width(suffix)) {
            ("load", Some(size)) => {
                let words = to_words(&memory::read(
                    address(wave, instruction, &operands[1..], lane),
                    size,
                ));
                wave.set_words(operands[0], lane, &words);
            }
            ("load", None) if suffix == "sbyte" || suffix == "sshort" => {
                let size = if suffix == "sbyte" { 1 } else { 2 };
                let value = memory::number(address(wave, instruction, &operands[1..], lane), size);
                let unused = 64 - 8 * size;
                wave.set(
                    operands[0],
                    lane,
                    ((value << unused) as i64 >> unused) as u64,
                );
            }
            ("store", Some(size)) => memory::write(
                destination(),
                &to_bytes(&wave.words(operands[1], lane))[..size],
            ),
            ("atomic", _) if suffix == "add" && operands.len() == 3 => {
                let sum = memory::number(destination(), 4) + wave.get(operands[1], lane);
                memory::write(destination(), &sum.to_le_bytes()[..4]);
            }
            _ => instruction.unsupported(),
        }
    }
}

pub fn shared(wave: &mut Wave, instruction: &Instruction, shared: &mut [u8]) {
    let (verb, suffix) = instruction.name["ds_".len()..]
        .split_once('_')
        .unwrap_or_else(|| instruction.unsupported());
    let (operands, size) = (
        instruction.operands(),
        width(suffix).unwrap_or_else(|| instruction.unsupported()),
    );
    for lane in wave.active_lanes() {
        let at = address(
            wave,
            instruction,
            &[operands[usize::from(verb != "write")]],
            lane,
        ) as u32 as usize;
        let places = match verb {
            "write" => {
                shared[at..at + size]
                    .copy_from_slice(&to_bytes(&wave.words(operands[1], lane))[..size]);
                continue;
            }
            "read" => vec![at],
            "read2" => ["offset0", "offset1"]
                .map(|name| at + instruction.offset(name) as usize * size)
                .to_vec(),
            _ => instruction.unsupported(),
        };
        let words: Vec<u32> = places
            .into_iter()
            .flat_map(|at| to_words(&shared[at..at + size]))
            .collect();
        wave.set_words(operands[0], lane, &words);
    }
}
