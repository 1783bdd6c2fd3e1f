//! The files by which a machine's kernel driver shows its GPUs. The stand-in serves them in place
//! of `/dev` and `/sys`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::built;

const TOPOLOGY: &str = "sys/class/kfd/kfd/topology";
const FIRST_RENDER_NODE: usize = 128;

const CPU_PROPERTIES: &str =
    "cpu_cores_count 1, simd_count 0, caches_count 0, gfx_target_version 0";
const GPU_PROPERTIES: &str = "cpu_cores_count 0, simd_count 16, caches_count 2, max_waves_per_simd 8, \
    lds_size_in_kb 64, wave_front_size 64, array_count 1, simd_arrays_per_engine 1, \
    cu_per_simd_array 4, simd_per_cu 4, max_slots_scratch_cu 32, vendor_id 4098, device_id 1, \
    num_sdma_engines 0, num_cp_queues 24, max_engine_clk_fcompute 1700, fw_version 100, \
    capability 8192, num_xcc 1, io_links_count 1";

pub struct Machine {
    pub dir: PathBuf,
}

impl Machine {
    /// Node 0 is the CPU, and each of `processors` is a node after it.
    pub fn new(dir: &Path, processors: &[&str]) -> Self {
        let machine = Self {
            dir: dir.to_owned(),
        };
        machine.write("dev/kfd", "");
        machine.write(&format!("{TOPOLOGY}/generation_id"), "1");
        let platform = "platform_oem 0, platform_id 0, platform_rev 0";
        machine.write(&format!("{TOPOLOGY}/system_properties"), platform);
        let links = processors.len();
        machine.add_node(0, 0, &format!("{CPU_PROPERTIES}, io_links_count {links}"));
        for (index, processor) in processors.iter().enumerate() {
            machine.add_gpu(index, processor);
        }
        machine
    }

    pub fn library() -> PathBuf {
        built().join("libhip_stand_in.so")
    }

    /// Has the command, and all that it starts, run on this machine.
    pub fn host<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.describe_to(command.env("LD_PRELOAD", Self::library()))
    }

    pub(crate) fn describe_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("STAND_IN_MACHINE", &self.dir);
        // Copies then run as kernels, and each allocation is a block with bounds of its own.
        command.envs([
            ("HSA_ENABLE_SDMA", "0"),
            ("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1"),
        ])
    }

    /// A comma in `text` starts a line.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace(", ", "\n") + "\n").unwrap();
    }

    fn write_in_node(&self, node: usize, path: &str, text: &str) {
        self.write(&format!("{TOPOLOGY}/nodes/{node}/{path}"), text);
    }

    fn add_node(&self, node: usize, gpu_id: usize, properties: &str) {
        self.write_in_node(node, "gpu_id", &gpu_id.to_string());
        self.write_in_node(
            node,
            "properties",
            &format!("mem_banks_count 1, {properties}"),
        );
        // The host can reach all of a GPU's memory.
        let heap = usize::from(gpu_id != 0);
        let bank = format!(
            "heap_type {heap}, size_in_bytes 8589934592, flags 0, width 64, mem_clk_max 1000"
        );
        self.write_in_node(node, "mem_banks/0/properties", &bank);
    }

    fn add_gpu(&self, index: usize, processor: &str) {
        let (node, render_node) = (index + 1, FIRST_RENDER_NODE + index);
        let properties = format!(
            "{GPU_PROPERTIES}, gfx_target_version {}, drm_render_minor {render_node}, location_id {}",
            target_version(processor),
            node << 8
        );
        self.add_node(node, 1000 + node, &properties);
        self.write_in_node(node, "name", processor);
        self.write(&format!("dev/dri/renderD{render_node}"), "");
        for level in [1, 2] {
            let cache = format!("level {level}, size 16, cache_line_size 64, type 9");
            self.write_in_node(node, &format!("caches/{}/properties", level - 1), &cache);
        }
        for (from, to, link) in [(0, node, index), (node, 0, 0)] {
            let text = format!("type 2, node_from {from}, node_to {to}, weight 20, flags 1");
            self.write_in_node(from, &format!("io_links/{link}/properties"), &text);
        }
    }
}

/// 90010 for gfx90a.
fn target_version(processor: &str) -> u32 {
    let digits = &processor["gfx".len()..];
    let (major, rest) = digits.split_at(digits.len() - 2);
    let rest = u32::from_str_radix(rest, 16).unwrap();
    major.parse::<u32>().unwrap() * 10000 + rest / 16 * 100 + rest % 16
}
