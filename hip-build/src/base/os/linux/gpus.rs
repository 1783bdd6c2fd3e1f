//! The machine's AMD GPUs, as the kernel's KFD driver lists them.

use camino::Utf8Path;

use crate::base::os::types::GfxVersion;

/// Holds a folder, called a node, for each CPU and GPU.
pub const GPU_TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The version of each GPU in `topology`, in no order. A node that cannot be read is skipped: it
/// is a GPU that this container may not use.
pub fn gfx_versions(topology: &Utf8Path) -> Vec<GfxVersion> {
    let Ok(nodes) = topology.read_dir_utf8() else {
        return Vec::new();
    };
    nodes
        .flatten()
        .filter_map(|node| version_of(node.path()))
        .collect()
}

fn version_of(node: &Utf8Path) -> Option<GfxVersion> {
    let properties = std::fs::read_to_string(node.join("properties")).ok()?;
    let text = properties
        .lines()
        .find_map(|line| line.strip_prefix("gfx_target_version "))?;
    // Each part has two decimal digits, so 90010 is 9.0.10. A CPU has 0.
    let number: u32 = text.trim().parse().ok()?;
    if number == 0 {
        return None;
    }
    Some(GfxVersion {
        major: number / 10000,
        minor: number / 100 % 100,
        stepping: number % 100,
    })
}
