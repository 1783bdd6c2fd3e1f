//! Ends this process as cargo would have ended.
//!
//! While cargo only builds, it acts on no signal. So none is forwarded: one that ends this process
//! ends cargo too.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::sync::{Mutex, PoisonError};

use libc::c_int;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

/// A shell reports a process that a signal ended with this number plus the signal's.
const SIGNAL_EXIT_BASE: u8 = 128;

static DOOMED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Has the folder removed before one of the usual signals ends this process.
pub fn remove_on_signal(dir: &Path) -> io::Result<()> {
    let doomed = || DOOMED.lock().unwrap_or_else(PoisonError::into_inner);
    if doomed().replace(dir.to_owned()).is_some() {
        return Ok(());
    }
    let handled = [SIGHUP, SIGINT, SIGTERM, SIGUSR1].into_iter();
    let mut signals = Signals::new(handled.filter(|&signal| !is_ignored(signal)))?;
    std::thread::spawn(move || {
        // Cargo survives SIGUSR1, with which its jobserver wakes a thread.
        for signal in signals.forever().filter(|&signal| signal != SIGUSR1) {
            let _ = doomed().as_ref().map(std::fs::remove_dir_all);
            let _ = low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// As under `nohup`. A handler would undo that, also for the program that cargo starts.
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
