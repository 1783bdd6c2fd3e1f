//! Reads cargo's command line, workspace and build tree, and runs cargo.

pub mod arguments;
pub mod build_tree;
pub mod dry_run;
pub mod run;
mod signals;
pub mod verbs;
pub mod workspace;
pub mod wrapper;
