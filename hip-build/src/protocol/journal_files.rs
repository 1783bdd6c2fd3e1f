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
        let details = read_file(&unit_dir.join(DETAILS_FILE));
        decode_both(&journal, details.as_deref().map_err(|error| *error))
    }

    /// Details that are damaged, in a later format or from another run are left out. In the result,
    /// every index is in range.
    pub fn decode(journal: &[u8], details: &[u8]) -> Result<LoadedJournal, ReadError> {
        decode_both(journal, Ok(details))
    }
}

fn decode_both(
    journal: &[u8],
    details: Result<&[u8], ReadError>,
) -> Result<LoadedJournal, ReadError> {
    let journal = read_journal(&JOURNAL.rows(journal)?).ok_or(ReadError::Damaged)?;
    let mut loaded = match details.and_then(|details| add_details(&journal, details)) {
        Ok(loaded) => loaded,
        Err(error) => LoadedJournal {
            journal,
            writer: None,
            has_later_details: error == ReadError::LaterFormat,
            has_damaged_details: error == ReadError::Damaged,
        },
    };
    if loaded.writer.is_none() {
        for step in &mut loaded.journal.steps {
            step.source_index = recover_source_index(step);
        }
    }
    drop_indices_out_of_range(&mut loaded.journal);
    Ok(loaded)
}

/// Details of another run count as absent. They remain when the first release, which writes none,
/// builds in a folder that a later one has used.
fn add_details(journal: &Journal, details: &[u8]) -> Result<LoadedJournal, ReadError> {
    let rows = DETAILS.rows(details)?;
    let started = journal.started.to_string();
    let names_this_run =
        |row: &Row<'_>| matches!(table::fields(row)[..], ["started", time, ..] if time == started);
    if !rows.iter().any(names_this_run) {
        return Err(ReadError::Absent);
    }
    read_details(journal.clone(), &rows).ok_or(ReadError::Damaged)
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
    JOURNAL.text(writer)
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
    writer.list("outputs", journal.steps.iter().map(|step| &step.output));
    writer.list("modules", &journal.modules);
    for (label, language) in &journal.sources {
        writer.row("source", &[label, language]);
    }
    for (package, features) in &journal.crate_features {
        writer.list("crate-features", [package].into_iter().chain(features));
    }
    writer.list("inodes", journal.watched.iter().map(|(_, it)| it.inode));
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
    if let Some(variant) = &journal.variant {
        writer.row("variant", &[&variant.target]);
        writer.list("features", &variant.features);
        writer.list("archs", &variant.archs);
        for (name, value) in &variant.arch_variables {
            writer.row("arch-variable", &[name, value]);
        }
    }
    writer.list("warnings", &journal.warnings);
    writer.row("error", &[&journal.error]);
    DETAILS.text(writer)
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

/// `None` if a known row is malformed.
fn read_details(mut journal: Journal, rows: &[Row<'_>]) -> Option<LoadedJournal> {
    let tool_steps = journal.steps.len();
    let mut writer = None;
    for row in rows {
        match table::fields(row)[..] {
            ["writer", version, ..] => writer = Some(version.to_owned()),
            ["step-after", step, ref after @ ..] => {
                step_at(&mut journal, step)?.after = indices(after)?;
            }
            ["step-source", step, index, ..] => {
                step_at(&mut journal, step)?.source_index = Some(index.parse().ok()?);
            }
            ["modules", ref files @ ..] => journal.modules = files.iter().map(Into::into).collect(),
            ["source", label, language, ..] => {
                journal.sources.push((label.into(), language.into()))
            }
            ["crate-features", package, ref features @ ..] => {
                journal
                    .crate_features
                    .insert(package.into(), owned(features));
            }
            ["inodes", ref inodes @ ..] => {
                for ((_, stamp), inode) in journal.watched.iter_mut().zip(inodes) {
                    stamp.inode = inode.parse().ok()?;
                }
            }
            ["outputs", ref outputs @ ..] => {
                for (step, output) in journal.steps.iter_mut().zip(outputs) {
                    step.output = output.into();
                }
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
            ["variant", target, ..] => {
                journal.variant.get_or_insert_default().target = target.into();
            }
            ["features", ref names @ ..] => journal.variant.as_mut()?.features = owned(names),
            ["archs", ref archs @ ..] => journal.variant.as_mut()?.archs = owned(archs),
            ["arch-variable", name, value, ..] => {
                let variables = &mut journal.variant.as_mut()?.arch_variables;
                variables.push((name.into(), value.into()));
            }
            ["warnings", ref warnings @ ..] => journal.warnings = owned(warnings),
            ["error", text, ..] => journal.error = text.into(),
            ref fields => read_common_row(&mut journal, fields)?,
        }
    }
    for step in &mut journal.steps[tool_steps..] {
        step.is_built_in = true;
    }
    Some(LoadedJournal {
        journal,
        writer,
        has_later_details: false,
        has_damaged_details: false,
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

/// Finds the source in the command, for a writer that did not say where it is. It comes after
/// `-x LANGUAGE` and an optional `-c`, and only outputs follow it.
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::base::testing::{folder_with, for_seeds, mutate, text};
    use crate::protocol::journal::Variant;

    fn word(rng: &mut Rng) -> String {
        text(rng, "ab-x \t\n\\é")
    }

    fn word_list(rng: &mut Rng) -> Vec<String> {
        (0..rng.usize(..4)).map(|_| word(rng)).collect()
    }

    fn some_of(rng: &mut Rng, count: usize) -> Vec<usize> {
        (0..count).filter(|_| rng.bool()).collect()
    }

    fn any_step(rng: &mut Rng, count: usize, is_built_in: bool) -> SavedStep {
        let mut step = SavedStep {
            role: ["compile", "link", "archive", "sign"][rng.usize(..4)].into(),
            subject: word(rng),
            pass: ["host", "gfx90a", "all archs", "spirv"][rng.usize(..4)].into(),
            outcome: ["ran", "fresh", "postponed"][rng.usize(..3)].into(),
            reason: word(rng),
            started: rng.u64(..),
            millis: rng.u64(..),
            slot: rng.usize(..),
            after: some_of(rng, count),
            environment: word_list(rng),
            command: word_list(rng),
            launcher: word_list(rng),
            code_reused: rng.bool(),
            output: word(rng).into(),
            is_built_in,
            ..SavedStep::default()
        };
        step.source_index = rng.choice(0..step.command.len());
        if rng.bool() {
            step.pch = Some(0);
            step.pch_arguments = word_list(rng);
        }
        step
    }

    fn any_journal(rng: &mut Rng) -> Journal {
        let tool_steps = rng.usize(1..4);
        let count = tool_steps + rng.usize(..3);
        let stamp = Stamp {
            size: rng.u64(..),
            modified: rng.i64(..),
            changed: rng.i64(..),
            inode: rng.u64(..),
        };
        let slow_path = SlowPath {
            obstacle: Obstacle::new(word(rng), word(rng), word(rng)),
            sources: word_list(rng),
            compiles: rng.usize(..),
            saving_millis: rng.u64(..),
        };
        Journal {
            modules: vec![word(rng).into()],
            sources: vec![(word(rng), word(rng))],
            crate_features: [(word(rng), word_list(rng))].into(),
            package: word(rng),
            unit: word(rng),
            dir: word(rng).into(),
            product: word(rng).into(),
            started: rng.i64(..),
            script_started: rng.i64(..),
            requested_archs: word(rng),
            steps: (0..count)
                .map(|index| any_step(rng, count, index >= tool_steps))
                .collect(),
            routes: (0..rng.usize(..3))
                .map(|_| ((word(rng), word(rng)), some_of(rng, count)))
                .collect(),
            watched: vec![(word(rng).into(), stamp)],
            slow_paths: vec![slow_path],
            variant: rng.bool().then(|| Variant {
                target: word(rng),
                features: word_list(rng),
                archs: word_list(rng),
                arch_variables: vec![(word(rng), word(rng))],
            }),
            warnings: word_list(rng),
            error: word(rng),
        }
    }

    fn decode(journal: &str, details: &str) -> Result<LoadedJournal, ReadError> {
        Journal::decode(journal.as_bytes(), details.as_bytes())
    }

    /// The file with changed rows, and the checksum that they need.
    fn edited(format: &Format, file: &str, edit: impl FnOnce(&mut Vec<Row<'_>>)) -> String {
        let mut rows = format.rows(file.as_bytes()).unwrap();
        edit(&mut rows);
        let mut writer = Writer::default();
        for row in rows {
            writer.list(&row[0], &row[1..]);
        }
        format.text(writer)
    }

    #[test]
    fn any_journal_comes_back() {
        for_seeds(|rng| {
            let journal = any_journal(rng);
            let loaded = decode(&journal_text(&journal), &details_text(&journal)).unwrap();
            assert_eq!(loaded.journal, journal);
            assert_eq!(loaded.writer.as_deref(), Some(env!("CARGO_PKG_VERSION")));
        });
    }

    #[test]
    fn the_journal_file_has_only_what_the_first_release_reads() {
        for_seeds(|rng| {
            let journal = any_journal(rng);
            let is_tool_step =
                |index: &&str| index.parse::<usize>().unwrap() < journal.tool_steps().len();
            let file = journal_text(&journal);
            for row in table::read("hip-build journal 1", file.as_bytes()).unwrap() {
                match table::fields(&row)[..] {
                    ["unit", ..] => assert_eq!(row.len(), 6),
                    ["script", ..] => assert_eq!(row.len(), 3),
                    ["step", ..] => assert_eq!(row.len(), 9),
                    ["watched", ..] => assert_eq!(row.len(), 5),
                    ["after", ref steps @ ..] | ["route", _, _, ref steps @ ..] => {
                        assert!(steps.iter().all(is_tool_step));
                    }
                    ["command" | "environment" | "launcher" | "helper", ..] => {}
                    _ => panic!("the first release refuses {row:?}"),
                }
            }
        });
    }

    #[test]
    fn unknown_rows_and_trailing_fields_change_nothing() {
        const FIXED_LENGTH: &str = "unit script step watched writer started step-source slow";
        for_seeds(|rng| {
            let journal = any_journal(rng);
            let mut extend = |format: &Format, file: String| {
                edited(format, &file, |rows| {
                    for row in rows.iter_mut() {
                        if FIXED_LENGTH.split(' ').any(|tag| tag == row[0]) {
                            row.push(word(rng).into());
                        }
                    }
                    let at = rng.usize(..=rows.len());
                    rows.insert(at, vec!["signature".into(), word(rng).into()]);
                })
            };
            let file = extend(&JOURNAL, journal_text(&journal));
            let details = extend(&DETAILS, details_text(&journal));
            assert_eq!(decode(&file, &details).unwrap().journal, journal);
        });
    }

    #[test]
    fn damage_is_noticed_in_either_file() {
        for_seeds(|rng| {
            let journal = any_journal(rng);
            let (file, details) = (journal_text(&journal), details_text(&journal));
            let damaged = mutate(rng, file.as_bytes());
            let result = Journal::decode(&damaged, details.as_bytes());
            assert_eq!(result.is_ok(), damaged == file.as_bytes());

            let damaged = mutate(rng, details.as_bytes());
            let loaded = Journal::decode(file.as_bytes(), &damaged).unwrap();
            let is_noticed = loaded.has_damaged_details || loaded.has_later_details;
            assert_eq!(is_noticed, damaged != details.as_bytes());
            let (kept, written) = (&loaded.journal.watched[0], &journal.watched[0]);
            assert!(kept.0 == written.0 && kept.1.still_holds(written.1));
        });
    }

    #[test]
    fn rows_that_make_no_sense_never_give_an_index_out_of_range() {
        for_seeds(|rng| {
            let journal = any_journal(rng);
            let mut scramble = |format: &Format, file: String| {
                edited(format, &file, |rows| {
                    rows.remove(rng.usize(..rows.len()));
                    let at = rng.usize(..rows.len());
                    rows[at].push(rng.usize(..9).to_string().into());
                })
            };
            let file = scramble(&JOURNAL, journal_text(&journal));
            let details = scramble(&DETAILS, details_text(&journal));
            let Journal { steps, routes, .. } = match decode(&file, &details) {
                Ok(loaded) => loaded.journal,
                Err(error) => return assert_eq!(error, ReadError::Damaged),
            };
            for step in &steps {
                assert!(
                    step.after
                        .iter()
                        .chain(&step.pch)
                        .all(|&at| at < steps.len())
                );
                assert!(step.source_index.is_none_or(|at| at < step.command.len()));
            }
            assert!(routes.values().flatten().all(|&at| at < steps.len()));
        });
    }

    #[test]
    fn a_later_format_is_told_from_damage() {
        let journal = any_journal(&mut Rng::with_seed(0));
        let (file, details) = (journal_text(&journal), details_text(&journal));
        let later = file.replacen("journal 1", "journal 2", 1);
        assert_eq!(decode(&later, &details), Err(ReadError::LaterFormat));

        let loaded = decode(&file, &details.replacen("details 1", "details 2", 1)).unwrap();
        assert!(loaded.has_later_details && !loaded.has_damaged_details);
        assert_eq!(loaded.journal.steps.len(), journal.tool_steps().len());
    }

    #[test]
    fn details_that_name_no_writer_name_no_source_either() {
        let mut journal = Journal::default();
        journal.steps.push(SavedStep {
            command: owned(&["clang++", "-x", "hip", "a.hip", "-c"]),
            ..SavedStep::default()
        });
        let mut details = Writer::default();
        details.row("started", &[&journal.started]);
        let details = details.finish("hip-build details 1");
        let loaded = decode(&journal_text(&journal), &details).unwrap();
        assert!(!loaded.has_damaged_details);
        assert_eq!(loaded.journal.steps[0].source_index, Some(3));
    }

    #[test]
    fn without_details_of_its_own_run_the_source_is_found_in_the_command() {
        let dir = folder_with(&[]);
        let mut journal = Journal::default();
        journal.steps.push(SavedStep {
            command: owned(&["clang++", "-x", "hip", "-c", "a.hip", "-o", "a.o"]),
            ..SavedStep::default()
        });
        journal.save(&dir).unwrap();
        journal.started += 1;
        std::fs::write(dir.join(JOURNAL_FILE), journal_text(&journal)).unwrap();
        journal.steps[0].source_index = Some(4);
        let expected = Ok(LoadedJournal {
            journal,
            ..LoadedJournal::default()
        });
        assert_eq!(Journal::load(&dir), expected);

        std::fs::remove_file(dir.join(DETAILS_FILE)).unwrap();
        assert_eq!(Journal::load(&dir), expected);
    }
}
