//! What a code object says about its kernels.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};
use rmpv::Value;
use serde::Serialize;

use super::occupancy::{self, Demand};

pub const METADATA_NOTE: u32 = 32;
/// In the reader's own measure. Real metadata needs a third of it.
pub const DEEPEST: usize = 48;

#[derive(Serialize)]
pub struct CodeObject {
    pub arch: String,
    pub code_object_version: u8,
    pub size: usize,
    pub kernels: Vec<Kernel>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub symbol: String,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub dynamic_stack: bool,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub kernarg_bytes: u32,
    /// In 32-bit words.
    pub kernarg_preload: u32,
    pub wavefront_size: u32,
    pub max_workgroup_size: u32,
    pub max_workgroups: [Option<u32>; 3],
    pub uniform_block: bool,
    pub code_bytes: usize,
    /// Waves per SIMD. `None` for a GPU whose limits are not known here.
    pub occupancy: Option<u32>,
    #[serde(skip)]
    pub code_hash: u64,
}

impl CodeObject {
    pub fn read(bytes: Vec<u8>) -> Result<Self> {
        let (arch, kernels) = describe(&bytes).context("it has a corrupt code object")?;
        Ok(Self {
            arch,
            code_object_version: bytes[8].saturating_add(2),
            size: bytes.len(),
            kernels,
            bytes,
        })
    }
}

fn describe(bytes: &[u8]) -> Result<(String, Vec<Kernel>)> {
    let file = ElfFile64::<LE>::parse(bytes)?;
    let content = |symbol: object::read::elf::ElfSymbol64<'_, '_, LE>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        Some((
            symbol.name().ok()?.to_owned(),
            section.data_range(symbol.address(), symbol.size()).ok()??,
        ))
    };
    let symbols: HashMap<String, &[u8]> = file
        .dynamic_symbols()
        .chain(file.symbols())
        .filter_map(content)
        .collect();

    let (mut arch, mut kernels) = (None, Vec::new());
    let notes = file
        .sections()
        .find_map(|section| section.elf_section_header().notes(LE, bytes).transpose());
    // lld writes one note for each LTO partition.
    for note in notes.context("it has no metadata")?? {
        let note = note?;
        if note.n_type(LE) != METADATA_NOTE {
            continue;
        }
        let metadata = rmpv::decode::read_value_with_max_depth(&mut note.desc(), DEEPEST)?;
        // As in "amdgcn-amd-amdhsa--gfx90a:xnack+".
        let target = metadata["amdhsa.target"]
            .as_str()
            .and_then(|triple| triple.splitn(5, '-').nth(4));
        let target =
            target.context("its metadata names no GPU, as before code object version 4")?;
        ensure!(
            target
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ":+-".contains(c)),
            "{target:?} is not a GPU"
        );
        for entry in metadata["amdhsa.kernels"].as_array().into_iter().flatten() {
            kernels.push(
                kernel(entry, target, &symbols)
                    .context("a kernel lacks its name, code or descriptor")?,
            );
        }
        arch = Some(target.to_owned());
    }
    kernels.sort_by(|a, b| a.name.cmp(&b.name));
    Ok((arch.context("it has no metadata")?, kernels))
}

fn kernel(entry: &Value, arch: &str, symbols: &HashMap<String, &[u8]>) -> Option<Kernel> {
    let optional = |key: &str| {
        entry[key]
            .as_u64()
            .and_then(|value| u32::try_from(value).ok())
    };
    let number = |key: &str| optional(key).unwrap_or(0);
    let symbol = entry[".name"].as_str()?;
    let (code, descriptor) = (
        symbols.get(symbol)?,
        symbols.get(entry[".symbol"].as_str()?)?,
    );
    let word = |at: usize| Some(u32::from_le_bytes(*descriptor.get(at..)?.first_chunk()?));
    let demand = Demand {
        vgpr_blocks: (word(48)? & 63) + 1,
        uses_both_cus: word(48)? >> 29 & 1 == 1,
        sgprs: number(".sgpr_count"),
        lds_bytes: number(".group_segment_fixed_size"),
        wavefront_size: number(".wavefront_size"),
        workgroup_size: number(".max_flat_workgroup_size"),
    };
    let mut hasher = DefaultHasher::new();
    code.hash(&mut hasher);
    Some(Kernel {
        name: demangle(symbol),
        symbol: symbol.to_owned(),
        vgprs: number(".vgpr_count"),
        agprs: number(".agpr_count"),
        sgprs: demand.sgprs,
        lds_bytes: demand.lds_bytes,
        scratch_bytes: number(".private_segment_fixed_size"),
        dynamic_stack: entry[".uses_dynamic_stack"].as_bool() == Some(true),
        vgpr_spills: number(".vgpr_spill_count"),
        sgpr_spills: number(".sgpr_spill_count"),
        kernarg_bytes: number(".kernarg_segment_size"),
        kernarg_preload: word(56)? >> 16 & 127,
        wavefront_size: demand.wavefront_size,
        max_workgroup_size: demand.workgroup_size,
        max_workgroups: ["x", "y", "z"]
            .map(|axis| optional(&format!(".max_num_workgroups_{axis}"))),
        uniform_block: number(".uniform_work_group_size") == 1,
        code_bytes: code.len(),
        occupancy: occupancy::waves_per_simd(arch, &demand),
        code_hash: hasher.finish(),
    })
}

/// Without the suffix that makes a `static` kernel's name unique, which changes with the package's version.
pub fn demangle(symbol: &str) -> String {
    let plain = [".", "__intern__", "__anon__"]
        .iter()
        .fold(symbol, |name, mark| name.split(mark).next().unwrap_or(name));
    let parsed = cpp_demangle::Symbol::new(plain)
        .ok()
        .filter(|_| plain.starts_with("_Z"));
    let name = parsed
        .and_then(|parsed| parsed.demangle().ok())
        .unwrap_or_else(|| symbol.to_owned());
    name.trim_start_matches("void ")
        .replace(char::is_control, "?")
}
