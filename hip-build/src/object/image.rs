//! The object that holds a unit's bundles, under the names that its host objects ask for.
//!
//! When one unit imports another that has variables, both units' host code must use the importer's image. The
//! importer defines the names of each unit it absorbs, and has the linker drop that unit's own image through a COMDAT
//! group. Two images that absorb one unit then clash, which is the point: each would have its own variables.

use super::bundle::ALIGNMENT;
use super::elf::{self, Binding, Elf, Symbol};
use super::host::ImageNames;
use crate::base::blob::Blob;

pub struct Bundle {
    pub id: String,
    pub bytes: Blob,
}

/// An imported unit whose host code must use this image.
pub struct Absorbed<'a> {
    pub id: &'a str,
    pub package: &'a str,
}

fn signature(id: &str) -> String {
    format!("hip_image_{id}")
}

/// `model` is any object for the target. `exported_as` is the unit's id, if another unit may absorb it. A `claim` is a
/// symbol that only one image in a program may have.
pub fn object(
    model: &Elf,
    bundles: &[Bundle],
    absorbed: &[Absorbed<'_>],
    exported_as: Option<&str>,
    claim: Option<String>,
) -> Elf {
    let mut elf = model.empty_like();
    let (mut data, mut offsets) = (Blob::default(), Vec::new());
    for bundle in bundles {
        data.pad_to_multiple_of(ALIGNMENT, 0);
        offsets.push(data.size() as u64);
        data.append(&bundle.bytes);
    }
    let section = elf.add_large_section(".hip_fatbin", elf::ALLOC, ALIGNMENT as u64, &data);
    let handles = elf.add_section(
        ".bss.hip_gpubin_handles",
        elf::NOBITS,
        elf::ALLOC | elf::WRITE,
        8,
        &vec![0; 8 * bundles.len()],
    );
    let define = |elf: &mut Elf, id: &str, index: usize, binding: Binding| {
        let names = ImageNames::new(id);
        elf.symbols.push(Symbol::hidden(
            names.bundle,
            binding,
            section,
            offsets[index],
            bundles[index].bytes.size() as u64,
        ));
        elf.symbols.push(Symbol::hidden(
            names.handle,
            binding,
            handles,
            8 * index as u64,
            8,
        ));
    };
    // An exporter's own names give way, in case the linker meets it before its importer.
    let own_binding = if exported_as.is_some() {
        Binding::Weak
    } else {
        Binding::Global
    };
    for (index, bundle) in bundles.iter().enumerate() {
        define(&mut elf, &bundle.id, index, own_binding);
    }
    elf.symbols
        .extend(claim.map(|name| Symbol::hidden(name, Binding::Global, section, 0, 0)));
    for unit in absorbed {
        let package: String = unit
            .package
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let explanation = format!(
            "hip_build_error__two_device_links_would_each_have_a_copy_of_the_variables_of__{package}__\
             import_both_into_one_rdc_crate_and_use_each_import_from_rust__{}",
            unit.id
        );
        elf.symbols
            .push(Symbol::hidden(explanation, Binding::Global, section, 0, 0));
        define(&mut elf, unit.id, 0, Binding::Global);
        let marker = elf.add_section(".rodata.hip_absorbed", elf::PROGBITS, elf::ALLOC, 1, &[0]);
        elf.add_comdat_group(signature(unit.id), &[marker]);
    }
    if let Some(id) = exported_as {
        elf.add_comdat_group(signature(id), &[section, handles]);
    }
    elf
}
