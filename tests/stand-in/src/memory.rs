//! Device memory, which is host memory that the runtime has given to the driver.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Block {
    /// As the GPU sees it.
    pub range: Range<usize>,
    pub host_address: usize,
}

/// With XNACK, a GPU reaches all of the program's memory.
pub static PAGES_ON_DEMAND: AtomicBool = AtomicBool::new(false);

/// By handle.
static BLOCKS: Mutex<BTreeMap<u64, Block>> = Mutex::new(BTreeMap::new());

pub fn add(handle: u64, block: Block) {
    BLOCKS.lock().unwrap().insert(handle, block);
}

pub fn remove(handle: u64) {
    BLOCKS.lock().unwrap().remove(&handle);
}

/// The driver hears only of whole pages. This cuts a block to the size that was asked for.
pub fn shorten(start: usize, size: usize) {
    for Block { range, .. } in BLOCKS.lock().unwrap().values_mut() {
        if range.start == start {
            range.end = range.end.min(start + size);
        }
    }
}

fn on_host(address: usize, size: usize) -> *mut u8 {
    let holds = |block: &&Block| {
        block.range.start <= address && size <= block.range.end.saturating_sub(address)
    };
    let translate = |block: &Block| block.host_address + (address - block.range.start);
    // As under a driver with shared virtual memory, a block also has its host address.
    let holds_on_host = |block: &Block| {
        let end = block.host_address + block.range.len();
        block.host_address <= address && size <= end.saturating_sub(address)
    };
    let blocks = BLOCKS.lock().unwrap();
    let is_as_on_host = || PAGES_ON_DEMAND.load(Relaxed) || blocks.values().any(holds_on_host);
    let found = blocks.values().find(holds).map(translate);
    let found = found.or_else(|| is_as_on_host().then_some(address));
    found.unwrap_or_else(|| panic!("{size} bytes at {address:#x} are not device memory")) as *mut u8
}

pub fn read(address: usize, size: usize) -> Vec<u8> {
    // SAFETY: the runtime keeps a block mapped until it tells the driver.
    unsafe { std::slice::from_raw_parts(on_host(address, size), size) }.to_vec()
}

pub fn write(address: usize, bytes: &[u8]) {
    // SAFETY: as in `read`.
    unsafe { std::ptr::copy(bytes.as_ptr(), on_host(address, bytes.len()), bytes.len()) };
}

pub fn number(address: usize, size: usize) -> u64 {
    little_endian(&read(address, size))
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}
