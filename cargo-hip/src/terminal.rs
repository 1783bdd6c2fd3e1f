//! Messages in cargo's style, and output on stdout.

use std::io::{self, Write};

use console::style;
use serde::Serialize;

/// The `version` of every JSON report. Adding a key does not change it.
const JSON_VERSION: u32 = 1;
/// The width of the column in which a status line has its verb.
pub const VERB_WIDTH: usize = 12;

/// The flag outranks `CARGO_TERM_COLOR`. Without either, a terminal gets colour unless `NO_COLOR`
/// is set.
pub fn choose_color(flag: Option<&str>) {
    let variable = std::env::var("CARGO_TERM_COLOR").ok();
    let is_wanted = match flag.or(variable.as_deref()) {
        Some("always") => true,
        Some("never") => false,
        _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => false,
        _ => return,
    };
    console::set_colors_enabled(is_wanted);
    console::set_colors_enabled_stderr(is_wanted);
}

pub fn status_line(verb: &str, text: &str) -> String {
    let verb = style(verb).for_stderr().green().bold();
    format!("{verb:>VERB_WIDTH$} {text}")
}

pub fn warning_line(text: &str) -> String {
    format!("{}: {text}", style("warning").for_stderr().yellow().bold())
}

/// Unlike `eprintln!`, this does not panic if stderr is closed.
pub fn print_to_stderr(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn status(verb: &str, text: &str) {
    print_to_stderr(&status_line(verb, text));
}

pub fn warn(text: &str) {
    print_to_stderr(&warning_line(text));
}

pub fn error(error: &anyhow::Error) {
    let label = style("error").for_stderr().red().bold();
    print_to_stderr(&format!("{label}: {error:#}"));
}

pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// Prints one object, with `version` and the report's own keys.
pub fn print_json(report: &impl Serialize) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        report: T,
    }
    let versioned = Versioned {
        version: JSON_VERSION,
        report,
    };
    print(&(serde_json::to_string_pretty(&versioned)? + "\n"))
}

/// Replaces control characters, with which a file's name could break a line or move the cursor.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

pub fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}
