//! Joins the builder, the manifest and the environment into a [`Config`], which never changes.
//!
//! The builder, and `manifest` with its table of `keys`, fill in `settings`, and `conditional`
//! adds those of the profile and the features. `resolve` adds the environment, has `overruled`
//! decide what wins, and has the result checked: `combinations` for errors, `ineffective` and
//! `arch_patterns` for warnings.

pub mod arch_hints;
mod arch_patterns;
pub mod archs;
pub mod binding_options;
pub mod cache;
pub mod cargo_toml;
mod combinations;
pub mod conditional;
pub mod device_crates;
pub mod export;
pub mod features;
mod file_lists;
mod flag_parser;
pub mod flags;
mod imports;
mod include;
mod ineffective;
pub mod keys;
mod language;
pub mod manifest;
mod manifest_entry;
mod named_headers;
mod overrides;
mod overruled;
pub mod package;
mod read_back;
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
pub mod workspace;

pub use include::offered_when_skipped;
pub use read_back::Preprocessing;
pub use resolve::{check_name, resolve_archs};
pub use resolved::Config;
pub use variables::skip_requested;
