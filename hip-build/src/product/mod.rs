//! The built-in steps, which make a unit's product from what the compiler wrote: a static library
//! or modules, and its Rust bindings.

pub mod builtins;
pub mod describe;
pub mod export;
pub mod launchers;
pub mod library;
pub mod module;
pub mod modules;
pub mod parts;
pub mod prebuilt;
pub mod public_files;
pub mod rust_code;
pub mod rust_headers;
pub mod signatures;
pub mod skipped;
pub mod ties;
pub mod verify;
