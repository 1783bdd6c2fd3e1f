//! Serves the packets that the runtime writes to a queue, on a thread for each queue.

use std::cell::LazyCell;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::gpu::disassembler::Disassembler;
use crate::gpu::launch;

/// The kinds of packet.
const VENDOR: u8 = 0;
const EMPTY: u8 = 1;
const DISPATCH: u8 = 2;
const WAIT_FOR_ALL: u8 = 3;
/// The kinds of AMD's vendor packet.
const CACHE_COMMANDS: u8 = 1;
const WAIT_FOR_VALUE: u8 = 2;

const POLL: Duration = Duration::from_micros(200);

/// Addresses in memory that the runtime keeps until it destroys the queue.
pub struct Ring {
    pub start: usize,
    pub bytes: usize,
    pub read_index: usize,
    pub write_index: usize,
}

#[repr(C)]
struct Packet {
    header: AtomicU16,
    vendor_kind: u8,
    body: [usize; 6],
    completion: usize,
}

struct Server {
    is_stopped: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

/// By the queue's ID.
static SERVERS: Mutex<Vec<Option<Server>>> = Mutex::new(Vec::new());

/// Returns the queue's ID.
pub fn start(ring: Ring, processor: &'static str) -> u32 {
    let is_stopped = Arc::new(AtomicBool::new(false));
    let queue = Queue {
        ring,
        is_stopped: is_stopped.clone(),
    };
    let thread = thread::spawn(move || {
        // The program would wait for ever on a queue that has failed.
        if std::panic::catch_unwind(|| queue.serve(processor)).is_err() {
            std::process::abort();
        }
    });
    let mut servers = SERVERS.lock().unwrap();
    servers.push(Some(Server { is_stopped, thread }));
    servers.len() as u32 - 1
}

pub fn stop(id: u32) {
    let server = SERVERS.lock().unwrap()[id as usize].take().unwrap();
    server.is_stopped.store(true, Release);
    server.thread.join().unwrap();
}

/// Something that the runtime shares with the GPU.
fn shared<T>(address: usize) -> &'static T {
    // SAFETY: the runtime wrote the address, and keeps what is there while a packet may use it.
    unsafe { &*(address as *const T) }
}

/// The value of an `amd_signal_t`, which follows its kind. Zero stands for no signal.
fn signal(address: usize) -> Option<&'static AtomicI64> {
    (address != 0).then(|| shared(address + 8))
}

struct Queue {
    ring: Ring,
    is_stopped: Arc<AtomicBool>,
}

impl Queue {
    fn serve(&self, processor: &str) {
        let disassembler = LazyCell::new(|| Disassembler::new(processor));
        let read_index: &AtomicUsize = shared(self.ring.read_index);
        let write_index: &AtomicUsize = shared(self.ring.write_index);
        for index in read_index.load(Acquire).. {
            let address = self.ring.start + index * size_of::<Packet>() % self.ring.bytes;
            let header: &AtomicU16 = shared(address);
            let kind = || header.load(Acquire) as u8;
            if !self.wait_until(|| index < write_index.load(Acquire) && kind() != EMPTY) {
                return;
            }
            let packet: &Packet = shared(address);
            match (kind(), packet.vendor_kind) {
                (DISPATCH, _) => launch::run(shared(address), &disassembler),
                (WAIT_FOR_ALL, _) => self.wait_for_all(&packet.body[..5]),
                (VENDOR, WAIT_FOR_VALUE) => self.wait_for_value(packet.body),
                (VENDOR, CACHE_COMMANDS) => {}
                other => panic!("the stand-in does not know a packet of the kind {other:?}"),
            }
            let completion = signal(packet.completion);
            packet.header.store(EMPTY.into(), Release);
            read_index.store(index + 1, Release);
            if let Some(value) = completion {
                value.fetch_sub(1, Release);
            }
        }
    }

    /// Returns false if the queue was stopped first.
    fn wait_until(&self, condition: impl Fn() -> bool) -> bool {
        while !condition() {
            if self.is_stopped.load(Acquire) {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }

    fn wait_for_all(&self, signals: &[usize]) {
        for value in signals.iter().filter_map(|&address| signal(address)) {
            self.wait_until(|| value.load(Acquire) == 0);
        }
    }

    fn wait_for_value(&self, [address, wanted, mask, condition, ..]: [usize; 6]) {
        let Some(value) = signal(address) else { return };
        self.wait_until(|| {
            let order = (value.load(Acquire) & mask as i64).cmp(&(wanted as i64));
            // In the order of `hsa_signal_condition_t`.
            [order.is_eq(), order.is_ne(), order.is_lt(), order.is_ge()][condition & 3]
        });
    }
}
