//! Puts ggml's sources in examples/ggml-sys.

fn main() {
    let example = hip_tests::ggml::example();
    hip_tests::ggml::copy_into(&example);
    println!("ggml is in {}", example.join("ggml").display());
}
