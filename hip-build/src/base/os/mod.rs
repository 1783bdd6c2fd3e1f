//! What differs between operating systems. Only Linux can build HIP code, but the crate compiles
//! everywhere, so that `cargo doc` works and other systems get a clear message.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;
mod types;

use std::time::SystemTime;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;
pub use types::{Stamp, Usage};

/// Nanoseconds since the epoch, as in a [`Stamp`].
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_nanos() as i64)
}
