//! Joins the builder, the manifest and the environment into a [`Config`], which never changes.
//!
//! The builder, and `manifest` with its table of `keys`, fill in `settings`. `resolve` adds the
//! environment, decides what wins, and has `combinations` check the result.

pub mod archs;
pub mod cache;
mod combinations;
pub mod export;
mod extra_inputs;
mod flag_parser;
pub mod flags;
pub mod gpus;
mod imports;
mod include;
pub mod keys;
pub mod manifest;
mod manifest_entry;
mod named_headers;
mod overrides;
pub mod package;
mod resolve;
mod resolved;
mod selector;
mod setting_flags;
#[warn(missing_docs)]
pub mod settings;
pub mod sources;
pub mod target_id;
#[cfg(test)]
pub mod testing;
mod variables;

pub use resolve::{check_name, resolve_archs};
pub use resolved::Config;
pub use variables::skip_requested;
