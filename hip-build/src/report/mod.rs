//! Turns what became of the steps into messages for the user, and files for `cargo hip`.

pub mod diagnostics;
pub mod journal;
pub mod reference;
pub mod rust;
mod slow_paths;
