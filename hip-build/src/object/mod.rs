//! Reads and writes object files. Doing that here means that a build needs no assembler and no
//! binutils for the target, and starts no process for it.

pub mod archive;
pub mod bitcode;
mod bitstream;
pub mod bundle;
pub mod code_object;
pub mod device_parts;
pub mod elf;
pub mod fingerprint;
pub mod host;
pub mod image;
pub mod isolate_symbols;
mod message_pack;
pub mod metadata;
pub mod pc_relative;
mod references;
mod registration;
pub mod signatures;
pub mod symbol_name;
pub mod tie;
