//! clang's offload bundle, uncompressed: a list of entries, then each code object on a page
//! boundary.

use std::ops::Range;

use crate::base::blob::{Blob, View};
use crate::config::target_id::TargetId;

pub const ALIGNMENT: usize = 4096;
/// This entry is always empty, and the runtime skips it whatever the host is.
pub const HOST_ENTRY: &str = "host-x86_64-unknown-linux-gnu";
const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// An entry starts with three 64-bit numbers: its offset, its size and the length of its name.
const ENTRY_HEADER_SIZE: usize = 24;

/// Whether `bytes` start as a bundle that clang has compressed.
pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(COMPRESSED_MAGIC)
}

/// The name of the entry that holds an arch's code object.
pub fn device_entry(arch: &TargetId) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{arch}")
}

/// Takes the name and the content of each device entry.
pub fn write(device_entries: Vec<(String, View)>) -> Blob {
    let mut entries: Vec<(String, View)> = vec![(HOST_ENTRY.into(), Vec::new().into())];
    entries.extend(device_entries);

    let mut header = MAGIC.to_vec();
    push_number(&mut header, entries.len());
    let mut end = header.len();
    for (name, _) in &entries {
        end += ENTRY_HEADER_SIZE + name.len();
    }
    for (name, content) in &entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        push_number(&mut header, offset);
        push_number(&mut header, content.len());
        push_number(&mut header, name.len());
        header.extend_from_slice(name.as_bytes());
        end = offset + content.len();
    }

    let mut bundle = Blob::of(header);
    for (_, content) in entries {
        bundle.pad_to_multiple_of(ALIGNMENT, 0);
        bundle.push(content);
    }
    bundle
}

/// The first code object in `bytes`, if that is a bundle. clang 22's new driver bundles its output
/// even when told not to.
pub fn unwrap(bytes: &View) -> Option<View> {
    let mut ranges = entries(bytes)?.into_iter().map(|(_, range)| range);
    bytes.part(ranges.find(|range| !range.is_empty())?)
}

/// The name of each entry and where its content is, if `bytes` are a whole bundle.
pub fn entries(bytes: &[u8]) -> Option<Vec<(String, Range<usize>)>> {
    let mut rest = bytes.strip_prefix(MAGIC)?;
    let mut entries = Vec::new();
    for _ in 0..take_number(&mut rest)? {
        let offset = take_number(&mut rest)?;
        let range = offset..offset.checked_add(take_number(&mut rest)?)?;
        let name_length = take_number(&mut rest)?;
        let (name, after) = rest.split_at_checked(name_length)?;
        bytes.get(range.clone())?;
        entries.push((String::from_utf8_lossy(name).into_owned(), range));
        rest = after;
    }
    Some(entries)
}

fn push_number(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend_from_slice(&(number as u64).to_le_bytes());
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let (number, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    u64::from_le_bytes(*number).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::config::settings::Origin;

    /// Where the first device entry starts.
    const DEVICE_ENTRY: usize = MAGIC.len() + 8 + ENTRY_HEADER_SIZE + HOST_ENTRY.len();

    fn bundle_of(code: &[u8]) -> Vec<u8> {
        let arch = TargetId::parse(&Origin::new("test").gives("gfx90a:xnack+".into())).unwrap();
        write(vec![(device_entry(&arch), code.to_vec().into())]).to_vec()
    }

    fn unwrapped(bundle: &[u8]) -> Option<Vec<u8>> {
        unwrap(&bundle.to_vec().into()).map(|code| code.to_vec())
    }

    #[test]
    fn the_code_object_comes_back_and_a_damaged_header_never_reads_outside() {
        for_seeds(|rng| {
            let code: Vec<u8> = (0..rng.usize(1..64)).map(|_| rng.u8(..)).collect();
            let bundle = bundle_of(&code);
            assert_eq!(unwrapped(&bundle).as_ref(), Some(&code));
            assert_eq!(unwrapped(&bundle[..rng.usize(..bundle.len())]), None);

            // Any damage may change the result, unless it spares all that `unwrap` reads.
            let damaged = [&mutate(rng, &bundle[..160]), &bundle[160..]].concat();
            let result = unwrapped(&damaged);
            let numbers = ..DEVICE_ENTRY + ENTRY_HEADER_SIZE;
            if damaged.len() == bundle.len() && damaged[numbers] == bundle[numbers] {
                assert_eq!(result, Some(code));
            }
        });
    }

    #[test]
    fn an_entry_that_ends_outside_the_bundle_is_refused() {
        let with_entry = |offset: usize, size: usize| {
            let mut numbers = Vec::new();
            push_number(&mut numbers, offset);
            push_number(&mut numbers, size);
            let mut bundle = bundle_of(b"code");
            bundle[DEVICE_ENTRY..][..numbers.len()].copy_from_slice(&numbers);
            unwrapped(&bundle)
        };
        assert_eq!(with_entry(ALIGNMENT + 1, 3).unwrap(), b"ode");
        assert_eq!(with_entry(ALIGNMENT + 1, 4), None);
        assert_eq!(with_entry(ALIGNMENT, usize::MAX), None);
        assert_eq!(with_entry(usize::MAX, 2), None);
    }
}
