//! `cargo hip compile-commands`.

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::journal::{Journal, RUST_LANGUAGE, SavedStep};
use hip_build::__private::protocol::step::{Pass, Role};
use serde::Serialize;

use crate::selection::Selection;
use crate::terminal;
use crate::versions::UPGRADE_CARGO_HIP;

const FILE_NAME: &str = "compile_commands.json";

#[derive(clap::Args)]
pub struct Options {
    /// Where to write it [default: compile_commands.json in the workspace's root]
    #[arg(short, long, value_name = "FILE")]
    output: Option<Utf8PathBuf>,
    /// Describe the pass for this architecture, so that the editor shows device-only code
    /// [default: the host's]
    #[arg(long, value_name = "ARCH")]
    pass: Option<String>,
    /// Compile nothing first
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, PartialEq, Serialize)]
struct Entry<'a> {
    directory: &'a Utf8Path,
    file: Utf8PathBuf,
    arguments: Vec<&'a str>,
}

pub fn run(options: &Options) -> Result<()> {
    let selected = match options.dry_run {
        true => options.selection.dry_run()?,
        false => options.selection.build()?,
    };
    let wanted = options.pass.as_deref().map_or(Pass::Host, Pass::from);
    let mut steps = selected.units.iter().flat_map(|it| it.journal.tool_steps());
    ensure!(
        options.pass.is_none() || steps.any(|step| step.pass == wanted),
        "this build has no pass for `{wanted}`\n  help: add `--offload-arch {wanted}`"
    );

    let mut entries = Vec::new();
    for unit in &selected.units {
        for step in one_compile_per_source(&unit.journal, &wanted) {
            match entry(&unit.journal.dir, step) {
                Some(entry) => entries.push(entry),
                None => terminal::warn(&format!(
                    "{} is left out: this cargo-hip cannot read its command\n  \
                     help: {UPGRADE_CARGO_HIP}",
                    step.subject
                )),
            }
        }
    }
    let path = match &options.output {
        Some(path) => path.clone(),
        None => selected.workspace.metadata.workspace_root.join(FILE_NAME),
    };
    std::fs::write(&path, serde_json::to_string_pretty(&entries)? + "\n")
        .with_context(|| format!("cannot write {path}"))?;
    let sources = terminal::count(entries.len(), "source");
    terminal::status("Wrote", &format!("{path} ({sources})"));
    Ok(())
}

/// A source that lacks the wanted pass gets its first one. A module, for one, has no host pass.
fn one_compile_per_source<'a>(journal: &'a Journal, wanted: &Pass) -> Vec<&'a SavedStep> {
    let steps = journal.tool_steps().iter();
    let mut compiles: Vec<_> = steps.filter(|step| step.role == Role::Compile).collect();
    if journal.sources.iter().any(|(_, it)| it == RUST_LANGUAGE) {
        let for_clangd = journal.sources.iter().filter(|(_, it)| it != RUST_LANGUAGE);
        compiles.retain(|step| for_clangd.clone().any(|(label, _)| *label == step.subject));
    }
    compiles.sort_by_key(|step| (&step.subject, step.pass != *wanted));
    compiles.dedup_by_key(|step| &step.subject);
    compiles
}

/// The entry ends in `-c SOURCE`. The words after the source only name the outputs.
fn entry<'a>(directory: &'a Utf8Path, step: &'a SavedStep) -> Option<Entry<'a>> {
    let (source, flags) = step.command.get(..=step.source_index?)?.split_last()?;
    let mut arguments: Vec<&str> = flags.iter().map(String::as_str).collect();
    if arguments.last() != Some(&"-c") {
        arguments.push("-c");
    }
    arguments.push(source);
    Some(Entry {
        directory,
        file: directory.join(source),
        arguments,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_is_the_word_that_the_journal_points_to() {
        for (command, index) in [("cc -O3 a.c -o -x", 2), ("cc -O3 -c a.c -o a.o", 3)] {
            let step = SavedStep {
                command: command.split(' ').map(str::to_owned).collect(),
                source_index: Some(index),
                ..SavedStep::default()
            };
            let expected = Entry {
                directory: "/app".into(),
                file: "/app/a.c".into(),
                arguments: vec!["cc", "-O3", "-c", "a.c"],
            };
            assert_eq!(entry("/app".into(), &step), Some(expected));
        }
    }
}
