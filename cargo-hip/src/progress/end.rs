//! Reads all that cargo wrote, however long that takes, but does not wait for a process that
//! outlives cargo and keeps the stream open, such as a compiler cache's server.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const POLL_MILLIS: i32 = 50;

/// Whether cargo has ended.
#[derive(Clone, Default)]
pub struct End(Arc<AtomicBool>);

impl End {
    pub fn announce(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// The same stream, which ends when it is empty after cargo has ended.
    pub fn limit<R>(&self, stream: R) -> Limited<R> {
        let end = self.clone();
        Limited { stream, end }
    }
}

pub struct Limited<R> {
    pub stream: R,
    end: End,
}

impl<R: Read + AsRawFd> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let had_ended = self.end.0.load(Ordering::SeqCst);
            let mut wanted = libc::pollfd {
                fd: self.stream.as_raw_fd(),
                events: libc::POLLIN,
                revents: 0,
            };
            // SAFETY: the pointer is to one live entry.
            match unsafe { libc::poll(&mut wanted, 1, POLL_MILLIS) } {
                1 => return self.stream.read(buffer),
                0 if had_ended => return Ok(0),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn what_was_written_is_read_although_the_stream_stays_open() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"last words").unwrap();
        let end = End::default();
        end.announce();
        assert_eq!(io::read_to_string(end.limit(reader)).unwrap(), "last words");
    }
}
