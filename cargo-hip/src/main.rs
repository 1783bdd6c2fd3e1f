//! `cargo hip`. hip-build does all the building: this sets its environment, runs cargo, and shows what happened.

mod cache;
mod cargo;
mod cli;
mod compile_commands;
mod doctor;
mod inspect;
mod plan;
mod progress;
mod scaffold;
mod slow_paths;
mod terminal;
mod timings;
mod units;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cargo::Invocation;
use crate::cli::{Cli, Command};

/// As cargo's.
const FAILURE: u8 = 101;

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let result = if cargo::wrapper::is_called(&arguments) {
        cargo::wrapper::run(arguments)
    } else {
        // Cargo passes the subcommand's own name first.
        arguments.drain(..usize::from(arguments.first().is_some_and(|first| first == "hip")));
        run(arguments)
    };
    result.unwrap_or_else(|error| {
        let is_closed_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|io| io.kind() == std::io::ErrorKind::BrokenPipe);
        if is_closed_pipe {
            return ExitCode::SUCCESS;
        }
        terminal::error(&error);
        FAILURE.into()
    })
}

fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    if let Some(invocation) = Invocation::parse(&arguments)? {
        terminal::choose_color(invocation.values("--color").last().copied());
        return cargo::run_verb(&invocation);
    }
    let cli = match Cli::try_parse_from(std::iter::once("cargo hip".into()).chain(arguments)) {
        Ok(cli) => cli,
        Err(error) => {
            error.print()?;
            return Ok(u8::from(error.use_stderr()).into());
        }
    };
    terminal::choose_color(cli.color.as_deref());
    match cli.command {
        Command::New(options) => scaffold::new(&options),
        Command::Init(options) => scaffold::init(&options),
        Command::Doctor(options) => return doctor::run(&options),
        Command::Inspect(options) => inspect::run(&options),
        Command::Plan(options) => plan::run(&options),
        Command::Verify(options) => return verify::run(&options),
        Command::CompileCommands(options) => compile_commands::run(&options),
        Command::Cache(options) => cache::run(&options),
    }?;
    Ok(ExitCode::SUCCESS)
}
