//! Finds each image's code objects in the archive or bundle that the build made.

use std::collections::HashMap;

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::LARGE_FAT_BINARY_SECTION;
use hip_build::__private::protocol::reference::Image;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};

use crate::inspect::container::FAT_BINARY_SECTION;

/// The files that hold a unit's images.
pub struct Files<'a>(HashMap<&'a Utf8Path, Vec<u8>>);

impl<'a> Files<'a> {
    pub fn read(images: &'a [Image]) -> Result<Self> {
        let mut files = HashMap::new();
        for path in images.iter().map(|image| image.file.as_path()) {
            if !files.contains_key(path) {
                files.insert(
                    path,
                    std::fs::read(path).with_context(|| format!("cannot read {path}"))?,
                );
            }
        }
        Ok(Self(files))
    }

    /// Each image's bundle. `None` for one that its archive leaves out.
    pub fn bundles(&self, images: &[Image]) -> Result<Vec<Option<&[u8]>>> {
        let mut in_archives = HashMap::new();
        let mut bundles = Vec::new();
        for image in images {
            let bytes = &self.0[image.file.as_path()][..];
            let Some(symbol) = &image.symbol else {
                bundles.push(Some(bytes));
                continue;
            };
            if !in_archives.contains_key(&image.file) {
                let found = bundles_in_archive(bytes)
                    .with_context(|| format!("{} is damaged", image.file))?;
                in_archives.insert(&image.file, found);
            }
            bundles.push(in_archives[&image.file].get(symbol.as_str()).copied());
        }
        Ok(bundles)
    }
}

/// Returns each bundle under the name of its symbol.
fn bundles_in_archive(archive: &[u8]) -> Result<HashMap<&str, &[u8]>> {
    let mut bundles = HashMap::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let file = ElfFile64::<LE>::parse(member?.data(archive)?)?;
        let names = [FAT_BINARY_SECTION, LARGE_FAT_BINARY_SECTION];
        let Some(section) = names.iter().find_map(|name| file.section_by_name(name)) else {
            continue;
        };
        for symbol in file
            .symbols()
            .filter(|symbol| symbol.section_index() == Some(section.index()))
        {
            let bytes = section
                .data_range(symbol.address(), symbol.size())?
                .context("a bundle is cut short")?;
            bundles.insert(symbol.name()?, bytes);
        }
    }
    Ok(bundles)
}
