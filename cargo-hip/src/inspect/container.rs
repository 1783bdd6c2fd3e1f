//! Finds the code objects in a program, library, archive, bundle or code object, whoever built it.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, SectionKind};

pub const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// A 64-bit little-endian ELF file for AMD's HSA.
const CODE_OBJECT: &[u8] = b"\x7fELF\x02\x01\x01\x40";
/// Real files nest four deep: an archive, an object, a compressed bundle and a bundle.
const DEEPEST: usize = 8;
const MOST_ENTRIES: usize = 4096;

/// The most that a file may unpack to. Real bundles compress by a factor of 5 to 50.
fn budget(file_size: usize) -> usize {
    file_size
        .saturating_mul(250)
        .clamp(64 << 20, 4 << 30)
        .max(file_size)
}

pub struct Found {
    pub code_objects: Vec<Vec<u8>>,
    /// There is device code that is not linked yet.
    pub has_bitcode: bool,
    budget: usize,
}

pub fn unpack(bytes: &[u8]) -> Result<Found> {
    let mut found = Found {
        code_objects: Vec::new(),
        has_bitcode: false,
        budget: budget(bytes.len()),
    };
    ensure!(
        found.visit(bytes, 0)?.is_some(),
        "it is not a program, library, archive, offload bundle or code object"
    );
    Ok(found)
}

fn number(bytes: &[u8], at: usize, size: usize) -> Result<usize> {
    Ok(slice(bytes, at, size)?
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

fn slice(bytes: &[u8], at: usize, size: usize) -> Result<&[u8]> {
    bytes
        .get(at..at.saturating_add(size))
        .context("it is truncated or corrupt: a part lies beyond its end")
}

impl Found {
    fn spend(&mut self, size: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(size).with_context(|| {
            format!(
                "it claims to hold {size} more bytes, far more than a real file of its size could"
            )
        })?;
        Ok(())
    }

    /// Reads what `bytes` starts with, and gives its length. `None` if that is of no known kind.
    fn visit(&mut self, bytes: &[u8], depth: usize) -> Result<Option<usize>> {
        ensure!(depth <= DEEPEST, "its parts nest more than {DEEPEST} deep");
        let read = match bytes {
            _ if bytes.starts_with(BUNDLE) => Self::bundle,
            _ if bytes.starts_with(COMPRESSED) => Self::compressed,
            _ if bytes.starts_with(CODE_OBJECT) => Self::code_object,
            _ if bytes.starts_with(b"\x7fELF") => Self::host_object,
            _ if bytes.starts_with(b"!<arch>\n") => Self::archive,
            _ => {
                self.has_bitcode |= bytes.starts_with(b"BC\xc0\xde");
                return Ok(None);
            }
        };
        read(self, bytes, depth + 1).map(Some)
    }

    /// Parts may overlap, so each is paid for.
    fn part(&mut self, bytes: &[u8], depth: usize) -> Result<Option<usize>> {
        self.spend(bytes.len())?;
        self.visit(bytes, depth)
    }

    fn bundle(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let count = number(bytes, BUNDLE.len(), 8)?;
        ensure!(
            (1..=MOST_ENTRIES).contains(&count),
            "it is corrupt: a bundle claims to have {count} entries"
        );
        let (mut at, mut end) = (BUNDLE.len() + 8, 0);
        for _ in 0..count {
            let (offset, size) = (number(bytes, at, 8)?, number(bytes, at + 8, 8)?);
            let name = slice(bytes, at + 24, number(bytes, at + 16, 8)?)?;
            at += 24 + name.len();
            if size > 0 && !name.starts_with(b"host") {
                let is_known =
                    self.part(slice(bytes, offset, size)?, depth)?.is_some() || self.has_bitcode;
                let is_for_amd = name.windows(6).any(|word| word == b"amdgcn");
                ensure!(
                    is_known || !is_for_amd,
                    "it is corrupt: `{}` is not a code object",
                    name.escape_ascii()
                );
                end = end.max(offset + size);
            }
        }
        Ok(end.max(at))
    }

    fn compressed(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let (length, claimed, header) = match number(bytes, 4, 2)? {
            1 => (bytes.len(), number(bytes, 8, 4)?, 20),
            2 => (number(bytes, 8, 4)?, number(bytes, 12, 4)?, 24),
            3 => (number(bytes, 8, 8)?, number(bytes, 16, 8)?, 32),
            version => {
                bail!("it has a compressed bundle of version {version}, and 1 to 3 are known")
            }
        };
        self.spend(claimed)?;
        let data = slice(bytes, header, length.saturating_sub(header))?;
        let plain = match number(bytes, 6, 2)? {
            0 => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(data, claimed).ok(),
            1 => ruzstd::decoding::StreamingDecoder::new(data)
                .ok()
                .and_then(|decoder| {
                    let mut plain = Vec::new();
                    decoder
                        .take(claimed as u64 + 1)
                        .read_to_end(&mut plain)
                        .ok()
                        .map(|_| plain)
                }),
            method => bail!("it has a bundle that is compressed by the unknown method {method}"),
        };
        let plain = plain
            .filter(|plain| plain.len() == claimed)
            .context("it is corrupt: a bundle does not decompress")?;
        ensure!(
            self.visit(&plain, depth)?.is_some(),
            "it is corrupt: a compressed bundle holds no bundle"
        );
        Ok(length.max(header))
    }

    fn code_object(&mut self, bytes: &[u8], _: usize) -> Result<usize> {
        // The section headers come last.
        let length = number(bytes, 40, 8)?
            .saturating_add(number(bytes, 58, 2)? * number(bytes, 60, 2)?)
            .max(64);
        self.code_objects.push(slice(bytes, 0, length)?.to_vec());
        Ok(length)
    }

    fn archive(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let damaged = "it is a truncated or corrupt archive";
        for member in ArchiveFile::parse(bytes).context(damaged)?.members() {
            self.part(
                member
                    .and_then(|member| member.data(bytes))
                    .context(damaged)?,
                depth,
            )?;
        }
        Ok(bytes.len())
    }

    fn host_object(&mut self, bytes: &[u8], depth: usize) -> Result<usize> {
        let damaged = "it is a truncated or corrupt ELF file, or not a 64-bit one";
        for section in ElfFile64::<LittleEndian>::parse(bytes)
            .context(damaged)?
            .sections()
        {
            let name = section.name_bytes().context(damaged)?;
            let is_for_offload = name.starts_with(b".llvm.offloading");
            self.has_bitcode |= name.starts_with(BUNDLE) || is_for_offload;
            let is_data = matches!(
                section.kind(),
                SectionKind::ReadOnlyData | SectionKind::Data
            );
            if name == b".hip_fatbin" || is_for_offload || is_data {
                self.scan(
                    section.data().context(damaged)?,
                    name == b".hip_fatbin",
                    depth,
                )?;
            }
        }
        Ok(bytes.len())
    }

    /// Outside the section for bundles, a match may be chance, so damage there is no error.
    fn scan(&mut self, mut data: &[u8], is_strict: bool, depth: usize) -> Result<()> {
        self.spend(data.len())?;
        let is_start = |rest: &[u8]| {
            [BUNDLE, COMPRESSED, CODE_OBJECT]
                .iter()
                .any(|magic| rest.starts_with(magic))
        };
        while let Some(at) = data.iter().position(|&byte| {
            if is_strict {
                byte != 0
            } else {
                matches!(byte, b'_' | b'C' | 0x7f)
            }
        }) {
            let (rest, count) = (&data[at..], self.code_objects.len());
            let length = match is_start(rest).then(|| self.visit(rest, depth)) {
                Some(Ok(Some(length))) => length,
                Some(Err(error)) if is_strict => return Err(error),
                None if is_strict => {
                    bail!(
                        "it is corrupt: its .hip_fatbin section holds something that is not a bundle"
                    )
                }
                _ => {
                    self.code_objects.truncate(count);
                    1
                }
            };
            data = &rest[length.min(rest.len())..];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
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
