mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::error::Error;

use gpu::Buffer;
use kernels::Launch;

/// The first launch loads the module. To load it yourself, pass `kernels::BUNDLE` to
/// `hipModuleLoadData`.
fn square(values: &[i32]) -> Result<Vec<i32>, Box<dyn Error>> {
    let buffer = Buffer::new(values)?;
    let launch = Launch::new(values.len().div_ceil(256), 256);
    // SAFETY: the buffer holds that many values, and `to_vec` waits for the kernel.
    unsafe { kernels::square(launch, buffer.address(), values.len().try_into()?)? };
    Ok(buffer.to_vec()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    if !gpu::is_missing() {
        println!("{:?}", square(&[1, 2, 3])?);
    }
    Ok(())
}

/// Fails on a machine with no GPU, so that a pass means that the kernel ran.
#[test]
fn the_kernel_computes_the_right_numbers() {
    let result = square(&[1, 2, 3]);
    assert_eq!(result.unwrap(), [1, 4, 9]);
}
