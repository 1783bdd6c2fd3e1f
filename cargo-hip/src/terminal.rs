//! Messages in cargo's style, and output on stdout.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use serde::Serialize;

use crate::cargo::configuration::Configuration;

/// The `version` of every JSON report. Adding a key does not change it.
const JSON_VERSION: u32 = 1;
/// The width of the column in which a status line has its verb.
pub const VERB_WIDTH: usize = 12;

static HAS_PRINTED_JSON: AtomicBool = AtomicBool::new(false);

/// The flag outranks `term.color`. Without either, a terminal gets colour unless `NO_COLOR` is set.
pub fn choose_color(flag: Option<&str>, configuration: &Configuration) {
    let is = |word| match flag {
        Some(flag) => flag.eq_ignore_ascii_case(word),
        None => configuration.is(&["term", "color"], word),
    };
    let is_wanted = is("always");
    let is_refused = is("never") || std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
    if !is_wanted && !is_refused {
        return;
    }
    console::set_colors_enabled(is_wanted);
    console::set_colors_enabled_stderr(is_wanted);
}

pub fn status_line(verb: &str, text: &str) -> String {
    let verb = style(verb).for_stderr().green().bold();
    format!("{verb:>VERB_WIDTH$} {text}")
}

/// The verb of a line in that form, which has no colour codes.
pub fn status_verb(line: &str) -> Option<&str> {
    let (column, rest) = line.split_at_checked(VERB_WIDTH)?;
    let verb = column.trim_start_matches(' ');
    let is_word = verb.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    let is_verb = is_word && verb.starts_with(char::is_uppercase) && rest.starts_with(' ');
    is_verb.then_some(verb)
}

pub fn error_line(text: &str) -> String {
    format!("{}: {text}", style("error").for_stderr().red().bold())
}

pub fn warning_line(text: &str) -> String {
    format!("{}: {text}", style("warning").for_stderr().yellow().bold())
}

/// Unlike `eprint!`, this does not panic if stderr is closed.
pub fn write_to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print_to_stderr(line: &str) {
    write_to_stderr(&format!("{line}\n"));
}

pub fn status(verb: &str, text: &str) {
    print_to_stderr(&status_line(verb, text));
}

pub fn warn(text: &str) {
    print_to_stderr(&warning_line(text));
}

pub fn error(error: &anyhow::Error) {
    print_to_stderr(&error_line(&format!("{error:#}")));
}

/// A reader that has seen enough, as with `| head`, is no error, and must not hide a later one.
pub fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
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
    HAS_PRINTED_JSON.store(true, Ordering::Relaxed);
    print(&(serde_json::to_string_pretty(&versioned)? + "\n"))
}

/// For `--json`, when a command fails before it has printed its report.
pub fn print_json_error(message: &str) {
    if !HAS_PRINTED_JSON.load(Ordering::Relaxed) {
        let message = console::strip_ansi_codes(message.trim_end());
        let _ = print_json(&serde_json::json!({ "ok": false, "error": message }));
    }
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
