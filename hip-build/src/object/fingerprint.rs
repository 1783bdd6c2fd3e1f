//! Tells whether two code objects have the same kernel, wherever each placed it.
//!
//! A kernel's fingerprint covers its descriptor, its metadata, its code, and the functions that the
//! code leads to. If those use a constant, it covers all the code object's constants. Equal whole
//! fingerprints mean that either copy may be launched.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::code_object::{CodeObject, DESCRIPTOR_SUFFIX};
use super::elf::{self, Elf};
use super::{metadata, pc_relative};
use crate::base::digest::Digest;

/// Where a kernel descriptor has the distance to its kernel's code.
const ENTRY_OFFSET: Range<usize> = 16..24;
const CONSTANTS_SECTION: &str = ".rodata";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fingerprint {
    Code {
        /// Covers only the constants that the code points at. If this differs, so does the kernel.
        direct: Digest,
        /// Covers all that it may read. `None` if that cannot be told.
        whole: Option<Digest>,
    },
    /// It cannot be read.
    Unknown,
    /// It is a device variable or uses one, and each image has its own.
    HasState,
}

/// The fingerprints in one image.
pub struct Fingerprints<'a> {
    /// For each arch. `None` if its symbols cannot be read.
    readers: Vec<Option<Reader<'a>>>,
    code_objects: &'a [CodeObject],
    archs: &'a [String],
}

impl<'a> Fingerprints<'a> {
    pub fn new(archs: &'a [String], code_objects: &'a [CodeObject]) -> Self {
        Self {
            readers: code_objects.iter().map(Reader::new).collect(),
            code_objects,
            archs,
        }
    }

    pub fn is_kernel(&self, name: &str) -> bool {
        self.code_objects.iter().any(|code| code.has_kernel(name))
    }

    /// That of a kernel or a variable, over all archs.
    pub fn of(&mut self, name: &str) -> Fingerprint {
        if !self.is_kernel(name) {
            return Fingerprint::HasState;
        }
        // A unit with more archs has a kernel that runs in more places.
        let (mut direct_facts, mut whole_facts) = (self.archs.to_vec(), self.archs.to_vec());
        let (mut is_read, mut is_whole) = (true, true);
        for (arch, reader) in self.archs.iter().zip(&mut self.readers) {
            let fingerprint = match reader {
                Some(reader) if !reader.code.has_kernel(name) => continue,
                Some(reader) => reader.kernel(name).unwrap_or(Fingerprint::Unknown),
                None => Fingerprint::Unknown,
            };
            match fingerprint {
                Fingerprint::Code { direct, whole } => {
                    direct_facts.push(format!("{arch} {direct}"));
                    whole_facts.extend(whole.map(|whole| format!("{arch} {whole}")));
                    is_whole &= whole.is_some();
                }
                Fingerprint::Unknown => is_read = false,
                Fingerprint::HasState => return fingerprint,
            }
        }
        if !is_read {
            return Fingerprint::Unknown;
        }
        Fingerprint::Code {
            direct: Digest::of_list(direct_facts),
            whole: is_whole.then(|| Digest::of_list(whole_facts)),
        }
    }
}

/// A function's bytes, without the distances in them.
struct Function {
    digest: Digest,
    /// The addresses that it takes. `None` stands for one that could not be read.
    targets: Vec<Option<u64>>,
}

struct Reader<'a> {
    code: &'a CodeObject,
    elf: Elf,
    /// The index of each symbol that has a size, by its address.
    by_address: BTreeMap<u64, usize>,
    by_name: HashMap<String, usize>,
    metadata: HashMap<String, Digest>,
    /// Those that have been read, by their symbol.
    functions: HashMap<usize, Rc<Function>>,
    /// By section.
    constants: HashMap<usize, Option<Constants>>,
}

/// All that a read-only section holds besides kernel descriptors.
struct Constants {
    digest: Digest,
    /// The addresses that this covers.
    ranges: Vec<Range<u64>>,
}

impl<'a> Reader<'a> {
    fn new(code: &'a CodeObject) -> Option<Self> {
        let parse = |table| Elf::parse(code.bytes.clone(), table);
        let elf = parse(elf::SYMTAB).or_else(|| parse(elf::DYNSYM))?;
        let (mut by_address, mut by_name) = (BTreeMap::new(), HashMap::new());
        for (index, symbol) in elf.symbols.iter().enumerate() {
            if symbol.section.is_some() && symbol.size > 0 {
                by_address.insert(symbol.value, index);
                by_name.insert(symbol.name.clone(), index);
            }
        }
        Some(Self {
            code,
            elf,
            by_address,
            by_name,
            metadata: metadata::digests(&code.notes)?,
            functions: HashMap::new(),
            constants: HashMap::new(),
        })
    }

    fn kernel(&mut self, name: &str) -> Option<Fingerprint> {
        let descriptor = self.by_name.get(&format!("{name}{DESCRIPTOR_SUFFIX}"))?;
        let mut facts = self.bytes_of(*descriptor)?.to_vec();
        facts.get_mut(ENTRY_OFFSET)?.fill(0);
        let mut add = |fact: String| facts.extend_from_slice(fact.as_bytes());
        add(format!(
            "{} {}\n",
            self.code.version,
            self.metadata.get(name)?
        ));

        // Functions are numbered as they are met, which does not depend on their addresses.
        let mut met = vec![*self.by_name.get(name)?];
        let mut numbers = HashMap::from([(met[0], 0)]);
        let mut is_known = true;
        // What the code may read besides what it points at.
        let mut all_constants = Some(String::new());
        let mut next = 0;
        while let Some(&symbol) = met.get(next) {
            next += 1;
            let function = self.function(symbol)?;
            add(format!("function {}\n", function.digest));
            for &address in &function.targets {
                match address.and_then(|address| self.target(address)) {
                    Some(Target::Function { symbol, offset }) => {
                        let number = *numbers.entry(symbol).or_insert_with(|| {
                            met.push(symbol);
                            met.len() - 1
                        });
                        add(format!("code {number} {offset}\n"));
                    }
                    Some(Target::Constant { direct, among }) => {
                        add(format!("constant {direct}\n"));
                        all_constants = all_constants.zip(among).map(|(all, it)| all + &it);
                    }
                    Some(Target::Variable) => return Some(Fingerprint::HasState),
                    None => is_known = false,
                }
            }
        }
        let direct = Digest::of(&facts);
        let whole = all_constants.map(|all| match all.as_str() {
            "" => direct,
            _ => Digest::of_list([direct.to_string(), all]),
        });
        is_known.then_some(Fingerprint::Code { direct, whole })
    }

    fn function(&mut self, symbol: usize) -> Option<Rc<Function>> {
        if let Some(known) = self.functions.get(&symbol) {
            return Some(known.clone());
        }
        let mut bytes = self.bytes_of(symbol)?.to_vec();
        let start = self.elf.symbols[symbol].value;
        let mut targets = Vec::new();
        for address in pc_relative::find(&bytes) {
            targets.push(address.map(|address| {
                for literal in address.literals {
                    bytes[literal].fill(0);
                }
                start.wrapping_add_signed(address.target)
            }));
        }
        let digest = Digest::of(&bytes);
        let function = Rc::new(Function { digest, targets });
        self.functions.insert(symbol, function.clone());
        Some(function)
    }

    fn target(&mut self, address: u64) -> Option<Target> {
        let mut sections = self.elf.sections.iter();
        let index = sections.position(|section| section.addresses().contains(&address))?;
        let section = &self.elf.sections[index];
        if section.has_flag(elf::WRITE) {
            return Some(Target::Variable);
        }
        let mut object = None;
        if let Some((&start, &symbol)) = self.by_address.range(..=address).next_back() {
            let offset = address - start;
            if offset < self.elf.symbols[symbol].size {
                if section.has_flag(elf::EXECUTE) {
                    return Some(Target::Function { symbol, offset });
                }
                if self.is_variable(symbol) {
                    return Some(Target::Variable);
                }
                object = Some(address..start + self.elf.symbols[symbol].size);
            }
        }
        if !section.name.starts_with(CONSTANTS_SECTION) {
            return None;
        }
        let direct = match object {
            Some(object) => self.bytes_at(index, object)?,
            // It has no symbol, as a string has none.
            None => {
                let rest = self.bytes_at(index, address..section.addresses().end)?;
                rest.split(|&byte| byte == 0).next()?
            }
        };
        Some(Target::Constant {
            direct: Digest::of(direct),
            among: self.place_among_constants(index, address),
        })
    }

    /// A literal has no size, and `table[i - 4]` may give the very address of another table. So the
    /// code may read any constant.
    fn place_among_constants(&mut self, index: usize, address: u64) -> Option<String> {
        if !self.constants.contains_key(&index) {
            self.constants.insert(index, self.read_constants(index));
        }
        let Constants { digest, ranges } = self.constants[&index].as_ref()?;
        let before = |range: &Range<u64>| address.clamp(range.start, range.end) - range.start;
        ranges.iter().find(|range| range.contains(&address))?;
        let offset: u64 = ranges.iter().map(before).sum();
        Some(format!("{digest} {offset}\n"))
    }

    /// Returns `None` if a variable lies among them.
    fn read_constants(&self, section: usize) -> Option<Constants> {
        let Range { mut start, end } = self.elf.sections[section].addresses();
        let mut ranges = Vec::new();
        for (&address, &symbol) in self.by_address.range(start..end) {
            if self.is_variable(symbol) {
                return None;
            }
            if self.is_descriptor(symbol) {
                ranges.push(start..address);
                start = address.checked_add(self.elf.symbols[symbol].size)?;
            }
        }
        ranges.push(start..end);
        ranges.retain(|range| !range.is_empty());
        let mut digests = Vec::new();
        for range in &ranges {
            digests.push(Digest::of(self.bytes_at(section, range.clone())?).to_string());
        }
        let digest = Digest::of_list(digests);
        Some(Constants { digest, ranges })
    }

    fn is_descriptor(&self, symbol: usize) -> bool {
        self.elf.symbols[symbol].name.ends_with(DESCRIPTOR_SUFFIX)
    }

    /// For a symbol in read-only data. Host code can write to any that the runtime can look up.
    fn is_variable(&self, symbol: usize) -> bool {
        self.code.has(&self.elf.symbols[symbol].name) && !self.is_descriptor(symbol)
    }

    fn bytes_of(&self, symbol: usize) -> Option<&[u8]> {
        let symbol = &self.elf.symbols[symbol];
        let end = symbol.value.checked_add(symbol.size)?;
        self.bytes_at(symbol.section?, symbol.value..end)
    }

    fn bytes_at(&self, section: usize, addresses: Range<u64>) -> Option<&[u8]> {
        let base = self.elf.sections[section].addresses().start;
        let offset = |address: u64| usize::try_from(address.checked_sub(base)?).ok();
        let range = offset(addresses.start)?..offset(addresses.end)?;
        self.elf.data(section).get(range)
    }
}

enum Target {
    Function {
        symbol: usize,
        offset: u64,
    },
    /// `among` gives all the constants of its section, and its place in them.
    Constant {
        direct: Digest,
        among: Option<String>,
    },
    Variable,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::object::elf::{Binding, Symbol};

    const CONSTANTS: u64 = 0x1000;
    const VARIABLES: u64 = 0x3000;
    const MACHINE: Range<usize> = 18..20;

    /// A code object whose kernel `k` lies at `start`, and takes the address `target`.
    fn sample(start: u64, target: u64, constant: u8) -> Vec<u8> {
        let distance = target.wrapping_sub(start + 4);
        let (low, high) = (distance as u32, (distance >> 32) as u32);
        let code = [0xbe841c00, 0x8004ff04, low, 0x8205ff05, high].map(u32::to_le_bytes);
        let constants = [&[constant; 64][..], &[0; 64]].concat();

        let mut elf = Elf::empty();
        let mut add = |name, flags, address, data: &[u8]| {
            let section = elf.add_section(name, elf::PROGBITS, elf::ALLOC | flags, 4, data);
            elf.sections[section].address = address;
            section
        };
        let text = add(".text", elf::EXECUTE, start, &code.concat());
        let rodata = add(".rodata", 0, CONSTANTS, &constants);
        add(".data", elf::WRITE, VARIABLES, &[0; 4]);
        let note = metadata::tests::note("k", &Vec::new());
        elf.add_section(".note", elf::NOTE, 0, 4, &note);
        elf.symbols.extend([
            Symbol::hidden("k".into(), Binding::Global, text, start, 20),
            Symbol::hidden("k.kd".into(), Binding::Global, rodata, CONSTANTS + 64, 64),
        ]);
        let table = elf.sections.iter_mut().find(|it| it.kind == elf::SYMTAB);
        table.unwrap().kind = elf::DYNSYM;
        let mut bytes = elf.into_blob().to_vec();
        bytes[MACHINE].copy_from_slice(&elf::AMDGPU.to_le_bytes());
        bytes
    }

    fn fingerprint(bytes: Vec<u8>) -> Option<Fingerprint> {
        let code = [CodeObject::read(bytes.into())?];
        Some(Fingerprints::new(&["gfx90a".into()], &code).of("k"))
    }

    #[test]
    fn it_depends_on_what_a_kernel_reads_and_not_on_its_place() {
        let of = |start, target, constant| fingerprint(sample(start, target, constant)).unwrap();
        let first = of(0x2000, CONSTANTS, 1);
        assert!(matches!(first, Fingerprint::Code { whole: Some(_), .. }));
        assert_eq!(of(0x2400, CONSTANTS, 1), first);
        assert_ne!(of(0x2000, CONSTANTS, 2), first);
        assert_ne!(of(0x2000, CONSTANTS + 4, 1), first);
        assert_eq!(of(0x2000, VARIABLES, 1), Fingerprint::HasState);
        assert_eq!(of(0x2000, 0x9000, 1), Fingerprint::Unknown);
    }

    #[test]
    fn a_damaged_code_object_causes_no_panic() {
        let sample = sample(0x2000, CONSTANTS, 1);
        for_seeds(|rng| {
            fingerprint(mutate(rng, &sample));
        });
    }
}
