//! As much of 64-bit little-endian ELF as hip-build needs.
//!
//! Edits are appended to the file, so nothing that is already in it moves or has to be copied.

mod edit;
mod field;
mod file;
mod forwarder;
mod header;
mod relocation;
mod section;
mod symbol;

pub use self::field::c_string;
pub use self::file::Elf;
pub use self::header::{AMDGPU, X86_64, machine_of};
pub use self::relocation::{Relocation, X86_64_PC32};
pub use self::section::*;
pub use self::symbol::{Binding, Symbol};
