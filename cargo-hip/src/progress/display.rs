//! Starts the progress display for one run of cargo, and stops it.

use std::io::BufReader;
use std::path::Path;
use std::process::{ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hip_build::__private::protocol::layout::PROGRESS_VARIABLE;

use super::follow::{Observed, follow};
use super::relay::relay;
use super::screen::{Screen, Verbosity};
use super::server::Server;

/// How long to wait for the last events after cargo ends. A build script that outlives cargo can
/// keep its connection open for much longer.
const GRACE_PERIOD: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Display {
    screen: Screen,
    observed: Arc<Mutex<Observed>>,
    /// `None` if the socket could not be made. The build then runs with no display.
    server: Option<Server>,
    relay: Option<JoinHandle<()>>,
}

impl Display {
    /// Sets up `cargo` to report to this display. Unless `may_draw` is set, cargo keeps the
    /// terminal to itself, and each step gets a plain line.
    pub fn attach(
        cargo: &mut Command,
        scratch: &Path,
        verbosity: Verbosity,
        may_draw: bool,
    ) -> Self {
        let mut has_bars = false;
        if may_draw
            && verbosity != Verbosity::Quiet
            && let Some(width) = interactive_terminal_width()
        {
            pipe_stderr_as_terminal(cargo, width);
            has_bars = true;
        }
        let screen = Screen::new(verbosity, has_bars);
        let observed = Arc::new(Mutex::default());

        let socket = scratch.join("progress");
        let serve = {
            let screen = screen.clone();
            let observed = observed.clone();
            move |stream| follow(BufReader::new(stream), &screen, &observed)
        };
        let server = Server::start(&socket, serve).ok();
        if server.is_some() {
            cargo.env(PROGRESS_VARIABLE, &socket);
        }
        Self {
            screen,
            observed,
            server,
            relay: None,
        }
    }

    /// Shows cargo's stderr, which is a pipe when bars are drawn.
    pub fn relay(&mut self, stderr: ChildStderr) {
        let screen = self.screen.clone();
        self.relay = Some(thread::spawn(move || relay(stderr, &screen)));
    }

    /// Call this when cargo has ended.
    pub fn finish(self) -> Observed {
        let mut threads = self.server.map(Server::stop).unwrap_or_default();
        threads.extend(self.relay);
        let deadline = Instant::now() + GRACE_PERIOD;
        while !threads.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
        self.screen.clear_bars();
        let mut observed = self.observed.lock().unwrap_or_else(|it| it.into_inner());
        std::mem::take(&mut observed)
    }
}

fn interactive_terminal_width() -> Option<u16> {
    let can_move_cursor = std::env::var("TERM").is_ok_and(|name| name != "dumb");
    if !can_move_cursor || std::env::var_os("CI").is_some() {
        return None;
    }
    let (_rows, columns) = console::Term::stderr().size_checked()?;
    Some(columns)
}

/// Has cargo write to a pipe what it would write to the terminal.
fn pipe_stderr_as_terminal(cargo: &mut Command, width: u16) {
    let color = if console::colors_enabled_stderr() {
        "always"
    } else {
        "never"
    };
    cargo
        .stderr(Stdio::piped())
        .env("CARGO_TERM_PROGRESS_WHEN", "always")
        .env("CARGO_TERM_PROGRESS_WIDTH", width.to_string())
        .env("CARGO_TERM_COLOR", color);
}
