//! Finds the code objects in a program, library, archive, bundle or code object from any compiler.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSegment, SectionKind};

/// The first bytes of each kind of file.
pub const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const BITCODE: &[u8] = b"BC\xc0\xde";
/// A 64-bit little-endian ELF file for AMD's HSA.
const CODE_OBJECT: &[u8] = b"\x7fELF\x02\x01\x01\x40";
/// The kinds that a section of a host object can hold.
const EMBEDDED: [&[u8]; 3] = [BUNDLE, COMPRESSED, CODE_OBJECT];

/// The section of a host object that holds its bundles.
pub const FAT_BINARY_SECTION: &str = ".hip_fatbin";
/// With the new offload driver, the section that holds device code which is not linked yet.
const OFFLOADING_SECTION: &[u8] = b".llvm.offloading";

/// In an rlib, rustc keeps a native archive in this section of an object.
const BUNDLED_LIBRARY_SECTION: &[u8] = b".bundled_lib";
/// Takes the place of the fat binary's contents in a library that ROCm's kpack has split.
const KPACK_SECTION: &str = ".rocm_kpack_ref";

/// Real files nest six deep: an rlib and its object, an archive and its object, and a bundle inside
/// a compressed one.
const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 4096;
/// Real bundles compress by a factor of 5 to 50.
const MAX_EXPANSION: usize = 250;
const MIN_BUDGET: usize = 64 << 20;
const MAX_BUDGET: usize = 4 << 30;

/// The methods of a compressed bundle.
const ZLIB: usize = 0;
const ZSTD: usize = 1;

pub const DAMAGED_ARCHIVE: &str = "it is a truncated or corrupt archive";
const TRUNCATED: &str = "it is truncated or corrupt: a part lies beyond its end";

/// Device code that is there, or should be, but has no kernels to list.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    Bitcode,
    /// An entry of a bundle, such as SPIR-V, by its name.
    Entry(String),
    Kpack,
}

impl Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bitcode => f.write_str(
                "it has device code that is still bitcode\n  \
                 help: inspect the program that it is linked into",
            ),
            Self::Entry(name) => write!(
                f,
                "its entry `{name}` is not AMD machine code\n  \
                 help: build for a GPU's own architecture to see figures"
            ),
            Self::Kpack => f.write_str(
                "kpack has moved its device code into separate .kpack files, which cannot be \
                 read here\n  help: inspect a build of it that was not split",
            ),
        }
    }
}

pub struct Found {
    pub code_objects: Vec<Vec<u8>>,
    pub unread: BTreeSet<Unread>,
    /// How many more bytes may be read or decompressed.
    budget: usize,
}

pub fn unpack(bytes: &[u8]) -> Result<Found> {
    let expanded = bytes.len().saturating_mul(MAX_EXPANSION);
    let mut found = Found {
        code_objects: Vec::new(),
        unread: BTreeSet::new(),
        budget: expanded.clamp(MIN_BUDGET, MAX_BUDGET).max(bytes.len()),
    };
    ensure!(
        found.visit(bytes, 0)?.is_some(),
        "it is not a program, library, archive, offload bundle or code object"
    );
    Ok(found)
}

fn slice(bytes: &[u8], at: usize, size: usize) -> Result<&[u8]> {
    bytes.get(at..at.saturating_add(size)).context(TRUNCATED)
}

/// Reads the fields of a header in order.
struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    fn after(magic: &[u8], bytes: &'a [u8]) -> Self {
        let position = magic.len();
        Self { bytes, position }
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        let field = slice(self.bytes, self.position, size)?;
        self.position += size;
        Ok(field)
    }

    /// A little-endian number with the size of `T`.
    fn number<T>(&mut self) -> Result<usize> {
        let bytes = self.take(size_of::<T>())?.iter().rev();
        Ok(bytes.fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }
}

impl Found {
    fn spend(&mut self, size: usize) -> Result<()> {
        let Some(rest) = self.budget.checked_sub(size) else {
            bail!(
                "it claims to hold {size} more bytes, far more than a real file of its size could"
            )
        };
        self.budget = rest;
        Ok(())
    }

    /// Reads the file that `bytes` starts with, and returns its length. `None` for an unknown kind.
    fn visit(&mut self, bytes: &[u8], depth: usize) -> Result<Option<usize>> {
        ensure!(
            depth <= MAX_DEPTH,
            "its parts nest more than {MAX_DEPTH} deep"
        );
        let length = if bytes.starts_with(BUNDLE) {
            self.bundle(bytes, depth + 1)?
        } else if bytes.starts_with(COMPRESSED) {
            self.compressed(bytes, depth + 1)?
        } else if bytes.starts_with(CODE_OBJECT) {
            self.code_object(bytes)?
        } else if bytes.starts_with(&object::elf::ELFMAG) {
            self.host_object(bytes, depth + 1)?
        } else if bytes.starts_with(&object::archive::MAGIC) {
            self.archive(bytes, depth + 1)?
        } else {
            if bytes.starts_with(BITCODE) {
                self.unread.insert(Unread::Bitcode);
            }
            return Ok(None);
        };
        Ok(Some(length))
    }

    /// The parts of a file can overlap, so each counts against the budget.
    fn visit_part(&mut self, bytes: &[u8], depth: usize) -> Result<Option<usize>> {
        self.spend(bytes.len())?;
        self.visit(bytes, depth)
    }

    fn bundle(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let mut header = Cursor::after(BUNDLE, bytes);
        let count = header.number::<u64>()?;
        ensure!(
            (1..=MAX_ENTRIES).contains(&count),
            "it is corrupt: a bundle claims to have {count} entries"
        );
        let mut end = 0;
        for _ in 0..count {
            let offset = header.number::<u64>()?;
            let size = header.number::<u64>()?;
            let name_length = header.number::<u64>()?;
            let name = header.take(name_length)?;
            if size == 0 || name.starts_with(b"host") {
                continue;
            }
            let entry = slice(bytes, offset, size)?;
            if self.visit_part(entry, depth)?.is_none() && !entry.starts_with(BITCODE) {
                let name = name.escape_ascii().to_string();
                ensure!(
                    !name.contains("amdgcn") || name.contains("spirv"),
                    "it is corrupt: `{name}` is not a code object"
                );
                self.unread.insert(Unread::Entry(name));
            }
            end = end.max(offset + size);
        }
        Ok(end.max(header.position))
    }

    fn compressed(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let mut header = Cursor::after(COMPRESSED, bytes);
        let version = header.number::<u16>()?;
        let method = header.number::<u16>()?;
        let (length, plain_length) = match version {
            1 => (None, header.number::<u32>()?),
            2 => (Some(header.number::<u32>()?), header.number::<u32>()?),
            3 => (Some(header.number::<u64>()?), header.number::<u64>()?),
            _ => bail!("it has a compressed bundle of version {version}, and 1 to 3 are known"),
        };
        let _hash = header.number::<u64>()?;
        self.spend(plain_length)?;
        let mut data = header.take(
            length
                .unwrap_or(bytes.len())
                .saturating_sub(header.position),
        )?;
        let plain = match method {
            ZLIB => decompress_zlib(&mut data, plain_length),
            ZSTD => decompress_zstd(&mut data, plain_length),
            _ => bail!("it has a bundle that is compressed by the unknown method {method}"),
        };
        let plain = plain
            .filter(|plain| plain.len() == plain_length)
            .context("it is corrupt: a bundle does not decompress")?;
        ensure!(
            self.visit(&plain, depth)?.is_some(),
            "it is corrupt: a compressed bundle holds no bundle"
        );
        // Version 1 has no length, so it ends where the compressed stream does.
        Ok(length.map_or(header.position - data.len(), |_| header.position))
    }

    fn code_object(&mut self, bytes: &[u8]) -> Result<usize> {
        let header = FileHeader64::<LE>::parse(bytes).context(TRUNCATED)?;
        // The section headers come last.
        let table_size = usize::from(header.e_shentsize(LE)) * usize::from(header.e_shnum(LE));
        let table_end = (header.e_shoff(LE) as usize).saturating_add(table_size);
        let length = table_end.max(size_of_val(header));
        self.code_objects.push(slice(bytes, 0, length)?.to_vec());
        Ok(length)
    }

    fn archive(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        for member in ArchiveFile::parse(bytes)
            .context(DAMAGED_ARCHIVE)?
            .members()
        {
            let data = member.and_then(|member| member.data(bytes));
            self.visit_part(data.context(DAMAGED_ARCHIVE)?, depth)?;
        }
        Ok(bytes.len())
    }

    fn host_object(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        const DAMAGED: &str = "it is a truncated or corrupt ELF file, or not a 64-bit one";
        let file = ElfFile64::<LE>::parse(bytes).context(DAMAGED)?;
        if file.sections().next().is_none() {
            for segment in file.segments() {
                self.search(segment.data().context(DAMAGED)?, depth)?;
            }
        }
        if file.section_by_name(KPACK_SECTION).is_some() {
            self.unread.insert(Unread::Kpack);
        }
        for section in file.sections() {
            let name = section.name_bytes().context(DAMAGED)?;
            let is_offloading = name.starts_with(OFFLOADING_SECTION);
            let is_data = matches!(
                section.kind(),
                SectionKind::ReadOnlyData | SectionKind::Data
            );
            let count_before = self.code_objects.len();
            if name == FAT_BINARY_SECTION.as_bytes() {
                self.fat_binary(section.data().context(DAMAGED)?, depth)?;
            } else if name == BUNDLED_LIBRARY_SECTION {
                self.visit_part(section.data().context(DAMAGED)?, depth)?;
            } else if is_offloading || is_data {
                self.search(section.data().context(DAMAGED)?, depth)?;
            }
            if (is_offloading || name.starts_with(BUNDLE))
                && self.code_objects.len() == count_before
            {
                self.unread.insert(Unread::Bitcode);
            }
        }
        Ok(bytes.len())
    }

    /// Reads a section that has only bundles, and zeros between them.
    fn fat_binary(&mut self, mut data: &[u8], depth: usize) -> Result<()> {
        const NOT_A_BUNDLE: &str =
            "it is corrupt: its .hip_fatbin section holds something that is not a bundle";
        self.spend(data.len())?;
        while let Some(start) = data.iter().position(|&byte| byte != 0) {
            data = &data[start..];
            ensure!(
                EMBEDDED.iter().any(|magic| data.starts_with(magic)),
                NOT_A_BUNDLE
            );
            let length = self.visit(data, depth)?.context(NOT_A_BUNDLE)?;
            data = data.get(length..).unwrap_or_default();
        }
        Ok(())
    }

    /// Looks for device code in a section of any data. A match there can be chance, so one that
    /// cannot be read is no error.
    fn search(&mut self, data: &[u8], depth: usize) -> Result<()> {
        self.spend(data.len())?;
        let matches = EMBEDDED
            .iter()
            .flat_map(|magic| memmem::find_iter(data, magic));
        let mut starts: Vec<usize> = matches.collect();
        starts.sort_unstable();
        let mut read_up_to = 0;
        for start in starts {
            if start < read_up_to {
                continue;
            }
            let count_before = self.code_objects.len();
            match self.visit(&data[start..], depth) {
                Ok(Some(length)) => read_up_to = start + length,
                _ => self.code_objects.truncate(count_before),
            }
        }
        Ok(())
    }
}

/// Leaves in `data` what follows the stream.
fn decompress_zlib(data: &mut &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut plain = vec![0; limit];
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let result = inflate(&mut state, data, &mut plain, MZFlush::Finish);
    plain.truncate(result.bytes_written);
    *data = &data[result.bytes_consumed..];
    (result.status == Ok(MZStatus::StreamEnd)).then_some(plain)
}

/// The same. It stops one byte after `limit`, so that the caller can see that there was more.
fn decompress_zstd(data: &mut &[u8], limit: usize) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(data).ok()?;
    let mut plain = Vec::new();
    decoder
        .take(limit as u64 + 1)
        .read_to_end(&mut plain)
        .ok()?;
    Some(plain)
}

#[cfg(test)]
mod tests {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn code_object(rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = [CODE_OBJECT, &[0; 56]].concat();
        bytes.extend((0..rng.usize(..200)).map(|_| rng.u8(..)));
        let length = bytes.len().to_le_bytes();
        bytes[40..48].copy_from_slice(&length);
        bytes
    }

    fn bundle(parts: &[Vec<u8>]) -> Vec<u8> {
        let mut bytes = [BUNDLE, &parts.len().to_le_bytes()].concat();
        let mut offset = bytes.len() + parts.len() * 30;
        for part in parts {
            bytes.extend(
                [
                    &[offset, part.len(), 6].map(usize::to_le_bytes).concat()[..],
                    b"amdgcn",
                ]
                .concat(),
            );
            offset += part.len();
        }
        [bytes, parts.concat()].concat()
    }

    fn compressed(plain: &[u8], claimed: usize) -> Vec<u8> {
        let data = miniz_oxide::deflate::compress_to_vec_zlib(plain, 1);
        [
            COMPRESSED,
            &[3, 0, 0, 0],
            &[32 + data.len(), claimed, 0]
                .map(usize::to_le_bytes)
                .concat(),
            &data,
        ]
        .concat()
    }

    fn refusal(bytes: &[u8]) -> String {
        unpack(bytes).err().expect("an error").to_string()
    }

    #[test]
    fn finds_what_was_packed_and_refuses_any_truncation() {
        for seed in 0..300 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let parts: Vec<Vec<u8>> = (0..rng.usize(1..5)).map(|_| code_object(rng)).collect();
            let plain = bundle(&parts);
            let mut file = if rng.bool() {
                compressed(&plain, plain.len())
            } else {
                plain
            };
            assert_eq!(unpack(&file).unwrap().code_objects, parts, "seed {seed}");
            assert!(
                unpack(&file[..rng.usize(..file.len())]).is_err(),
                "seed {seed}"
            );
            let at = rng.usize(..file.len());
            file[at] = rng.u8(..);
            let _ = unpack(&file);
        }
    }

    #[test]
    fn a_search_finds_each_code_object_once_and_passes_over_false_starts() {
        let rng = &mut fastrand::Rng::with_seed(0);
        let parts = [code_object(rng), code_object(rng)];
        let data = [
            b"text CCOB text",
            &bundle(&parts[..1])[..],
            BUNDLE,
            &parts[1],
        ]
        .concat();
        let mut found = Found {
            code_objects: Vec::new(),
            unread: BTreeSet::new(),
            budget: MIN_BUDGET,
        };
        found.search(&data, 0).unwrap();
        assert_eq!(found.code_objects, parts);
    }

    #[test]
    fn a_bundle_of_version_1_ends_with_its_stream() {
        let rng = &mut fastrand::Rng::with_seed(0);
        let parts = [code_object(rng), code_object(rng), code_object(rng)];
        let mut section = Vec::new();
        for (part, method) in parts.iter().zip([ZLIB, ZSTD, ZLIB]) {
            let plain = bundle(std::slice::from_ref(part));
            section.extend([COMPRESSED, &[1, 0, method as u8, 0]].concat());
            section.extend([&(plain.len() as u32).to_le_bytes()[..], &[0; 8]].concat());
            section.extend(match method {
                ZLIB => miniz_oxide::deflate::compress_to_vec_zlib(&plain, 1),
                _ => compress_to_vec(&plain[..], CompressionLevel::Fastest),
            });
            section.extend([0; 5]);
        }
        let mut found = unpack(&parts[0]).unwrap();
        found.fat_binary(&section, 0).unwrap();
        assert_eq!(found.code_objects[1..], parts);
    }

    #[test]
    fn refuses_what_would_exhaust_memory_or_the_stack() {
        assert!(refusal(&compressed(b"small", 1 << 40)).contains("far more than a real file"));
        assert!(refusal(&compressed(&[0; 100_000], 10)).contains("does not decompress"));
        let nested = (0..20).fold(code_object(&mut fastrand::Rng::with_seed(0)), |inner, _| {
            bundle(&[inner])
        });
        assert!(refusal(&nested).contains("nest more than 8 deep"));
        assert!(refusal(&[BUNDLE, &u64::MAX.to_le_bytes()].concat()).contains("entries"));
    }
}
