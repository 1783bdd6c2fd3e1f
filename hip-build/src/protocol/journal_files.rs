//! A journal on disk, which is two files.
//!
//! `journal` has exactly the rows that the first cargo-hip knows, since that one refuses any other.
//! `details` has everything else, and is where new rows go.

use camino::Utf8Path;

use super::format::{Format, ReadError, read_file};
use super::journal::{Journal, LoadedJournal, SavedStep};
use super::layout::{DETAILS_FILE, JOURNAL_FILE};
use super::step::{Obstacle, Pass, Role, SlowPath};
use crate::base::error::Result;
use crate::base::fsutil;
use crate::base::os::Stamp;
use crate::base::table::{self, Row, Writer};
use crate::base::words::owned;

const JOURNAL: Format = Format {
    name: "journal",
    version: 1,
};
const DETAILS: Format = Format {
    name: "details",
    version: 1,
};

impl Journal {
    pub fn save(&self, unit_dir: &Utf8Path) -> Result<()> {
        // The details go first, so that whoever sees the new journal also finds them.
        fsutil::write(&unit_dir.join(DETAILS_FILE), details_text(self).as_bytes())?;
        fsutil::write(&unit_dir.join(JOURNAL_FILE), journal_text(self).as_bytes())
    }

    pub fn load(unit_dir: &Utf8Path) -> Result<LoadedJournal, ReadError> {
        let journal = read_file(&unit_dir.join(JOURNAL_FILE))?;
        let details = read_file(&unit_dir.join(DETAILS_FILE)).unwrap_or_default();
        Self::decode(&journal, &details)
    }

    /// Details that are absent, damaged or from another run are left out. In the result, every
    /// index is in range.
    pub fn decode(journal: &[u8], details: &[u8]) -> Result<LoadedJournal, ReadError> {
        let journal = read_journal(&JOURNAL.rows(journal)?).ok_or(ReadError::Damaged)?;
        let details = DETAILS.rows(details);
        let detailed = match &details {
            Ok(rows) => with_details(journal.clone(), rows),
            Err(_) => None,
        };
        let mut loaded = detailed.unwrap_or(LoadedJournal {
            journal,
            writer: None,
            has_later_details: details == Err(ReadError::LaterFormat),
        });
        if loaded.writer.is_none() {
            for step in &mut loaded.journal.steps {
                step.source_index = recover_source_index(step);
            }
        }
        drop_indices_out_of_range(&mut loaded.journal);
        Ok(loaded)
    }
}

fn journal_text(journal: &Journal) -> String {
    let mut writer = Writer::default();
    writer.row(
        "unit",
        &[
            &journal.package,
            &journal.unit,
            &journal.dir,
            &journal.product,
            &journal.started,
        ],
    );
    writer.row(
        "script",
        &[&journal.script_started, &journal.requested_archs],
    );
    for step in journal.tool_steps() {
        write_step(&mut writer, step, &journal.without_built_in(&step.after));
    }
    for (flag, steps) in &journal.routes {
        let steps = journal.without_built_in(steps);
        if !steps.is_empty() {
            write_route(&mut writer, flag, &steps);
        }
    }
    for (path, stamp) in &journal.watched {
        writer.row(
            "watched",
            &[path, &stamp.size, &stamp.modified, &stamp.changed],
        );
    }
    writer.finish(&JOURNAL.to_string())
}

fn details_text(journal: &Journal) -> String {
    let mut writer = Writer::default();
    writer.row("writer", &[&env!("CARGO_PKG_VERSION")]);
    writer.row("started", &[&journal.started]);
    for step in journal.built_in_steps() {
        write_step(&mut writer, step, &step.after);
    }
    // A list that names a built-in step is given whole, and replaces the one in `journal`.
    for (index, step) in journal.tool_steps().iter().enumerate() {
        if journal.without_built_in(&step.after) != step.after {
            writer.list("step-after", [&index].into_iter().chain(&step.after));
        }
    }
    for (flag, steps) in &journal.routes {
        if steps.is_empty() || journal.without_built_in(steps) != *steps {
            write_route(&mut writer, flag, steps);
        }
    }
    let mut reused = Vec::new();
    for (index, step) in journal.steps.iter().enumerate() {
        if let Some(source_index) = step.source_index {
            writer.row("step-source", &[&index, &source_index]);
        }
        if step.code_reused {
            reused.push(index);
        }
    }
    writer.list("reused", reused);
    for slow in &journal.slow_paths {
        writer.row(
            "slow",
            &[
                &slow.obstacle.place,
                &slow.obstacle.reason,
                &slow.obstacle.cure,
                &slow.compiles,
                &slow.saving_millis,
            ],
        );
        writer.list("slow-sources", &slow.sources);
    }
    writer.finish(&DETAILS.to_string())
}

fn write_step(writer: &mut Writer, step: &SavedStep, after: &[usize]) {
    writer.row(
        "step",
        &[
            &step.role,
            &step.subject,
            &step.pass,
            &step.outcome,
            &step.reason,
            &step.started,
            &step.millis,
            &step.slot,
        ],
    );
    writer.list("command", &step.command);
    writer.list("after", after);
    writer.list("environment", &step.environment);
    writer.list("launcher", &step.launcher);
    if let Some(pch) = step.pch {
        let pch = pch.to_string();
        writer.list("helper", [&pch].into_iter().chain(&step.pch_arguments));
    }
}

fn write_route(writer: &mut Writer, (origin, flag): &(String, String), steps: &[usize]) {
    let mut fields = vec![origin.clone(), flag.clone()];
    fields.extend(steps.iter().map(usize::to_string));
    writer.list("route", fields);
}

/// `None` if a known row is malformed.
fn read_journal(rows: &[Row<'_>]) -> Option<Journal> {
    let mut journal = Journal::default();
    for row in rows {
        match table::fields(row)[..] {
            ["unit", package, unit, dir, product, started, ..] => {
                journal.package = package.into();
                journal.unit = unit.into();
                journal.dir = dir.into();
                journal.product = product.into();
                journal.started = started.parse().ok()?;
            }
            ["script", started, archs, ..] => {
                journal.script_started = started.parse().ok()?;
                journal.requested_archs = archs.into();
            }
            ["watched", path, size, modified, changed, ..] => {
                let stamp = Stamp::parse(size, modified, changed)?;
                journal.watched.push((path.into(), stamp));
            }
            ref fields => read_common_row(&mut journal, fields)?,
        }
    }
    Some(journal)
}

/// `None` if a known row is malformed, or the details belong to another run.
fn with_details(mut journal: Journal, rows: &[Row<'_>]) -> Option<LoadedJournal> {
    let tool_steps = journal.steps.len();
    let mut writer = None;
    let mut started = None;
    for row in rows {
        match table::fields(row)[..] {
            ["writer", version, ..] => writer = Some(version.to_owned()),
            ["started", time, ..] => started = time.parse().ok(),
            ["step-after", step, ref after @ ..] => {
                step_at(&mut journal, step)?.after = indices(after)?;
            }
            ["step-source", step, index, ..] => {
                step_at(&mut journal, step)?.source_index = Some(index.parse().ok()?);
            }
            ["reused", ref steps @ ..] => {
                for step in steps {
                    step_at(&mut journal, step)?.code_reused = true;
                }
            }
            ["slow", place, reason, cure, compiles, saving, ..] => {
                journal.slow_paths.push(SlowPath {
                    obstacle: Obstacle::new(place, reason, cure),
                    sources: Vec::new(),
                    compiles: compiles.parse().ok()?,
                    saving_millis: saving.parse().ok()?,
                });
            }
            ["slow-sources", ref sources @ ..] => {
                journal.slow_paths.last_mut()?.sources = owned(sources);
            }
            ref fields => read_common_row(&mut journal, fields)?,
        }
    }
    if started != Some(journal.started) {
        return None;
    }
    for step in &mut journal.steps[tool_steps..] {
        step.is_built_in = true;
    }
    Some(LoadedJournal {
        journal,
        writer,
        has_later_details: false,
    })
}

/// Reads a row that both files can have, and skips an unknown one.
fn read_common_row(journal: &mut Journal, fields: &[&str]) -> Option<()> {
    let steps = &mut journal.steps;
    match *fields {
        [
            "step",
            role,
            subject,
            pass,
            outcome,
            reason,
            started,
            millis,
            slot,
            ..,
        ] => steps.push(SavedStep {
            role: role.into(),
            subject: subject.into(),
            pass: pass.into(),
            outcome: outcome.into(),
            reason: reason.into(),
            started: started.parse().ok()?,
            millis: millis.parse().ok()?,
            slot: slot.parse().ok()?,
            ..SavedStep::default()
        }),
        ["command", ref words @ ..] => steps.last_mut()?.command = owned(words),
        ["after", ref after @ ..] => steps.last_mut()?.after = indices(after)?,
        ["environment", ref pairs @ ..] => steps.last_mut()?.environment = owned(pairs),
        ["launcher", ref words @ ..] => steps.last_mut()?.launcher = owned(words),
        ["helper", pch, ref words @ ..] => {
            let step = steps.last_mut()?;
            step.pch = Some(pch.parse().ok()?);
            step.pch_arguments = owned(words);
        }
        ["route", origin, flag, ref reached @ ..] => {
            let key = (origin.into(), flag.into());
            journal.routes.insert(key, indices(reached)?);
        }
        _ => {}
    }
    Some(())
}

fn indices(fields: &[&str]) -> Option<Vec<usize>> {
    fields.iter().map(|field| field.parse().ok()).collect()
}

fn step_at<'a>(journal: &'a mut Journal, index: &str) -> Option<&'a mut SavedStep> {
    journal.steps.get_mut(index.parse::<usize>().ok()?)
}

/// For a hip-build that did not record it. Those put the source after `-x LANGUAGE` and an
/// optional `-c`, and only the outputs after the source.
fn recover_source_index(step: &SavedStep) -> Option<usize> {
    if step.role != Role::Compile {
        return None;
    }
    let names_language =
        |pair: &[String]| pair[0] == "-x" && (pair[1] == "hip" || step.pass == Pass::OpenMp);
    let language = step.command.windows(2).rposition(names_language)? + 1;
    (language + 1..step.command.len()).find(|&index| step.command[index] != "-c")
}

/// A later version may point at steps in rows that this one skips.
fn drop_indices_out_of_range(journal: &mut Journal) {
    let count = journal.steps.len();
    for step in &mut journal.steps {
        step.after.retain(|&index| index < count);
        step.pch.take_if(|index| *index >= count);
        let words = step.command.len();
        step.source_index.take_if(|index| *index >= words);
    }
    for steps in journal.routes.values_mut() {
        steps.retain(|&index| index < count);
    }
}
