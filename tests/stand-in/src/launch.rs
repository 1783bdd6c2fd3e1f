//! Sets up a kernel's arguments and registers as the hardware does, and runs its workgroups one
//! after another.

use crate::decode::EXEC;
use crate::loader::Module;
use crate::memory::Memory;
use crate::wave::{GARBAGE, LANES, Wave};

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: usize,
}

/// `argument` gives the bytes of a parameter, from its index and size.
pub fn run(
    module: &Module,
    name: &str,
    shape: Shape,
    argument: &dyn Fn(usize, usize) -> Vec<u8>,
    memory: &mut Memory,
) {
    let descriptor = module.symbols[&format!("{name}.kd")].0;
    let [fixed_shared, entry, resources, properties, preload] =
        [(0, 4), (16, 8), (52, 4), (56, 2), (58, 2)]
            .map(|(at, size)| memory.number(descriptor + at, size) as usize);
    assert!(
        properties >> 10 & 1 == 0,
        "the stand-in runtime runs 64 lanes only"
    );
    let (arguments, packet) = (
        kernel_arguments(module, name, shape, argument, memory),
        dispatch_packet(shape, memory),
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
            .map(|word| memory.number(arguments + 4 * (first_preloaded + word), 4) as u32),
    );
    scalars.resize(resources >> 1 & 31, GARBAGE);
    // Firmware that preloads skips the code that stands in for it.
    let entry = descriptor.wrapping_add(entry) + if preloaded > 0 { 256 } else { 0 };

    let threads: Vec<[u32; 3]> = points(shape.block).collect();
    for group in points(shape.grid) {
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
        let mut shared = vec![GARBAGE as u8; fixed_shared + shape.shared];
        while !waves.is_empty() {
            waves
                .iter_mut()
                .for_each(|wave| wave.run(module, memory, &mut shared));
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

fn kernel_arguments(
    module: &Module,
    name: &str,
    shape: Shape,
    argument: &dyn Fn(usize, usize) -> Vec<u8>,
    memory: &mut Memory,
) -> usize {
    let kernel = &module.kernels[name];
    // Scalar loads may read past the last argument.
    let segment = memory.allocate(kernel[".kernarg_segment_size"].as_u64().unwrap() as usize + 64);
    for (index, entry) in kernel[".args"].as_array().into_iter().flatten().enumerate() {
        let [offset, size] = [".offset", ".size"].map(|key| entry[key].as_u64().unwrap() as usize);
        let Some(hidden) = entry[".value_kind"]
            .as_str()
            .unwrap()
            .strip_prefix("hidden_")
        else {
            memory.write(segment + offset, &argument(index, size));
            continue;
        };
        let axis = |prefix: &str| "xyz".find(hidden.strip_prefix(prefix)?);
        let value = match (axis("block_count_"), axis("group_size_"), hidden) {
            (Some(axis), ..) => shape.grid[axis].into(),
            (_, Some(axis), _) => shape.block[axis].into(),
            (.., "grid_dims") => 3,
            (.., "dynamic_lds_size") => shape.shared as u64,
            _ => 0,
        };
        memory.write(segment + offset, &value.to_le_bytes()[..size]);
    }
    segment
}

/// Code object version 4 reads the sizes from here.
fn dispatch_packet(shape: Shape, memory: &mut Memory) -> usize {
    let packet = memory.allocate(64);
    for axis in 0..3 {
        memory.write(
            packet + 4 + 2 * axis,
            &(shape.block[axis] as u16).to_le_bytes(),
        );
        memory.write(
            packet + 12 + 4 * axis,
            &(shape.grid[axis] * shape.block[axis]).to_le_bytes(),
        );
    }
    packet
}
