//! Which steps run, and which are fresh or cached.

use std::sync::{Arc, Barrier};

use camino::Utf8PathBuf;
use fastrand::Rng;

use super::project::{A, B, CACHE_DIR, LINK, Project};
use crate::base::error::Result;
use crate::base::testing::mutate;
use crate::exec::Found;
use crate::exec::disk::Disk;
use crate::exec::fakes::FakeDisk;
use crate::graph::action::{Action, Job, Work};
use crate::graph::{Reuse, Step, StepId};
use crate::protocol::step::Outcome::{Cached, Failed, Fresh, Ran, Skipped};

fn built() -> Project {
    let project = Project::new();
    assert_eq!(project.build(), [Ran, Ran, Ran]);
    assert_eq!(project.output(LINK), "AHB");
    project
}

#[test]
fn a_second_build_runs_nothing_and_repeats_the_logs() {
    let project = built();
    project.disk.touch(&project.path("a"));
    let reports = project.execute().reports;
    assert_eq!(project.started(), [""; 0]);
    assert_eq!(reports[A].log, "a ran");
}

#[test]
fn each_kind_of_change_reruns_its_step_and_is_named() {
    type Change = fn(&mut Project);
    let changes: [(Change, &str, &str); 6] = [
        (|it| it.write("a", "X\ninclude h"), "a changed", "XHB"),
        (|it| it.write("second/h", "X"), "second/h changed", "AXB"),
        (|it| it.write("first/h", "X"), "first appeared", "AXB"),
        (|it| it.write("out/a", "X"), "missing or damaged", "AHB"),
        (|it| _ = it.command(A).arg("-X"), "its flags", "AHB"),
        (
            |it| it.command(A).environment.push(("X".into(), "1".into())),
            "environment changed",
            "AHB",
        ),
    ];
    for (change, reason, linked) in changes {
        let mut project = built();
        change(&mut project);
        let reports = project.execute().reports;
        assert!(reports[A].reason.contains(reason), "{:?}", reports[A]);
        assert_eq!((&reports[A].outcome, &reports[B].outcome), (&Ran, &Fresh));
        assert_eq!(project.output(LINK), linked);
        assert_eq!(project.build(), [Fresh, Fresh, Fresh]);
    }
}

#[test]
fn an_unchanged_output_cuts_the_build_off() {
    let project = built();
    project.write("b", "# a comment\nB");
    assert_eq!(project.build(), [Fresh, Ran, Fresh]);
}

#[test]
fn a_save_during_a_compile_is_neither_remembered_nor_cached() {
    let saves = [
        ("a", "X\ninclude h", "XHB"),
        ("second/h", "X", "AXB"),
        ("first/h", "X", "AXB"),
    ];
    for (file, text, linked) in saves {
        let mut project = Project::new().with_cache();
        project.write_during("a", file, text);
        let watched = project.execute().dependencies;
        assert_eq!(project.output(LINK), "AHB");
        assert!(watched.iter().any(|(path, _)| *path == project.path(file)));

        let other = project.other_checkout();
        other.write(file, text);
        assert_eq!(other.build(), [Ran, Cached, Ran], "{file}");
        assert_eq!(other.output(LINK), linked);
        project.build();
        assert_eq!(project.output(LINK), linked);
    }
}

#[test]
fn a_header_that_appears_meanwhile_spoils_every_compile_that_missed_it() {
    let mut project = Project::new().with_cache().with_tokens(1);
    project.graph.search.system_dirs = vec![project.path("second")];
    project.write("b", "B\ninclude h");
    let (disk, path) = (project.disk.clone(), project.path("first/h"));
    let both_have_read = Barrier::new(2);
    project.runner.hook = Box::new(move |command| {
        if command != "link" {
            both_have_read.wait();
            disk.write(&path, b"X").unwrap();
        }
    });
    project.build();
    assert_eq!(project.output(LINK), "AHBH");
    project.runner.hook = Box::new(|_| {});
    assert_eq!(project.build(), [Ran, Ran, Ran]);
    assert_eq!(project.output(LINK), "AXBX");
}

#[test]
fn a_header_that_only_the_later_compile_found_is_watched_as_absent() {
    // The order of the sets is random.
    for _ in 0..20 {
        let mut project = Project::new();
        project.write("b", "B\ninclude h");
        project.write_during("a", "first/h", "X");
        let watched = project.execute().dependencies;
        assert_eq!(project.output(LINK), "AHBX");
        assert!(watched.contains(&(project.path("first/h"), Found::Nothing)));
    }
}

#[test]
fn a_change_after_its_reader_has_ended_has_the_script_run_again() {
    for (text, is_changed) in [("X", true), ("H", false)] {
        let mut project = Project::new();
        let (disk, path) = (project.disk.clone(), project.path("second/h"));
        project.runner.hook = Box::new(move |command| {
            if command == "link" {
                disk.write(&path, text.as_bytes()).unwrap();
            }
        });
        assert_eq!(project.execute().must_run_again, is_changed);
    }
}

#[test]
fn a_save_that_is_undone_after_the_build_is_not_missed() {
    let mut project = Project::new().with_cache();
    // `b` is hashed before `a` runs, and read after.
    project.write_during("a", "b", "X");
    project.build();
    assert_eq!(project.output(LINK), "AHX");
    project.write("b", "B");
    assert_eq!(project.build(), [Fresh, Ran, Ran]);
    assert_eq!(project.output(LINK), "AHB");
}

#[test]
fn a_failed_step_keeps_its_old_output_and_leaves_no_scratch_file() {
    let project = built();
    let before = project.disk.files_under("/one/out");
    project.write("b", "error");
    for _ in 0..2 {
        assert_eq!(project.build(), [Fresh, Failed, Skipped]);
    }
    assert_eq!(project.disk.files_under("/one/out"), before);
    project.write("b", "B");
    assert_eq!(project.build(), [Fresh, Fresh, Fresh]);
}

#[test]
fn the_cache_serves_another_checkout_and_an_undone_edit() {
    let project = Project::new().with_cache();
    project.build();
    let other = project.other_checkout();
    assert_eq!(other.build(), [Cached, Cached, Cached]);
    other.write("second/h", "X");
    assert_eq!(other.build(), [Ran, Fresh, Ran]);
    other.write("second/h", "H");
    assert_eq!(other.build(), [Cached, Fresh, Cached]);
    assert_eq!(other.output(LINK), "AHB");
}

#[test]
fn a_corrupt_state_is_an_empty_one() {
    let project = built();
    let state = project.disk.text(&project.path("out/state")).unwrap();
    project.write("out/state", &state[..state.len() / 2]);
    assert_eq!(project.build(), [Ran, Ran, Ran]);
    assert_eq!(project.build(), [Fresh, Fresh, Fresh]);
}

#[test]
fn a_corrupt_record_or_object_is_never_served_and_is_replaced() {
    let cached = || {
        let project = Project::new().with_cache();
        project.build();
        project
    };
    let mut rng = Rng::with_seed(0);
    let files = cached().disk.files_under(CACHE_DIR);
    assert!(files.len() > 6);
    for path in files.iter().cycle().take(4 * files.len()) {
        let project = cached();
        let bytes = project.disk.read(path).unwrap();
        project.disk.write(path, &mutate(&mut rng, &bytes)).unwrap();

        let other = project.other_checkout();
        other.build();
        assert_eq!(other.output(LINK), "AHB");
        other.disk.remove_tree(&other.path("out")).unwrap();
        assert_eq!(other.build(), [Cached, Cached, Cached], "{path}");
    }
}

#[test]
fn the_dependencies_are_what_was_read_and_what_must_stay_absent() {
    let mut dependencies = Project::new().execute().dependencies;
    dependencies.sort();
    let expected = [
        ("/one/a", Found::File),
        ("/one/b", Found::File),
        ("/one/first", Found::Nothing),
        ("/one/second/h", Found::File),
    ];
    let expected = expected.map(|(path, found)| (Utf8PathBuf::from(path), found));
    assert_eq!(dependencies, expected);
}

/// Copies `from` to its output and to `also`.
struct Copy {
    disk: Arc<FakeDisk>,
    from: Utf8PathBuf,
    also: Utf8PathBuf,
}

impl std::fmt::Debug for Copy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Copy")
    }
}

impl Action for Copy {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        self.disk.copy(&self.from, job.output())?;
        self.disk.copy(&self.from, &self.also)?;
        Ok(Work {
            warnings: vec!["copied".into()],
            files_opened: vec![self.from.clone()],
            other_outputs: vec![self.also.clone()],
            ..Work::default()
        })
    }
}

fn add_copy(project: &mut Project) -> StepId {
    project.write("notes", "1");
    let action = Copy {
        disk: project.disk.clone(),
        from: project.path("notes"),
        also: project.path("out/also"),
    };
    let linked = project.graph.output_of(LINK);
    project.graph.add(Step {
        action: Some(Arc::new(action)),
        implicit_inputs: vec![linked],
        output: project.path("out/copy"),
        reuse: Reuse::ThisOutDir,
        ..Step::default()
    })
}

#[test]
fn a_function_is_skipped_until_something_it_read_or_wrote_changes() {
    let mut project = Project::new().with_cache();
    let copy = add_copy(&mut project);
    assert_eq!(project.build()[copy], Ran);
    let report = project.execute().reports.remove(copy);
    assert_eq!((report.outcome, report.warnings.len()), (Fresh, 1));

    for file in ["notes", "b", "out/also", "out/copy"] {
        project.write(file, "X");
        assert_eq!(project.build()[copy], Ran, "{file}");
        assert_eq!(project.build()[copy], Fresh, "{file}");
        project.write("notes", file);
        project.build();
    }

    let mut other = project.other_checkout();
    add_copy(&mut other);
    assert_eq!(other.build(), [Cached, Cached, Cached, Ran]);
}
