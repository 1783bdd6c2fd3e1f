//! Stands in for `libamdhip64.so` through `LD_PRELOAD`, so that tests can assert on what a kernel
//! computes.
//!
//! It takes a program's real registration calls, finds the code object in its real bundle, and
//! interprets the machine code, which `llvm-objdump` decodes. It knows the 64-lane gfx90a and
//! gfx942, and only the instructions that the tests need. Anything else aborts the program, as does
//! an access outside device memory.
//!
//! `STAND_IN_ARCH` is the GPU it pretends to be, with its features. `STAND_IN_OBJDUMP` is the
//! decoder.

mod api;
pub mod bundle;
mod decode;
mod device;
mod launch;
mod loader;
mod memory;
mod scalar;
mod transfer;
mod vector;
mod wave;
