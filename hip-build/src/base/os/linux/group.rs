//! The process group in which compilers run.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::Command;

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
