//! Device functions that other crates' kernels can call.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
