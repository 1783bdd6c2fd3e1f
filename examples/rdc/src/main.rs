mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::error::Error;

use gpu::Buffer;
use kernels::Launch;

fn apply(values: &[i32], offset: i32) -> Result<Vec<i32>, Box<dyn Error>> {
    let buffer = Buffer::new(values)?;
    kernels::offset().write(&offset)?;
    let launch = Launch::new(values.len().div_ceil(256), 256);
    // SAFETY: the buffer holds that many values, and `to_vec` waits for the kernel.
    unsafe { kernels::apply(launch, buffer.address(), values.len().try_into()?)? };
    Ok(buffer.to_vec()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    if !gpu::is_missing() {
        println!("{:?}", apply(&[1, 2, 3], 100)?);
    }
    Ok(())
}

/// Fails on a machine with no GPU, so that a pass means that the kernel ran.
#[test]
fn the_kernel_computes_the_right_numbers() {
    let result = apply(&[1, 2, 3], 100);
    assert_eq!(result.unwrap(), [103, 106, 109]);
}
