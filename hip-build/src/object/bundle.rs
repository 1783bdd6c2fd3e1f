//! clang's offload bundle, uncompressed: a list of entries, then each code object on a page boundary.

use crate::config::target_id::TargetId;

pub const ALIGNMENT: usize = 4096;
/// It is always empty, and the runtime skips it whatever the host is.
pub const HOST_ENTRY: &str = "host-x86_64-unknown-linux-gnu";
const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub fn device_entry(arch: &TargetId) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{arch}")
}

pub fn write<'a>(code_objects: impl Iterator<Item = (&'a TargetId, &'a [u8])>) -> Vec<u8> {
    let mut entries: Vec<(String, &[u8])> = vec![(HOST_ENTRY.into(), &[])];
    entries.extend(code_objects.map(|(arch, bytes)| (device_entry(arch), bytes)));
    let mut bundle = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut end = bundle.len() + entries.iter().map(|(name, _)| 24 + name.len()).sum::<usize>();
    for (name, bytes) in &entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        bundle.extend([offset, bytes.len(), name.len()].iter().flat_map(|&field| (field as u64).to_le_bytes()));
        bundle.extend_from_slice(name.as_bytes());
        end = offset + bytes.len();
    }
    for (_, bytes) in &entries {
        bundle.extend_from_slice(&[0; ALIGNMENT][..bundle.len().next_multiple_of(ALIGNMENT) - bundle.len()]);
        bundle.extend_from_slice(bytes);
    }
    bundle
}

/// The first code object in `bytes`, if that is a bundle. clang 22's new driver bundles even when told not to.
pub fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let (field, after) = rest.split_first_chunk()?;
        *rest = after;
        u64::from_le_bytes(*field).try_into().ok()
    }
    let mut rest = bytes.strip_prefix(MAGIC)?;
    for _ in 0..number(&mut rest)? {
        let (offset, size, name_length) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        if size > 0 {
            return bytes.get(offset..offset.checked_add(size)?);
        }
        rest = rest.get(name_length..)?;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::settings::Origin;
    use crate::testing::{for_seeds, mutate};

    #[test]
    fn the_code_object_comes_back_and_a_damaged_header_never_reads_outside() {
        let arch = TargetId::parse(&Origin::new("test").gives("gfx90a:xnack+".into())).unwrap();
        for_seeds(|rng| {
            let code: Vec<u8> = (0..rng.usize(1..64)).map(|_| rng.u8(..)).collect();
            let bundle = write([(&arch, &code[..])].into_iter());
            assert_eq!(unwrap(&bundle), Some(&code[..]));
            let damaged = [mutate(rng, &bundle[..160]), bundle[160..].to_vec()].concat();
            assert!(unwrap(&damaged).is_none_or(|inner| inner.len() <= damaged.len()));
        });
    }
}
