//! This crate's kernel calls a device function of its dependency.

mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if !gpu::is_missing() {
        device_math::bias().write(&100)?;
        let buffer = gpu::Buffer::new(&[1, 2, 3])?;
        // SAFETY: the buffer holds a value for each thread.
        unsafe { kernels::apply(kernels::Launch::new(1, 3), buffer.address())? };
        println!("{:?}", buffer.to_vec()?);
    }
    Ok(())
}
