//! The types that the functions of every system return.

/// The resources that a process used, including the children that it waited for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// In bytes.
    pub peak_memory: u64,
    pub cpu_millis: u64,
}

/// A GPU's instruction set. gfx90a is 9.0.10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GfxVersion {
    pub major: u32,
    pub minor: u32,
    pub stepping: u32,
}

/// A GPU as the kernel's driver describes it.
#[derive(Clone, Copy, Debug)]
pub struct GpuNode {
    /// CPUs have numbers too.
    pub number: u32,
    pub version: GfxVersion,
    /// 0 if it has none.
    pub unique_id: u64,
    /// The N of its `/dev/dri/renderDN`.
    pub render_minor: Option<u64>,
}

/// A file's size and times, from `stat`. Stamps are compared for equality, so a file whose time
/// went back also counts as changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    /// In nanoseconds since the epoch, as is `changed`.
    pub modified: i64,
    /// The inode's change time, which `cp -p` and `touch` cannot set.
    pub changed: i64,
    /// Tells apart two files that were written in one tick, when a link goes from one to the other.
    /// It is 0 if not known.
    pub inode: u64,
}

impl Stamp {
    /// Whether this, as it was saved, is still true of a file that has the stamp `current`.
    pub fn still_holds(self, current: Self) -> bool {
        self == current
            || self
                == Self {
                    inode: 0,
                    ..current
                }
    }

    pub fn parse(size: &str, modified: &str, changed: &str) -> Option<Self> {
        Some(Self {
            size: size.parse().ok()?,
            modified: modified.parse().ok()?,
            changed: changed.parse().ok()?,
            inode: 0,
        })
    }
}
