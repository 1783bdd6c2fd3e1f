//! A build as plain data: steps, and the commands that they run.

pub mod action;
pub mod command;
pub mod search;
mod step;
mod steps;

pub use command::StepId;
pub use step::{Need, Reuse, Step, Subject};
pub use steps::Graph;
