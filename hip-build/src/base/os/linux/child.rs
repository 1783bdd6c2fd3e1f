//! Starts and waits for one child process, and looks at this one's parent.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt, parent_id};
use std::process::{Child, Command, ExitStatus};

use camino::Utf8PathBuf;

use crate::base::os::types::Usage;

/// The folder and the command line of the process that started this one.
pub fn parent_command() -> Option<(Utf8PathBuf, Vec<String>)> {
    let process = Utf8PathBuf::from(format!("/proc/{}", parent_id()));
    let dir = process.join("cwd").read_link_utf8().ok()?;
    let line = std::fs::read(process.join("cmdline")).ok()?;
    let line = String::from_utf8_lossy(&line);
    Some((dir, line.split_terminator('\0').map(String::from).collect()))
}

/// Has the kernel kill the child if the calling thread dies first, as after `kill -9`.
pub fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// As [`Child::wait`], but also returns the memory and the time that the child used.
pub fn wait(child: Child) -> io::Result<(ExitStatus, Usage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain data, for which zeroes are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals. We own `child`, so nobody else waits for it.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let millis = |time: libc::timeval| time.tv_sec as u64 * 1000 + time.tv_usec as u64 / 1000;
    let peak_kibibytes = usage.ru_maxrss as u64;
    let usage = Usage {
        peak_memory: peak_kibibytes * 1024,
        cpu_millis: millis(usage.ru_utime) + millis(usage.ru_stime),
    };
    Ok((ExitStatus::from_raw(status), usage))
}
