//! Records what a step read and made, once it has run.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::Freshness;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::exec::files::{LISTING, VARIABLE};
use crate::exec::inputs::{Searched, SystemSets};
use crate::exec::record::{InputSet, Record};
use crate::exec::worker::Completed;
use crate::graph::action::{Failure, Prerequisite, Work};
use crate::graph::{Need, Reuse, Step, StepId};
use crate::protocol::step::Obstacle;

/// What a step turned out to read.
#[derive(Default)]
struct Inputs {
    sets: Vec<Digest>,
    /// The set of `Work::files_opened`.
    opened: Option<Digest>,
    changed_while_running: bool,
    /// A file in its depfile that does not exist.
    missing: Option<String>,
}

impl<'a> Freshness<'a> {
    /// The step is tried again next time. What it read only says when cargo should try.
    pub fn record_failure(&mut self, id: StepId, failure: Failure, completed: Completed) {
        let (step, work) = (&self.graph.steps[id], completed.work);
        if step.need == Need::Required {
            self.entries[id].sets_of_failure =
                self.collect_inputs(id, &work, completed.started).sets;
            let may_pass = step.command.is_some() && !failure.is_ordinary();
            self.must_run_again |= may_pass || work.untracked.is_some();
        }
        let log = work.log;
        self.entries[id].as_prerequisite = Some(Arc::new(Prerequisite::Failed { failure, log }));
    }

    pub fn record_success(&mut self, id: StepId, completed: Completed) {
        let step = &self.graph.steps[id];
        let mut work = completed.work;
        // The planner chose the speed-up from the source and its headers as they were then.
        let read_at = if work.speedup.is_some() && !step.is_on_demand() {
            self.planned_at
        } else {
            completed.started
        };
        let inputs = self.collect_inputs(id, &work, read_at);
        let mut refers_to = inputs.opened.filter(|_| step.command.is_some());
        let untracked = work.untracked.or(inputs.missing.map(not_the_real_name));
        if let Some(obstacle) = &untracked {
            self.must_run_again |= step.need == Need::Required;
            // Whatever reads the output runs again too.
            refers_to = Some(Digest::of(&completed.started.to_le_bytes()));
            let Obstacle { cure, .. } = obstacle;
            let warning = format!("{obstacle}, so every build compiles it again: {cure}");
            work.warnings.push(warning);
        }
        let keys = self.entries[id].keys;
        let output = self.files.look_again(&self.output_name(id));
        let record = Record {
            command: keys.command,
            key: keys.whole,
            sets: inputs.sets,
            output: output.unwrap_or_default(),
            refers_to,
            log: work.log,
            warnings: work.warnings,
            millis: completed.millis,
            peak_memory: completed.peak_memory,
            obstacle: work.obstacle,
            checkpoint: work.checkpoint,
        };
        let is_for_this_build_only = inputs.changed_while_running || untracked.is_some();
        if !is_for_this_build_only && work.other_outputs.is_empty() {
            if let Err(error) = self.store(step, &record) {
                self.cache_problem.get_or_insert(error.to_string());
            }
        }
        self.entries[id].is_for_this_build_only = is_for_this_build_only;
        self.entries[id].current = Some(record);
    }

    fn collect_inputs(&mut self, id: StepId, work: &Work, read_at: i64) -> Inputs {
        let step = &self.graph.steps[id];
        let mut inputs = Inputs::default();
        let mut changed = false;
        for before in step.after() {
            changed |= self.entries[before].is_for_this_build_only;
        }
        let mut reached = self.known_names(step);
        for name in &reached {
            changed |= !self.files.is_unchanged_since(name, read_at);
        }
        if step.source().is_some() || !work.files_found.is_empty() {
            let searched = self.searched(id, work, read_at);
            let collected = self
                .collector
                .collect(searched, &mut self.files, &mut self.sets);
            changed |= collected.changed_while_running;
            inputs.sets = collected.sets;
            inputs.missing = collected.missing;
            reached.extend(collected.passed_over);
        }

        let opened = self.names_of(&work.files_opened);
        for name in &opened {
            if self.files.content(name).is_some() {
                changed |= !self.files.is_unchanged_since(name, read_at);
            }
        }
        let written = self.names_of(&work.other_outputs);
        for name in &written {
            self.files.look_again(name);
        }
        inputs.opened = self.add_set(&opened);
        inputs.sets.extend(inputs.opened);
        reached.extend(self.sets.present(&inputs.sets));
        inputs.sets.extend(self.add_set(&written));
        let listed = self.names_of(&work.folders_listed);
        let listings = listed.iter().map(|name| format!("{LISTING}{name}"));
        let variables = work.variables_read.iter();
        let variables = variables.map(|name| format!("{VARIABLE}{name}"));
        let others: Vec<String> = listings.chain(variables).collect();
        inputs.sets.extend(self.add_set(&others));

        let on_demand = self.files.prefix(&self.graph.on_demand_dir);
        reached.retain(|name| !name.starts_with(&on_demand));
        let is_rerouted = self.files.any_rerouted_since(&reached, read_at);
        // Cargo would not notice, since the file that the path now leads to is old.
        self.must_run_again |= is_rerouted;
        inputs.changed_while_running = changed || is_rerouted;
        inputs
    }

    fn names_of(&self, paths: &[Utf8PathBuf]) -> Vec<String> {
        let name = |path: &Utf8PathBuf| self.files.name(path.as_str());
        paths.iter().map(name).collect()
    }

    fn add_set(&mut self, names: &[String]) -> Option<Digest> {
        if names.is_empty() {
            return None;
        }
        Some(self.sets.add(InputSet::of(names, &mut self.files)))
    }

    /// What the step's tool read, and what its speed-up read on its behalf.
    fn searched(&mut self, id: StepId, work: &Work, read_at: i64) -> Searched<'a> {
        let step = &self.graph.steps[id];
        let mut files = Vec::new();
        for path in &work.files_found {
            if !path.starts_with(self.graph.on_demand_dir.as_str()) {
                files.push(self.files.name(path));
            }
        }
        files.extend(step.source().map(|path| self.files.name(path.as_str())));
        if let Some(record) = work.speedup.and_then(|speedup| self.current(speedup)) {
            files.extend(self.sets.present(&record.sets));
        }
        let command = self.entries[id].keys.command;
        let previous = self.previous(id).filter(|it| it.command == command);
        let earlier = previous.and_then(|record| SystemSets::among(&record.sets));
        Searched {
            files,
            path: &step.search,
            read_at,
            earlier: earlier.filter(|sets| self.change_in(sets.lookups).is_none()),
        }
    }

    fn store(&mut self, step: &Step, record: &Record) -> Result<()> {
        let Some(cache) = self.cache_for(step) else {
            return Ok(());
        };
        if step.reuse == Reuse::InPlace {
            cache.count_file(&step.output);
        } else {
            cache.put_file(&step.output, record.output)?;
        }
        for set in &record.sets {
            if self.sets_in_cache.insert(*set) {
                cache.put_object(self.sets.0[set].encode().as_bytes())?;
            }
        }
        // The checkpoint's key alone decides the output, whatever files led to it.
        if let Some(key) = record.checkpoint.as_ref().and_then(|point| point.key) {
            cache.put_record(&Record {
                key,
                sets: Vec::new(),
                ..record.clone()
            })?;
        }
        cache.put_record(record)
    }
}

fn not_the_real_name(listed: String) -> Obstacle {
    Obstacle::new(
        listed,
        "the compiler lists this as an input, and there is no such file",
        "if its real name has a backslash, rename it",
    )
}
