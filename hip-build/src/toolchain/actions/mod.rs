//! The work of compile and link steps that takes more than their one plain command.

mod anchors;
pub mod back_end;
pub mod compile;
mod ir_digest;
pub mod launcher;
mod split_compile;
pub mod thin_lto;
