//! Reads and writes object files. Doing it here takes no binutils for the target, no assembler and no process.

pub mod archive;
pub mod bundle;
pub mod code_object;
pub mod elf;
pub mod host;
pub mod image;
pub mod isolate_symbols;
pub mod metadata;
pub mod symbol_name;
