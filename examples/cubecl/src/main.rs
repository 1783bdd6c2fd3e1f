//! Generated launchers take the pointers and streams of other HIP bindings, here cubecl-hip-sys.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::ptr::null_mut;

use cubecl_hip_sys as hip;

fn main() -> Result<(), kernels::LaunchError> {
    let mut values = [1.0f32, 2.0, 3.0, 10.0, 20.0, 30.0];
    let (mut buffer, mut stream, bytes) = (null_mut(), null_mut(), size_of_val(&values));
    let check = |code: hip::hipError_t| assert_eq!(code, hip::HIP_SUCCESS);
    // SAFETY: the buffer holds the three values of `x` and then those of `y`, and the stream is
    // waited for.
    unsafe {
        check(hip::hipMalloc(&mut buffer, bytes));
        check(hip::hipStreamCreate(&mut stream));
        check(hip::hipMemcpy(
            buffer,
            values.as_ptr().cast(),
            bytes,
            hip::hipMemcpyKind_hipMemcpyHostToDevice,
        ));

        let x: *mut f32 = buffer.cast();
        kernels::saxpy(
            kernels::Launch::new(1, 64).stream(stream),
            2.0,
            x,
            x.add(3),
            3,
        )?;

        check(hip::hipStreamSynchronize(stream));
        check(hip::hipMemcpy(
            values.as_mut_ptr().cast(),
            buffer,
            bytes,
            hip::hipMemcpyKind_hipMemcpyDeviceToHost,
        ));
        check(hip::hipStreamDestroy(stream));
        check(hip::hipFree(buffer));
    }
    println!("{:?}", &values[3..]);
    Ok(())
}
