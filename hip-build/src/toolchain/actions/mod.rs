//! The work of compile and link steps that takes more than their one plain command.

mod anchors;
pub mod assembly;
pub mod back_end;
pub mod compile;
mod ir_digest;
pub mod link_inputs;
pub mod listed_compile;
mod split_compile;
pub mod thin_lto;
pub mod tracked;
