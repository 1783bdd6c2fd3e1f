//! Reads LLVM IR as text. Its debug information is how the compiler tells us each kernel's
//! signature.

mod debug_info;
mod globals;
mod node;
mod syntax;

pub use self::debug_info::Ir;
pub use self::globals::has_variables;
pub use self::node::{Flag, Kind, Node, Tag};
