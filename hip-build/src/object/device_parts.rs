//! The device code that clang packs into an RDC object, or into a bundle of its own.

use super::bundle;
use super::elf::Elf;

/// The old driver has a section for each entry of a bundle, named with this in front.
const BUNDLE_SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__";
/// The new driver has one section, with a run of offload binaries.
const OFFLOADING_SECTION: &str = ".llvm.offloading";

const BINARY_MAGIC: &[u8] = b"\x10\xff\x10\xad";
const BINARY_ALIGNMENT: usize = 8;
const ENTRY_SIZE: usize = 40;
const OPENMP_KIND: usize = 1;

/// HIP's device code for one arch.
#[derive(Debug, PartialEq, Eq)]
pub struct Part<'a> {
    pub arch: String,
    pub code: &'a [u8],
}

/// `None` if the object is damaged, or has a format that is not known.
pub fn of_object(elf: &Elf) -> Option<Vec<Part<'_>>> {
    let mut parts = Vec::new();
    for (index, section) in elf.sections.iter().enumerate() {
        if let Some(entry) = section.name.strip_prefix(BUNDLE_SECTION_PREFIX) {
            parts.extend(of_entry(entry, elf.data(index)));
        } else if section.name == OFFLOADING_SECTION {
            let mut rest = elf.data(index);
            while !rest.is_empty() {
                rest = read_binary(rest, &mut parts)?;
            }
        }
    }
    Some(parts)
}

pub fn of_bundle(bytes: &[u8]) -> Option<Vec<Part<'_>>> {
    let entries = bundle::entries(bytes)?.into_iter();
    let parts = entries.filter_map(|(name, range)| of_entry(&name, &bytes[range]));
    Some(parts.collect())
}

/// `name` is such as `hip-amdgcn-amd-amdhsa--gfx90a`.
fn of_entry<'a>(name: &str, code: &'a [u8]) -> Option<Part<'a>> {
    let (_, arch) = name.strip_prefix("hip")?.split_once("-amdhsa-")?;
    let arch = arch.trim_start_matches('-').to_owned();
    Some(Part { arch, code })
}

/// Returns what follows the binary. Version 1 has one entry. Version 2 counts them, and gives each
/// string a size.
fn read_binary<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Option<&'a [u8]> {
    let number = |at: usize, size: usize| {
        let digits = bytes.get(at..at.checked_add(size)?)?.iter().rev();
        Some(digits.fold(0, |value, &byte| (value << 8) | usize::from(byte)))
    };
    let text = |at: usize| super::elf::c_string(bytes, at as u64);
    let (count, pair_size) = match (bytes.starts_with(BINARY_MAGIC), number(4, 4)?) {
        (true, 1) => (1, 16),
        (true, 2) => (number(24, 8)?, 24),
        _ => return None,
    };
    let (size, first_entry) = (number(8, 8)?, number(16, 8)?);
    for entry in (first_entry..bytes.len()).step_by(ENTRY_SIZE).take(count) {
        let (pairs, pair_count) = (number(entry + 8, 8)?, number(entry + 16, 8)?);
        let (mut arch, mut triple) = (String::new(), String::new());
        for pair in (pairs..bytes.len()).step_by(pair_size).take(pair_count) {
            match text(number(pair, 8)?)?.as_str() {
                "arch" => arch = text(number(pair + 8, 8)?)?,
                "triple" => triple = text(number(pair + 8, 8)?)?,
                _ => {}
            }
        }
        let code = bytes.get(number(entry + 24, 8)?..)?;
        let code = code.get(..number(entry + 32, 8)?)?;
        if number(entry + 2, 2)? != OPENMP_KIND && triple.contains("-amdhsa") {
            parts.push(Part { arch, code });
        }
    }
    let end = size.checked_next_multiple_of(BINARY_ALIGNMENT)?;
    (0 < size && size <= bytes.len()).then(|| bytes.get(end..).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::object::elf;

    /// Of version 1.
    fn binary(arch: &str, code: &str) -> Vec<u8> {
        let strings = format!("arch\0triple\0amdgcn-amd-amdhsa\0{arch}\0");
        let (text, hip_bitcode) = (104, (4 << 16) | 2);
        let image = text + strings.len();
        let size = (image + code.len()).next_multiple_of(8);
        let mut bytes = [BINARY_MAGIC, &1u32.to_le_bytes()].concat();
        let header = [size, 32, 40, hip_bitcode, 72, 2, image, code.len()];
        for number in header.into_iter().chain([0, 30, 5, 12].map(|it| text + it)) {
            bytes.extend((number as u64).to_le_bytes());
        }
        bytes.extend([strings, code.to_owned()].concat().bytes());
        bytes.resize(size, 0);
        bytes
    }

    fn object_with(section: &str, data: &[u8]) -> Elf {
        let mut object = Elf::empty();
        object.add_section(section, elf::PROGBITS, 0, 8, data);
        object
    }

    #[test]
    fn both_drivers_objects_give_their_parts() {
        let part = |arch: &str, code: &'static str| Part {
            arch: arch.into(),
            code: code.as_bytes(),
        };
        let run = [binary("gfx90a", "one"), binary("gfx942:xnack-", "two")].concat();
        let expected = [part("gfx90a", "one"), part("gfx942:xnack-", "two")];
        assert_eq!(
            of_object(&object_with(OFFLOADING_SECTION, &run)).unwrap(),
            expected
        );
        for (entry, count) in [
            ("hip-amdgcn-amd-amdhsa-gfx90a", 1),
            ("hip-amdgcn-amd-amdhsa--gfx90a", 1),
            ("openmp-amdgcn-amd-amdhsa--gfx90a", 0),
            ("host-x86_64-pc-linux-gnu-", 0),
        ] {
            let object = object_with(&format!("{BUNDLE_SECTION_PREFIX}{entry}"), b"one");
            assert_eq!(of_object(&object).unwrap(), expected[..count], "{entry}");
        }
        for_seeds(|rng| {
            let object = object_with(OFFLOADING_SECTION, &mutate(rng, &run));
            let parts = of_object(&object).unwrap_or_default();
            assert!(parts.iter().all(|it| it.code.len() <= 2 * run.len()));
        });
    }
}
