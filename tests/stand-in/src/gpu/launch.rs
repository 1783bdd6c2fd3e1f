//! Sets up a kernel's registers as the hardware does, and runs its workgroups one
//! after another.

use super::decode::{Code, EXEC};
use super::disassembler::Disassembler;
use super::wave::{GARBAGE, LANES, Wave};
use crate::memory;

/// `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
pub struct Dispatch {
    header_and_dimensions: [u16; 2],
    block: [u16; 3],
    reserved: u16,
    /// In threads, so the last block on an axis may be smaller.
    grid: [u32; 3],
    scratch_bytes: u32,
    /// Fixed and dynamic together.
    shared_bytes: u32,
    descriptor: usize,
    arguments: usize,
}

pub fn run(dispatch: &Dispatch, disassembler: &Disassembler) {
    let Dispatch {
        descriptor,
        arguments,
        grid,
        ..
    } = *dispatch;
    let packet = std::ptr::from_ref(dispatch) as usize;
    let [entry, resources, properties, preload] = [(16, 8), (52, 4), (56, 2), (58, 2)]
        .map(|(at, size)| memory::number(descriptor + at, size) as usize);
    assert!(
        properties >> 10 & 1 == 0,
        "the interpreter runs 64 lanes only"
    );

    // In the order of the descriptor's bits: scratch, packet, queue, arguments, dispatch ID, flat
    // scratch, scratch size.
    let offered = [
        (4, 0),
        (2, packet),
        (2, 0),
        (2, arguments),
        (2, 0),
        (2, 0),
        (1, 0),
    ];
    let mut scalars: Vec<u32> = Vec::new();
    for (_, (count, value)) in offered
        .into_iter()
        .enumerate()
        .filter(|(bit, _)| properties >> bit & 1 == 1)
    {
        scalars.extend(&[value as u32, (value >> 32) as u32, 0, 0][..count]);
    }
    let (preloaded, first_preloaded) = (preload & 127, preload >> 7);
    scalars.extend(
        (0..preloaded)
            .map(|word| memory::number(arguments + 4 * (first_preloaded + word), 4) as u32),
    );
    scalars.resize(resources >> 1 & 31, GARBAGE);
    // Firmware that preloads skips the code that stands in for it.
    let entry = descriptor.wrapping_add(entry) + if preloaded > 0 { 256 } else { 0 };

    let (block, mut code) = (dispatch.block.map(u32::from), Code::new(disassembler));
    for group in points([0, 1, 2].map(|axis| grid[axis].div_ceil(block[axis]))) {
        let size = [0, 1, 2].map(|axis| block[axis].min(grid[axis] - group[axis] * block[axis]));
        let threads: Vec<[u32; 3]> = points(size).collect();
        let ids = (0..3)
            .filter(|axis| resources >> (7 + axis) & 1 == 1)
            .map(|axis| group[axis]);
        let scalars: Vec<u32> = scalars.iter().copied().chain(ids).collect();
        let start = |threads: &[[u32; 3]]| {
            let mut wave = Wave::new(entry);
            wave.scalars[..scalars.len()].copy_from_slice(&scalars);
            for (lane, [x, y, z]) in threads.iter().enumerate() {
                wave.vectors[0][lane] = x | y << 10 | z << 20;
            }
            wave.set(EXEC, 0, u64::MAX >> (LANES - threads.len()));
            wave
        };
        let mut waves: Vec<Wave> = threads.chunks(LANES).map(start).collect();
        let mut shared = vec![GARBAGE as u8; dispatch.shared_bytes as usize];
        while !waves.is_empty() {
            waves
                .iter_mut()
                .for_each(|wave| wave.run(&mut code, &mut shared));
            waves.retain(|wave| !wave.has_ended);
        }
    }
}

fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..width * height * depth).map(move |index| {
        [
            index % width,
            index / width % height,
            index / width / height,
        ]
    })
}
