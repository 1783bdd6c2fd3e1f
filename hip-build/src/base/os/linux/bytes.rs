//! Reads and searches large files through the C library.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// A whole file, mapped for reading.
pub struct Mapping {
    address: usize,
    size: usize,
}

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        let size = file.metadata()?.len() as usize;
        // SAFETY: the kernel chooses the address, and the descriptor is open.
        let address = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                // The kernel refuses to map an empty range.
                size.max(1),
                libc::PROT_READ,
                libc::MAP_PRIVATE,
                file.as_raw_fd(),
                0,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            address: address as usize,
            size,
        })
    }
}

impl std::ops::Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is mapped until `drop`, and hip-build never writes to a file in place.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `of` mapped, and nothing borrows it any more.
        unsafe { libc::munmap(self.address as *mut libc::c_void, self.size.max(1)) };
    }
}

/// The offset at which `needle` first occurs. Build scripts run unoptimised, so the C library's
/// search is a hundred times faster than a loop here.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: each pointer is passed with the length of its slice.
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    if found.is_null() {
        None
    } else {
        Some(found as usize - haystack.as_ptr() as usize)
    }
}
