//! The object that holds a unit's bundles, under the names that its host objects refer to.
//!
//! When one unit imports another that has variables, the host code of both must use the importer's
//! image: the importer "absorbs" the other unit. It defines that unit's names too, and a COMDAT
//! group makes the linker drop that unit's own image. If two images absorb the same unit, their
//! symbols clash. That is intended, since each would have its own copy of the variables.

use super::bundle::ALIGNMENT;
use super::elf::{self, Binding, Elf, Symbol};
use super::host::ImageNames;
use crate::base::blob::Blob;

/// Host code keeps the runtime's pointer to each registered bundle in a variable of this size.
const HANDLE_SIZE: u64 = 8;

/// The section in which AMD's tools look for bundles.
pub const SECTION: &str = ".hip_fatbin";
/// GNU ld goes by a section's name alone. It puts `SECTION` between the code and the data, which
/// must lie within 2 GiB of each other, and this one after both.
pub const LARGE_SECTION: &str = ".lrodata.hip_fatbin";
/// The size from which a unit uses [`LARGE_SECTION`]. It is well under the limit, since that is on
/// the sum of a program's units.
const LARGE_SIZE: usize = 256 << 20;
/// How far the 32-bit distances in a program reach.
pub const REACH: usize = 2 << 30;

pub struct Bundle {
    pub id: String,
    pub bytes: Blob,
}

/// An imported unit whose host code must use this image.
pub struct Absorbed<'a> {
    pub id: &'a str,
    pub package: &'a str,
}

/// Only x86-64 has a way to keep bundles from lying between a program's code and its data.
pub fn can_be_linked(machine: u16, bundles: &[Bundle]) -> bool {
    let size: usize = bundles.iter().map(|bundle| bundle.bytes.size()).sum();
    machine == elf::X86_64 || size < REACH
}

/// - `model` is any object for the target.
/// - `exported_as` is the unit's id, if another unit may absorb it.
/// - `claim` is a symbol that only one image in a program may define.
pub fn object(
    model: &Elf,
    bundles: &[Bundle],
    absorbed: &[Absorbed<'_>],
    exported_as: Option<&str>,
    claim: Option<String>,
) -> Elf {
    let mut image = Image::new(model, bundles);
    // An exporter's names are weak, in case the linker meets it before its importer.
    let own_binding = match exported_as {
        Some(_) => Binding::Weak,
        None => Binding::Global,
    };
    for (index, bundle) in bundles.iter().enumerate() {
        image.define_names(&bundle.id, index, own_binding);
    }
    if let Some(name) = claim {
        image.define_unique(name);
    }
    for unit in absorbed {
        image.absorb(unit);
    }
    if let Some(id) = exported_as {
        let members = [image.bundle_section, image.handle_section];
        image.elf.add_comdat_group(group_signature(id), &members);
    }
    image.elf
}

struct Image {
    elf: Elf,
    bundle_section: usize,
    handle_section: usize,
    /// The offset and size of each bundle in its section.
    extents: Vec<(u64, u64)>,
}

impl Image {
    fn new(model: &Elf, bundles: &[Bundle]) -> Self {
        let mut content = Blob::default();
        let mut extents = Vec::new();
        for bundle in bundles {
            content.pad_to_multiple_of(ALIGNMENT, 0);
            extents.push((content.size() as u64, bundle.bytes.size() as u64));
            content.append(&bundle.bytes);
        }
        let mut elf = model.empty_like();
        let (mut name, mut flags) = (SECTION, elf::ALLOC);
        if elf.machine() == elf::X86_64 {
            // This is enough for lld. Host code reaches a bundle only through a 64-bit pointer.
            flags |= elf::X86_64_LARGE;
            if content.size() >= LARGE_SIZE {
                name = LARGE_SECTION;
            }
        }
        let bundle_section = elf.add_large_section(name, flags, ALIGNMENT as u64, &content);
        let handle_section = elf.add_section(
            ".bss.hip_gpubin_handles",
            elf::NOBITS,
            elf::ALLOC | elf::WRITE,
            HANDLE_SIZE,
            &vec![0; HANDLE_SIZE as usize * bundles.len()],
        );
        Self {
            elf,
            bundle_section,
            handle_section,
            extents,
        }
    }

    /// Makes the bundle at `index`, and its handle, those of the image `id`.
    fn define_names(&mut self, id: &str, index: usize, binding: Binding) {
        let ImageNames { bundle, handle } = ImageNames::new(id);
        let (offset, size) = self.extents[index];
        let bundle = Symbol::hidden(bundle, binding, self.bundle_section, offset, size);
        let offset = HANDLE_SIZE * index as u64;
        let handle = Symbol::hidden(handle, binding, self.handle_section, offset, HANDLE_SIZE);
        self.elf.symbols.extend([bundle, handle]);
    }

    /// Defines a symbol whose only use is to fail the link if another image defines it too.
    fn define_unique(&mut self, name: String) {
        let symbol = Symbol::hidden(name, Binding::Global, self.bundle_section, 0, 0);
        self.elf.symbols.push(symbol);
    }

    /// Only an RDC unit imports others, and it has one bundle.
    fn absorb(&mut self, unit: &Absorbed<'_>) {
        self.define_unique(clash_explanation(unit));
        self.define_names(unit.id, 0, Binding::Global);
        // This group of one byte takes the place of the group that holds the unit's own image.
        let elf = &mut self.elf;
        let marker = elf.add_section(".rodata.hip_absorbed", elf::PROGBITS, elf::ALLOC, 1, &[0]);
        elf.add_comdat_group(group_signature(unit.id), &[marker]);
    }
}

fn group_signature(id: &str) -> String {
    format!("hip_image_{id}")
}

/// A symbol name that gives the cause and the cure when the linker reports it as a duplicate.
fn clash_explanation(unit: &Absorbed<'_>) -> String {
    let id = unit.id;
    let package = unit
        .package
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!(
        "hip_build_error__two_device_links_would_each_have_a_copy_of_the_variables_of__{package}__\
         import_both_into_one_rdc_crate_and_use_each_import_from_rust__{id}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const AARCH64: u16 = 183;

    fn bundles(megabytes: usize) -> Vec<Bundle> {
        let megabyte = Blob::of(vec![0; 1 << 20]);
        let bundle = |index: usize| Bundle {
            id: index.to_string(),
            bytes: megabyte.clone(),
        };
        (0..megabytes).map(bundle).collect()
    }

    #[test]
    fn a_large_unit_gets_the_section_that_gnu_ld_puts_last() {
        let section_for = |megabytes: usize| {
            let image = Image::new(&Elf::empty(), &bundles(megabytes));
            image.elf.sections[image.bundle_section].name.clone()
        };
        assert_eq!([255, 256].map(section_for), [SECTION, LARGE_SECTION]);
    }

    #[test]
    fn only_x86_64_holds_two_gibibytes() {
        assert!(can_be_linked(elf::X86_64, &bundles(2048)));
        assert!(can_be_linked(AARCH64, &bundles(2047)));
        assert!(!can_be_linked(AARCH64, &bundles(2048)));
    }
}
