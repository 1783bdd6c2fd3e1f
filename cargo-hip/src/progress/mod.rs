//! Shows the HIP steps while cargo runs.
//!
//! Cargo holds back a build script's output until the script ends, so each unit reports over a
//! socket. `server` accepts the connections, `follow` turns the events of one into output on the
//! `screen`, and `relay` passes cargo's own stderr to that screen. `display` starts and stops them.

pub mod display;
pub mod follow;
mod relay;
pub mod screen;
mod server;
