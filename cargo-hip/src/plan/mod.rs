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
    /// Show the sources and the steps without compiling any
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let units = match options.dry_run {
        true => options.selection.dry_run()?.units,
        false => options.selection.build()?.units,
    };
    for message in units.iter().filter_map(|unit| unit.missing_details()) {
        terminal::warn(&message);
    }
    if options.json {
        return terminal::print_json(&json::Report::of(&units));
    }
    let mut scripts = Vec::new();
    for unit in &units {
        if options.dry_run {
            scripts.push(script::sources(unit));
        }
        scripts.push(script::of(unit));
    }
    terminal::print(&scripts.join("\n"))
}
