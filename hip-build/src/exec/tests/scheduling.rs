//! What runs at once, and what becomes of job tokens and of other steps when one fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::project::{A, B, LINK, Project, outcomes, wait_until};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::exec::Event;
use crate::graph::action::{Action, Job, Work};
use crate::graph::{Need, StepId};
use crate::protocol::step::Outcome::{Failed, Fresh, Ran, Skipped};

/// Makes the first `count` commands wait for each other, so that the build ends only if they run
/// at once.
fn meet(project: &mut Project, count: usize) {
    let arrived = AtomicUsize::new(0);
    project.runner.hook = Box::new(move |_| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) >= count);
    });
}

fn add_compiles(project: &mut Project, count: usize) {
    for index in 0..count {
        project.add_compile(&format!("extra{index}"), "E");
    }
}

#[test]
fn as_many_steps_run_as_there_are_slots_and_every_token_comes_back() {
    for tokens in 0..4 {
        let mut project = Project::new().with_tokens(tokens);
        add_compiles(&mut project, 6);
        meet(&mut project, tokens + 1);
        assert!(project.build().iter().all(|outcome| *outcome == Ran));
        assert_eq!(project.runner.most_at_once.load(SeqCst), tokens as u64 + 1);
        assert_eq!(project.jobserver.available().unwrap(), tokens);
    }
}

#[test]
fn a_token_goes_back_as_soon_as_no_step_can_use_it() {
    let mut project = Project::new().with_tokens(1);
    let (jobserver, arrived) = (project.jobserver.clone(), AtomicUsize::new(0));
    project.runner.hook = Box::new(move |command| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) >= 2);
        if command == "b" {
            wait_until(|| jobserver.available().unwrap() == 1);
        }
    });
    assert_eq!(project.build(), [Ran, Ran, Ran]);
}

#[test]
fn after_a_failure_running_steps_finish_and_are_kept_and_no_other_starts() {
    let mut project = Project::new().with_tokens(1);
    add_compiles(&mut project, 1);
    project.write("a", "error");
    let a_has_ended = Arc::new(AtomicBool::new(false));
    let (seen_by_b, b_has_started) = (a_has_ended.clone(), AtomicBool::new(false));
    project.runner.hook = Box::new(move |command| match command {
        "a" => wait_until(|| b_has_started.load(SeqCst)),
        _ => {
            b_has_started.store(true, SeqCst);
            wait_until(|| seen_by_b.load(SeqCst));
        }
    });
    let execution = project.try_build(&mut |event| {
        if let Event::Finished(A, _) = event {
            a_has_ended.store(true, SeqCst);
        }
    });
    assert_eq!(
        outcomes(&execution.unwrap()),
        [Failed, Ran, Skipped, Skipped]
    );
    assert_eq!(project.jobserver.available().unwrap(), 1);

    project.write("a", "A");
    assert_eq!(project.build(), [Ran, Fresh, Ran, Ran]);
}

#[test]
fn the_other_passes_of_a_failed_source_still_run() {
    let mut project = Project::new();
    project.graph.steps[B].subject = project.graph.steps[A].subject.clone();
    project.write("a", "error");
    assert_eq!(project.build(), [Failed, Ran, Skipped]);
}

#[test]
fn a_step_that_may_fail_stops_nothing() {
    let mut project = Project::new();
    let optional = project.add_compile("optional", "error");
    project.graph.steps[optional].need = Need::MayFail;
    let output = project.graph.output_of(optional);
    let last = project.add("last", []);
    project.graph.steps[last].implicit_inputs.push(output);
    assert_eq!(project.build(), [Ran, Ran, Ran, Failed, Ran]);
}

#[derive(Debug)]
struct Panics;

impl Action for Panics {
    fn run(&self, _: &mut dyn Job) -> Result<Work> {
        panic!("on purpose")
    }
}

#[test]
fn a_panic_in_a_step_fails_it_and_does_not_hang_the_build() {
    let mut project = Project::new().with_tokens(1);
    project.graph.steps[LINK].action = Some(Arc::new(Panics));
    assert_eq!(project.build(), [Ran, Ran, Failed]);
    assert_eq!(project.jobserver.available().unwrap(), 1);
}

#[test]
fn when_cargo_has_gone_the_running_steps_are_killed_and_no_other_starts() {
    let mut project = Project::new();
    let is_abandoned = project.runner.is_abandoned.clone();
    let was_killed = project.runner.was_killed.clone();
    project.runner.hook = Box::new(move |_| {
        is_abandoned.store(true, SeqCst);
        wait_until(|| was_killed.load(SeqCst));
    });
    for started in [&["a"][..], &[]] {
        let error = project.try_build(&mut |_| {}).err().unwrap();
        assert_eq!(error.to_string(), "cargo has gone");
        assert_eq!(project.started(), started);
    }
}

#[test]
fn steps_run_at_once_only_if_their_memory_fits() {
    let mut project = Project::new().with_tokens(3);
    add_compiles(&mut project, 4);
    // Less than the guess for a step that has never run.
    project.runner.free_memory = 100;
    project.runner.peak_memory = 40;
    project.build();
    assert_eq!(project.runner.most_at_once.load(SeqCst), 1);

    project.graph.context = Digest::of(b"a new compiler");
    meet(&mut project, 2);
    assert!(project.build().iter().all(|outcome| *outcome == Ran));
    assert_eq!(project.runner.most_at_once.load(SeqCst), 2);
}

/// Adds an on-demand step for two users or more, and `count` compiles that could use it.
fn add_speedup(project: &mut Project, text: &str, count: usize) -> StepId {
    let speedup = project.add_compile("speedup", text);
    project.graph.steps[speedup].need = Need::OnDemand { min_users: 2 };
    add_compiles(project, count);
    for user in &mut project.graph.steps[speedup + 1..] {
        user.speedups.push(speedup);
    }
    speedup
}

#[test]
fn a_speedup_runs_for_enough_users_or_for_one_that_is_being_edited() {
    let mut project = Project::new();
    let speedup = add_speedup(&mut project, "S", 2);
    assert_eq!(project.build()[speedup], Ran);
    assert_eq!(project.build()[speedup], Skipped);

    let mut project = Project::new();
    add_speedup(&mut project, "S", 1);
    assert_eq!(project.build()[speedup..], [Skipped, Ran]);
    project.write("extra0", "X");
    assert_eq!(project.build()[speedup..], [Ran, Ran]);
    assert_eq!(project.started(), ["speedup", "extra0"]);
}

#[test]
fn the_users_of_a_failed_speedup_do_without() {
    let mut project = Project::new();
    add_speedup(&mut project, "error", 2);
    assert_eq!(project.build(), [Ran, Ran, Ran, Failed, Ran, Ran]);
}
