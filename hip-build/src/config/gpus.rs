//! The machine's own GPUs, from the kernel driver's topology.

use camino::Utf8Path;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

/// A folder for each CPU and GPU.
pub const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The processor of each kind of GPU, as the runtime will see it.
pub fn detect(env: &Env, topology: &Utf8Path) -> Result<Vec<String>> {
    let forced = env.get("HSA_OVERRIDE_GFX_VERSION")?;
    if let Some(version) = forced {
        let parts: Option<Vec<u32>> = version
            .trim()
            .split('.')
            .map(|part| part.parse().ok())
            .collect();
        return match parts.as_deref() {
            Some(&[major, minor, stepping]) => Ok(vec![processor(major, minor, stepping)]),
            _ => Err(
                Error::new(format!("HSA_OVERRIDE_GFX_VERSION is `{version}`"))
                    .help("write three numbers, such as 10.3.0"),
            ),
        };
    }
    // A node that cannot be read is a GPU that this container may not use.
    let mut found: Vec<String> = fsutil::children(topology)
        .iter()
        .filter_map(|node| node_processor(node))
        .collect();
    found.sort();
    found.dedup();
    Ok(found)
}

fn node_processor(node: &Utf8Path) -> Option<String> {
    let properties = std::fs::read_to_string(node.join("properties")).ok()?;
    let version: u32 = properties
        .lines()
        .find_map(|line| line.strip_prefix("gfx_target_version "))?
        .trim()
        .parse()
        .ok()?;
    (version != 0).then(|| processor(version / 10000, version / 100 % 100, version % 100))
}

fn processor(major: u32, minor: u32, stepping: u32) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_gpu_is_found_past_cpus_and_unreadable_nodes() {
        let dir = tempfile::tempdir().unwrap();
        let nodes = Utf8Path::from_path(dir.path()).unwrap();
        for (node, version) in [
            ("0", 0),
            ("1", 100306),
            ("3", 90010),
            ("4", 90010),
            ("5", 110000),
        ] {
            let properties = format!("simd_count 4\ngfx_target_version {version}\n");
            fsutil::write(&nodes.join(node).join("properties"), properties.as_bytes()).unwrap();
        }
        fsutil::create_dir(&nodes.join("2/properties")).unwrap();
        let with_override = |value| {
            detect(
                &Env::from_pairs([("HSA_OVERRIDE_GFX_VERSION", value)]),
                nodes,
            )
        };
        assert_eq!(with_override("").unwrap(), ["gfx1036", "gfx1100", "gfx90a"]);
        assert_eq!(with_override("9.0.10").unwrap(), ["gfx90a"]);
        assert!(with_override("gfx90a").is_err());
    }
}
