//! The machine's CPUs, and which of them a thread may use.

/// The lines that say which model the first CPU is and what it can do.
pub fn cpu_description() -> Vec<String> {
    const KEYS: [&str; 4] = ["model", "flags", "Features", "CPU part"];
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    text.lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| KEYS.iter().any(|key| line.starts_with(key)))
        .map(str::to_owned)
        .collect()
}

/// The numbers of the CPUs that the calling thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: zeroes are a valid set, the size is the set's, and every index is in its range.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

/// Keeps the calling thread, and the children it starts, on some of the `allowed_cpus`.
pub fn confine_thread(cpus: &[usize]) {
    // SAFETY: as in `allowed_cpus`.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        for &cpu in cpus {
            libc::CPU_SET(cpu, &mut set);
        }
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}
