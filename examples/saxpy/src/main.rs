mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::error::Error;

use gpu::Buffer;
use kernels::Launch;

fn saxpy(a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>, Box<dyn Error>> {
    let n = x.len().min(y.len());
    let (x, y) = (Buffer::new(x)?, Buffer::new(y)?);
    let launch = Launch::new(n.div_ceil(256), 256);
    // SAFETY: both buffers hold `n` floats, and `to_vec` waits for the kernel.
    unsafe { kernels::saxpy(launch, a, x.address(), y.address(), n.try_into()?)? };
    Ok(y.to_vec()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    if !gpu::is_missing() {
        println!("{:?}", saxpy(2.0, &[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0])?);
    }
    Ok(())
}

/// Fails on a machine with no GPU, so that a pass means that the kernel ran.
#[test]
fn the_kernel_computes_the_right_numbers() {
    let result = saxpy(2.0, &[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0]);
    assert_eq!(result.unwrap(), [12.0, 24.0, 36.0]);
}
