//! Device memory. Any HIP bindings crate can take this file's place.

use std::ffi::c_void;
use std::{fmt, ptr};

const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;

unsafe extern "C" {
    fn hipMalloc(address: *mut *mut c_void, bytes: usize) -> i32;
    fn hipMemcpy(to: *mut c_void, from: *const c_void, bytes: usize, kind: i32) -> i32;
    fn hipFree(address: *mut c_void) -> i32;
}

#[derive(Debug)]
pub struct Error(i32);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HIP error {}", self.0)
    }
}

impl std::error::Error for Error {}

fn check(code: i32) -> Result<(), Error> {
    match code {
        0 => Ok(()),
        _ => Err(Error(code)),
    }
}

/// Returns true, and prints a message, if there is no GPU.
pub fn is_missing() -> bool {
    // These are `hipErrorNoDevice` and `hipErrorInvalidDevice`.
    let is_missing = matches!(Buffer::new(&[0u8]), Err(Error(100 | 101)));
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
        // SAFETY: the pointer is to a live local.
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
