//! A finished command, and what tests ask of one.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

#[must_use]
pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub trait Runs {
    fn run(&mut self) -> Run;

    /// It must succeed.
    #[track_caller]
    fn ok(&mut self) -> String {
        self.run().ok()
    }
}

impl Runs for Command {
    #[track_caller]
    fn run(&mut self) -> Run {
        let output = self
            .output()
            .unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    /// Its stdout. It must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(
            self.status.success(),
            "{}\n{}\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self.stdout
    }

    /// Its stderr. It must have succeeded.
    #[track_caller]
    pub fn messages(self) -> String {
        let stderr = self.stderr.clone();
        self.ok();
        stderr
    }

    /// Its stdout. It must have succeeded, with no warning and no error.
    #[track_caller]
    pub fn quietly(self) -> String {
        let is_complaint = |line: &str| line.starts_with("warning") || line.starts_with("error");
        assert!(!self.stderr.lines().any(is_complaint), "{}", self.stderr);
        self.ok()
    }

    /// It must have succeeded, with a warning for cargo that holds each phrase.
    #[track_caller]
    pub fn warns(self, phrases: &[&str]) {
        let text = self.stderr.clone() + &self.ok();
        let mut warnings = text.lines().filter(|line| line.contains("warning"));
        let is_it = |line: &str| phrases.iter().all(|phrase| line.contains(phrase));
        assert!(warnings.any(is_it), "no warning with {phrases:?}:\n{text}");
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Its stderr, which must hold each phrase.
    #[track_caller]
    pub fn fails_with(self, phrases: &[&str]) -> String {
        assert!(
            !self.status.success(),
            "it succeeded:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        for phrase in phrases {
            assert!(
                self.stderr.contains(phrase),
                "no `{phrase}` in:\n{}",
                self.stderr
            );
        }
        self.stderr
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
