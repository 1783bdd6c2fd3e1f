//! Runs a graph's steps under the jobserver, leaving out those that are fresh or cached.
//!
//! It knows no compiler. It reaches processes through a [`runner::Runner`] and files through a
//! [`disk::Disk`], both of which the tests replace.

pub mod cache;
mod cache_names;
mod demand;
pub mod depfile;
pub mod disk;
mod executor;
#[cfg(test)]
mod fakes;
mod files;
mod freshness;
mod inputs;
mod keys;
mod queue;
mod record;
mod results;
pub mod runner;
mod scheduler;
pub mod slots;
pub mod state;
#[cfg(test)]
mod tests;
mod worker;

pub use executor::Executor;
pub use files::let_files_settle;
pub use results::{Event, Execution, Found, Report};
