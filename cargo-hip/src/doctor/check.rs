//! The result of one of doctor's checks.

use hip_build::__private::{error_context, error_parts};
use serde::Serialize;

const MAX_ERROR_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub cure: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            detail: detail.into(),
            cure: None,
        }
    }

    pub fn warning(name: &'static str, detail: impl Into<String>, cure: &str) -> Self {
        Self {
            status: Status::Warning,
            ..Self::error(name, detail, cure)
        }
    }

    pub fn error(name: &'static str, detail: impl Into<String>, cure: &str) -> Self {
        Self {
            name,
            status: Status::Error,
            detail: detail.into(),
            cure: Some(cure.to_owned()),
        }
    }

    pub fn from_error(name: &'static str, error: &hip_build::Error) -> Self {
        let (message, cures) = error_parts(error);
        Self::error(name, message, &cures.join(", "))
    }

    /// A build's warning, which has its cure in its text.
    pub fn from_warning(name: &'static str, text: &str) -> Self {
        Self {
            status: Status::Warning,
            ..Self::ok(name, text)
        }
    }

    /// The detail and the cure for a build that failed.
    pub fn explain(error: &hip_build::Error) -> (String, String) {
        let ((message, cures), (places, log)) = (error_parts(error), error_context(error));
        // LLVM's complaint about an option has no label.
        let mut others = log.lines().filter(|line| !line.starts_with("warning: "));
        let first_line = others.find(|line| !line.is_empty()).map(str::to_owned);
        let mut lines = Vec::from_iter(first_errors(log).or(first_line));
        lines.push(message.to_owned());
        lines.extend(places.iter().map(|place| format!("--> {place}")));
        (lines.join("\n"), cures.join(", "))
    }
}

/// The first few different errors in a tool's log.
pub fn first_errors(log: &str) -> Option<String> {
    let mut errors: Vec<&str> = Vec::new();
    for line in log.lines().map(str::trim) {
        let is_error = line.contains("error:") || line.contains("undefined reference");
        if is_error && errors.len() < MAX_ERROR_LINES && !errors.contains(&line) {
            errors.push(line);
        }
    }
    (!errors.is_empty()).then(|| errors.join("\n"))
}
