//! Learns the exact size of each allocation, on its way from HIP to ROCr.

use std::ffi::c_int;

use crate::memory;
use crate::symbols::{call, interpose, loaded};

interpose! {
    fn hsa_amd_memory_pool_allocate(pool: u64, size: usize, flags: u32, address: *mut usize) -> c_int {
        let rocr = loaded(&[c"libhsa-runtime64.so.1"]);
        let status = call!(rocr, hsa_amd_memory_pool_allocate(pool, size, flags, address) -> c_int);
        if status == 0 {
            memory::shorten(*address, size);
        }
        status
    }
}
