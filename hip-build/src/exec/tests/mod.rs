//! The executor on a fake disk, with a fake runner.

mod freshness;
mod project;
mod scheduling;
