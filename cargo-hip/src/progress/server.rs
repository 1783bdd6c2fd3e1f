//! Listens on a Unix socket, and gives each connection a thread.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

pub struct Server {
    path: PathBuf,
    is_stopping: Arc<AtomicBool>,
    /// Returns the threads of the connections.
    acceptor: JoinHandle<Vec<JoinHandle<()>>>,
}

impl Server {
    pub fn start(
        path: &Path,
        serve: impl Fn(UnixStream) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let listener = UnixListener::bind(path)?;
        let is_stopping = Arc::new(AtomicBool::new(false));
        let must_stop = is_stopping.clone();
        let acceptor = thread::spawn(move || {
            let mut threads = Vec::new();
            while let Ok((stream, _)) = listener.accept() {
                let serve = serve.clone();
                threads.push(thread::spawn(move || serve(stream)));
                // Once the listener does not block, the loop ends when no connection is waiting.
                if must_stop.load(Ordering::SeqCst) && listener.set_nonblocking(true).is_err() {
                    break;
                }
            }
            threads
        });
        Ok(Self {
            path: path.to_owned(),
            is_stopping,
            acceptor,
        })
    }

    /// Accepts the connections that are waiting, and no more. Returns the thread of each
    /// connection, which may still be running.
    pub fn stop(self) -> Vec<JoinHandle<()>> {
        self.is_stopping.store(true, Ordering::SeqCst);
        // A connection wakes the acceptor. If none can be made, it has ended or would never end.
        if UnixStream::connect(&self.path).is_err() && !self.acceptor.is_finished() {
            return Vec::new();
        }
        self.acceptor.join().unwrap_or_default()
    }
}
