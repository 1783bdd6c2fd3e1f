//! The few calls that the runtime makes to libdrm, which would ask the real graphics driver.

use std::ffi::{c_char, c_int};

use super::files::open_device;
use crate::symbols::interpose;

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
struct GpuInfo {
    asic_and_revision: [u32; 2],
    external_revision: u32,
    family: u32,
    flags_clocks_and_engines: [u32; 14],
    counter_kilohertz: u32,
}

const VEGA_FAMILY: u32 = 141;

interpose! {
    fn drmOpenRender(_minor: c_int) -> c_int {
        open_device()
    }

    fn amdgpu_device_initialize(_file: c_int, major: *mut u32, minor: *mut u32, handle: *mut usize) -> c_int {
        (*major, *minor, *handle) = (3, 57, 1);
        0
    }

    fn amdgpu_device_deinitialize(_handle: usize) -> c_int {
        0
    }

    fn amdgpu_device_get_fd(_handle: usize) -> c_int {
        open_device()
    }

    fn amdgpu_get_marketing_name(_handle: usize) -> *const c_char {
        c"Stand-in GPU".as_ptr()
    }

    fn amdgpu_query_gpu_info(_handle: usize, info: *mut GpuInfo) -> c_int {
        *info = GpuInfo { family: VEGA_FAMILY, counter_kilohertz: 100_000, ..GpuInfo::default() };
        0
    }
}
