//! Linux's paths, and the system calls that the standard library lacks.

mod bytes;
mod child;
mod cpus;
mod files;
mod gpus;
mod group;
mod memory;
mod paths;

pub use bytes::*;
pub use child::*;
pub use cpus::*;
pub use files::*;
pub use gpus::*;
pub use group::*;
pub use memory::*;
pub use paths::*;
