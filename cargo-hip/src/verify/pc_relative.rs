//! Finds the addresses in linked AMDGPU code.
//!
//! The compiler takes an address in one way: `s_getpc_b64` into a pair of registers, then an
//! addition of the distance to that pair. Any other form is compared as plain bytes, which can
//! report a false difference but never hides a real one.

use std::ops::Range;

const WORD: usize = 4;
/// `s_getpc_b64 s[0:1]` on gfx8 and gfx9, on gfx10, and since gfx11.
const GET_PC: [u32; 3] = [0xbe80_1c00, 0xbe80_1f00, 0xbe80_4700];
/// The field of a scalar instruction that has its destination register.
const DESTINATION: u32 = 0x7f << DESTINATION_SHIFT;
const DESTINATION_SHIFT: u32 = 16;
/// `s_add_u32 s0, s0, LITERAL`, and `s_addc_u32` likewise.
const ADD_LOW: u32 = 0x8000_ff00;
const ADD_HIGH: u32 = 0x8200_ff00;
/// `s_add_nc_u64 s[0:1], s[0:1], LITERAL` of gfx1250, whose literal has two words.
const ADD_WIDE: u32 = 0xa980_fe00;
/// How many words may come before each addition. There, gfx12 waits and extends the address's sign.
const MAX_WORDS_BETWEEN: usize = 4;

pub struct Address {
    /// The bytes that hold the distance.
    pub literals: [Range<usize>; 2],
    /// From the start of the code.
    pub target: i64,
}

pub fn find(code: &[u8]) -> Vec<Address> {
    let words: Vec<u32> = code
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    (0..words.len())
        .filter_map(|index| address_at(&words, index))
        .collect()
}

fn address_at(words: &[u32], at: usize) -> Option<Address> {
    if !GET_PC.contains(&(words[at] & !DESTINATION)) {
        return None;
    }
    let register = (words[at] & DESTINATION) >> DESTINATION_SHIFT;
    let literal_of = |instruction: u32, register: u32, from: usize| {
        let wanted = instruction | register << DESTINATION_SHIFT | register;
        let mut candidates = words.iter().skip(from).take(MAX_WORDS_BETWEEN + 1);
        let addition = from + candidates.position(|&word| word == wanted)?;
        Some(addition + 1)
    };
    let (low, high) = match literal_of(ADD_WIDE, register, at + 1) {
        Some(low) => (low, low + 1),
        None => {
            let low = literal_of(ADD_LOW, register, at + 1)?;
            (low, literal_of(ADD_HIGH, register + 1, low + 1)?)
        }
    };
    let distance = (u64::from(*words.get(high)?) << 32 | u64::from(*words.get(low)?)) as i64;
    let next_instruction = ((at + 1) * WORD) as i64;
    let literals = [low, high].map(|index| index * WORD..(index + 1) * WORD);
    Some(Address {
        literals,
        target: next_instruction.wrapping_add(distance),
    })
}

/// The length of `code` without the `s_nop` and `s_code_end` that fill the space between functions.
pub fn length_without_padding(code: &[u8]) -> usize {
    const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];
    let padding = code
        .as_rchunks()
        .1
        .iter()
        .rev()
        .take_while(|word| PADDING.contains(&u32::from_le_bytes(**word)));
    code.len() - padding.count() * WORD
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(words: &[u32]) -> Vec<i64> {
        let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        find(&code).iter().map(|address| address.target).collect()
    }

    #[test]
    fn reads_what_clang_22_writes_for_each_generation() {
        let gfx90a = [0xbe841c00, 0x8004ff04, 0xffffef78, 0x8205ff05, 0xffffffff];
        let gfx1030 = [0xbe841f00, 0x8004ff04, 0xffffef78, 0x8205ff05, 0xffffffff];
        let gfx1201 = [
            0xbe804700, 0xbf88ff9e, 0xbe810f01, 0x8000ff00, 0xffffef78, 0xbf88ff9e, 0x8201ff01,
            0xffffffff,
        ];
        let gfx1250 = [0xbe804700, 0xa980fe00, 0xffffef78, 0xffffffff];
        for code in [&gfx90a[..], &gfx1030, &gfx1201, &gfx1250] {
            assert_eq!(targets(code), [4 - 0x1088]);
            assert!(targets(&code[..code.len() - 1]).is_empty());
        }
    }

    #[test]
    fn an_addition_to_another_register_is_no_address() {
        assert!(targets(&[0xbe841c00, 0x8006ff06, 16, 0x8207ff07, 0]).is_empty());
    }
}
