//! The items of `linux`, for systems on which the crate must compile but builds no HIP code.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus};

use camino::{Utf8Path, Utf8PathBuf};

use super::types::{GpuNode, Stamp, Usage};

pub const NULL_DEVICE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };
pub const PATH_LIST_SEPARATOR: char = if cfg!(windows) { ';' } else { ':' };
pub const SYSTEM_PREFIX: &str = "/usr";
pub const ADD_ON_DIR: &str = "/opt";
pub const GPU_TOPOLOGY: &str = "";
pub const WSL_DEVICE: &str = "";

pub fn system_library_dirs() -> Vec<Utf8PathBuf> {
    Vec::new()
}

pub fn is_system_library_dir(_: &Utf8Path) -> bool {
    false
}

pub fn gpu_nodes(_: &Utf8Path) -> Vec<GpuNode> {
    Vec::new()
}

pub fn available_memory() -> u64 {
    u64::MAX
}

pub fn cpu_description() -> Vec<String> {
    Vec::new()
}

pub fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let modified = modified.map_or(0, |time| time.as_nanos() as i64);
    Stamp {
        size: metadata.len(),
        modified,
        changed: modified,
        inode: 0,
    }
}

pub fn is_executable(_: &Metadata) -> bool {
    true
}

pub fn symlink(_: &Utf8Path, _: &Utf8Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn touch_link(_: &Utf8Path) -> bool {
    false
}

pub fn connect(_: &Utf8Path) -> io::Result<Box<dyn io::Write>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn parent_command() -> Option<(Utf8PathBuf, Vec<String>)> {
    None
}

pub fn die_with_parent(_: &mut Command) {}

pub struct Group;

impl Group {
    pub fn start() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn add(&self, _: &mut Command) {}

    pub fn is_orphaned(&self) -> bool {
        false
    }

    pub fn kill(&self) {}
}

pub fn wait(mut child: Child) -> io::Result<(ExitStatus, Usage)> {
    Ok((child.wait()?, Usage::default()))
}

pub fn allowed_cpus() -> Vec<usize> {
    Vec::new()
}

pub fn confine_thread(_: &[usize]) {}

pub struct Mapping(Vec<u8>);

impl Mapping {
    pub fn of(mut file: &File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self(bytes))
    }
}

impl std::ops::Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    (0..=haystack.len()).find(|&at| haystack[at..].starts_with(needle))
}
