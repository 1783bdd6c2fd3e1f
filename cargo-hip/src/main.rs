//! `cargo hip`. hip-build does all the building: this program sets its environment, runs cargo, and
//! shows what happened.

mod cache;
mod cargo;
mod cli;
mod compile_commands;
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
use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cargo::arguments::Invocation;
use crate::cargo::{verbs, wrapper};
use crate::cli::{Cli, Command};

/// Cargo's exit code for an error.
const FAILURE: u8 = 101;
/// Cargo passes this as the first argument.
const SUBCOMMAND: &str = "hip";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [first, rest @ ..] if first == SUBCOMMAND => run(rest),
        [rustc, rest @ ..] if wrapper::is_installed() && !is_own_command_line(&arguments) => {
            wrapper::run(rustc, rest)
        }
        _ => run(&arguments),
    };
    match result {
        Ok(code) => code,
        // The reader has seen enough, as with `| head`.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            FAILURE.into()
        }
    }
}

/// A program that `cargo hip run` started has the wrapper's variables, and may run cargo-hip.
fn is_own_command_line(arguments: &[OsString]) -> bool {
    let first = arguments.first().and_then(|word| word.to_str());
    first.is_some_and(|word| word.starts_with('-') || cli::is_own_command(word))
        || matches!(Invocation::parse(arguments), Ok(Some(_)))
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    if let Some(invocation) = Invocation::parse(arguments)? {
        terminal::choose_color(invocation.options.color.as_deref());
        return verbs::run(&invocation);
    }
    let program = OsString::from("cargo hip");
    let cli = match Cli::try_parse_from(std::iter::once(&program).chain(arguments)) {
        Ok(cli) => cli,
        Err(error) => {
            error.print()?;
            // clap also returns the text of `--help` and `--version` as an error.
            let is_mistake = error.use_stderr();
            return Ok(if is_mistake {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            });
        }
    };
    terminal::choose_color(cli.color.as_deref());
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
