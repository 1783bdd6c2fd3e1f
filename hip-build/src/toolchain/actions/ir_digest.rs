//! A digest of LLVM's text IR that covers all that shapes the code.
//!
//! Each inline `asm` carries a `srcloc`: its offset in all the text that was compiled. That moves
//! with any edit and is used only for messages, so it is left out. Bitcode has the same numbers but
//! no easy way to find them, which is why the IR is text.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use camino::Utf8Path;

use super::assembly;
use crate::base::digest::Digest;
use crate::base::error::{IoContext, Result};
use crate::base::search;

const BLOCK_BYTES: u64 = 1 << 20;
const USE: &str = "!srcloc !";
const DEFINITION: &str = " = !{i64 ";

/// `None` if its assembly reads a file.
pub fn of_file(path: &Utf8Path) -> Result<Option<Digest>> {
    File::open(path)
        .and_then(|file| of(&mut BufReader::new(file), BLOCK_BYTES))
        .cannot("read", path)
}

fn of(reader: &mut dyn BufRead, block_bytes: u64) -> std::io::Result<Option<Digest>> {
    let (mut hasher, mut locations) = (blake3::Hasher::new(), HashSet::new());
    let mut block = Vec::new();
    loop {
        block.clear();
        if reader.take(block_bytes).read_to_end(&mut block)? == 0 {
            return Ok(Some(Digest::of(hasher.finalize().as_bytes())));
        }
        // Only a large array makes a line longer than this.
        reader.take(BLOCK_BYTES).read_until(b'\n', &mut block)?;
        if assembly::may_read_files(&block) {
            return Ok(None);
        }
        for at in search::positions(&block, USE) {
            let number = block[at + USE.len()..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit());
            locations.insert(number.copied().collect::<Vec<u8>>());
        }
        // Metadata is defined after all the functions that use it.
        let mut start = 0;
        for at in search::positions(&block, DEFINITION) {
            let line = search::line_at(&block, at);
            let number = line
                .strip_prefix(b"!")
                .and_then(|rest| rest.split(|&byte| byte == b' ').next());
            if at >= start && number.is_some_and(|number| locations.contains(number)) {
                hasher.update(&block[start..at]);
                start = search::line_end(&block, at);
            }
        }
        hasher.update(&block[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::for_seeds;

    #[test]
    fn only_the_places_of_inline_assembly_are_left_out() {
        let ir = |code: &str, location: u32, range: u32| {
            format!(
                "  call void asm \"{code}\"(), !srcloc !7\n!7 = !{{i64 {location}, i64 9}}\n!77 = !{{i64 {range}}}\n"
            )
        };
        for_seeds(|rng| {
            let mut digest = |text: String| of(&mut text.as_bytes(), rng.u64(1..90)).unwrap();
            let first = digest(ir("s_nop 0", 1, 1)).unwrap();
            assert_eq!(digest(ir("s_nop 0", 22, 1)), Some(first));
            assert_ne!(digest(ir("s_nop 1", 1, 1)), Some(first));
            assert_ne!(digest(ir("s_nop 0", 1, 2)), Some(first));
            assert_eq!(digest(ir(".incbin \\22a\\22", 1, 1)), None);
        });
    }
}
