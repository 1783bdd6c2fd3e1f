//! Questions about a command line, which cargo answers without doing any work.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::{Command, Stdio};

/// Cargo fails on this as soon as it has accepted its command line.
const STOP: &str = "--config=/dev/null/stop";
/// Cargo's exit code for an error, other than one in the command line.
pub const FAILURE: u8 = 101;

/// The cargo that started this program, or else the one on `PATH`.
pub fn cargo_command() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn exit_code(cargo: &mut Command) -> Option<i32> {
    cargo.stdin(Stdio::null()).output().ok()?.status.code()
}

/// Whether `cargo run` would take an option after these words for its own.
pub fn run_takes_options_after(words: &[OsString]) -> bool {
    exit_code(cargo_command().args(["run", STOP]).args(words).arg("-h")) == Some(0)
}

/// Whether cargo would go on to work, and not just print its help or refuse the words.
pub fn would_work(leading: &[OsString], verb: &str, arguments: &[OsString]) -> bool {
    let mut cargo = cargo_command();
    cargo.args(leading).args([verb, STOP]).args(arguments);
    exit_code(&mut cargo) == Some(FAILURE.into())
}

/// Every verb and alias.
pub fn verbs() -> BTreeSet<String> {
    listed(&mut cargo_command())
}

/// The verbs that no alias can replace.
pub fn built_in_verbs() -> BTreeSet<String> {
    let mut cargo = cargo_command();
    cargo.current_dir("/");
    // With these, cargo finds neither the user's aliases nor any subcommand.
    cargo.envs([("CARGO_HOME", "/dev/null"), ("PATH", "/dev/null")]);
    listed(&mut cargo)
}

fn listed(cargo: &mut Command) -> BTreeSet<String> {
    let output = cargo.args(["--color=never", "--list"]).output();
    let text = String::from_utf8_lossy(&output.map(|it| it.stdout).unwrap_or_default()).to_string();
    let names = text.lines().skip(1);
    let names = names.filter_map(|line| line.split_whitespace().next());
    names.map(str::to_owned).collect()
}
