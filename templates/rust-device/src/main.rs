mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::error::Error;

use gpu::Buffer;
use kernels::Launch;
use math::{Cubic, cubic_at};

const CUBIC: Cubic = Cubic {
    coefficients: [1.0, -2.0, 0.5, 3.0],
};
const POINTS: [f32; 4] = [0.0, 1.0, 2.0, 0.1];

fn on_cpu(values: &[f32]) -> Vec<f32> {
    values.iter().map(|&x| cubic_at(&CUBIC, x)).collect()
}

fn on_gpu(values: &[f32]) -> Result<Vec<f32>, Box<dyn Error>> {
    let buffer = Buffer::new(values)?;
    let launch = Launch::new(values.len().div_ceil(256), 256);
    // SAFETY: the buffer holds that many values, and `to_vec` waits for the kernel.
    unsafe { kernels::evaluate(launch, CUBIC, buffer.address(), values.len().try_into()?)? };
    Ok(buffer.to_vec()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("CPU: {:?}", on_cpu(&POINTS));
    if !gpu::is_missing() {
        println!("GPU: {:?}", on_gpu(&POINTS)?);
    }
    Ok(())
}

/// Fails on a machine with no GPU, so that a pass means that the kernel ran.
#[test]
fn the_kernel_computes_the_right_numbers() {
    assert_eq!(on_gpu(&POINTS).unwrap(), on_cpu(&POINTS));
}
