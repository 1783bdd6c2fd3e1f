//! What a code object says about its kernels, in its metadata and its kernel descriptors.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol};
use serde::{Deserialize, Serialize};

use super::occupancy::{self, Demand};

const NT_AMDGPU_METADATA: u32 = 32;
/// Limits the nesting of MessagePack, which is read by recursion. Real metadata needs a third.
pub const MAX_METADATA_DEPTH: usize = 48;
/// The ELF header's ABI version is 0 for this code object version, and goes up with it.
const FIRST_CODE_OBJECT_VERSION: u8 = 2;

/// A field of a kernel descriptor, as LLVM's AMDGPU guide lists them.
struct DescriptorField {
    /// Of the 32-bit word that holds the field, in bytes.
    offset: usize,
    first_bit: u32,
    bits: u32,
}

/// The number of blocks of VGPRs, less one.
const GRANULATED_VGPR_COUNT: DescriptorField = DescriptorField {
    offset: 48,
    first_bit: 0,
    bits: 6,
};
const WGP_MODE: DescriptorField = DescriptorField {
    offset: 48,
    first_bit: 29,
    bits: 1,
};
const KERNARG_PRELOAD_LENGTH: DescriptorField = DescriptorField {
    offset: 56,
    first_bit: 16,
    bits: 7,
};

impl DescriptorField {
    fn read(&self, descriptor: &[u8]) -> Option<u32> {
        let word = u32::from_le_bytes(*descriptor.get(self.offset..)?.first_chunk()?);
        Some((word >> self.first_bit) & ((1 << self.bits) - 1))
    }
}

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
    /// Known only for the kernels of a build.
    pub source: Option<String>,
    #[serde(skip)]
    pub address: u64,
    #[serde(skip)]
    pub code_hash: u64,
}

#[derive(Deserialize)]
struct Metadata {
    /// As in "amdgcn-amd-amdhsa--gfx90a:xnack+".
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

/// The keys with a default are those that the format makes optional.
#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    symbol: String,
    #[serde(rename = ".symbol")]
    descriptor_symbol: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".agpr_count", default)]
    agprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".vgpr_spill_count", default)]
    vgpr_spills: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    sgpr_spills: u32,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_bytes: u32,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
    #[serde(rename = ".max_num_workgroups_x")]
    max_workgroups_x: Option<u32>,
    #[serde(rename = ".max_num_workgroups_y")]
    max_workgroups_y: Option<u32>,
    #[serde(rename = ".max_num_workgroups_z")]
    max_workgroups_z: Option<u32>,
    #[serde(rename = ".uniform_work_group_size", default)]
    uniform_work_group_size: u32,
}

impl Metadata {
    fn decode(note: &[u8]) -> Result<Self> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(MAX_METADATA_DEPTH);
        Ok(Self::deserialize(&mut reader)?)
    }

    fn target_id(&self) -> Result<&str> {
        const PARTS_OF_TRIPLE: usize = 4;
        let target = self.target.as_deref().unwrap_or_default();
        let id = target.splitn(PARTS_OF_TRIPLE + 1, '-').nth(PARTS_OF_TRIPLE);
        let id = id.context("its metadata names no GPU, as before code object version 4")?;
        // `--extract` makes a file's name of it.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        ensure!(id.chars().all(is_plain), "{id:?} is not a GPU");
        Ok(id)
    }
}

impl CodeObject {
    pub fn read(bytes: Vec<u8>) -> Result<Self> {
        let described = Self::describe(&bytes).context("it has a corrupt code object")?;
        Ok(Self { bytes, ..described })
    }

    /// Fills every field but `bytes`.
    fn describe(bytes: &[u8]) -> Result<Self> {
        let file = ElfFile64::<LE>::parse(bytes)?;
        let symbols = symbol_contents(&file);
        let mut arch = None;
        let mut kernels = Vec::new();
        for note in metadata_notes(&file)? {
            let metadata = Metadata::decode(note)?;
            let target_id = metadata.target_id()?;
            for entry in &metadata.kernels {
                let kernel = Kernel::new(entry, target_id, &symbols);
                kernels.push(kernel.context("a kernel lacks its code or descriptor")?);
            }
            arch = Some(target_id.to_owned());
        }
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        let abi_version = file.elf_header().e_ident.abi_version;
        Ok(Self {
            arch: arch.context("it has no metadata")?,
            code_object_version: abi_version.saturating_add(FIRST_CODE_OBJECT_VERSION),
            size: bytes.len(),
            kernels,
            bytes: Vec::new(),
        })
    }
}

/// The MessagePack of each metadata note. lld writes one for each LTO partition.
pub fn metadata_notes<'a>(file: &ElfFile64<'a, LE>) -> Result<Vec<&'a [u8]>> {
    let mut contents = Vec::new();
    for section in file.sections() {
        let notes = section.elf_section_header().notes(LE, file.data())?;
        for note in notes.into_iter().flatten() {
            let note = note?;
            if note.n_type(LE) == NT_AMDGPU_METADATA && note.name() == b"AMDGPU" {
                contents.push(note.desc());
            }
        }
    }
    Ok(contents)
}

/// A symbol's address and bytes.
type Placed<'a> = (u64, &'a [u8]);

fn symbol_contents<'a>(file: &ElfFile64<'a, LE>) -> HashMap<&'a str, Placed<'a>> {
    let symbols = file.dynamic_symbols().chain(file.symbols());
    let contents = symbols.filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()??;
        Some((symbol.name().ok()?, (symbol.address(), bytes)))
    });
    contents.collect()
}

impl Kernel {
    pub fn spills(&self) -> u32 {
        self.vgpr_spills.saturating_add(self.sgpr_spills)
    }

    pub fn is_named_by(&self, text: &str) -> bool {
        self.name.contains(text) || self.symbol == text
    }

    fn new(
        entry: &KernelMetadata,
        arch: &str,
        symbols: &HashMap<&str, Placed<'_>>,
    ) -> Option<Self> {
        let (address, code) = symbols.get(entry.symbol.as_str())?;
        let (_, descriptor) = symbols.get(entry.descriptor_symbol.as_str())?;
        let demand = Demand {
            vgpr_blocks: GRANULATED_VGPR_COUNT.read(descriptor)? + 1,
            wgp_mode: WGP_MODE.read(descriptor)? == 1,
            sgprs: entry.sgprs,
            lds_bytes: entry.lds_bytes,
            wavefront_size: entry.wavefront_size,
            workgroup_size: entry.max_workgroup_size,
        };
        Some(Self {
            name: demangle(&entry.symbol),
            symbol: entry.symbol.clone(),
            vgprs: entry.vgprs,
            agprs: entry.agprs,
            sgprs: entry.sgprs,
            lds_bytes: entry.lds_bytes,
            scratch_bytes: entry.scratch_bytes,
            dynamic_stack: entry.dynamic_stack,
            vgpr_spills: entry.vgpr_spills,
            sgpr_spills: entry.sgpr_spills,
            kernarg_bytes: entry.kernarg_bytes,
            kernarg_preload: KERNARG_PRELOAD_LENGTH.read(descriptor)?,
            wavefront_size: entry.wavefront_size,
            max_workgroup_size: entry.max_workgroup_size,
            max_workgroups: [
                entry.max_workgroups_x,
                entry.max_workgroups_y,
                entry.max_workgroups_z,
            ],
            uniform_block: entry.uniform_work_group_size == 1,
            code_bytes: code.len(),
            occupancy: occupancy::waves_per_simd(arch, &demand),
            source: None,
            address: *address,
            code_hash: hash(code),
        })
    }
}

pub fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish()
}

/// Each arch's kernels are sorted by name.
pub fn kernels_by_arch(code_objects: &[CodeObject]) -> BTreeMap<&str, Vec<&Kernel>> {
    let mut archs: BTreeMap<&str, Vec<&Kernel>> = BTreeMap::new();
    for code in code_objects {
        archs.entry(&code.arch).or_default().extend(&code.kernels);
    }
    for kernels in archs.values_mut() {
        kernels.sort_by_key(|kernel| &kernel.name);
    }
    archs
}

/// The C++ name of a symbol, or the symbol itself if it has none.
pub fn demangle(symbol: &str) -> String {
    // A mangled name ends at the first dot. What follows is a suffix, such as the one that makes a
    // `static` kernel unique, which changes with the package's version.
    let mangled = symbol.split('.').next().unwrap_or(symbol);
    let name = if mangled.starts_with("_Z")
        && let Ok(parsed) = cpp_demangle::Symbol::new(mangled)
        && let Ok(name) = parsed.demangle()
    {
        name
    } else {
        symbol.to_owned()
    };
    name.trim_start_matches("void ")
        .replace(char::is_control, "?")
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;

    fn decode(key: &str, value: Value) -> Result<Metadata> {
        let mut note = Vec::new();
        rmpv::encode::write_value(&mut note, &Value::Map(vec![(key.into(), value)])).unwrap();
        Metadata::decode(&note)
    }

    #[test]
    fn a_required_figure_that_is_missing_does_not_read_as_zero() {
        let kernel = vec![
            (".name".into(), "k".into()),
            (".symbol".into(), "k.kd".into()),
        ];
        let error = decode("amdhsa.kernels", Value::Array(vec![Value::Map(kernel)]));
        assert!(error.err().unwrap().to_string().contains(".vgpr_count"));
    }

    #[test]
    fn an_unknown_key_is_skipped_unless_it_nests_too_deeply() {
        let nested = |depth| (0..depth).fold(Value::Nil, |inner, _| Value::Array(vec![inner]));
        assert!(decode("amdhsa.later", nested(3)).is_ok());
        assert!(decode("amdhsa.later", nested(MAX_METADATA_DEPTH + 1)).is_err());
    }

    #[test]
    fn only_a_suffix_is_cut_from_a_name() {
        assert_eq!(demangle("_ZL2skv.intern.34808c26"), "sk()");
        assert_eq!(demangle("_Z12a__intern__bv"), "a__intern__b()");
        assert_eq!(demangle("plain.name"), "plain.name");
    }
}
