//! Makes Ctrl-C and `kill` act as if cargo had been run directly.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `info`, and `kill` may be called in a handler.
    unsafe {
        // A positive code is the kernel's: a terminal has sent the signal to the child as well.
        if (*info).si_code <= 0 {
            libc::kill(CHILD.load(Ordering::Relaxed), signal);
        }
    }
}

/// Waits for the child, which gets the signals that would have ended this process.
pub fn wait(child: &mut Child) -> std::io::Result<ExitStatus> {
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    let replace = |signal: libc::c_int, new: &libc::sigaction| {
        // SAFETY: `sigaction` is plain data, and both pointers are to live values.
        unsafe {
            let mut old = std::mem::zeroed();
            libc::sigaction(signal, new, &mut old);
            (signal, old)
        }
    };
    // SAFETY: zeroes are a valid `sigaction`.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    (action.sa_sigaction, action.sa_flags) = (
        forward as *const () as usize,
        libc::SA_SIGINFO | libc::SA_RESTART,
    );
    let before =
        [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT].map(|signal| replace(signal, &action));
    let status = child.wait();
    for (signal, old) in before {
        replace(signal, &old);
    }
    status
}

/// Ends as the child did. A shell stops a loop only for a process that a signal really ended.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return (status.code().unwrap_or(1) as u8).into();
    };
    // SAFETY: these calls take no pointers but to a live local.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    (128 + signal as u8).into()
}
