//! How much memory is free, on the machine and within the limits of a container or a batch job.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};

/// Version 1 spells "no limit" as a number just under 2^63.
const NO_LIMIT_FROM: u64 = 1 << 62;

/// The names in one version of the cgroup file system.
struct CgroupVersion {
    mount: &'static str,
    limit_file: &'static str,
    usage_file: &'static str,
    /// The rows of `memory.stat` that count as used, but that the kernel frees on demand.
    reclaimable: &'static [&'static str],
}

const V1: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup/memory",
    limit_file: "memory.limit_in_bytes",
    usage_file: "memory.usage_in_bytes",
    reclaimable: &["total_active_file", "total_inactive_file"],
};

const V2: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup",
    limit_file: "memory.max",
    usage_file: "memory.current",
    reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// The bytes that are free right now, or `u64::MAX` if the system does not say.
pub fn available_memory() -> u64 {
    // This is called before every step, so the cgroups are looked for only once.
    static MEMORY: OnceLock<Memory> = OnceLock::new();
    MEMORY
        .get_or_init(|| Memory::find(Utf8Path::new("/")))
        .available()
}

struct Memory {
    meminfo: Utf8PathBuf,
    /// The cgroups that enclose this process and have a limit.
    cgroups: Vec<Cgroup>,
}

impl Memory {
    /// `root` holds `proc` and `sys`.
    fn find(root: &Utf8Path) -> Self {
        let mut cgroups = Vec::new();
        // Each line is `ID:CONTROLLERS:PATH`. Version 2 has one line, with no controllers.
        for line in read(&root.join("proc/self/cgroup")).lines() {
            let fields: Vec<&str> = line.splitn(3, ':').collect();
            let [_, controllers, path] = fields[..] else {
                continue;
            };
            let version = if controllers.is_empty() {
                &V2
            } else if controllers.split(',').any(|name| name == "memory") {
                &V1
            } else {
                continue;
            };
            // The last of these is the mount itself, which in a container is the container's.
            for ancestor in Utf8Path::new(path.trim_start_matches('/')).ancestors() {
                let dir = root.join(version.mount).join(ancestor);
                let cgroup = Cgroup { dir, version };
                if cgroup.limit().is_some() {
                    cgroups.push(cgroup);
                }
            }
        }
        Self {
            meminfo: root.join("proc/meminfo"),
            cgroups,
        }
    }

    fn available(&self) -> u64 {
        let mut least = match number_after("MemAvailable:", &read(&self.meminfo)) {
            Some(kibibytes) => kibibytes.saturating_mul(1024),
            None => u64::MAX,
        };
        for cgroup in &self.cgroups {
            if let Some(limit) = cgroup.limit() {
                least = least.min(limit.saturating_sub(cgroup.unreclaimable()));
            }
        }
        least
    }
}

struct Cgroup {
    dir: Utf8PathBuf,
    version: &'static CgroupVersion,
}

impl Cgroup {
    fn limit(&self) -> Option<u64> {
        self.number(self.version.limit_file)
            .filter(|&limit| limit < NO_LIMIT_FROM)
    }

    fn unreclaimable(&self) -> u64 {
        let mut bytes = self.number(self.version.usage_file).unwrap_or(0);
        let statistics = read(&self.dir.join("memory.stat"));
        for row in self.version.reclaimable {
            bytes = bytes.saturating_sub(number_after(row, &statistics).unwrap_or(0));
        }
        bytes
    }

    fn number(&self, file: &str) -> Option<u64> {
        read(&self.dir.join(file)).trim().parse().ok()
    }
}

fn read(path: &Utf8Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The number on the line whose first word is `name`.
fn number_after(name: &str, text: &str) -> Option<u64> {
    let rest = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMINFO: (&str, &str) = ("proc/meminfo", "MemFree:  1 kB\nMemAvailable:  10 kB\n");

    fn write(root: &Utf8Path, files: &[(&str, &str)]) {
        for (name, text) in files {
            let path = root.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
    }

    fn available(files: &[(&str, &str)]) -> u64 {
        let dir = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(dir.path()).unwrap();
        write(root, files);
        Memory::find(root).available()
    }

    #[test]
    fn without_a_limit_it_is_what_the_machine_has() {
        assert_eq!(available(&[]), u64::MAX);
        let files = [
            MEMINFO,
            ("proc/self/cgroup", "0::/\n"),
            ("sys/fs/cgroup/memory.max", "max\n"),
        ];
        assert_eq!(available(&files), 10 * 1024);
    }

    #[test]
    fn the_fullest_enclosing_cgroup_counts_and_its_file_cache_is_free() {
        let statistics = "anon 7000\ninactive_file 300\nactive_file 200\nslab_reclaimable 100\n";
        let files = [
            MEMINFO,
            ("proc/self/cgroup", "0::/pod/job\n"),
            ("sys/fs/cgroup/pod/job/memory.max", "4000\n"),
            ("sys/fs/cgroup/pod/job/memory.current", "1000\n"),
            ("sys/fs/cgroup/pod/memory.max", "8000\n"),
            ("sys/fs/cgroup/pod/memory.current", "7600\n"),
            ("sys/fs/cgroup/pod/memory.stat", statistics),
        ];
        assert_eq!(available(&files), 1000);
    }

    #[test]
    fn a_version_1_limit_is_found_by_the_memory_line() {
        let job = |file| format!("sys/fs/cgroup/memory/slurm/job_7/{file}");
        let membership = "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n0::/\n";
        let statistics = "inactive_file 1\ntotal_inactive_file 400\ntotal_active_file 100\n";
        let files = [
            MEMINFO,
            ("proc/self/cgroup", membership),
            (&job("step_0/memory.limit_in_bytes"), "9223372036854771712"),
            (&job("memory.limit_in_bytes"), "5000\n"),
            (&job("memory.usage_in_bytes"), "2000\n"),
            (&job("memory.stat"), statistics),
            ("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n"),
        ];
        assert_eq!(available(&files), 3500);
    }

    #[test]
    fn usage_is_read_anew_in_a_container_that_sees_only_its_own_cgroup() {
        let dir = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(dir.path()).unwrap();
        let files = [
            ("proc/self/cgroup", "4:memory:/docker/abc\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
        ];
        write(root, &files);
        let memory = Memory::find(root);
        for (usage, free) in [("1000", 4000), ("6000", 0)] {
            write(
                root,
                &[("sys/fs/cgroup/memory/memory.usage_in_bytes", usage)],
            );
            assert_eq!(memory.available(), free);
        }
    }
}
