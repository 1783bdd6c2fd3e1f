//! The system calls that the standard library lacks.

mod memory;

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt, parent_id};
use std::process::{Child, Command, ExitStatus};

use camino::Utf8Path;

use super::types::{Stamp, Usage};

pub use memory::available_memory;

pub const NULL_DEVICE: &str = "/dev/null";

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

pub fn stamp(metadata: &Metadata) -> Stamp {
    let nanos =
        |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
    Stamp {
        size: metadata.len(),
        modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
        changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
    }
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

pub fn symlink(target: &Utf8Path, at: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// Sets a link's own time to now, and returns whether that worked.
pub fn touch_link(link: &Utf8Path) -> bool {
    let Ok(path) = std::ffi::CString::new(link.as_str()) else {
        return false;
    };
    // SAFETY: the path ends in a zero, and null times mean now.
    unsafe {
        libc::utimensat(
            libc::AT_FDCWD,
            path.as_ptr(),
            std::ptr::null(),
            libc::AT_SYMLINK_NOFOLLOW,
        ) == 0
    }
}

pub fn connect(socket: &Utf8Path) -> io::Result<Box<dyn io::Write>> {
    Ok(Box::new(UnixStream::connect(socket)?))
}

/// Has the kernel stop the child if the calling thread dies first, as after `kill -9`.
pub fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// A process group that does not outlive this process or its parent. It takes in the children that clang starts.
///
/// Its leader is a fork of this process, which waits on a pipe and kills the group when the pipe's other end closes.
pub struct Group {
    leader: libc::pid_t,
    parent: u32,
    _lifeline: UnixStream,
}

impl Group {
    pub fn start() -> io::Result<Self> {
        let (lifeline, watched) = UnixStream::pair()?;
        // SAFETY: the fork makes nothing but system calls, on descriptors that are open, and never returns.
        let leader = unsafe {
            let leader = libc::fork();
            if leader == 0 {
                libc::close(lifeline.as_raw_fd());
                libc::setpgid(0, 0);
                while libc::read(watched.as_raw_fd(), [0u8].as_mut_ptr().cast(), 1) != 0 {}
                libc::kill(-libc::getpid(), libc::SIGKILL);
                libc::_exit(1);
            }
            // Either side may come first.
            if leader < 0 || libc::setpgid(leader, leader) < 0 {
                return Err(io::Error::last_os_error());
            }
            leader
        };
        Ok(Self {
            leader,
            parent: parent_id(),
            _lifeline: lifeline,
        })
    }

    pub fn add(&self, command: &mut Command) {
        command.process_group(self.leader);
    }

    /// Cargo does not stop its build scripts when it is killed.
    pub fn is_orphaned(&self) -> bool {
        parent_id() != self.parent
    }

    pub fn kill(&self) {
        // SAFETY: the leader has not been waited for, so its number is still the group's.
        unsafe { libc::kill(-self.leader, libc::SIGKILL) };
    }
}

impl Drop for Group {
    // The leader alone, since a launcher may have started a server that is meant to stay.
    fn drop(&mut self) {
        // SAFETY: as in `kill`; a null status is allowed.
        unsafe {
            libc::kill(self.leader, libc::SIGKILL);
            libc::waitpid(self.leader, std::ptr::null_mut(), 0);
        }
    }
}

pub fn wait(child: Child) -> io::Result<(ExitStatus, Usage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain data, for which zeroes are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and owning `child` means that nobody else waits for it.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let millis = |time: libc::timeval| time.tv_sec as u64 * 1000 + time.tv_usec as u64 / 1000;
    let cpu_millis = millis(usage.ru_utime) + millis(usage.ru_stime);
    Ok((
        ExitStatus::from_raw(status),
        Usage {
            peak_memory: usage.ru_maxrss as u64 * 1024,
            cpu_millis,
        },
    ))
}

pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: the set is plain data, its size goes with it, and every index is below CPU_SETSIZE.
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
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// A whole file, mapped for reading.
pub struct Mapping {
    address: usize,
    size: usize,
}

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        // The kernel maps no empty range, so there is always at least a byte.
        let size = file.metadata()?.len() as usize;
        let (place, descriptor) = (std::ptr::null_mut(), file.as_raw_fd());
        // SAFETY: the kernel chooses the place, and the descriptor is open.
        let address = unsafe {
            libc::mmap(
                place,
                size.max(1),
                libc::PROT_READ,
                libc::MAP_PRIVATE,
                descriptor,
                0,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            address: address as usize,
            size,
        })
    }
}

impl std::ops::Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is mapped until `drop`, and hip-build never writes to a file in place.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `of` mapped, and nothing borrows it any more.
        unsafe { libc::munmap(self.address as *mut libc::c_void, self.size.max(1)) };
    }
}

/// Where `needle` first occurs. Build scripts run unoptimised, and the C library's search is a hundred times faster.
pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: each pointer goes with its length.
    let found = unsafe {
        libc::memmem(
            haystack.as_ptr().cast(),
            haystack.len(),
            needle.as_ptr().cast(),
            needle.len(),
        )
    };
    if found.is_null() {
        None
    } else {
        Some(found as usize - haystack.as_ptr() as usize)
    }
}
