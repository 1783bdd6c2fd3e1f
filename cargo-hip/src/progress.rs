//! Shows the HIP steps while cargo runs. Build scripts report over a socket, since cargo holds back their output.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use hip_build::__private::protocol::layout::PROGRESS_VARIABLE;
use hip_build::__private::protocol::progress::Progress;
use hip_build::__private::protocol::step::Outcome;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::units::{Unit, command_line};
use crate::{slow_paths, terminal};

/// How long to wait for the last events. A script that outlived cargo may hold its socket for much longer.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// What the threads share.
struct Screen {
    verbosity: Verbosity,
    /// Set when cargo's stderr comes through us, so that both bars can be drawn.
    bars: Option<MultiProgress>,
    has_ended: AtomicBool,
    units: Mutex<Vec<Unit>>,
    readers: Mutex<Vec<JoinHandle<()>>>,
}

pub struct Display {
    screen: Arc<Screen>,
    listener: Option<(PathBuf, JoinHandle<()>)>,
}

impl Display {
    /// Without `may_draw`, cargo keeps the terminal to itself, and each step gets a plain line.
    pub fn attach(
        cargo: &mut Command,
        scratch: &Path,
        verbosity: Verbosity,
        may_draw: bool,
    ) -> Self {
        let size = console::Term::stderr().size_checked();
        let is_capable = std::env::var("TERM").is_ok_and(|name| name != "dumb")
            && std::env::var_os("CI").is_none();
        let width = size
            .map(|(_, width)| width)
            .filter(|_| may_draw && is_capable && verbosity != Verbosity::Quiet);
        if let Some(width) = width {
            cargo
                .stderr(Stdio::piped())
                .env("CARGO_TERM_PROGRESS_WHEN", "always");
            cargo.env("CARGO_TERM_PROGRESS_WIDTH", width.to_string());
            cargo.env(
                "CARGO_TERM_COLOR",
                if console::colors_enabled_stderr() {
                    "always"
                } else {
                    "never"
                },
            );
        }
        let bars = width.map(|_| MultiProgress::new());
        let screen = Arc::new(Screen {
            verbosity,
            bars,
            has_ended: false.into(),
            units: Mutex::default(),
            readers: Mutex::default(),
        });

        // With no socket the build goes on, unseen.
        let path = scratch.join("progress");
        let listener = UnixListener::bind(&path).ok().map(|listener| {
            cargo.env(PROGRESS_VARIABLE, &path);
            let screen = screen.clone();
            (path, std::thread::spawn(move || accept(&listener, &screen)))
        });
        Self { screen, listener }
    }

    pub fn relay(&mut self, stderr: Option<ChildStderr>) {
        if let Some((stderr, bars)) = stderr.zip(self.screen.bars.clone()) {
            lock(&self.screen.readers).push(std::thread::spawn(move || relay(stderr, &bars)));
        }
    }

    /// Returns the units that were built.
    pub fn finish(self) -> Vec<Unit> {
        self.screen.has_ended.store(true, Ordering::SeqCst);
        // A connection wakes the listener.
        if let Some((path, listener)) = self.listener
            && UnixStream::connect(path).is_ok()
        {
            let _ = listener.join();
        }
        let deadline = Instant::now() + GRACE;
        while lock(&self.screen.readers)
            .iter()
            .any(|reader| !reader.is_finished())
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.screen.bars.iter().for_each(|bars| drop(bars.clear()));
        std::mem::take(&mut lock(&self.screen.units))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn accept(listener: &UnixListener, screen: &Arc<Screen>) {
    for stream in listener.incoming().map_while(Result::ok) {
        let own = screen.clone();
        lock(&screen.readers).push(std::thread::spawn(move || {
            own.follow(BufReader::new(stream))
        }));
        // From then on, the loop ends with the last connection that is waiting.
        if screen.has_ended.load(Ordering::SeqCst) && listener.set_nonblocking(true).is_err() {
            return;
        }
    }
}

impl Screen {
    fn say(&self, verb: &str, text: &str) {
        let line = terminal::status_line(verb, text);
        match &self.bars {
            _ if self.verbosity == Verbosity::Quiet => {}
            Some(bars) => bars.suspend(|| terminal::tell(&line)),
            // Cargo may have left its own bar on this line.
            None if std::io::stderr().is_terminal() => terminal::tell(&format!("\r\x1b[K{line}")),
            None => terminal::tell(&line),
        }
    }

    fn follow(&self, events: impl BufRead) {
        let (mut bar, mut running, clock) =
            (ProgressBar::hidden(), BTreeMap::new(), Instant::now());
        for event in events
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| Progress::decode(&line).ok().flatten())
        {
            match event {
                Progress::Planned { unit, steps } => {
                    let template = "{prefix:>12.cyan.bold} [{bar:27}] {pos}/{len}: {wide_msg}";
                    let style = ProgressStyle::with_template(template)
                        .expect("a fixed template")
                        .progress_chars("=> ");
                    bar = self
                        .bars
                        .as_ref()
                        .map_or(bar, |bars| bars.insert(0, ProgressBar::no_length()));
                    bar = bar.with_style(style).with_prefix("HIP").with_message(unit);
                    bar.set_length(steps as u64);
                }
                Progress::Started { step, title } => {
                    if self.bars.is_none() {
                        let number = bar.position() as usize + running.len() + 1;
                        self.say(
                            "HIP",
                            &format!("[{number}/{}] {title}", bar.length().unwrap_or(0)),
                        );
                    }
                    running.insert(step, title);
                }
                Progress::Finished { step, .. } => {
                    running.remove(&step);
                    bar.inc(1);
                }
                Progress::Saved { journal } => {
                    bar.finish_and_clear();
                    Utf8Path::new(&journal)
                        .parent()
                        .and_then(Unit::read)
                        .into_iter()
                        .for_each(|unit| self.sum_up(unit, clock));
                }
            }
            if !running.is_empty() {
                bar.set_message(
                    running
                        .values()
                        .map(String::as_str)
                        .collect::<Vec<_>>()
                        .join(", "),
                );
            }
        }
        bar.finish_and_clear();
    }

    fn sum_up(&self, unit: Unit, clock: Instant) {
        let steps = |outcome: Outcome| {
            unit.journal
                .steps
                .iter()
                .filter(move |step| step.outcome == outcome)
        };
        for step in steps(Outcome::Ran)
            .chain(steps(Outcome::Failed))
            .filter(|_| self.verbosity == Verbosity::Verbose)
        {
            self.say(
                "Ran",
                &format!("`{}` ({})", command_line(step), step.reason),
            );
        }
        if !unit.journal.product.as_str().is_empty() {
            let [ran, cached, fresh] = [Outcome::Ran, Outcome::Cached, Outcome::Fresh]
                .map(|outcome| steps(outcome).count());
            let seconds = clock.elapsed().as_secs_f32();
            let counts = format!("{ran} ran, {cached} cached, {fresh} fresh in {seconds:.2}s");
            self.say(
                "HIP",
                &format!(
                    "{}: {counts}{}",
                    unit.title(),
                    slow_paths::summary(&unit.journal.slow_paths)
                ),
            );
        }
        lock(&self.units).push(unit);
    }
}

/// Cargo ends a message with a line feed, and its bar with a carriage return.
fn relay(stderr: impl Read, bars: &MultiProgress) {
    let style = ProgressStyle::with_template("{wide_msg}").expect("a fixed template");
    let bar = bars.add(ProgressBar::no_length().with_style(style));
    let mut pending = Vec::new();
    for byte in BufReader::new(stderr).bytes().map_while(Result::ok) {
        if !b"\r\n".contains(&byte) {
            pending.push(byte);
            continue;
        }
        let text = String::from_utf8_lossy(&std::mem::take(&mut pending)).replace("\x1b[K", "");
        match byte {
            b'\r' => bar.set_message(text),
            _ => {
                // Cargo draws its bar again if it still has one.
                bar.set_message("");
                bars.suspend(|| terminal::tell(&text));
            }
        }
    }
    bar.finish_and_clear();
}
