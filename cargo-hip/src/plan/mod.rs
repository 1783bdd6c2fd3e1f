//! `cargo hip plan`.

mod json;
mod script;

use anyhow::Result;

use crate::selection::Selection;
use crate::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let units = options.selection.build()?.units;
    for message in units.iter().filter_map(|unit| unit.missing_details()) {
        terminal::warn(&message);
    }
    if options.json {
        return terminal::print_json(&json::Report::of(&units));
    }
    let scripts: Vec<String> = units.iter().map(script::of).collect();
    terminal::print(&scripts.join("\n"))
}
