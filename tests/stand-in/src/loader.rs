//! Loads a code object into device memory.

use std::collections::HashMap;

use object::elf::{PT_LOAD, PT_NOTE};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rmpv::Value;

use crate::decode::{self, Instruction};
use crate::memory::Memory;

const METADATA_NOTE: u32 = 32;

pub struct Module {
    /// The address and size of each exported symbol.
    pub symbols: HashMap<String, (usize, usize)>,
    /// Each kernel's metadata.
    pub kernels: HashMap<String, Value>,
    pub code: HashMap<usize, Instruction>,
}

impl Module {
    pub fn load(bytes: &[u8], memory: &mut Memory) -> Self {
        let file = ElfFile64::<LE>::parse(bytes).expect("a code object");
        assert_eq!(
            file.kind(),
            object::ObjectKind::Dynamic,
            "the code object was not linked"
        );
        let segments = |kind| {
            file.elf_program_headers()
                .iter()
                .filter(move |segment| segment.p_type(LE) == kind)
        };
        let end = segments(PT_LOAD)
            .map(|segment| segment.p_vaddr(LE) + segment.p_memsz(LE))
            .max()
            .unwrap();
        let base = memory.allocate(end as usize);
        for segment in segments(PT_LOAD) {
            memory.write(
                base + segment.p_vaddr(LE) as usize,
                segment.data(LE, bytes).unwrap(),
            );
        }

        let mut symbols = HashMap::new();
        for symbol in file.dynamic_symbols() {
            let name = symbol.name().unwrap();
            assert!(!symbol.is_undefined(), "undefined device symbol {name}");
            symbols.insert(
                name.to_owned(),
                (base + symbol.address() as usize, symbol.size() as usize),
            );
        }
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let target = match relocation.target() {
                RelocationTarget::Symbol(index) => file
                    .dynamic_symbol_table()
                    .unwrap()
                    .symbol_by_index(index)
                    .unwrap()
                    .address(),
                _ => 0,
            };
            let address = (base as u64 + target).wrapping_add_signed(relocation.addend());
            memory.write(base + offset as usize, &address.to_le_bytes());
        }

        // lld writes one note for each LTO partition.
        let notes =
            segments(PT_NOTE).flat_map(|segment| segment.notes(LE, bytes).unwrap().unwrap());
        let mut kernels = HashMap::new();
        for note in notes
            .map(Result::unwrap)
            .filter(|note| note.n_type(LE) == METADATA_NOTE)
        {
            let metadata = rmpv::decode::read_value(&mut note.desc()).unwrap();
            for kernel in metadata["amdhsa.kernels"].as_array().into_iter().flatten() {
                kernels.insert(kernel[".name"].as_str().unwrap().to_owned(), kernel.clone());
            }
        }
        Self {
            symbols,
            kernels,
            code: decode::disassemble(bytes, base),
        }
    }
}
