//! Shows the HIP steps while cargo runs.
//!
//! Cargo holds back a build script's output until the script ends, so each unit reports over a
//! socket. `server` accepts the connections, and `follow` turns the events of one into output on
//! the `screen`. `relay` passes cargo's own stderr to that screen, from a `pty` and through the
//! filters in `failure` and `repeats`. `display` starts and stops them.

pub mod display;
mod end;
mod failure;
pub mod follow;
mod pty;
mod relay;
mod repeats;
pub mod screen;
mod server;
