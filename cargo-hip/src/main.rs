//! `cargo hip`. hip-build does all the building: this program sets its environment, runs cargo, and
//! shows what happened.

mod cache;
mod cargo;
mod cli;
mod compile_commands;
mod diagnostic;
mod doctor;
mod inspect;
mod plan;
mod progress;
mod scaffold;
mod selection;
mod slow_paths;
mod terminal;
mod timings;
mod unit;
mod verify;
mod versions;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;

use crate::cargo::arguments::{CommandLine, take_option};
use crate::cargo::configuration::Configuration;
use crate::cargo::options::CargoOptions;
use crate::cargo::{ask, verbs, wrapper};
use crate::cli::{Cli, Command};

/// Cargo passes this as the first argument.
const SUBCOMMAND: &str = "hip";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [first, rest @ ..] if first == SUBCOMMAND => run(rest),
        [rustc, rest @ ..] if is_compiler(rustc) => wrapper::run(rustc, rest),
        _ => run(&arguments),
    };
    result.unwrap_or_else(|error| {
        terminal::error(&error);
        ask::FAILURE.into()
    })
}

/// Whether the first argument shows that cargo has called this program as rustc's wrapper. A user
/// may also start it directly, with no `hip`.
fn is_compiler(word: &OsString) -> bool {
    let text = word.to_string_lossy();
    let is_verb = || cli::is_own_command(word) || ask::verbs().contains(&*text);
    let is_under_cargo = std::env::var_os("CARGO").is_some();
    !text.starts_with(['-', '+'])
        && (text.contains('/') || text.contains("rustc") || (is_under_cargo && !is_verb()))
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    if let [first, rest @ ..] = arguments
        && let Some(toolchain) = first.to_str().and_then(|it| it.strip_prefix('+'))
    {
        return run_with_toolchain(toolchain, rest);
    }
    let mut line = CommandLine::split(arguments);
    if line.verb_text() == "help" && line.rest.len() == 1 && !cli::is_own_command(&line.rest[0]) {
        line.verb = line.rest.pop();
        line.rest.push("--help".into());
    }
    if !cli::is_ours(&line) {
        if let Some(meant) = cli::meant_command(line.verb_text()) {
            let verb = line.verb_text();
            bail!(
                "no such command: `{verb}`\n  help: the nearest of ours is `{meant}`; \
                 `cargo --list` shows cargo's"
            );
        }
        return verbs::run(line);
    }
    let mut own_words = line.rest.iter().take_while(|word| *word != "--");
    let wants_json = own_words.any(|word| word == "--json");
    run_own(line, wants_json).inspect_err(|error| {
        if wants_json {
            terminal::print_json_error(&format!("{error:#}"));
        }
    })
}

/// `+NAME` is rustup's word, which cargo itself does not know.
fn run_with_toolchain(toolchain: &str, arguments: &[OsString]) -> Result<ExitCode> {
    let mut rustup = std::process::Command::new("rustup");
    rustup
        .args(["run", toolchain])
        .arg(std::env::current_exe()?);
    rustup.arg(SUBCOMMAND).args(arguments).env_remove("CARGO");
    Err(rustup.exec()).with_context(|| format!("cannot run rustup, which `+{toolchain}` needs"))
}

fn run_own(mut line: CommandLine, wants_json: bool) -> Result<ExitCode> {
    for dir in take_option(&mut line.leading, "-C") {
        let changed = std::env::set_current_dir(&dir);
        changed.with_context(|| format!("cannot change to {}", dir.display()))?;
    }
    // As in cargo, an option may come before the command that it belongs to.
    let program = [OsString::from("cargo hip")].into_iter();
    let words = program
        .chain(line.verb)
        .chain(line.leading)
        .chain(line.rest);
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // clap also returns the text of `--help` and `--version` as an error.
            if !error.use_stderr() {
                return Ok(ExitCode::SUCCESS);
            }
            if wants_json {
                terminal::print_json_error(error.to_string().trim_start_matches("error: "));
            }
            return Ok(ExitCode::FAILURE);
        }
    };
    let configuration = Configuration::of(&CargoOptions::default());
    terminal::choose_color(cli.color.as_deref(), &configuration);
    match cli.command {
        Command::New(options) => scaffold::new::run(&options)?,
        Command::Init(options) => scaffold::init::run(&options)?,
        Command::Doctor(options) => return doctor::run(&options),
        Command::Inspect(options) => inspect::run(&options)?,
        Command::Plan(options) => plan::run(&options)?,
        Command::Verify(options) => return verify::run(&options),
        Command::CompileCommands(options) => compile_commands::run(&options)?,
        Command::Cache(options) => cache::run(&options)?,
    }
    Ok(ExitCode::SUCCESS)
}
