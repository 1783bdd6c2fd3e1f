//! Builds the HIP code that Cargo.toml describes.

fn main() {
    hip_build::build();
}
