//! A dependent needs no build script, and nothing of hip-build.

fn main() -> Result<(), String> {
    let (input, mut output) = ([1, 2, 4, 8, 16], [0; 3]);
    // SAFETY: there are five values to read, and room for three.
    match unsafe { blur_sys::blur(input.as_ptr(), output.as_mut_ptr(), 5) } {
        0 => println!("{output:?}"),
        100 | 101 => return Err("the runtime found no AMD GPU".into()),
        code => return Err(format!("HIP error {code}, built for {}", blur_sys::ARCHS)),
    }
    Ok(())
}
