//! Runs cargo, and asks it about its command line, its workspace and what it built.

mod alias;
pub mod arguments;
pub mod ask;
pub mod build_tree;
pub mod configuration;
mod device_features;
pub mod dry_run;
mod first_phase;
pub mod lock_file;
pub mod messages;
pub mod options;
mod relink;
pub mod run;
mod signals;
pub mod verbs;
pub mod workspace;
pub mod wrapper;
