//! Loads device code at run time. hip-build links nothing for a module, so `build.rs` links the
//! runtime.

mod gpu;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;

unsafe extern "C" {
    fn hipModuleLoadData(module: *mut Handle, image: *const u8) -> i32;
    fn hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) -> i32;
    #[rustfmt::skip]
    fn hipModuleLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_memory: u32,
        stream: Handle,
        arguments: *mut Handle,
        extra: *mut Handle,
    ) -> i32;
}

fn main() -> Result<(), gpu::Error> {
    if gpu::is_missing() {
        return Ok(());
    }
    let buffer = gpu::Buffer::new(&[1, 2, 3])?;
    let (mut module, mut square, mut values, mut count) =
        (null_mut(), null_mut(), buffer.address(), 3i32);
    let mut arguments: [Handle; 2] = [(&raw mut values).cast(), (&raw mut count).cast()];
    // SAFETY: the arguments are those of `square`, and the buffer holds three values.
    unsafe {
        assert_eq!(
            hipModuleLoadData(&mut module, kernels::BUNDLE.as_ptr()),
            0,
            "built for {:?}",
            kernels::ARCHS
        );
        assert_eq!(
            hipModuleGetFunction(&mut square, module, c"square".as_ptr()),
            0
        );
        assert_eq!(
            hipModuleLaunchKernel(
                square,
                1,
                1,
                1,
                64,
                1,
                1,
                0,
                null_mut(),
                arguments.as_mut_ptr(),
                null_mut()
            ),
            0
        );
    }
    println!("{:?}", buffer.to_vec()?);
    Ok(())
}
