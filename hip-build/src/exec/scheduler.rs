//! The one thread that decides what runs. Each step gets a thread of its own, and one channel
//! brings back the results.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use jobserver::{Acquired, Client};

use super::demand::Demand;
use super::disk::Disk;
use super::freshness::{Freshness, Verdict};
use super::queue::{Cost, Queue};
use super::results::{Event, Report};
use super::runner::Runner;
use super::slots::{self, Allocation, Slots};
use super::worker::{self, Completed, Shared};
use crate::base::error::{Error, Result};
use crate::graph::{Graph, Need, StepId, Subject};
use crate::protocol::step::Outcome;

/// Guesses for a command that has not run here before.
const GUESSED_MILLIS: u64 = 500;
const GUESSED_SOURCE_BYTES_PER_MILLI: u64 = 32;
const GUESSED_MEMORY: u64 = 400 << 20;
/// How much longer a step takes when all of its speed-ups were skipped.
const GUESSED_SLOWDOWN_MILLIS: u64 = 1000;

/// An action may recurse as deeply as the user's types nest.
const STEP_STACK_BYTES: usize = 16 << 20;

/// How often to check that cargo is still there, and whether memory has come free.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const NANOS_PER_MILLI: i64 = 1_000_000;

/// A step moves down this list. It goes straight to `Done` if it is fresh, cached or skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// For this many other steps.
    Waiting(usize),
    /// It is stale, and in the queue for a job slot.
    Queued,
    Running,
    /// Its report has its outcome.
    Done,
}

enum Message {
    Token(std::io::Result<Acquired>),
    Completed(StepId, Box<Completed>),
}

pub struct Scheduler<'a, 'r> {
    graph: &'a Graph,
    runner: &'a dyn Runner,
    disk: &'a dyn Disk,
    freshness: &'r mut Freshness<'a>,
    observer: &'r mut dyn FnMut(Event<'_>),
    states: Vec<State>,
    reports: Vec<Report>,
    /// For each step, those that wait for it.
    dependents: Vec<Vec<StepId>>,
    /// Steps that have nothing left to wait for, and that `consider` has not seen yet.
    unblocked: VecDeque<StepId>,
    demand: Demand<'a>,
    queue: Queue,
    slots: Slots,
    failed_subjects: BTreeSet<&'a Subject>,
    keeps_going: bool,
}

impl<'a, 'r> Scheduler<'a, 'r> {
    pub fn new(
        graph: &'a Graph,
        runner: &'a dyn Runner,
        disk: &'a dyn Disk,
        freshness: &'r mut Freshness<'a>,
        jobserver: Client,
        keeps_going: bool,
        observer: &'r mut dyn FnMut(Event<'_>),
    ) -> Self {
        let count = graph.steps.len();
        let mut dependents = vec![Vec::new(); count];
        let mut states = Vec::new();
        let mut unblocked = VecDeque::new();
        let mut costs = Vec::new();
        for (id, step) in graph.steps.iter().enumerate() {
            let awaited = [&step.after()[..], &step.speedups].concat();
            for &before in &awaited {
                dependents[before].push(id);
            }
            states.push(State::Waiting(awaited.len()));
            if awaited.is_empty() {
                unblocked.push_back(id);
            }
            costs.push(expected_cost(id, graph, freshness, disk));
        }
        Self {
            graph,
            runner,
            disk,
            freshness,
            observer,
            states,
            reports: vec![Report::default(); count],
            queue: Queue::new(&costs, &dependents, runner.available_memory()),
            dependents,
            unblocked,
            demand: Demand::new(graph),
            slots: Slots::new(jobserver),
            failed_subjects: BTreeSet::new(),
            keeps_going,
        }
    }

    pub fn run(mut self) -> Result<Vec<Report>> {
        let build_failed = AtomicBool::new(false);
        let shared = Shared {
            roots: &self.graph.roots,
            runner: self.runner,
            disk: self.disk,
            build_failed: &build_failed,
        };
        self.stop_if_abandoned(shared)?;
        self.check_first_steps();
        thread::scope(|scope| self.run_until_idle(scope, shared))?;
        Ok(self.reports)
    }

    fn run_until_idle<'s>(&mut self, scope: &'s Scope<'s, '_>, shared: Shared<'s>) -> Result<()>
    where
        'a: 's,
    {
        let (sender, receiver) = mpsc::channel();
        loop {
            self.start_what_can_start(scope, shared, &sender)?;
            if self.queue.is_idle() {
                return Ok(());
            }
            self.adjust_tokens(&sender)?;
            let message = receiver.recv_timeout(POLL_INTERVAL);
            self.stop_if_abandoned(shared)?;
            match message {
                Err(_timeout) => {}
                Ok(Message::Token(token)) => self.slots.receive(token.map_err(slots::failed)?),
                Ok(Message::Completed(id, completed)) => {
                    self.slots.vacate(id);
                    self.queue.finish(id);
                    // Hashing and caching a result takes time, so the free slot is filled first,
                    // unless the result decides what should fill it.
                    let step = &self.graph.steps[id];
                    if completed.work.failure.is_none() && !step.is_on_demand() {
                        self.start_what_can_start(scope, shared, &sender)?;
                    }
                    self.finish(id, *completed);
                }
            }
        }
    }

    fn stop_if_abandoned(&self, shared: Shared<'_>) -> Result<()> {
        if !self.runner.is_abandoned() {
            return Ok(());
        }
        // Set before the kill, so that no action answers it by trying another way.
        shared.build_failed.store(true, Ordering::SeqCst);
        self.runner.kill_all();
        Err(Error::new("cargo has gone"))
    }

    /// Checks the steps that read no other's output, which shows the demand for each speed-up.
    fn check_first_steps(&mut self) {
        for (id, step) in self.graph.steps.iter().enumerate() {
            if !step.is_on_demand() && step.after().is_empty() && self.must_run(id) {
                let was_built_before = self.freshness.previous(id).is_some();
                self.demand.add_user(id, was_built_before);
            }
        }
    }

    /// Returns true if the step must run. Otherwise marks it fresh or cached.
    fn must_run(&mut self, id: StepId) -> bool {
        match self.freshness.check(id) {
            Verdict::Fresh => self.conclude(id, Outcome::Fresh, "nothing changed"),
            Verdict::Restored(reason) => {
                // `cargo hip plan` shows the command, which must run as it is.
                let _ = worker::write_generated(&self.graph.steps[id], self.disk);
                self.conclude(id, Outcome::Cached, &reason);
            }
            Verdict::Stale(reason) => self.reports[id].reason = reason,
        }
        self.states[id] != State::Done
    }

    /// Queues a step that has nothing left to wait for, unless it need not run.
    fn consider(&mut self, id: StepId) {
        if self.states[id] == State::Done {
            return;
        }
        let step = &self.graph.steps[id];
        let after = step.after();
        let is_missing = |&before: &StepId| {
            self.graph.steps[before].need == Need::Required
                && !self.reports[before].outcome.succeeded()
        };
        if !self.is_still_wanted(id) || after.iter().any(is_missing) {
            return self.conclude(id, Outcome::Skipped, "what it needs was not built");
        }
        let must_run = if step.is_on_demand() {
            self.must_run_on_demand(id)
        } else {
            // `check_first_steps` has found those with no `after` to be stale.
            after.is_empty() || self.must_run(id)
        };
        if !must_run {
            return;
        }
        let is_skipped = |&speedup: &StepId| self.reports[speedup].outcome == Outcome::Skipped;
        if !step.speedups.is_empty() && step.speedups.iter().all(is_skipped) {
            self.queue.expect_longer(id, GUESSED_SLOWDOWN_MILLIS);
        }
        self.states[id] = State::Queued;
        self.queue.push(id);
    }

    /// Returns true if the step must run. Otherwise marks it fresh, cached or skipped.
    fn must_run_on_demand(&mut self, id: StepId) -> bool {
        if !self.demand.has_users(id) {
            self.conclude(id, Outcome::Skipped, "nothing could use it");
            return false;
        }
        if !self.must_run(id) {
            self.freshness.mark_used(id);
            // Its output may refer to these files. If they cannot be written, its users fail to
            // use it and do without.
            let _ = worker::write_generated(&self.graph.steps[id], self.disk);
            return false;
        }
        if !self.demand.is_worth_running(id) {
            self.conclude(id, Outcome::Skipped, "it would not pay for one compile");
            return false;
        }
        true
    }

    /// After a failure, only steps with the same subject go on. That shows which of a source's
    /// passes have the error.
    fn is_still_wanted(&self, id: StepId) -> bool {
        self.keeps_going
            || self.failed_subjects.is_empty()
            || self.failed_subjects.contains(&self.graph.steps[id].subject)
    }

    fn start_what_can_start<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        shared: Shared<'s>,
        sender: &Sender<Message>,
    ) -> Result<()>
    where
        'a: 's,
    {
        while let Some(id) = self.unblocked.pop_front() {
            self.consider(id);
        }
        while self.slots.free_count() > 0 {
            let Some(id) = self.next_in_queue() else {
                break;
            };
            let Allocation { cpus, .. } = self.mark_started(id);
            let assignment = self.freshness.assignment(id);
            let sender = sender.clone();
            let work = move || {
                if !cpus.is_empty() {
                    shared.runner.confine_thread(&cpus);
                }
                let completed = worker::run(assignment, shared);
                let _ = sender.send(Message::Completed(id, Box::new(completed)));
            };
            thread::Builder::new()
                .stack_size(STEP_STACK_BYTES)
                .spawn_scoped(scope, work)
                .map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
        }
        Ok(())
    }

    fn next_in_queue(&self) -> Option<StepId> {
        self.queue.peek(|| self.runner.available_memory())
    }

    fn mark_started(&mut self, id: StepId) -> Allocation {
        self.queue.start(id);
        self.states[id] = State::Running;
        let threads = self.graph.steps[id].threads;
        // A step with threads gets more slots only if no other step could use them.
        let mut slot_count = 1;
        if threads > 1 && self.next_in_queue().is_none() {
            slot_count = self.slots.try_acquire_up_to(threads);
        }
        let mut cpus_to_choose_from = Vec::new();
        if threads > slot_count {
            cpus_to_choose_from = self.runner.allowed_cpus();
        }
        let allocation = self.slots.occupy(id, slot_count, cpus_to_choose_from);
        self.reports[id].lane = allocation.lane;
        (self.observer)(Event::Started(id));
        allocation
    }

    /// Returns the tokens that no step uses, and asks for one if a step could start.
    fn adjust_tokens(&mut self, sender: &Sender<Message>) -> Result<()> {
        self.slots.return_spare();
        if self.next_in_queue().is_none() {
            return Ok(());
        }
        let sender = sender.clone();
        self.slots.request(move |token| {
            let _ = sender.send(Message::Token(token));
        })
    }

    fn finish(&mut self, id: StepId, mut completed: Completed) {
        let report = &mut self.reports[id];
        report.started = (completed.started / NANOS_PER_MILLI) as u64;
        report.millis = completed.millis;
        report.speedup = completed.work.speedup;
        report.output_reused = completed.work.output_reused;
        let Some(failure) = completed.work.failure.take() else {
            self.freshness.record_success(id, completed);
            return self.mark_done(id, Outcome::Ran);
        };
        report.log = completed.work.log.clone();
        report.failure = Some(failure.clone());
        self.freshness.record_failure(id, failure, completed);
        self.mark_done(id, Outcome::Failed);

        let step = &self.graph.steps[id];
        if step.need != Need::Required {
            return;
        }
        self.failed_subjects.insert(&step.subject);
        for queued in self.queue.drain() {
            if self.is_still_wanted(queued) {
                self.queue.push(queued);
            } else {
                self.conclude(queued, Outcome::Skipped, "the build had failed");
            }
        }
    }

    /// Ends a step that does not run.
    fn conclude(&mut self, id: StepId, outcome: Outcome, reason: &str) {
        self.reports[id].reason = reason.to_owned();
        self.reports[id].started = (self.disk.now() / NANOS_PER_MILLI) as u64;
        self.mark_done(id, outcome);
    }

    /// Completes the step's report, and unblocks the steps that wait for it.
    fn mark_done(&mut self, id: StepId, outcome: Outcome) {
        self.states[id] = State::Done;
        let report = &mut self.reports[id];
        report.outcome = outcome;
        if let Some(record) = self.freshness.current(id) {
            report.log = record.log.clone();
            report.warnings = record.warnings.clone();
            report.output = record.output;
            report.obstacle = record.obstacle.clone();
            report.early_millis = match &record.checkpoint {
                Some(checkpoint) => checkpoint.millis_before,
                None => record.millis,
            };
        }
        if self.graph.steps[id].is_on_demand() {
            if let Some(obstacle) = &report.obstacle {
                report.outcome = Outcome::Refused;
                report.reason = obstacle.to_string();
            }
        }
        (self.observer)(Event::Finished(id, report));
        for &dependent in &self.dependents[id] {
            if let State::Waiting(count) = &mut self.states[dependent] {
                *count -= 1;
                if *count == 0 {
                    self.unblocked.push_back(dependent);
                }
            }
        }
    }
}

fn expected_cost(id: StepId, graph: &Graph, freshness: &Freshness<'_>, disk: &dyn Disk) -> Cost {
    if let Some(record) = freshness.previous(id) {
        return Cost {
            millis: record.millis,
            memory: record.peak_memory,
        };
    }
    let step = &graph.steps[id];
    if step.command.is_none() {
        return Cost {
            millis: 0,
            memory: 0,
        };
    }
    let source = step.source().map(|path| graph.roots.dir.join(path));
    let source = source.and_then(|path| disk.stat(&path));
    let source_bytes = source.map_or(0, |info| info.stamp.size);
    Cost {
        millis: GUESSED_MILLIS + source_bytes / GUESSED_SOURCE_BYTES_PER_MILLI,
        memory: GUESSED_MEMORY,
    }
}
