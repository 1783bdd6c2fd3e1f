//! Reads LLVM IR as text. Its debug information is how the compiler tells us each kernel's
//! signature.

mod alignment;
mod code;
mod debug_info;
mod globals;
mod layouts;
mod node;
mod summary;
mod syntax;

pub use self::alignment::alignment_of;
pub use self::code::Code;
pub use self::debug_info::{Declared, Ir, LaunchBounds, defines_shared_function};
pub use self::globals::has_variables;
pub use self::node::{Flag, Kind, Node, Tag};
pub use self::summary::summarise;
