//! Names the machine's own GPUs.

use camino::Utf8Path;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::os::{self, GfxVersion};

/// Where the system lists its GPUs.
pub const TOPOLOGY: &str = os::GPU_TOPOLOGY;
/// Makes the HIP runtime treat every GPU as the given version.
const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The processor of each kind of GPU, as the HIP runtime will see it. The list is sorted.
pub fn detect(env: &Env, topology: &Utf8Path) -> Result<Vec<String>> {
    let versions = match env.get(OVERRIDE_VARIABLE)? {
        Some(text) => vec![parse_override(&text)?],
        None => os::gfx_versions(topology),
    };
    let mut processors: Vec<String> = versions.iter().map(processor_name).collect();
    processors.sort();
    processors.dedup();
    Ok(processors)
}

fn parse_override(text: &str) -> Result<GfxVersion> {
    let parts: Vec<_> = text.trim().split('.').map(str::parse).collect();
    let [Ok(major), Ok(minor), Ok(stepping)] = parts[..] else {
        return Err(Error::new(format!("{OVERRIDE_VARIABLE} is `{text}`"))
            .help("write three numbers, such as 10.3.0"));
    };
    Ok(GfxVersion {
        major,
        minor,
        stepping,
    })
}

fn processor_name(version: &GfxVersion) -> String {
    format!(
        "gfx{}{:x}{:x}",
        version.major, version.minor, version.stepping
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fsutil;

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
