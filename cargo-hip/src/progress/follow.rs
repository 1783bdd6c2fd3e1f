//! Turns the events of one unit into a progress bar or lines of text, and a summary.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Mutex;
use std::time::Instant;

use camino::Utf8Path;
use hip_build::__private::protocol::progress::Progress;
use hip_build::__private::protocol::step::Outcome;
use indicatif::ProgressBar;

use super::screen::{Screen, Verbosity};
use crate::unit::{Details, StepCounts, Unit, Units};
use crate::{slow_paths, terminal};

const BAR_TEMPLATE: &str = "{prefix:>12.cyan.bold} [{bar:27}] {pos}/{len}: {wide_msg}";
const LABEL: &str = "HIP";

/// What the build scripts have reported during one run of cargo.
#[derive(Default)]
pub struct Observed {
    pub units: Units,
    /// Some events could not be read, so `units` may lack some.
    pub has_unread_events: bool,
}

impl Observed {
    /// Adds the units of an earlier run of cargo that did not run again.
    pub fn add_earlier(&mut self, mut earlier: Self) {
        let is_new = |dir: &Utf8Path| self.units.dirs().all(|it| it != dir);
        earlier.units.readable.retain(|unit| is_new(&unit.dir));
        earlier.units.unreadable.retain(|unit| is_new(&unit.dir));
        self.units.extend(earlier.units);
        self.has_unread_events |= earlier.has_unread_events;
    }
}

/// Returns when the build script closes the connection.
pub fn follow(events: impl BufRead, screen: &Screen, observed: &Mutex<Observed>) {
    let clock = Instant::now();
    let observed = || observed.lock().unwrap_or_else(|it| it.into_inner());
    let mut steps = RunningSteps::new(screen);
    for line in events.split(b'\n').map_while(Result::ok) {
        match Progress::decode(&String::from_utf8_lossy(&line)) {
            Ok(Some(Progress::Planned { unit, steps: total })) => steps.plan(unit, total),
            Ok(Some(Progress::Started { step, title })) => steps.start(step, title),
            Ok(Some(Progress::Finished { step, .. })) => steps.finish(step),
            Ok(Some(Progress::Saved { journal })) => {
                steps.bar.finish_and_clear();
                let journal = Utf8Path::new(&journal);
                let unit = Unit::read(journal.parent().unwrap_or(journal));
                if let Ok(unit) = &unit {
                    summarize(unit, screen, clock);
                }
                observed().units.add(unit);
            }
            // A kind of event that a later hip-build added, and that is safe to skip.
            Ok(None) => {}
            Err(_) => observed().has_unread_events = true,
        }
    }
    steps.bar.finish_and_clear();
}

struct RunningSteps<'a> {
    screen: &'a Screen,
    bar: ProgressBar,
    titles: BTreeMap<usize, String>,
    finished: usize,
    total: usize,
}

impl<'a> RunningSteps<'a> {
    fn new(screen: &'a Screen) -> Self {
        Self {
            screen,
            bar: ProgressBar::hidden(),
            titles: BTreeMap::new(),
            finished: 0,
            total: 0,
        }
    }

    fn plan(&mut self, unit: String, total: usize) {
        self.total = total;
        self.bar = self
            .screen
            .add_top_bar(BAR_TEMPLATE)
            .with_prefix(LABEL)
            .with_message(unit);
        self.bar.set_length(total as u64);
    }

    fn start(&mut self, step: usize, title: String) {
        if !self.screen.has_bars() {
            let number = self.finished + self.titles.len() + 1;
            self.screen
                .status(LABEL, &format!("[{number}/{}] {title}", self.total));
        }
        self.titles.insert(step, title);
        self.show_titles();
    }

    fn finish(&mut self, step: usize) {
        self.titles.remove(&step);
        self.finished += 1;
        self.bar.inc(1);
        self.show_titles();
    }

    /// Between two steps, the last titles stay, so that the bar does not flicker.
    fn show_titles(&self) {
        if !self.titles.is_empty() {
            let titles: Vec<&str> = self.titles.values().map(String::as_str).collect();
            self.bar.set_message(titles.join(", "));
        }
    }
}

fn summarize(unit: &Unit, screen: &Screen, clock: Instant) {
    if screen.verbosity == Verbosity::Verbose {
        // Failures come last, where they are seen.
        for outcome in [Outcome::Ran, Outcome::Failed] {
            for step in unit.journal.steps.iter().filter(|it| it.outcome == outcome) {
                if let Some(line) = step.command_line() {
                    screen.status("Ran", &format!("`{line}` ({})", step.reason));
                }
            }
        }
    }
    if unit.product().is_some() {
        let StepCounts { ran, cached, fresh } = unit.step_counts();
        let seconds = clock.elapsed().as_secs_f32();
        let counts = format!("{ran} ran, {cached} cached, {fresh} fresh in {seconds:.2}s");
        let slow_paths = slow_paths::summary(&unit.journal.slow_paths);
        screen.status(LABEL, &format!("{}: {counts}{slow_paths}", unit.title()));
    }
    // An old hip-build builds as well as it ever did, so only `cargo hip plan` mentions its age.
    if unit.details != Details::NotRecorded
        && let Some(message) = unit.missing_details()
    {
        screen.line(&terminal::warning_line(&message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe(events: &[u8]) -> Observed {
        let observed = Mutex::default();
        follow(events, &Screen::new(Verbosity::Quiet, false), &observed);
        observed.into_inner().unwrap()
    }

    #[test]
    fn reading_goes_on_after_a_line_that_cannot_be_read() {
        assert!(!observe(b"1 paused 0 for a while\n").has_unread_events);
        for line in [&b"2 started 0 a\n"[..], b"\xff\xfe\n"] {
            let observed = observe(&[line, b"1 saved 0 no-such-unit/journal\n"].concat());
            assert!(observed.has_unread_events);
            assert_eq!(observed.units.unreadable[0].dir, "no-such-unit");
        }
    }
}
