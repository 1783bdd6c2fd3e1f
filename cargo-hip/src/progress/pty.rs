//! A pseudo-terminal for cargo's stderr. On one, cargo chooses the colours, links, bar and line
//! width that it would choose on the user's own.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

/// Returns the end to read and the end to write.
pub fn open() -> io::Result<(File, OwnedFd)> {
    let (mut reader, mut writer) = (0, 0);
    // SAFETY: the pointers are to live locals, or null where that is allowed. Zeroes are a valid
    // `termios`, and nothing else owns the new descriptors.
    let (reader, writer) = unsafe {
        if libc::openpty(&mut reader, &mut writer, null_mut(), null_mut(), null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
        // Otherwise each line feed would gain a carriage return.
        let mut settings: libc::termios = std::mem::zeroed();
        libc::tcgetattr(writer, &mut settings);
        libc::cfmakeraw(&mut settings);
        libc::tcsetattr(writer, libc::TCSANOW, &settings);
        (File::from_raw_fd(reader), OwnedFd::from_raw_fd(writer))
    };
    copy_size(&reader);
    // Unlike the originals, the copies are closed when a program is started.
    Ok((reader.try_clone()?, writer.try_clone()?))
}

/// Gives it the size that our own stderr has now. For a pipe, this does nothing.
pub fn copy_size(pty: &File) {
    // SAFETY: zeroes are a valid `winsize`, and both requests take a pointer to one.
    unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        if libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &mut size) == 0 {
            libc::ioctl(pty.as_raw_fd(), libc::TIOCSWINSZ, &size);
        }
    }
}
