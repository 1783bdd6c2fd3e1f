//! `cargo hip plan`.

pub mod filter;
mod json;
mod script;
mod summary;

use anyhow::{Result, ensure};

use crate::selection::Selection;
use crate::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// Only the steps of the sources whose path or file name matches (repeatable)
    #[arg(long, visible_alias = "file", value_name = "PATTERN")]
    source: Vec<glob::Pattern>,
    /// Only the summary
    #[arg(long, conflicts_with = "json")]
    summary: bool,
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
    let mut selected = match options.dry_run {
        true => options.selection.dry_run()?,
        false => options.selection.build()?,
    };
    for message in selected.units.iter().filter_map(|it| it.missing_details()) {
        terminal::warn(&message);
    }
    for omission in selected.omissions() {
        terminal::warn(&omission);
    }
    for pattern in &options.source {
        let mut steps = selected.units.iter().flat_map(|unit| &unit.journal.steps);
        ensure!(
            steps.any(|step| filter::names_source(pattern, &step.subject)),
            "`{pattern}` matches no source\n  help: `cargo hip plan --dry-run` lists them"
        );
    }
    if !options.source.is_empty() {
        for unit in &mut selected.units {
            filter::keep_sources(&mut unit.journal, &options.source);
        }
        selected.units.retain(|it| !it.journal.steps.is_empty());
    }
    if options.json {
        return terminal::print_json(&json::Report::of(&selected));
    }

    let mut parts = Vec::new();
    for unit in &selected.units {
        let lines = summary::lines(&unit.journal).into_iter();
        let lines = lines.map(|line| script::comment(&format!("  {line}")));
        parts.push(script::comment(&selected.heading(unit)) + &lines.collect::<String>());
    }
    for unit in selected.units.iter().filter(|_| !options.summary) {
        if options.dry_run {
            parts.push(script::sources(unit));
        }
        parts.push(script::of(unit));
    }
    terminal::print(&parts.join("\n"))
}
