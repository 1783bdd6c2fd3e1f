mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::error::Error;

use gpu::Buffer;
use half::f16;
use kernels::tune::BLOCK;
use kernels::{Launch, Quantized};

fn dequantize(blocks: &[Quantized]) -> Result<Vec<f32>, Box<dyn Error>> {
    let launch = Launch::new(blocks.len(), BLOCK);
    let out = Buffer::new(&vec![0.0; blocks.len() * BLOCK])?;
    let blocks = Buffer::new(blocks)?;
    // SAFETY: `out` has a float for each thread, and `to_vec` waits for the kernel.
    unsafe { kernels::dequantize(launch, blocks.address(), out.address())? };
    Ok(out.to_vec()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    if !gpu::is_missing() {
        let block = |scale: f32, value: i8| Quantized {
            scale: f16::from_f32(scale),
            values: [value; BLOCK],
        };
        let floats = dequantize(&[block(0.5, 3), block(0.25, -10)])?;
        println!("{:?}", &floats[BLOCK - 1..=BLOCK]);
    }
    Ok(())
}
