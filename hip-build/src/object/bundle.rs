//! clang's offload bundle, uncompressed: a list of entries, then each code object on a page boundary.

use crate::base::blob::{Blob, View};
use crate::config::target_id::TargetId;

pub const ALIGNMENT: usize = 4096;
/// It is always empty, and the runtime skips it whatever the host is.
pub const HOST_ENTRY: &str = "host-x86_64-unknown-linux-gnu";
const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

/// Whether `bytes` start as a bundle that clang has compressed.
pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(COMPRESSED_MAGIC)
}

pub fn device_entry(arch: &TargetId) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{arch}")
}

/// Takes the name and the content of each device entry.
pub fn write(device_entries: Vec<(String, View)>) -> Blob {
    let mut entries: Vec<(String, View)> = vec![(HOST_ENTRY.into(), Vec::new().into())];
    entries.extend(device_entries);
    let mut bundle = [MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let mut end = bundle.len()
        + entries
            .iter()
            .map(|(name, _)| 24 + name.len())
            .sum::<usize>();
    for (name, bytes) in &entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        bundle.extend(
            [offset, bytes.len(), name.len()]
                .iter()
                .flat_map(|&field| (field as u64).to_le_bytes()),
        );
        bundle.extend_from_slice(name.as_bytes());
        end = offset + bytes.len();
    }
    let mut bundle = Blob::of(bundle);
    for (_, bytes) in entries {
        bundle.pad_to_multiple_of(ALIGNMENT, 0);
        bundle.push(bytes);
    }
    bundle
}

/// The first code object in `bytes`, if that is a bundle. clang 22's new driver bundles even when told not to.
pub fn unwrap(bytes: &View) -> Option<View> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let (field, after) = rest.split_first_chunk()?;
        *rest = after;
        u64::from_le_bytes(*field).try_into().ok()
    }
    let mut rest = bytes.strip_prefix(MAGIC)?;
    for _ in 0..number(&mut rest)? {
        let (offset, size, name_length) =
            (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        if size > 0 {
            return bytes.part(offset..offset.checked_add(size)?);
        }
        rest = rest.get(name_length..)?;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::config::settings::Origin;

    #[test]
    fn the_code_object_comes_back_and_a_damaged_header_never_reads_outside() {
        let arch = TargetId::parse(&Origin::new("test").gives("gfx90a:xnack+".into())).unwrap();
        for_seeds(|rng| {
            let code: Vec<u8> = (0..rng.usize(1..64)).map(|_| rng.u8(..)).collect();
            let bundle = write(vec![(device_entry(&arch), code.clone().into())]).to_vec();
            assert_eq!(unwrap(&bundle.clone().into()).as_deref(), Some(&code[..]));
            assert!(unwrap(&bundle[..rng.usize(..bundle.len())].to_vec().into()).is_none());
            unwrap(
                &[mutate(rng, &bundle[..160]), bundle[160..].to_vec()]
                    .concat()
                    .into(),
            );
        });
    }
}
