//! Decides whether a step has to run, and records the results of those that did.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::cache::Cache;
use super::disk::Disk;
use super::files::{Files, NOT_A_FILE};
use super::inputs::{Collector, Searched, SystemSets};
use super::keys::Keys;
use super::record::{InputSet, InputSets, Record};
use super::results::Found;
use super::state::State;
use super::worker::{Assignment, Completed};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::graph::action::{Built, Failure, Prerequisite, Work};
use crate::graph::{Graph, Need, Reuse, Step, StepId};
use crate::protocol::step::Obstacle;

/// `Restored` and `Stale` hold the reason why the last run's output would not do.
pub enum Verdict {
    Fresh,
    Restored(String),
    Stale(String),
}

/// What this run knows about one step.
#[derive(Default)]
struct Entry {
    keys: Keys,
    /// From the last run in this `OUT_DIR`.
    previous: Option<Record>,
    /// Set once the step is fresh, restored or built.
    current: Option<Record>,
    /// Its inputs changed while it ran, or are not all known. Such an output serves this build, but
    /// is not remembered.
    is_for_this_build_only: bool,
    /// What it read before it failed.
    sets_of_failure: Vec<Digest>,
    as_prerequisite: Option<Arc<Prerequisite>>,
}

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

pub struct Freshness<'a> {
    graph: &'a Graph,
    cache: Option<&'a Cache>,
    planned_at: i64,
    entries: Vec<Entry>,
    files: Files<'a>,
    collector: Collector<'a>,
    sets: InputSets,
    /// For each set that was checked, its first change.
    changes: HashMap<Digest, Option<String>>,
    sets_in_cache: HashSet<Digest>,
    /// A step was not fresh, so the state has to be saved.
    dirty: bool,
    /// A required step's inputs are not all known.
    pub must_run_again: bool,
    /// The first thing that went wrong in writing to the cache.
    pub cache_problem: Option<String>,
}

impl<'a> Freshness<'a> {
    pub fn new(
        graph: &'a Graph,
        disk: &'a dyn Disk,
        cache: Option<&'a Cache>,
        mut state: State,
        planned_at: i64,
    ) -> Self {
        let files = Files::new(disk, &graph.roots, state.files);
        let mut entries = Vec::new();
        for step in &graph.steps {
            entries.push(Entry {
                previous: state.records.remove(&files.name(step.output.as_str())),
                ..Entry::default()
            });
        }
        Self {
            graph,
            cache,
            planned_at,
            entries,
            collector: Collector::new(&graph.search, &files),
            files,
            sets: state.sets,
            changes: HashMap::new(),
            sets_in_cache: HashSet::new(),
            dirty: false,
            must_run_again: false,
            cache_problem: None,
        }
    }

    pub fn previous(&self, id: StepId) -> Option<&Record> {
        self.entries[id].previous.as_ref()
    }

    pub fn current(&self, id: StepId) -> Option<&Record> {
        self.entries[id].current.as_ref()
    }

    fn output_name(&self, id: StepId) -> String {
        self.files.name(self.graph.steps[id].output.as_str())
    }

    /// The names of the step's source and known inputs.
    fn known_names(&self, step: &Step) -> Vec<String> {
        let paths = step.source().into_iter().chain(step.inputs());
        paths.map(|path| self.files.name(path.as_str())).collect()
    }

    /// The cache, if the step may use it.
    fn cache_for(&self, step: &Step) -> Option<&'a Cache> {
        match step.reuse {
            Reuse::Anywhere | Reuse::InPlace => self.cache,
            Reuse::ThisOutDir => None,
        }
    }

    /// The steps whose outputs it reads must have finished.
    pub fn check(&mut self, id: StepId) -> Verdict {
        let step = &self.graph.steps[id];
        let record_of = |before: StepId| self.entries[before].current.as_ref();
        let before: Vec<Option<&Record>> = step.after().into_iter().map(record_of).collect();
        self.entries[id].keys = Keys::of(step, self.graph, &mut self.files, &before);
        let Some(reason) = self.why_stale(id) else {
            self.entries[id].current = self.previous(id).cloned();
            return Verdict::Fresh;
        };
        self.dirty = true;
        self.entries[id].current = self.restore(id);
        match self.current(id) {
            Some(_) => Verdict::Restored(reason),
            None => Verdict::Stale(reason),
        }
    }

    fn why_stale(&mut self, id: StepId) -> Option<String> {
        let Some(record) = self.previous(id) else {
            return Some("it was not built here before".into());
        };
        let keys = self.entries[id].keys;
        if record.command != keys.command {
            return Some(match self.graph.steps[id].command {
                Some(_) => "its flags, toolchain or environment changed".into(),
                None => "its settings changed, or the build script was recompiled".into(),
            });
        }
        if record.key != keys.whole {
            for name in self.known_names(&self.graph.steps[id]) {
                if self.files.changed_since_last_run(&name) {
                    return Some(format!("{name} changed"));
                }
            }
            return Some("its input changed".into());
        }
        let (sets, output) = (record.sets.clone(), record.output);
        if let Some(change) = sets.into_iter().find_map(|set| self.change_in(set)) {
            return Some(change);
        }
        if self.files.content(&self.output_name(id)) != Some(output) {
            return Some("its output is missing or damaged".into());
        }
        None
    }

    /// Describes the first file of the set that is no longer as recorded.
    fn change_in(&mut self, set: Digest) -> Option<String> {
        if let Some(change) = self.changes.get(&set) {
            return change.clone();
        }
        if !self.sets.0.contains_key(&set) {
            let bytes = self.cache.and_then(|cache| cache.read(set));
            let Some(cached) = bytes.and_then(|bytes| InputSet::decode(&bytes)) else {
                return Some("the list of its headers is lost".into());
            };
            self.sets.0.insert(set, cached);
        }
        let mut recorded = self.sets.0[&set].0.iter();
        let change = match recorded.find(|(name, content)| self.files.content(name) != *content) {
            Some((name, Some(_))) => Some(format!("{name} changed")),
            Some((name, None)) => Some(format!("{name} appeared")),
            None => None,
        };
        self.changes.insert(set, change.clone());
        change
    }

    /// Puts a cached output in place, if one was made from the files as they are now.
    fn restore(&mut self, id: StepId) -> Option<Record> {
        let step = &self.graph.steps[id];
        let cache = self.cache_for(step)?;
        let name = self.output_name(id);
        for (path, record) in cache.records(self.entries[id].keys.whole) {
            if record.sets.iter().any(|&set| self.change_in(set).is_some()) {
                continue;
            }
            if self.files.content(&name) != Some(record.output) {
                if !cache.restore(record.output, &step.output) {
                    continue;
                }
                self.files.look_again(&name);
            }
            cache.mark_used(&path);
            return Some(record);
        }
        None
    }

    /// Keeps an output that lies in the cache from being evicted.
    pub fn mark_used(&self, id: StepId) {
        let step = &self.graph.steps[id];
        if let (Some(cache), Reuse::InPlace) = (self.cache, step.reuse) {
            cache.mark_used(&step.output);
        }
    }

    /// For a stale step that is about to run.
    pub fn assignment(&mut self, id: StepId) -> Assignment<'a> {
        let step = &self.graph.steps[id];
        let mut prerequisites = HashMap::new();
        for before in step.speedups.iter().copied().chain(step.after()) {
            if let Some(prerequisite) = self.as_prerequisite(before) {
                prerequisites.insert(before, prerequisite);
            }
        }
        Assignment {
            step,
            cache: self.cache_for(step),
            previous: self.previous(id).cloned(),
            command_key: self.entries[id].keys.without_source,
            prerequisites,
        }
    }

    fn as_prerequisite(&mut self, id: StepId) -> Option<Arc<Prerequisite>> {
        let (step, entry) = (&self.graph.steps[id], &self.entries[id]);
        if entry.as_prerequisite.is_some() {
            return entry.as_prerequisite.clone();
        }
        let record = entry.current.as_ref()?;
        let mut built = Built {
            output: step.output.clone(),
            digest: record.output,
            files_read: Vec::new(),
            log: record.log.clone(),
        };
        let mut refusal = None;
        if step.is_on_demand() {
            if entry.is_for_this_build_only {
                return None;
            }
            for name in self.sets.present(&record.sets) {
                built.files_read.push(self.files.path(&name));
            }
            refusal = record.obstacle.clone();
        }
        let prerequisite = match refusal {
            Some(obstacle) => Prerequisite::Refused(obstacle),
            None => Prerequisite::Built(built),
        };
        self.entries[id].as_prerequisite = Some(Arc::new(prerequisite));
        self.entries[id].as_prerequisite.clone()
    }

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

    /// The paths that the outputs or the failure depend on, and what is at each.
    pub fn dependencies(&self) -> Vec<(Utf8PathBuf, Found)> {
        let mut used_sets = HashSet::new();
        let mut known = HashSet::new();
        for (step, entry) in self.graph.steps.iter().zip(&self.entries) {
            used_sets.extend(entry.current.iter().flat_map(|record| &record.sets));
            used_sets.extend(&entry.sets_of_failure);
            known.extend(self.known_names(step));
        }
        let mut names: HashMap<&str, Found> = HashMap::new();
        names.extend(known.iter().map(|name| (name.as_str(), Found::File)));
        for (name, content) in used_sets.into_iter().flat_map(|set| &self.sets.0[set].0) {
            let found = match content {
                None => Found::Nothing,
                Some(NOT_A_FILE) => Found::Folder,
                Some(_) => Found::File,
            };
            names.insert(name, found);
        }
        let dependency = |(name, found)| (self.files.path(name), found);
        names.into_iter().map(dependency).collect()
    }

    /// What the next run starts from. `None` if the saved state is still right.
    pub fn into_state(mut self) -> Option<State> {
        let mut records = HashMap::new();
        for (step, entry) in self.graph.steps.iter().zip(self.entries) {
            // An old record is still true of its own inputs, and has the step's time and memory.
            let record = if entry.is_for_this_build_only {
                entry.previous
            } else {
                entry.current.or(entry.previous)
            };
            if let Some(record) = record {
                records.insert(self.files.name(step.output.as_str()), record);
            }
        }
        let (files, has_new_files) = self.files.into_known(|name| records.contains_key(name));
        if !self.dirty && !has_new_files {
            return None;
        }
        let used: HashSet<&Digest> = records.values().flat_map(|record| &record.sets).collect();
        self.sets.0.retain(|id, _| used.contains(id));
        Some(State {
            files,
            sets: self.sets,
            records,
        })
    }
}

fn not_the_real_name(listed: String) -> Obstacle {
    Obstacle::new(
        listed,
        "the compiler lists this as an input, and there is no such file",
        "if its real name has a backslash, rename it",
    )
}
