//! What every system's functions return.

/// What a process used, with the children that it waited for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In bytes.
    pub peak_memory: u64,
    pub cpu_millis: u64,
}

/// What `stat` says about a file. Stamps are compared for equality, so a clock that went back still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    /// In nanoseconds, as is `changed`.
    pub modified: i64,
    /// The inode's change time, which `cp -p` and `touch` cannot set.
    pub changed: i64,
}

impl Stamp {
    pub fn parse(size: &str, modified: &str, changed: &str) -> Option<Self> {
        Some(Self {
            size: size.parse().ok()?,
            modified: modified.parse().ok()?,
            changed: changed.parse().ok()?,
        })
    }
}
