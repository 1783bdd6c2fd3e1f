//! Device memory, which is host memory whose bounds are known.

use std::alloc::{Layout, alloc_zeroed};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Memory {
    sizes: BTreeMap<usize, usize>,
}

impl Memory {
    pub fn allocate(&mut self, size: usize) -> usize {
        // SAFETY: the size is not zero.
        let address =
            unsafe { alloc_zeroed(Layout::from_size_align(size.max(1), 4096).unwrap()) } as usize;
        self.sizes.insert(address, size);
        address
    }

    /// The memory is leaked, so that no later allocation hides a use of it.
    pub fn free(&mut self, address: usize) {
        self.sizes.remove(&address);
    }

    pub fn bytes(&mut self, address: usize, size: usize) -> &mut [u8] {
        let block = self.sizes.range(..=address).next_back();
        assert!(
            block.is_some_and(|(start, length)| address + size <= start + length),
            "{size} bytes at {address:#x} are not device memory"
        );
        // SAFETY: the range lies in a block from `allocate`, which is never given back.
        unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) }
    }

    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        self.bytes(address, bytes.len()).copy_from_slice(bytes);
    }

    pub fn number(&mut self, address: usize, size: usize) -> u64 {
        little_endian(self.bytes(address, size))
    }
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}
