//! The process group in which compilers run.
//!
//! Clang starts children of its own, and a group is the only way to kill those too. But the
//! terminal's signals reach only cargo's group, which holds the build script. Two forks of the
//! script make up for that:
//!
//! - The *leader* is in the compilers' group, and kills it when the script dies, even by `SIGKILL`.
//! - The *relay* is in the script's group. It stops the compilers on Ctrl-Z, and resumes them.
//!
//! Each fork learns of the script's death from a socket, the lifeline, whose other end only the
//! script holds. Using forks leaves the signal handlers of the user's script as they are.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::Command;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::{c_int, pid_t, sigset_t};

/// Timeouts for `poll`.
const NO_WAIT: c_int = 0;
const WAIT_FOREVER: c_int = -1;

/// A process group that dies with this process, and stops and resumes with it.
pub struct Group {
    // Fields are dropped in this order. The relay ends while the leader still reserves the group's
    // ID, and the leader ends before the lifeline closes. The group's other members stay, since a
    // launcher may have started a server that is meant to.
    _relay: Fork,
    leader: Fork,
    _lifeline: UnixStream,
}

impl Group {
    /// Fails if cargo has already died, so that no compiler starts.
    pub fn start() -> io::Result<Self> {
        if cargo_has_died() {
            return Err(io::Error::other("cargo has gone"));
        }
        let (lifeline, forks_end) = UnixStream::pair()?;
        let watched = forks_end.as_raw_fd();
        // SAFETY: `lead` makes only system calls.
        let leader = unsafe { Fork::start(&lifeline, || lead(watched)) }?;
        // The leader makes this call too, since either process may run first.
        // SAFETY: the call takes no pointers.
        if unsafe { libc::setpgid(leader.id, leader.id) } < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: `relay_stops` makes only system calls.
        let relay = unsafe { Fork::start(&lifeline, || relay_stops(watched, leader.id)) }?;
        Ok(Self {
            _relay: relay,
            leader,
            _lifeline: lifeline,
        })
    }

    /// Makes the command's process join the group when it is spawned.
    pub fn add(&self, command: &mut Command) {
        command.process_group(self.leader.id);
    }

    /// Whether cargo has died. It does not stop its build scripts when it is killed.
    pub fn is_orphaned(&self) -> bool {
        cargo_has_died()
    }

    pub fn kill(&self) {
        // SAFETY: the leader has not been waited for, so its ID is still the group's.
        unsafe { libc::kill(-self.leader.id, libc::SIGKILL) };
    }
}

/// Cargo is the script's parent and the reader of its output. A new parent shows only a death
/// since the first call. A pipe with no reader also shows an earlier one.
fn cargo_has_died() -> bool {
    static FIRST_PARENT: OnceLock<u32> = OnceLock::new();
    *FIRST_PARENT.get_or_init(parent_id) != parent_id() || has_no_reader(libc::STDOUT_FILENO)
}

/// Whether `output` is a pipe whose reading end is closed.
fn has_no_reader(output: RawFd) -> bool {
    let mut request = poll_request(output);
    // SAFETY: the pointer is to one live request.
    unsafe { libc::poll(&mut request, 1, NO_WAIT) };
    request.revents & libc::POLLERR != 0
}

/// A copy of this process that runs one function. Dropping this kills it.
struct Fork {
    id: pid_t,
}

impl Fork {
    /// The fork runs `work` with every signal blocked and with its copy of `lifeline` closed.
    ///
    /// # Safety
    ///
    /// `work` must not allocate, lock or panic, since another thread may have held a lock at the
    /// moment of the fork.
    unsafe fn start(lifeline: &UnixStream, work: impl FnOnce()) -> io::Result<Self> {
        // SAFETY: the pointers are to live locals. The fork makes only system calls, and exits.
        unsafe {
            let mut all: sigset_t = std::mem::zeroed();
            let mut previous: sigset_t = std::mem::zeroed();
            libc::sigfillset(&mut all);
            // Signals are blocked first, so that none can reach the fork before it is ready.
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut previous);
            let result = match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    libc::close(lifeline.as_raw_fd());
                    work();
                    libc::_exit(0);
                }
                id => Ok(Self { id }),
            };
            libc::pthread_sigmask(libc::SIG_SETMASK, &previous, null_mut());
            result
        }
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        // SAFETY: the fork has not been waited for, so the ID is still its own. A null status is
        // allowed.
        unsafe {
            libc::kill(self.id, libc::SIGKILL);
            libc::waitpid(self.id, null_mut(), 0);
        }
    }
}

/// The leader's work: makes a new group, and kills it when the lifeline closes.
fn lead(lifeline: RawFd) {
    let mut byte = 0u8;
    // SAFETY: the pointer is to one live byte.
    unsafe {
        libc::setpgid(0, 0);
        while libc::read(lifeline, (&raw mut byte).cast(), 1) != 0 {}
        libc::kill(-libc::getpid(), libc::SIGKILL);
    }
}

/// The relay's work: keeps `group` stopped for as long as `SIGTSTP` stops this process.
///
/// The signal is noticed while it is blocked, and is left pending. Unblocking it then has the same
/// effect here as it had on cargo. That is none if `SIGCONT` has come since, or if no shell
/// controls the job, so the compilers never stay stopped while cargo runs.
fn relay_stops(lifeline: RawFd, group: pid_t) {
    // SAFETY: the pointers are to live locals, and the count is the array's.
    unsafe {
        if libc::signal(libc::SIGTSTP, libc::SIG_DFL) == libc::SIG_IGN {
            return;
        }
        let mut stop: sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut stop);
        libc::sigaddset(&mut stop, libc::SIGTSTP);
        // This is readable while the signal is pending. If the call fails, `poll` skips its -1.
        let pending_stop = libc::signalfd(-1, &stop, 0);
        loop {
            let mut requests = [poll_request(lifeline), poll_request(pending_stop)];
            let ready = libc::poll(requests.as_mut_ptr(), requests.len() as _, WAIT_FOREVER);
            let [script_death, _] = requests;
            if ready < 0 || script_death.revents != 0 {
                return;
            }
            libc::kill(-group, libc::SIGTSTP);
            // This process stops in the next call, until the job is resumed.
            libc::sigprocmask(libc::SIG_UNBLOCK, &stop, null_mut());
            libc::sigprocmask(libc::SIG_BLOCK, &stop, null_mut());
            libc::kill(-group, libc::SIGCONT);
        }
    }
}

/// Asks `poll` whether the descriptor is readable. It also reports errors and a closed peer.
fn poll_request(descriptor: RawFd) -> libc::pollfd {
    libc::pollfd {
        fd: descriptor,
        events: libc::POLLIN,
        revents: 0,
    }
}
