//! The usual build script, for tests that need no cargo around it.

fn main() {
    hip_build::build();
}
