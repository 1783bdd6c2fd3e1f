//! A pure function from a unit's settings and the toolchain's capabilities to a graph of steps.
//!
//! Nothing here reads a file or runs a tool, so its tests need no compiler. Start at `unit::plan`.

mod candidate;
mod checked_layers;
mod compile;
mod descriptions;
mod header_steps;
mod host_sources;
mod image;
mod layers;
mod link;
mod missed;
mod modules;
mod openmp;
mod path_maps;
mod planner;
mod precompile;
mod products;
mod reference;
mod result;
pub mod rust;
mod side_files;
#[cfg(test)]
mod tests;
mod toolchain_layers;
mod tracking;
mod unit;

pub use result::{Notes, Plan, Product};
pub use unit::plan;
