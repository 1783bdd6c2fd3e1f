//! Answers the requests of `linux/kfd_ioctl.h`. Each struct is the start of a request's argument.

use std::ffi::{c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use super::queue;
use super::topology::GPUS;
use crate::memory;
use crate::symbols::interpose;

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const CREATE_EVENT: u8 = 0x08;
const WAIT_EVENTS: u8 = 0x0c;
const GET_TILE_CONFIG: u8 = 0x12;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ALLOCATE_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;

/// Places in the device file.
const DOORBELLS: u64 = 1 << 32;
const FIRST_BLOCK: u64 = 2 << 32;
const PAGE: u64 = 4096;
const EVENT_SLOTS: u32 = 4096;
/// A block with this flag is the program's own memory, which the GPU sees at another address.
const USER_POINTER: u32 = 1 << 2;

#[repr(C)]
struct CreateQueue {
    ring: usize,
    write_index: usize,
    read_index: usize,
    doorbell_offset: u64,
    ring_bytes: u32,
    gpu_id: u32,
    kind_share_and_priority: [u32; 3],
    queue_id: u32,
}

#[repr(C)]
struct CreateEvent {
    page_offset: u64,
    trigger_kind_reset_and_node: [u32; 4],
    event_id: u32,
    slot: u32,
}

#[repr(C)]
struct WaitEvents {
    events: usize,
    count_all_and_timeout: [u32; 3],
    result: u32,
}

#[repr(C)]
struct TileConfig {
    tables: [usize; 2],
    table_lengths: [u32; 2],
    gpu_id: u32,
    address_config: u32,
}

#[repr(C)]
struct GetApertures {
    apertures: *mut Apertures,
    count: u32,
}

/// Each pair is a first and a last address.
#[repr(C)]
struct Apertures {
    shared: [u64; 2],
    scratch: [u64; 2],
    global: [u64; 2],
    gpu_id: u32,
}

#[repr(C)]
struct AllocateMemory {
    address: usize,
    size: usize,
    handle: u64,
    file_offset: u64,
    gpu_id: u32,
    flags: u32,
}

#[repr(C)]
struct MapMemory {
    handle: u64,
    gpu_ids: usize,
    gpu_count: u32,
    done_count: u32,
}

interpose! {
    fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
        let [number, kind, ..] = request.to_le_bytes();
        if kind != b'K' {
            return libc::syscall(libc::SYS_ioctl, file, request, argument) as c_int;
        }
        match number {
            GET_VERSION => *argument.cast() = [1u32, 11],
            CREATE_QUEUE => create_queue(&mut *argument.cast()),
            DESTROY_QUEUE => queue::stop(*argument.cast()),
            GET_CLOCK_COUNTERS => *argument.cast() = clock_counters(),
            CREATE_EVENT => create_event(&mut *argument.cast()),
            WAIT_EVENTS => wait_for_events(&mut *argument.cast()),
            GET_TILE_CONFIG => tile_config(&mut *argument.cast()),
            GET_PROCESS_APERTURES => apertures(&mut *argument.cast()),
            ALLOCATE_MEMORY => allocate(&mut *argument.cast()),
            FREE_MEMORY => memory::remove(*argument.cast()),
            MAP_MEMORY | UNMAP_MEMORY => map(&mut *argument.cast()),
            SET_XNACK_MODE => set_xnack(&mut *argument.cast()),
            AVAILABLE_MEMORY => *argument.cast() = 8u64 << 30,
            // The rest set up hardware, and answer nothing.
            _ => {}
        }
        0
    }
}

fn create_queue(request: &mut CreateQueue) {
    let gpu = GPUS.iter().find(|gpu| gpu.id == request.gpu_id).unwrap();
    let ring = queue::Ring {
        start: request.ring,
        bytes: request.ring_bytes as usize,
        read_index: request.read_index,
        write_index: request.write_index,
    };
    request.queue_id = queue::start(ring, &gpu.processor);
    request.doorbell_offset = DOORBELLS + 8 * u64::from(request.queue_id);
}

/// Those of the GPU, the CPU and the system, then the last one's frequency.
fn clock_counters() -> [u64; 4] {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    [now, now, now, 1_000_000_000]
}

fn create_event(request: &mut CreateEvent) {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    request.event_id = NEXT.fetch_add(1, Relaxed) % EVENT_SLOTS;
    request.slot = request.event_id;
}

/// The runtime looks at its signals after every wake-up, so events need no state.
fn wait_for_events(request: &mut WaitEvents) {
    std::thread::sleep(Duration::from_micros(500));
    request.result = 0;
}

fn tile_config(request: &mut TileConfig) {
    request.table_lengths = [0, 0];
    request.address_config = 0x2a11_4042;
}

fn apertures(request: &mut GetApertures) {
    let four_gibibytes = |start: u64| [start, start + u64::from(u32::MAX)];
    for (index, gpu) in GPUS.iter().take(request.count as usize).enumerate() {
        let apertures = Apertures {
            shared: four_gibibytes(1 << 48),
            scratch: four_gibibytes(2 << 48),
            global: [1 << 24, (1 << 47) - 1],
            gpu_id: gpu.id,
        };
        // SAFETY: the caller has room for `count` of them.
        unsafe { request.apertures.add(index).write(apertures) };
    }
    request.count = GPUS.len() as u32;
}

fn allocate(request: &mut AllocateMemory) {
    static END: AtomicU64 = AtomicU64::new(FIRST_BLOCK);
    let mut host_address = request.address;
    if request.flags & USER_POINTER != 0 {
        host_address = request.file_offset as usize;
    }
    request.handle = END.fetch_add((request.size as u64).next_multiple_of(PAGE), Relaxed);
    request.file_offset = request.handle;
    let block = memory::Block {
        range: request.address..request.address + request.size,
        host_address,
    };
    memory::add(request.handle, block);
}

fn map(request: &mut MapMemory) {
    request.done_count = request.gpu_count;
}

/// A negative number only asks. Any other is granted.
fn set_xnack(is_enabled: &mut i32) {
    *is_enabled = (*is_enabled).max(0);
    memory::PAGES_ON_DEMAND.fetch_or(*is_enabled > 0, Relaxed);
}
