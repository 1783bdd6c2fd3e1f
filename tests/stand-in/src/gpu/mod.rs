//! Interprets the machine code of a dispatch.

mod decode;
pub mod disassembler;
pub mod launch;
mod scalar;
mod transfer;
mod vector;
mod wave;
