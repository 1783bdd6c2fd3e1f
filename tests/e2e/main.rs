//! One binary, with a file for each behaviour.

mod cross_crate;
mod errors;
mod examples;
mod features;
mod flags;
mod jobserver;
mod modules;
mod parity;
mod rebuild;
mod registration;
mod sys_crates;
mod units;
