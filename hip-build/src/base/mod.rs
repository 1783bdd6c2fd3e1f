//! What every other layer needs: errors, files, hashes, processes and the operating system.

pub mod blob;
pub mod digest;
pub mod env;
#[warn(missing_docs)]
pub mod error;
pub mod fsutil;
pub mod mangling;
pub mod os;
pub mod paths;
pub mod process;
pub mod response_file;
pub mod search;
pub mod table;
#[cfg(test)]
pub mod testing;
pub mod words;
