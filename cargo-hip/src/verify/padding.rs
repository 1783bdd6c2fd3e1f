//! The filler between functions in linked AMDGPU code.

const WORD: usize = 4;
/// Zeros, `s_nop` and `s_code_end`.
const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];

/// The length of `code` without the filler at its end.
pub fn length_without(code: &[u8]) -> usize {
    let words = code.as_rchunks().1.iter().rev();
    let padding = words.take_while(|word| PADDING.contains(&u32::from_le_bytes(**word)));
    code.len() - padding.count() * WORD
}
