//! The command line of cargo-hip's own commands. `cargo::arguments` handles cargo's verbs.

use clap::{CommandFactory, Parser, Subcommand};

use crate::{cache, compile_commands, doctor, inspect, plan, scaffold, verify};

const CARGO_VERBS: &str = "\
Cargo's commands, with HIP progress and --offload-arch ARCH:
  build, check, run, test, bench, clippy, doc, install

  cargo hip new demo && cd demo
  cargo hip build --offload-arch gfx90a";

/// Build, explain and inspect the HIP (AMD GPU) code in a Rust project.
#[derive(Parser)]
#[command(name = "cargo-hip", bin_name = "cargo hip", version, after_help = CARGO_VERBS)]
pub struct Cli {
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", value_parser = ["auto", "always", "never"])]
    pub color: Option<String>,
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

pub fn is_own_command(word: &str) -> bool {
    word == "help" || Cli::command().find_subcommand(word).is_some()
}
