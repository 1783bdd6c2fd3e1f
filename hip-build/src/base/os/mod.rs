//! What differs between operating systems.
//!
//! Only Linux can build HIP code. The crate still compiles everywhere, so that `cargo doc` works
//! and other systems get a clear message. `linux` and `other` offer the same items, and the unit
//! tests compile both to keep it so.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod other;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod types;

use std::time::SystemTime;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use other::*;
pub use types::{GfxVersion, GpuNode, Stamp, Usage};

/// Nanoseconds since the epoch, as in a [`Stamp`].
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_nanos() as i64)
}
