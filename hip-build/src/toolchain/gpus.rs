//! Names the machine's own GPUs, as the HIP runtime will see them.

use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use super::find::Finder;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::base::os::{self, GfxVersion, GpuNode};
use crate::config::archs::LocalGpus;
use crate::config::target_id::{TargetId, is_processor_name};

/// Makes the runtime treat every GPU as the given version, or with `_N` that of node N.
const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
/// The first of each list that is set picks GPUs among those that the list before has left.
pub const VISIBILITY_VARIABLES: [&[&str]; 2] = [
    &["ROCR_VISIBLE_DEVICES"],
    &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
];
/// Programs that ask the runtime, and print each GPU's processor at the end of a line.
const LISTING_TOOLS: [&str; 3] = ["rocminfo", "offload-arch", "amdgpu-arch"];
/// Before ROCm 7.13, the runtime looks for WSL2's GPUs only with this.
pub const WSL_VARIABLE: &str = "HSA_ENABLE_DXG_DETECTION";

#[derive(Clone)]
struct Gpu {
    /// Its number for `ROCR_VISIBLE_DEVICES`.
    index: usize,
    processor: String,
    /// Empty if it has none.
    uuid: String,
}

pub fn local(env: &Env) -> Result<LocalGpus> {
    let gpus = visible(env, &os::gpu_nodes(os::GPU_TOPOLOGY.as_ref()))?;
    let mut local = LocalGpus {
        processors: gpus.into_iter().map(|gpu| gpu.processor).collect(),
        why_none: None,
    };
    if local.processors.is_empty() && Utf8Path::new(os::WSL_DEVICE).exists() {
        local = ask_tools(env);
    } else if local.processors.is_empty() {
        local.why_none = overriding(env, OVERRIDE_VARIABLE)?.map(|version| {
            let arch = processor_name(&version);
            format!(
                "{OVERRIDE_VARIABLE} only renames a GPU that is there: set HIP_OFFLOAD_ARCH={arch}"
            )
        });
    }
    local.processors.sort();
    local.processors.dedup();
    Ok(local)
}

/// A warning if some of the machine's GPUs get code and others none. The runtime stops at the first
/// that has none, and HIP 5 ends the program.
pub fn partly_covered(env: &Env, archs: &[TargetId]) -> Option<String> {
    let nodes = os::gpu_nodes(os::GPU_TOPOLOGY.as_ref());
    if nodes.len() < 2 {
        return None;
    }
    let is_covered = |gpu: &Gpu| archs.iter().any(|arch| arch.serves(&gpu.processor));
    let gpus = visible(env, &nodes).ok()?;
    let (covered, others): (Vec<Gpu>, Vec<Gpu>) = gpus.into_iter().partition(is_covered);
    let other = &others.first().filter(|_| !covered.is_empty())?.processor;
    let indices: Vec<String> = covered.iter().map(|gpu| gpu.index.to_string()).collect();
    Some(format!(
        "no code is built for this machine's {other}, which can keep the HIP runtime from using \
         the other GPUs: build for it too, or hide it with ROCR_VISIBLE_DEVICES={}",
        indices.join(",")
    ))
}

/// If variables hide every GPU, as on a cluster's login node, all count.
fn visible(env: &Env, nodes: &[GpuNode]) -> Result<Vec<Gpu>> {
    let mut all = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let own = overriding(env, &format!("{OVERRIDE_VARIABLE}_{}", node.number))?;
        let version = own.or(overriding(env, OVERRIDE_VARIABLE)?);
        all.push(Gpu {
            index,
            processor: processor_name(&version.unwrap_or(node.version)),
            uuid: match node.unique_id {
                0 => String::new(),
                id => format!("gpu-{id:016x}"),
            },
        });
    }
    // Schedulers change these variables for each job. Unread, they cannot rerun a build script.
    if all.iter().all(|gpu| gpu.processor == all[0].processor) {
        return Ok(all);
    }
    let mut gpus = all.clone();
    for variables in VISIBILITY_VARIABLES {
        let mut list = None;
        for variable in variables {
            list = list.or(env.get(variable)?);
        }
        if let Some(list) = list {
            // The runtime ignores all that follows an entry that names no GPU.
            let named = list.split(',').map_while(|entry| pick(&gpus, entry));
            gpus = named.cloned().collect();
        }
    }
    Ok(if gpus.is_empty() { all } else { gpus })
}

/// `entry` is an index, or the start of a UUID.
fn pick<'a>(gpus: &'a [Gpu], entry: &str) -> Option<&'a Gpu> {
    let entry = entry.trim().to_ascii_lowercase();
    if entry.starts_with("gpu-") {
        return gpus.iter().find(|gpu| gpu.uuid.starts_with(&entry));
    }
    gpus.get(entry.parse::<usize>().ok()?)
}

fn overriding(env: &Env, variable: &str) -> Result<Option<GfxVersion>> {
    let Some(text) = env.get(variable)? else {
        return Ok(None);
    };
    let parts: Vec<_> = text.trim().split('.').map(str::parse).collect();
    let [Ok(major), Ok(minor), Ok(stepping)] = parts[..] else {
        let error = Error::new(format!("{variable} is `{text}`"));
        return Err(error.help("write three numbers, such as 10.3.0"));
    };
    Ok(Some(GfxVersion {
        major,
        minor,
        stepping,
    }))
}

fn processor_name(version: &GfxVersion) -> String {
    format!(
        "gfx{}{:x}{:x}",
        version.major, version.minor, version.stepping
    )
}

/// WSL2 lists no GPUs in files, so only the runtime knows them.
fn ask_tools(env: &Env) -> LocalGpus {
    let mut tools: Vec<Utf8PathBuf> = Vec::new();
    if let Ok(toolchain) = Finder::new(env, None).toolchain(std::env::consts::ARCH) {
        let compiler = fsutil::canonical(&toolchain.compiler);
        for name in LISTING_TOOLS {
            let beside_compiler = compiler.with_file_name(name);
            tools.extend([toolchain.root.join("bin").join(name), beside_compiler]);
        }
    }
    tools.extend(LISTING_TOOLS.iter().filter_map(|it| env.find_program(it)));
    let mut answers = tools.iter().map(|tool| listed_by(tool));
    let processors = answers.find(|names| !names.is_empty()).unwrap_or_default();
    let why_none = processors.is_empty().then(|| {
        format!(
            "this is WSL2, and none of {} shows a GPU: install AMD's Windows driver and ROCm for \
             WSL, or name the arch",
            LISTING_TOOLS.join(", ")
        )
    });
    LocalGpus {
        processors,
        why_none,
    }
}

fn listed_by(tool: &Utf8Path) -> Vec<String> {
    let mut command = Command::new(tool);
    match command.env(WSL_VARIABLE, "1").stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            processors_in(&String::from_utf8_lossy(&output.stdout))
        }
        _ => Vec::new(),
    }
}

/// A line is a target ID, perhaps after `Name:`. Other vendors' GPUs and CPUs are listed too.
fn processors_in(listing: &str) -> Vec<String> {
    let ids = listing
        .lines()
        .map(|line| line.trim().trim_start_matches("Name:").trim());
    let names = ids.filter_map(|id| id.split(':').next());
    let processors = names.filter(|name| is_processor_name(name) && !name.contains('-'));
    processors.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    fn seen(variables: &[(&str, &str)]) -> Result<String> {
        let nodes = folder_with(&[]);
        for (node, version) in [(0, 0), (1, 100306), (3, 90010), (10, 110000)] {
            let properties = format!("unique_id {node}\ngfx_target_version {version}\n");
            let path = nodes.join(format!("{node}/properties"));
            fsutil::write(&path, properties.as_bytes()).unwrap();
        }
        fsutil::create_dir(&nodes.join("2/properties")).unwrap();
        let env = Env::from_pairs(variables.iter().copied());
        let gpus = visible(&env, &os::gpu_nodes(&nodes))?.into_iter();
        Ok(gpus.map(|gpu| gpu.processor).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn gpus_are_found_in_order_past_cpus_and_unreadable_nodes() {
        assert_eq!(seen(&[]).unwrap(), "gfx1036 gfx90a gfx1100");
    }

    #[test]
    fn a_nodes_own_override_outranks_the_plain_one() {
        let both = [
            ("HSA_OVERRIDE_GFX_VERSION", "9.4.2"),
            ("HSA_OVERRIDE_GFX_VERSION_3", "9.0.8"),
        ];
        assert_eq!(seen(&both).unwrap(), "gfx942 gfx908 gfx942");
        assert!(seen(&[("HSA_OVERRIDE_GFX_VERSION", "gfx90a")]).is_err());
    }

    #[test]
    fn hidden_gpus_do_not_count_unless_all_are_hidden() {
        let rocr = |list| seen(&[("ROCR_VISIBLE_DEVICES", list)]).unwrap();
        assert_eq!(rocr("2, 1,7,0"), "gfx1100 gfx90a");
        assert_eq!(rocr("GPU-000000000000000A"), "gfx1100");
        assert_eq!(rocr("-1"), "gfx1036 gfx90a gfx1100");
        let layered = [
            ("ROCR_VISIBLE_DEVICES", "1,2"),
            ("HIP_VISIBLE_DEVICES", "1"),
            ("CUDA_VISIBLE_DEVICES", "0"),
        ];
        assert_eq!(seen(&layered).unwrap(), "gfx1100");
    }

    #[test]
    fn only_amd_processors_are_taken_from_a_listing() {
        let listing = "sm_89\r\ngfx90a:xnack-\r\n  Name:   AMD Ryzen 9\n  Name:   gfx1100   \n\
                       Name: amdgcn-amd-amdhsa--gfx11-generic\n";
        assert_eq!(processors_in(listing), ["gfx90a", "gfx1100"]);
    }
}
