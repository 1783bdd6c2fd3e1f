//! Arithmetic for both the CPU and the GPU.
#![no_std]

/// A polynomial of degree three.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Cubic {
    /// From the constant term up.
    pub coefficients: [f32; 4],
}

/// Kernels can call it, since it is `extern "C"` and keeps its name. A struct goes by reference.
#[unsafe(no_mangle)]
pub extern "C" fn cubic_at(cubic: &Cubic, x: f32) -> f32 {
    let highest_first = cubic.coefficients.iter().rev();
    highest_first.fold(0.0, |sum, coefficient| sum * x + coefficient)
}
