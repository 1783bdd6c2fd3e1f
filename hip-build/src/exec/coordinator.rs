//! The one thread that decides what runs. Each step gets a thread of its own, and one channel brings back the results.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use jobserver::{Acquired, Client};

use super::ledger::{Ledger, Verdict};
use super::queue::Queue;
use super::slots::{self, Slots};
use super::worker::{self, Ran};
use super::{Event, Outcome, Report, cache};
use crate::base::error::{Error, Result};
use crate::base::os;
use crate::graph::{Graph, StepId};

/// For a step that has not run here before.
const GUESSED_MILLIS: u64 = 500;

/// What a step takes longer when it has to do its helpers' work too.
const GUESSED_HELPER_MILLIS: u64 = 1000;

const ORPHAN_CHECK: Duration = Duration::from_millis(100);

enum Message {
    Token(std::io::Result<Acquired>),
    Done(StepId, Box<Ran>),
}

/// The stale steps that could use a helper.
#[derive(Clone, Copy, Default)]
struct Demand {
    users: usize,
    /// One of them was built before, and so is being edited, or has a helper that is always built.
    is_urgent: bool,
}

/// What a running step holds.
struct Seat {
    slots: usize,
    /// Its row in a timeline.
    lane: usize,
    cpus: Vec<usize>,
}

pub struct Coordinator<'a, 'l> {
    graph: &'a Graph,
    ledger: &'l mut Ledger<'a>,
    observer: &'l mut dyn FnMut(Event<'_>),
    planned_at: i64,
    slots: Slots,
    queue: Queue,
    seats: BTreeMap<StepId, Seat>,
    reports: Vec<Report>,
    waiting_for: Vec<Vec<StepId>>,
    blockers: Vec<usize>,
    unblocked: VecDeque<StepId>,
    is_settled: Vec<bool>,
    demand: Vec<Demand>,
    failed_subjects: BTreeSet<&'a str>,
}

impl<'a, 'l> Coordinator<'a, 'l> {
    pub fn new(
        graph: &'a Graph,
        ledger: &'l mut Ledger<'a>,
        jobserver: Client,
        planned_at: i64,
        observer: &'l mut dyn FnMut(Event<'_>),
    ) -> Self {
        let count = graph.steps.len();
        let (mut waiting_for, mut blockers) = (vec![Vec::new(); count], vec![0; count]);
        for (id, step) in graph.steps.iter().enumerate() {
            for before in step.after.iter().chain(&step.helpers).copied() {
                waiting_for[before].push(id);
                blockers[id] += 1;
            }
        }
        let cost = |id: StepId| match ledger.previous(id) {
            Some(record) => (record.millis, record.peak_memory),
            None => (
                GUESSED_MILLIS
                    + graph.steps[id]
                        .reads
                        .first()
                        .and_then(|path| path.metadata().ok())
                        .map_or(0, |file| file.len() / 32),
                0,
            ),
        };
        let queue = Queue::new(
            &(0..count).map(cost).collect::<Vec<_>>(),
            &waiting_for,
            os::available_memory(),
        );
        Self {
            graph,
            ledger,
            observer,
            planned_at,
            slots: Slots::new(jobserver),
            queue,
            seats: BTreeMap::new(),
            reports: vec![Report::default(); count],
            unblocked: (0..count).filter(|&id| blockers[id] == 0).collect(),
            waiting_for,
            blockers,
            is_settled: vec![false; count],
            demand: vec![Demand::default(); count],
            failed_subjects: BTreeSet::new(),
        }
    }

    pub fn run(mut self) -> Result<Vec<Report>> {
        self.check_sources();
        let (sender, receiver) = mpsc::channel();
        let build_failed = AtomicBool::new(false);
        let graph = self.graph;
        let group = &os::Group::start()
            .map_err(|cause| Error::new(format!("cannot start a process: {cause}")))?;
        std::thread::scope(|scope| {
            let mut finished: Option<(StepId, Ran)> = None;
            loop {
                // The freed slot is filled before a result is hashed and stored, unless others wait for that result.
                if let Some((id, ran)) = finished.take_if(|(id, ran)| {
                    ran.work.failure.is_some() || graph.steps[*id].helps.is_some()
                }) {
                    self.finish(id, ran)?;
                }
                while let Some(id) = self.unblocked.pop_front() {
                    self.consider(id);
                }
                while let Some((id, cpus)) = self.seat_next() {
                    let (sender, build_failed, briefing) =
                        (sender.clone(), &build_failed, self.ledger.briefing(id));
                    let work = move || {
                        if !cpus.is_empty() {
                            os::confine_thread(&cpus);
                        }
                        let run = std::panic::AssertUnwindSafe(|| {
                            worker::run(graph, id, briefing, build_failed, group)
                        });
                        let ran = std::panic::catch_unwind(run)
                            .unwrap_or_else(|_| Ran::failed("a bug in hip-build".into()));
                        let _ = sender.send(Message::Done(id, Box::new(ran)));
                    };
                    std::thread::Builder::new()
                        .spawn_scoped(scope, work)
                        .map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
                }
                if let Some((id, ran)) = finished.take() {
                    self.finish(id, ran)?;
                    continue;
                }
                if self.queue.is_idle() {
                    return Ok(());
                }
                self.adjust_tokens(&sender)?;
                match receiver.recv_timeout(ORPHAN_CHECK) {
                    _ if group.is_orphaned() => {
                        // First, so that no step is tried again.
                        build_failed.store(true, Ordering::SeqCst);
                        group.kill();
                        return Err(Error::new("cargo has gone"));
                    }
                    Err(_) => {}
                    Ok(Message::Token(token)) => self.slots.receive(token.map_err(slots::failed)?),
                    Ok(Message::Done(id, ran)) => {
                        self.slots.used -= self.seats.remove(&id).map_or(0, |seat| seat.slots);
                        self.queue.finish(id);
                        finished = Some((id, *ran));
                    }
                }
            }
        })?;
        Ok(self.reports)
    }

    fn adjust_tokens(&mut self, sender: &Sender<Message>) -> Result<()> {
        self.slots.return_spare();
        let sender = sender.clone();
        match self.queue.peek() {
            Some(_) => self
                .slots
                .request(move |token| drop(sender.send(Message::Token(token)))),
            None => Ok(()),
        }
    }

    /// Steps that read no other's output are checked first, which shows how many would use each helper.
    fn check_sources(&mut self) {
        for (id, step) in self.graph.steps.iter().enumerate() {
            if step.helps.is_none() && step.after.is_empty() && self.is_stale(id) {
                let is_being_edited = self.ledger.previous(id).is_some();
                for helper in self.graph.all_helpers(id) {
                    self.demand[helper].users += 1;
                    self.demand[helper].is_urgent |= is_being_edited;
                }
            }
        }
        for (id, step) in self.graph.steps.iter().enumerate().rev() {
            let demand = &mut self.demand[id];
            demand.is_urgent |=
                demand.users > 0 && step.helps.as_ref().is_some_and(|help| help.is_always_built);
            if demand.is_urgent {
                step.after
                    .iter()
                    .for_each(|&before| self.demand[before].is_urgent = true);
            }
        }
    }

    /// Returns true if the step must run. Otherwise marks it fresh or cached.
    fn is_stale(&mut self, id: StepId) -> bool {
        let (outcome, reason) = match self.ledger.check(id) {
            Verdict::Fresh => (Outcome::Fresh, "nothing changed".into()),
            Verdict::Restored(reason) => (Outcome::Cached, reason),
            Verdict::Stale(reason) => {
                self.reports[id].reason = reason;
                return true;
            }
        };
        self.reports[id].reason = reason;
        self.settle(id, outcome);
        false
    }

    /// Decides about a step once all that it waits for is settled.
    fn consider(&mut self, id: StepId) {
        let step = &self.graph.steps[id];
        if self.is_settled[id] {
            return;
        }
        // A helper can do without the helpers that it is built from.
        let lacks_input = step
            .after
            .iter()
            .any(|&before| !self.reports[before].outcome.succeeded());
        if !self.is_still_wanted(id) || (lacks_input && step.helps.is_none()) {
            return self.skip(id, "what it needs was not built");
        }
        if step.helps.is_some() {
            let Demand { users, is_urgent } = self.demand[id];
            if users == 0 {
                return self.skip(id, "nothing could use it");
            }
            if !self.is_stale(id) {
                cache::mark_used(&step.output);
                // Should this fail, its users fall back to compiling without it.
                let _ = worker::write_generated(step);
                return;
            }
            // It costs about one compile. That is repaid by a second user, or by the next edit.
            if users < 2 && !is_urgent {
                return self.skip(id, "it would not pay for one compile");
            }
        } else if !step.after.is_empty() && !self.is_stale(id) {
            return;
        }
        let is_skipped = |&helper: &StepId| self.reports[helper].outcome == Outcome::Skipped;
        if !step.helpers.is_empty() && step.helpers.iter().all(is_skipped) {
            self.queue.expect_longer(id, GUESSED_HELPER_MILLIS);
        }
        self.queue.push(id);
    }

    /// After a failure only the same source's other passes go on, to learn which archs the error applies to.
    fn is_still_wanted(&self, id: StepId) -> bool {
        self.failed_subjects.is_empty()
            || self
                .failed_subjects
                .contains(self.graph.steps[id].subject.as_str())
    }

    fn skip(&mut self, id: StepId, reason: &str) {
        self.reports[id].reason = reason.into();
        self.settle(id, Outcome::Skipped);
    }

    fn settle(&mut self, id: StepId, outcome: Outcome) {
        let report = &mut self.reports[id];
        report.outcome = outcome;
        if report.started == 0 {
            report.started = (os::now() / 1_000_000) as u64;
        }
        if let Some(record) = self.ledger.current(id) {
            report.log = record.log.clone();
            report.output = record.output;
            report.obstacle = record.obstacle.clone();
            report.early_millis = record
                .stage
                .as_ref()
                .map_or(record.millis, |stage| stage.millis_before);
            if let (Some(_), Some(obstacle)) = (&self.graph.steps[id].helps, &record.obstacle) {
                report.outcome = Outcome::Refused;
                report.reason = obstacle.to_string();
            }
        }
        (self.observer)(Event::Finished(id, report));
        self.is_settled[id] = true;
        for &next in &self.waiting_for[id] {
            self.blockers[next] -= 1;
            if self.blockers[next] == 0 {
                self.unblocked.push_back(next);
            }
        }
    }

    /// Takes the next step off the queue if there is a slot for it, with the CPUs that it must keep to.
    fn seat_next(&mut self) -> Option<(StepId, Vec<usize>)> {
        let id = self.queue.peek().filter(|_| self.slots.free() > 0)?;
        self.queue.start(id);
        let threads = self.graph.steps[id].threads;
        let slots = if threads > 1 && self.queue.peek().is_none() {
            self.slots.widen(threads)
        } else {
            1
        };
        self.slots.used += slots;
        // Threads that no flag can limit are held to one CPU for each slot.
        let mut cpus = if threads > slots {
            os::allowed_cpus()
        } else {
            Vec::new()
        };
        let offset = std::process::id() as usize % cpus.len().max(1);
        cpus.rotate_left(offset);
        cpus.sort_by_key(|cpu| self.seats.values().any(|seat| seat.cpus.contains(cpu)));
        cpus.truncate(slots);

        let lane = (0..)
            .find(|lane| self.seats.values().all(|seat| seat.lane != *lane))
            .unwrap_or_default();
        self.seats.insert(
            id,
            Seat {
                slots,
                lane,
                cpus: cpus.clone(),
            },
        );
        self.reports[id].slot = lane;
        (self.observer)(Event::Started(id));
        Some((id, cpus))
    }

    fn finish(&mut self, id: StepId, mut ran: Ran) -> Result<()> {
        let step = &self.graph.steps[id];
        let report = &mut self.reports[id];
        report.started = (ran.started / 1_000_000) as u64;
        report.millis = ran.millis;
        report.helper = ran.work.helper;
        report.is_recalled = ran.work.is_recalled;
        let Some(failure) = ran.work.failure.take() else {
            // The helper was chosen by the source and its headers as they were when the plan was made.
            let chosen_at =
                (ran.work.helper.is_some() && step.helps.is_none()).then_some(self.planned_at);
            self.ledger.record(id, ran, chosen_at)?;
            self.settle(id, Outcome::Ran);
            return Ok(());
        };
        if step.helps.is_some() {
            self.ledger.note_failed_helper(id, &failure, &ran.work.log);
        }
        report.log = ran.work.log;
        self.settle(id, Outcome::Failed(failure));
        if !step.may_fail {
            self.failed_subjects.insert(&step.subject);
            for ready in self.queue.drain() {
                if self.is_still_wanted(ready) {
                    self.queue.push(ready)
                } else {
                    self.skip(ready, "the build had failed")
                }
            }
        }
        Ok(())
    }
}
