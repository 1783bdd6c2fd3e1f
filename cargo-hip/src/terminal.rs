//! Messages in cargo's style.

use std::io::{self, Write};

use console::style;

/// The flag outranks `CARGO_TERM_COLOR`. Without either, a terminal gets colour unless `NO_COLOR` is set.
pub fn choose_color(flag: Option<&str>) {
    let choice = flag
        .map(str::to_owned)
        .or_else(|| std::env::var("CARGO_TERM_COLOR").ok());
    let is_wanted = match choice.as_deref() {
        Some("always") => true,
        Some("never") => false,
        _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => false,
        _ => return,
    };
    console::set_colors_enabled(is_wanted);
    console::set_colors_enabled_stderr(is_wanted);
}

pub fn status_line(verb: &str, text: &str) -> String {
    format!("{:>12} {text}", style(verb).for_stderr().green().bold())
}

/// Unlike `eprintln!`, this does not panic when nobody reads.
pub fn tell(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn status(verb: &str, text: &str) {
    tell(&status_line(verb, text));
}

pub fn warn(text: &str) {
    tell(&format!(
        "{}: {text}",
        style("warning").for_stderr().yellow().bold()
    ));
}

pub fn error(error: &anyhow::Error) {
    tell(&format!(
        "{}: {error:#}",
        style("error").for_stderr().red().bold()
    ));
}

pub fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(print(&(serde_json::to_string_pretty(value)? + "\n"))?)
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
