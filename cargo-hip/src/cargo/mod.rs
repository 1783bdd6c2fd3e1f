//! Everything that deals with cargo: its command line, its workspace, its build tree, and running it.

pub mod arguments;
pub mod build_tree;
pub mod run;
mod signals;
pub mod verbs;
pub mod workspace;
pub mod wrapper;
