//! The command line of cargo-hip's own commands. `cargo::arguments` handles cargo's verbs.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

use crate::cargo::arguments::CommandLine;
use crate::cargo::ask;
use crate::{cache, compile_commands, doctor, inspect, plan, scaffold, verify};

const CARGO_VERBS: &str = "\
Any other command is cargo's, and also takes --offload-arch ARCH. These show the HIP steps:
  build, check, run, test, bench, clippy, doc, install, rustc, rustdoc

  cargo hip new demo && cd demo
  cargo hip build --offload-arch gfx90a";

/// Build, explain and inspect the HIP (AMD GPU) code in a Rust project.
#[derive(Parser)]
#[command(name = "cargo-hip", bin_name = "cargo hip", version, after_help = CARGO_VERBS)]
pub struct Cli {
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", value_parser = ["auto", "always", "never"])]
    pub color: Option<String>,
    // Scripts give cargo these whatever the command. Those that run cargo declare them again.
    #[arg(long, global = true, hide = true)]
    offline: bool,
    #[arg(long, global = true, hide = true)]
    locked: bool,
    #[arg(long, global = true, hide = true)]
    frozen: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create a package with a kernel and a test of it
    New(scaffold::new::Options),
    /// Add HIP to an existing package, overwriting nothing
    Init(scaffold::init::Options),
    /// Show which toolchain is used and why, and try it out
    Doctor(doctor::Options),
    /// Show each kernel's registers, memory and occupancy
    Inspect(inspect::Options),
    /// Show every build step, why it last ran, and where each flag goes
    Plan(plan::Options),
    /// Build again with clang's own driver, and compare the results
    Verify(verify::Options),
    /// Write compile_commands.json for clangd and other editors' tools
    CompileCommands(compile_commands::Options),
    /// Show or clear the cache of compiled device code
    Cache(cache::Options),
}

pub fn is_own_command(word: impl AsRef<OsStr>) -> bool {
    word.as_ref() == "help" || Cli::command().find_subcommand(word).is_some()
}

/// Whether the line is for us to answer, and not for cargo.
pub fn is_ours(line: &CommandLine) -> bool {
    let Some(verb) = &line.verb else {
        let asks_about_us = |word: &OsString| {
            ["-h", "--help", "-V", "--version"]
                .iter()
                .any(|it| word == it)
        };
        return line.leading.is_empty() || line.leading.iter().any(asks_about_us);
    };
    is_own_command(verb)
}

/// The command of ours that a verb is a misspelling of, if cargo has no such verb.
pub fn meant_command(verb: &str) -> Option<String> {
    let error = Cli::try_parse_from(["cargo hip", verb]).err()?;
    let ContextValue::Strings(similar) = error.get(ContextKind::SuggestedSubcommand)? else {
        return None;
    };
    let is_near =
        |name: &&String| name.len().abs_diff(verb.len()) <= 1 && name.get(..1) == verb.get(..1);
    let nearest = similar.last().filter(is_near)?;
    (!ask::verbs().contains(verb)).then(|| nearest.clone())
}
