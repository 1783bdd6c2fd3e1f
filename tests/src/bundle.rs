//! Reads offload bundles as the runtime of ROCm 6.2 and later does.

use std::io::Read;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The new offload driver writes the second.
const DEVICE_PREFIXES: [&str; 2] = ["hipv4-amdgcn-amd-amdhsa--", "hip-amdgcn-amd-amdhsa--"];

/// Each target ID with its code object. A bundle comes with no length, so `read` fetches a range of
/// it.
pub fn code_objects(read: &dyn Fn(usize, usize) -> Vec<u8>) -> Vec<(String, Vec<u8>)> {
    let number = |at: usize, size: usize| {
        read(at, size)
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | byte as usize)
    };
    if read(0, 4) == b"CCOB" {
        assert_eq!(
            (number(4, 2), number(6, 2)),
            (2, 1),
            "only version 2 with zstd loads in every runtime since 6.2"
        );
        let (compressed, mut plain) = (read(24, number(8, 4) - 24), Vec::new());
        ruzstd::decoding::StreamingDecoder::new(&compressed[..])
            .unwrap()
            .read_to_end(&mut plain)
            .unwrap();
        return code_objects(&|at, size| plain[at..at + size].to_vec());
    }
    assert_eq!(read(0, MAGIC.len()), MAGIC, "not an offload bundle");
    let (mut at, mut found) = (32, Vec::new());
    for _ in 0..number(24, 8) {
        let (offset, size, name_length) = (number(at, 8), number(at + 8, 8), number(at + 16, 8));
        let name = String::from_utf8(read(at + 24, name_length)).unwrap();
        found.extend(
            DEVICE_PREFIXES
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))
                .map(|id| (id.to_owned(), read(offset, size))),
        );
        at += 24 + name_length;
    }
    found
}
