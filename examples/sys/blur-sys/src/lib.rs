//! Raw bindings to a vendored CUDA library, built as HIP.

use std::ffi::c_int;

/// The GPUs that it was built for.
pub const ARCHS: &str = env!("BLUR_ARCHS");

unsafe extern "C" {
    /// Reads `count` values, and writes the `count - 2` weighted sums of neighbours. Returns a
    /// `hipError_t`.
    pub fn blur(input: *const c_int, output: *mut c_int, count: c_int) -> c_int;
}
