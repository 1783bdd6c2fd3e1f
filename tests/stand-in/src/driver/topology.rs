//! The pretended machine's GPUs.

use std::fs;
use std::sync::LazyLock;

use super::files;

pub struct Gpu {
    pub id: u32,
    /// Such as `gfx90a`.
    pub processor: String,
}

pub static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let nodes = files::machine() + "/sys/class/kfd/kfd/topology/nodes";
    // Node 0 is the CPU.
    let gpu = |node: u32| {
        let read = |file: &str| fs::read_to_string(format!("{nodes}/{node}/{file}")).ok();
        Some(Gpu {
            id: read("gpu_id")?.trim().parse().ok()?,
            processor: read("name")?.trim().to_owned(),
        })
    };
    (1..).map_while(gpu).collect()
});
