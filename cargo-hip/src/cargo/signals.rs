//! Makes Ctrl-C and `kill` act as if cargo had been run directly.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::c_int;
use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::{flag, low_level};

const FORWARDED: [c_int; 3] = [SIGINT, SIGTERM, SIGQUIT];
/// A shell reports a process that a signal ended with this number plus the signal's.
const SIGNAL_EXIT_BASE: u8 = 128;

/// Waits for the child, and forwards to it the signals that would have ended this process.
/// Afterwards they end this process again, so call this only once.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let has_ended = Arc::new(AtomicBool::new(false));
    for signal in FORWARDED {
        if !is_ignored(signal) {
            flag::register_conditional_default(signal, has_ended.clone())?;
        }
    }
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(FORWARDED)?;
    let handle = signals.handle();
    let child_id = child.id() as libc::pid_t;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for info in &mut signals {
                // A positive code is the kernel's, for a terminal, which also signals the child.
                if info.si_code <= 0 {
                    // SAFETY: `kill` takes no pointers.
                    unsafe { libc::kill(child_id, info.si_signo) };
                }
            }
        });
        let status = child.wait();
        has_ended.store(true, Ordering::SeqCst);
        handle.close();
        status
    })
}

/// A shell starts a background job with SIGINT and SIGQUIT ignored.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Returns the child's exit code, or dies of the signal that ended the child. The difference
/// matters: a shell stops a loop on Ctrl-C only if the process died of the signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return (status.code().unwrap_or(1) as u8).into();
    };
    // Our core dump would overwrite the child's.
    let no_core_dump = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core_dump) };
    if low_level::emulate_default_handler(signal).is_err() {
        // The library does not know this signal, so nothing here has a handler for it.
        let _ = low_level::raise(signal);
    }
    (SIGNAL_EXIT_BASE + signal as u8).into()
}
