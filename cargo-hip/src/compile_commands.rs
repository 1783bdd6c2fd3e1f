//! `cargo hip compile-commands`.

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use hip_build::__private::protocol::journal::SavedStep;
use hip_build::__private::protocol::step::{Pass, Role};
use serde_json::{Value, json};

use crate::terminal;
use crate::units::{Selection, Unit};

#[derive(clap::Args)]
pub struct Options {
    /// Where to write it [default: compile_commands.json in the workspace's root]
    #[arg(short, long, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Describe the pass for this architecture, so that the editor shows device-only code [default: the host's]
    #[arg(long, value_name = "ARCH")]
    pass: Option<String>,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(options: &Options) -> Result<()> {
    let selected = options.selection.build()?;
    let wanted = options.pass.as_deref().map_or(Pass::Host, Pass::from);
    let steps = || selected.units.iter().flat_map(|unit| &unit.journal.steps);
    anyhow::ensure!(
        options.pass.is_none() || steps().any(|step| step.pass == wanted),
        "this build has no pass for `{wanted}`\n  help: add `--offload-arch {wanted}`"
    );
    let entries: Vec<Value> = selected
        .units
        .iter()
        .flat_map(|unit| entries(unit, &wanted))
        .collect();
    let path = options.output.clone().unwrap_or(
        selected
            .workspace
            .metadata
            .workspace_root
            .join("compile_commands.json"),
    );
    std::fs::write(&path, serde_json::to_string_pretty(&entries)? + "\n")
        .with_context(|| format!("cannot write {path}"))?;
    terminal::status(
        "Wrote",
        &format!("{path} ({})", terminal::count(entries.len(), "source")),
    );
    Ok(())
}

/// One for each source. A module has no host pass, and gets its first arch's.
fn entries(unit: &Unit, wanted: &Pass) -> Vec<Value> {
    let mut compiles: Vec<&SavedStep> = unit
        .journal
        .steps
        .iter()
        .filter(|step| step.role == Role::Compile)
        .collect();
    compiles.sort_by_key(|step| (&step.subject, step.pass != *wanted));
    compiles.dedup_by_key(|step| &step.subject);
    let entry = |step: &SavedStep| {
        let (before, source) = step.command.split_at(step.source_index?);
        let file = &source[0];
        let before = before.strip_suffix(&["-c".to_owned()]).unwrap_or(before);
        let arguments = [before, &["-c".to_owned(), file.clone()]].concat();
        Some(
            json!({ "directory": unit.journal.dir, "file": unit.journal.dir.join(file), "arguments": arguments }),
        )
    };
    compiles.into_iter().filter_map(entry).collect()
}
