//! The only writer to stdout: the lines that tell cargo what a build needs.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use crate::base::env::Env;
use crate::base::error::{Error, Result};

#[derive(Default)]
pub struct Directives {
    lines: Vec<String>,
}

impl Directives {
    /// Uses the form with one colon, which cargo accepts whatever a crate's `rust-version` is.
    pub fn add(&mut self, key: &str, value: impl Display) -> Result<()> {
        let line = format!("cargo:{key}={value}");
        if line.contains(['\n', '\r']) {
            let value = value.to_string();
            let message = format!("cannot pass {value:?} to cargo, since it has a line break");
            return Err(Error::new(message).help("rename it"));
        }
        self.lines.push(line);
        Ok(())
    }

    /// Has cargo run the script again when a variable that was read from `env` changes.
    pub fn watch_variables(&mut self, env: &Env) -> Result<()> {
        for name in env.declared() {
            self.add("rerun-if-env-changed", name)?;
        }
        Ok(())
    }

    /// Shows each distinct warning once.
    pub fn warn(&mut self, warnings: &[String]) {
        let mut seen = BTreeSet::new();
        for warning in warnings.iter().filter(|warning| seen.insert(*warning)) {
            for line in warning.split(['\n', '\r']) {
                self.lines.push(format!("cargo:warning={line}"));
            }
        }
    }

    pub fn print(self) {
        let text: String = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        // If cargo has gone, there is nobody left to tell.
        let _ = std::io::stdout().lock().write_all(text.as_bytes());
    }
}
