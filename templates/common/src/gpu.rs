//! Device memory. Any HIP bindings crate can take this file's place.

use std::ffi::c_void;
use std::{fmt, fs, ptr};

const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;

unsafe extern "C" {
    fn hipGetDevice(device: *mut i32) -> i32;
    fn hipMalloc(address: *mut *mut c_void, bytes: usize) -> i32;
    fn hipMemcpy(to: *mut c_void, from: *const c_void, bytes: usize, kind: i32) -> i32;
    fn hipFree(address: *mut c_void) -> i32;
}

/// A `hipError_t`.
pub struct Error(i32);

impl Error {
    /// These are `hipErrorNoDevice` and `hipErrorInvalidDevice`.
    fn found_no_gpu(&self) -> bool {
        matches!(self.0, 100 | 101)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HIP error {}", self.0)?;
        if !self.found_no_gpu() {
            return Ok(());
        }
        if !is_installed() {
            return f.write_str(": this machine has no AMD GPU, so no kernel can run");
        }
        f.write_str(
            ": the runtime cannot use this machine's GPU. You may need the `render` group, or in \
             a container `--device /dev/kfd --device /dev/dri`. `cargo hip doctor` finds the cause",
        )
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

fn check(code: i32) -> Result<(), Error> {
    match code {
        0 => Ok(()),
        _ => Err(Error(code)),
    }
}

/// Whether the kernel's driver, or WSL2, shows a GPU. The runtime reports one that it cannot use
/// as if there were none.
fn is_installed() -> bool {
    let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes");
    let is_cpu = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties"));
        properties.is_ok_and(|text| text.contains("simd_count 0\n"))
    };
    fs::metadata("/dev/dxg").is_ok() || nodes.is_ok_and(|nodes| !nodes.flatten().all(is_cpu))
}

/// Returns true, and prints a message, if the machine has no GPU. A test must not pass on that.
pub fn is_missing() -> bool {
    let is_missing = Buffer::new(&[0u8]).is_err_and(|it| it.found_no_gpu()) && !is_installed();
    if is_missing {
        println!("No AMD GPU was found, so no kernel ran.");
    }
    is_missing
}

/// An array on the GPU.
pub struct Buffer<T> {
    address: *mut T,
    len: usize,
}

impl<T: Copy + Default> Buffer<T> {
    pub fn new(values: &[T]) -> Result<Self, Error> {
        let (mut start, len, bytes) = (ptr::null_mut(), values.len(), size_of_val(values));
        // With no GPU, HIP 5 can crash in `hipMalloc`. This call reports it instead.
        // SAFETY: the pointer is to a live local, here and in the next call.
        check(unsafe { hipGetDevice(&mut 0) })?;
        check(unsafe { hipMalloc(&mut start, bytes) })?;
        let address = start.cast();
        let buffer = Self { address, len };
        // SAFETY: both sides hold `bytes` bytes.
        check(unsafe { hipMemcpy(start, values.as_ptr().cast(), bytes, TO_DEVICE) })?;
        Ok(buffer)
    }

    pub fn address(&self) -> *mut T {
        self.address
    }

    /// Waits for the kernels that were launched before.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut values = vec![T::default(); self.len];
        let (to, bytes) = (values.as_mut_ptr().cast(), size_of_val(&values[..]));
        // SAFETY: both sides hold `bytes` bytes.
        check(unsafe { hipMemcpy(to, self.address.cast(), bytes, TO_HOST) })?;
        Ok(values)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: the address came from `hipMalloc`, and is not used again.
        unsafe { hipFree(self.address.cast()) };
    }
}
