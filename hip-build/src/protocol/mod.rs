//! All that `cargo hip` reads of a build.

pub mod details;
pub mod journal;
pub mod progress;
pub mod reference;
