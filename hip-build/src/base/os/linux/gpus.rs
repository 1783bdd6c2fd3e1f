//! The machine's AMD GPUs, as the kernel's KFD driver lists them.

use camino::Utf8Path;

use crate::base::os::types::{GfxVersion, GpuNode};

/// Holds a folder, called a node, for each CPU and GPU.
pub const GPU_TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";
/// What WSL2 has in place of that driver.
pub const WSL_DEVICE: &str = "/dev/dxg";

/// The GPUs in `topology`, in the runtime's order. A node that cannot be read is skipped: it is a
/// GPU that this container may not use.
pub fn gpu_nodes(topology: &Utf8Path) -> Vec<GpuNode> {
    let Ok(nodes) = topology.read_dir_utf8() else {
        return Vec::new();
    };
    let mut gpus: Vec<GpuNode> = nodes.flatten().filter_map(|it| read(it.path())).collect();
    gpus.sort_by_key(|gpu| gpu.number);
    gpus
}

fn read(node: &Utf8Path) -> Option<GpuNode> {
    let properties = std::fs::read_to_string(node.join("properties")).ok()?;
    let property = |name: &str| -> Option<u64> {
        let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(key, _)| *key == name)?.1.trim().parse().ok()
    };
    // Each part has two decimal digits, so 90010 is 9.0.10. A CPU has 0.
    let version = u32::try_from(property("gfx_target_version")?).ok()?;
    if version == 0 {
        return None;
    }
    Some(GpuNode {
        number: node.file_name()?.parse().ok()?,
        version: GfxVersion {
            major: version / 10000,
            minor: version / 100 % 100,
            stepping: version % 100,
        },
        unique_id: property("unique_id").unwrap_or(0),
        render_minor: property("drm_render_minor"),
    })
}
