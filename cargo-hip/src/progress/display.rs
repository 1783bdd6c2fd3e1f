//! Starts the progress display for one run of cargo, and stops it.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hip_build::__private::protocol::layout::PROGRESS_VARIABLE;

use super::end::End;
use super::failure::Failure;
use super::follow::{Observed, follow};
use super::pty;
use super::relay::Relay;
use super::repeats::Repeats;
use super::screen::{Screen, Verbosity};
use super::server::Server;

/// A script's last event is sent before cargo reports its failure, but may be read after.
const EVENT_DELAY: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Style {
    pub verbosity: Verbosity,
    /// If not, or with no terminal, each step gets a plain line.
    pub may_draw: bool,
    /// For when another run of cargo shows the same ones.
    pub holds_warnings: bool,
}

pub struct Display {
    pub end: End,
    screen: Screen,
    observed: Arc<Mutex<Observed>>,
    /// `None` if the socket could not be made. The build then runs with no display.
    server: Option<Server>,
    /// Returns what it held back.
    relay: Option<JoinHandle<String>>,
}

impl Display {
    /// Sets up `cargo` to report to this display.
    pub fn attach(cargo: &mut Command, scratch: &Path, style: Style) -> Self {
        let is_terminal = io::stderr().is_terminal();
        let ends = match (is_terminal, style.holds_warnings) {
            (true, _) => pty::open().ok(),
            (false, true) => pipe().ok(),
            (false, false) => None,
        };
        let has_bars = ends.is_some()
            && style.may_draw
            && style.verbosity != Verbosity::Quiet
            && is_interactive();
        let mut display = Self {
            end: End::default(),
            screen: Screen::new(style.verbosity, has_bars),
            observed: Arc::default(),
            server: None,
            relay: None,
        };
        display.listen(cargo, &scratch.join("progress"));
        if let Some((reader, writer)) = ends {
            cargo.stderr(writer);
            let unwraps_failures = is_terminal && style.verbosity != Verbosity::Verbose;
            let relay = Relay {
                screen: display.screen.clone(),
                failure: unwraps_failures.then(Failure::default),
                repeats: style.holds_warnings.then(Repeats::default),
            };
            let (stderr, observed) = (display.end.limit(reader), display.observed.clone());
            let run = move || relay.run(stderr, &|package| hip_failed(package, &observed));
            display.relay = Some(thread::spawn(run));
        }
        display
    }

    fn listen(&mut self, cargo: &mut Command, socket: &Path) {
        let (screen, observed, end) =
            (self.screen.clone(), self.observed.clone(), self.end.clone());
        let serve = move |stream| follow(BufReader::new(end.limit(stream)), &screen, &observed);
        self.server = Server::start(socket, serve).ok();
        if self.server.is_some() {
            cargo.env(PROGRESS_VARIABLE, socket);
        }
    }

    /// Call this once the end of cargo has been announced.
    pub fn finish(self, cargo_succeeded: bool) -> Observed {
        for connection in self.server.map(Server::stop).unwrap_or_default() {
            let _ = connection.join();
        }
        let held = self.relay.and_then(|relay| relay.join().ok());
        if let (Some(held), false) = (held, cargo_succeeded) {
            self.screen.write(&held);
        }
        self.screen.clear_bars();
        let mut observed = self.observed.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut observed)
    }
}

fn pipe() -> io::Result<(File, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), writer.into()))
}

/// Cargo draws its own bar under the same conditions.
fn is_interactive() -> bool {
    let can_move_cursor = std::env::var("TERM").is_ok_and(|name| name != "dumb");
    let has_size = console::Term::stderr().size_checked().is_some();
    can_move_cursor && has_size && std::env::var_os("CI").is_none()
}

fn hip_failed(package: &str, observed: &Mutex<Observed>) -> bool {
    let deadline = Instant::now() + EVENT_DELAY;
    while Instant::now() < deadline {
        let observed = observed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut units = observed.units.readable.iter();
        if units.any(|unit| unit.journal.package == package && unit.has_failed()) {
            return true;
        }
        drop(observed);
        thread::sleep(POLL_INTERVAL);
    }
    false
}
