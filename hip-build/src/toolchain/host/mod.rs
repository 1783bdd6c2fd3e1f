//! The compiler of plain C and C++ sources, which is the one that the cc crate would use. It may be
//! GCC or clang, so nothing here relies on what only one of them has.

mod compiler;
mod passes;
mod sieve;
mod trial;

pub use compiler::plain_messages;
pub use passes::{HostPass, HostPasses};
