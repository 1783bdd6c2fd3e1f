//! One binary, with a file for each behaviour.

mod bindings;
mod cache;
mod cross_crate;
mod doctor;
mod errors;
mod examples;
mod faults;
mod features;
mod flags;
mod inspect;
mod installs;
mod jobserver;
mod launcher;
mod manual;
mod model;
mod modules;
mod odd_input;
mod parity;
mod precompile;
mod rebuild;
mod registration;
mod scaffold;
mod sys_crates;
mod units;
mod verbs;
mod verify;
