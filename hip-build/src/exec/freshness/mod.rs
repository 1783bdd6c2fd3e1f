//! Decides whether a step has to run.

mod recording;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::cache::Cache;
use super::disk::Disk;
use super::files::{Files, LISTING, NOT_A_FILE, VARIABLE};
use super::inputs::Collector;
use super::keys::Keys;
use super::record::{InputSet, InputSets, Record};
use super::results::Found;
use super::state::State;
use super::worker::Assignment;
use crate::base::digest::Digest;
use crate::graph::action::{Built, Prerequisite};
use crate::graph::{Graph, Reuse, Step, StepId};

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
    /// A required step's inputs are not all known, or have changed in a way that cargo may miss.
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
        let changed = recorded.find(|(name, content)| self.files.content(name) != *content);
        let change = changed.map(|(name, content)| match name.strip_prefix("$ ") {
            Some(other_input) => format!("the {other_input} changed"),
            None if content.is_some() => format!("{name} changed"),
            None => format!("{name} appeared"),
        });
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

    /// The paths that the outputs or the failure depend on with what is at each, and the variables.
    pub fn dependencies(&mut self) -> (Vec<(Utf8PathBuf, Found)>, Vec<String>) {
        let mut variables = Vec::new();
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
            if let Some(variable) = name.strip_prefix(VARIABLE) {
                variables.push(variable.to_owned());
                continue;
            }
            if let Some(dir) = name.strip_prefix(LISTING) {
                names.insert(dir, Found::Folder);
                continue;
            }
            let found = match content {
                None => Found::Nothing,
                Some(NOT_A_FILE) => Found::Folder,
                Some(_) => Found::File,
            };
            // Steps disagree if the file appeared during the build.
            if names.get(name.as_str()) != Some(&Found::Nothing) {
                names.insert(name, found);
            }
        }
        // A file that took another's place since its step ran may have any time.
        let has_changed = |name: &&str| self.files.has_changed_since_seen(name);
        self.must_run_again |= self.dirty && names.keys().any(has_changed);
        let dependency = |(name, found)| (self.files.path(name), found);
        (names.into_iter().map(dependency).collect(), variables)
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
