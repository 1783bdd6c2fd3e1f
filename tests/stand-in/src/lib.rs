//! Stands in for AMD GPUs and their kernel driver through `LD_PRELOAD`, so that tests can assert on
//! what a kernel computes.
//!
//! AMD's own runtime does the rest: it registers kernels, chooses and loads code objects, lays out
//! arguments and writes packets to a queue. Each dispatch is then interpreted, the runtime's own
//! copies included. The interpreter knows the 64-lane gfx90a and gfx942, and only the instructions
//! that the tests need. Anything else aborts the program, as does an access outside device memory.
//!
//! `STAND_IN_MACHINE` is a folder whose `dev` and `sys` take the place of the driver's files.

mod driver;
mod gpu;
mod memory;
mod symbols;
