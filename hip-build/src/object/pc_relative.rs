//! Finds the addresses in linked AMDGPU code.
//!
//! The compiler takes an address in one way: `s_getpc_b64` into a pair of registers, then an
//! addition of the distance to that pair.

use std::ops::Range;

const WORD: usize = 4;
/// `s_getpc_b64 s[0:1]` on gfx8 and gfx9, on gfx10, and since gfx11.
const GET_PC: [u32; 3] = [0xbe80_1c00, 0xbe80_1f00, 0xbe80_4700];
/// The last byte of each of those.
const GET_PC_LAST_BYTE: u8 = 0xbe;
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

/// An entry for each `s_getpc_b64`, which is `None` if no known form of addition follows it.
pub fn find(code: &[u8]) -> Vec<Option<Address>> {
    let mut found = Vec::new();
    // Build scripts are not optimised, and there an iterator is several times slower.
    let mut last = WORD - 1;
    while last < code.len() {
        if code[last] == GET_PC_LAST_BYTE {
            let at = last / WORD;
            if word(code, at).is_some_and(|word| GET_PC.contains(&(word & !DESTINATION))) {
                found.push(address_at(code, at));
            }
        }
        last += WORD;
    }
    found
}

fn word(code: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(
        *code.get(index * WORD..)?.first_chunk()?,
    ))
}

fn address_at(code: &[u8], at: usize) -> Option<Address> {
    let register = (word(code, at)? & DESTINATION) >> DESTINATION_SHIFT;
    let literal_of = |instruction: u32, register: u32, from: usize| {
        let wanted = instruction | register << DESTINATION_SHIFT | register;
        let addition =
            (from..=from + MAX_WORDS_BETWEEN).find(|&it| word(code, it) == Some(wanted))?;
        Some(addition + 1)
    };
    let (low, high) = match literal_of(ADD_WIDE, register, at + 1) {
        Some(low) => (low, low + 1),
        None => {
            let low = literal_of(ADD_LOW, register, at + 1)?;
            (low, literal_of(ADD_HIGH, register + 1, low + 1)?)
        }
    };
    let distance = (u64::from(word(code, high)?) << 32 | u64::from(word(code, low)?)) as i64;
    let next_instruction = ((at + 1) * WORD) as i64;
    let literals = [low, high].map(|index| index * WORD..(index + 1) * WORD);
    Some(Address {
        literals,
        target: next_instruction.wrapping_add(distance),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(words: &[u32]) -> Vec<Option<i64>> {
        let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let addresses = find(&code).into_iter();
        addresses.map(|address| Some(address?.target)).collect()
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
            assert_eq!(targets(code), [Some(4 - 0x1088)]);
            assert_eq!(targets(&code[..code.len() - 1]), [None]);
        }
    }

    #[test]
    fn an_addition_to_another_register_is_no_address() {
        assert_eq!(
            targets(&[0xbe841c00, 0x8006ff06, 16, 0x8207ff07, 0]),
            [None]
        );
    }
}
