//! What a build is compared by: the bytes of the model's variables and kernels, in every pass.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hip_tests::bundle;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind, SymbolSection};

const PREFIX: &str = "model_";
const HOST_SUFFIX: &str = "_on_host";
const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// With RDC, the new driver does not put a bundle at the start of a page.
const BUNDLE_ALIGNMENT: usize = 8;
/// In a kernel descriptor: the distance to the code, which depends on the layout.
const ENTRY_OFFSET: std::ops::Range<usize> = 16..24;

/// For each pass and name, the contents. A name that a device link adds is in every code object.
#[derive(Default)]
pub struct Symbols(BTreeMap<String, Vec<Vec<u8>>>);

impl Symbols {
    pub fn read(path: &Path) -> Self {
        let mut symbols = Self::default();
        symbols.add(path);
        symbols
    }

    /// Takes a program, a shared library or a bundle.
    pub fn add(&mut self, path: &Path) {
        let bytes = std::fs::read(path).unwrap();
        if !bytes.starts_with(BUNDLE_MAGIC) {
            self.add_elf("host", &bytes, |name| name.ends_with(HOST_SUFFIX));
        }
        for start in (0..bytes.len()).step_by(BUNDLE_ALIGNMENT) {
            if bytes[start..].starts_with(BUNDLE_MAGIC) {
                let read = |at: usize, size: usize| bytes[start + at..][..size].to_vec();
                for (arch, code) in bundle::code_objects(&read) {
                    self.add_elf(&arch, &code, |name| !name.ends_with(HOST_SUFFIX));
                }
            }
        }
    }

    fn add_elf(&mut self, pass: &str, bytes: &[u8], is_wanted: fn(&str) -> bool) {
        let file = ElfFile64::<LittleEndian>::parse(bytes).unwrap();
        for symbol in file.symbols() {
            let name = symbol.name().unwrap();
            if !name.starts_with(PREFIX) || !is_wanted(name) || symbol.kind() == SymbolKind::File {
                continue;
            }
            let mut content = match symbol.section() {
                SymbolSection::Section(index) => {
                    let section = file.section_by_index(index).unwrap();
                    let data = section.data_range(symbol.address(), symbol.size()).unwrap();
                    // Zeros take no room in the file.
                    data.map_or(vec![0; symbol.size() as usize], <[u8]>::to_vec)
                }
                // The compiler's notes on a kernel, such as `NAME.num_vgpr`, may be stripped.
                _ if name.contains('.') => continue,
                _ => (symbol.address() as u32).to_le_bytes().to_vec(),
            };
            if name.ends_with(".kd") {
                content[ENTRY_OFFSET].fill(0);
            }
            let contents = self.0.entry(format!("{name} for {pass}")).or_default();
            contents.push(content);
            contents.sort();
        }
    }

    pub fn compare(&self, drivers: &Self) -> Result<(), String> {
        let has = |name| drivers.0.contains_key(name);
        assert!(has("model_a_own_on_host for host"), "nothing to compare");
        assert!(has("model_a_kernel for gfx90a") || has("model_a_kernel for gfx942"));
        let names: BTreeSet<&String> = self.0.keys().chain(drivers.0.keys()).collect();
        let mut differences = String::new();
        for name in names {
            let (ours, theirs) = (self.0.get(name), drivers.0.get(name));
            if ours != theirs {
                let (ours, theirs) = (describe(ours), describe(theirs));
                differences += &format!("\n  {name} is {ours}, and the driver's is {theirs}");
            }
        }
        if differences.is_empty() {
            return Ok(());
        }
        Err(format!("the program differs:{differences}"))
    }
}

fn describe(contents: Option<&Vec<Vec<u8>>>) -> String {
    let describe_one = |bytes: &Vec<u8>| match bytes[..].try_into() {
        Ok(number) => i32::from_le_bytes(number).to_string(),
        Err(_) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    };
    match contents {
        Some(all) => all.iter().map(describe_one).collect::<Vec<_>>().join(" "),
        None => "missing".into(),
    }
}
