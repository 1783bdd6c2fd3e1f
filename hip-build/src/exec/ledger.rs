//! Decides whether a step has to run, and keeps the results of those that did.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::{self, Cache};
use super::files::Files;
use super::inputs::Collector;
use super::record::{InputSet, Record};
use super::state::State;
use super::worker::{Briefing, Ran};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::package::OUT_DIR_LABEL;
use crate::graph::action::Helper;
use crate::graph::{Graph, Step, StepId};
use crate::protocol::step::Obstacle;

/// Changes whenever the same command could be recorded wrongly by an older version.
const KEY_VERSION: &str = "2";

pub enum Verdict {
    Fresh,
    /// Both hold why the last run's output would not do.
    Restored(String),
    Stale(String),
}

pub struct Ledger<'a> {
    graph: &'a Graph,
    cache: Option<&'a Cache>,
    /// The first thing that went wrong in writing to the cache.
    pub cache_problem: Option<String>,
    pub files: Files,
    collector: Collector,
    sets: HashMap<Digest, InputSet>,
    /// For each set, the first of its files that has changed.
    changes: HashMap<Digest, Option<String>>,
    stored_sets: HashSet<Digest>,
    previous: HashMap<String, Record>,
    /// For each step, its command's digest and its key.
    keys: Vec<(Digest, Digest)>,
    current: Vec<Option<Record>>,
    /// Steps whose inputs changed while they ran. Their outputs serve this build, and are not remembered.
    unsteady: HashSet<StepId>,
    has_news: bool,
    helpers: Vec<Option<Arc<Helper>>>,
}

impl<'a> Ledger<'a> {
    pub fn new(graph: &'a Graph, cache: Option<&'a Cache>, state: State) -> Self {
        let files = Files::new(graph.dir.as_str(), graph.out_dir.as_str(), state.files);
        Self {
            graph,
            cache,
            cache_problem: None,
            collector: Collector::new(
                graph
                    .system_includes
                    .iter()
                    .map(|dir| files.name(dir.as_str())),
            ),
            files,
            sets: state.sets,
            changes: HashMap::new(),
            stored_sets: HashSet::new(),
            previous: state.records,
            keys: vec![Default::default(); graph.steps.len()],
            current: vec![None; graph.steps.len()],
            unsteady: HashSet::new(),
            has_news: false,
            helpers: vec![None; graph.steps.len()],
        }
    }

    fn output_name(&self, id: StepId) -> String {
        self.files.name(self.graph.steps[id].output.as_str())
    }

    pub fn previous(&self, id: StepId) -> Option<&Record> {
        self.previous.get(&self.output_name(id))
    }

    pub fn current(&self, id: StepId) -> Option<&Record> {
        self.current[id].as_ref()
    }

    /// What a step that is about to run needs to know.
    pub fn briefing(&mut self, id: StepId) -> Briefing<'a> {
        let step = &self.graph.steps[id];
        let source_count = usize::from(step.listing.is_some());
        let parts = self.with_contents(
            self.keys[id].0,
            &step.reads[source_count.min(step.reads.len())..],
        );
        let mut helpers = Vec::new();
        for &other in step.helpers.iter().chain(&step.after) {
            helpers.extend(self.helper(other).map(|helper| (other, helper)));
        }
        Briefing {
            cache: self.cache,
            previous: self.previous(id).cloned(),
            command_key: Digest::of_list(parts.iter().map(Digest::to_string)),
            helpers,
        }
    }

    /// Lets the steps that wanted a helper say why they did without. It is tried again next time.
    pub fn note_failed_helper(&mut self, id: StepId, ending: &str, log: &str) {
        let step = &self.graph.steps[id];
        let cause = log
            .lines()
            .find(|line| line.contains("error: "))
            .unwrap_or(ending);
        let reason = format!("it could not be precompiled: {cause}");
        self.helpers[id] = Some(Arc::new(Helper {
            arguments: Vec::new(),
            output: step.output.clone(),
            files_read: Vec::new(),
            log: String::new(),
            refusal: Some(Obstacle::new(
                &step.subject,
                reason,
                "remove that cause, or set `precompile = false`",
            )),
        }));
    }

    fn helper(&mut self, id: StepId) -> Option<Arc<Helper>> {
        let step = &self.graph.steps[id];
        if self.helpers[id].is_none() && !self.unsteady.contains(&id) {
            let (help, record) = (step.helps.as_ref()?, self.current[id].as_ref()?);
            self.helpers[id] = Some(Arc::new(Helper {
                arguments: help.arguments.clone(),
                output: step.output.clone(),
                files_read: self
                    .names_found(record)
                    .iter()
                    .map(|name| self.files.path(name))
                    .collect(),
                log: record.log.clone(),
                refusal: record.obstacle.clone(),
            }));
        }
        self.helpers[id].clone()
    }

    fn names_found(&self, record: &Record) -> Vec<String> {
        let mut names = Vec::new();
        for (name, content) in record.sets.iter().flat_map(|set| &self.sets[set].0) {
            if content.is_some() {
                names.push(name.clone());
            }
        }
        names
    }

    /// The start of a key: a command's digest, then those of the files that it reads.
    fn with_contents(&mut self, command: Digest, paths: &[Utf8PathBuf]) -> Vec<Digest> {
        let mut parts = vec![command];
        for path in paths {
            parts.push(
                self.files
                    .content(&self.files.name(path.as_str()))
                    .unwrap_or_default(),
            );
        }
        parts
    }

    fn compute_key(&mut self, id: StepId) {
        let step = &self.graph.steps[id];
        let mut text = format!(
            "{KEY_VERSION}\0{}\0{:?}",
            self.graph.context, step.environment
        );
        for word in &step.command {
            text.push('\0');
            // A helper's output holds absolute paths, so it is good for these folders only.
            match step.helps {
                Some(_) => text.push_str(word),
                None => push_portable(&mut text, word, self.graph),
            }
        }
        text.extend(
            step.generated
                .iter()
                .flat_map(|(_, content)| ["\0", content]),
        );
        if let Some(action) = &step.action {
            text.extend(["\0", &action.identity()]);
        }
        let command = Digest::of(text.as_bytes());
        let mut parts = self.with_contents(command, &step.reads);
        parts.extend(step.after.iter().map(|&before| {
            self.current(before)
                .map(|record| record.output)
                .unwrap_or_default()
        }));
        self.keys[id] = (
            command,
            Digest::of_list(parts.iter().map(Digest::to_string)),
        );
    }

    /// The steps in its `after` must have finished.
    pub fn check(&mut self, id: StepId) -> Verdict {
        self.compute_key(id);
        let Some(reason) = self.why_stale(id) else {
            self.current[id] = self.previous(id).cloned();
            return Verdict::Fresh;
        };
        self.has_news = true;
        self.current[id] = self.restore(id);
        if self.current[id].is_some() {
            Verdict::Restored(reason)
        } else {
            Verdict::Stale(reason)
        }
    }

    fn why_stale(&mut self, id: StepId) -> Option<String> {
        let Some(record) = self.previous(id).cloned() else {
            return Some("it was not built here before".into());
        };
        let (command, key) = self.keys[id];
        if record.command != command {
            return Some("its flags, toolchain or environment changed".into());
        }
        if record.key != key {
            let names: Vec<String> = self.graph.steps[id]
                .reads
                .iter()
                .map(|path| self.files.name(path.as_str()))
                .collect();
            let changed = names
                .into_iter()
                .find(|name| self.files.changed_since_last_run(name));
            return Some(
                changed.map_or("its input changed".into(), |name| format!("{name} changed")),
            );
        }
        record
            .sets
            .iter()
            .find_map(|&set| self.change_in(set))
            .or_else(|| {
                (self.files.content(&self.output_name(id)) != Some(record.output))
                    .then(|| "its output is missing or damaged".into())
            })
    }

    fn change_in(&mut self, id: Digest) -> Option<String> {
        if let Some(change) = self.changes.get(&id) {
            return change.clone();
        }
        if !self.sets.contains_key(&id) {
            let Some(set) = self
                .cache
                .and_then(|cache| InputSet::decode(&cache.read(id)?))
            else {
                return Some("the list of its headers is lost".into());
            };
            self.sets.insert(id, set);
        }
        let changed = self.sets[&id]
            .0
            .iter()
            .find(|(name, content)| self.files.content(name) != *content);
        let change = changed.map(|(name, content)| {
            format!(
                "{name} {}",
                if content.is_some() {
                    "changed"
                } else {
                    "appeared"
                }
            )
        });
        self.changes.entry(id).or_insert(change).clone()
    }

    fn restore(&mut self, id: StepId) -> Option<Record> {
        let (cache, name) = (self.cache?, self.output_name(id));
        for (path, record) in cache.records(self.keys[id].1) {
            if record.sets.iter().any(|&set| self.change_in(set).is_some()) {
                continue;
            }
            if self.files.content(&name) != Some(record.output) {
                if !cache.restore(record.output, &self.graph.steps[id].output) {
                    continue;
                }
                self.files.look_again(&name);
            }
            cache::mark_used(&path);
            return Some(record);
        }
        None
    }

    /// `read_at` is an earlier time than its start, since which the files that it read must be unchanged.
    pub fn record(&mut self, id: StepId, ran: Ran, read_at: Option<i64>) -> Result<()> {
        let step = &self.graph.steps[id];
        let (command, key) = self.keys[id];
        let (work, read_at) = (ran.work, read_at.unwrap_or(ran.started));
        let mut record = Record {
            command,
            key,
            log: work.log,
            millis: ran.millis,
            peak_memory: ran.peak_memory,
            obstacle: work.obstacle,
            stage: work.stage,
            ..Record::default()
        };
        let mut is_steady = !step
            .after
            .iter()
            .any(|before| self.unsteady.contains(before));
        for path in &step.reads {
            is_steady &= self
                .files
                .was_steady_since(&self.files.name(path.as_str()), read_at);
        }
        if let Some(listing) = &step.listing {
            let names = self.names_read(step, &work.headers, work.helper);
            let collected =
                self.collector
                    .collect(names, listing, read_at, &mut self.files, &mut self.sets);
            is_steady &= collected.is_steady;
            record.sets = collected.sets;
        }
        record.output = self
            .files
            .look_again(&self.output_name(id))
            .unwrap_or_default();
        if !is_steady {
            self.unsteady.insert(id);
        } else if let Err(error) = self.store(step, &record) {
            self.cache_problem.get_or_insert(error.to_string());
        }
        self.current[id] = Some(record);
        Ok(())
    }

    /// What a step listed and what its helper read for it, less the files that only exist to make helpers.
    fn names_read(&self, step: &Step, listed: &[String], helper: Option<StepId>) -> Vec<String> {
        let mut names = Vec::new();
        for path in listed
            .iter()
            .filter(|path| !path.starts_with(self.graph.helper_dir.as_str()))
        {
            names.push(self.files.name(path));
        }
        if let (None, Some(source)) = (&step.helps, step.reads.first()) {
            names.push(self.files.name(source.as_str()));
        }
        if let Some(record) = helper.and_then(|helper| self.current(helper)) {
            names.extend(self.names_found(record));
        }
        names
    }

    fn store(&mut self, step: &Step, record: &Record) -> Result<()> {
        let Some(cache) = self.cache else {
            return Ok(());
        };
        if step.output.starts_with(&cache.root) && step.helps.is_some() {
            cache.note_growth(step.output.metadata().map_or(0, |metadata| metadata.len()));
        } else {
            cache.put_file(&step.output, record.output)?;
        }
        for set in &record.sets {
            if self.stored_sets.insert(*set) {
                cache.put_object(self.sets[set].encode().as_bytes())?;
            }
        }
        if let Some(key) = record.stage.as_ref().and_then(|stage| stage.key) {
            cache.put_record(&Record {
                key,
                sets: Vec::new(),
                ..record.clone()
            })?;
        }
        cache.put_record(record)
    }

    /// The paths that the outputs depend on, and whether each exists.
    pub fn dependencies(&self) -> Vec<(Utf8PathBuf, bool)> {
        let used: HashSet<&Digest> = self
            .current
            .iter()
            .flatten()
            .flat_map(|record| &record.sets)
            .collect();
        let listed: HashSet<(&str, bool)> = used
            .into_iter()
            .flat_map(|set| &self.sets[set].0)
            .map(|(name, content)| (name.as_str(), content.is_some()))
            .collect();
        let known: HashSet<&Utf8PathBuf> = self
            .graph
            .steps
            .iter()
            .flat_map(|step| &step.reads)
            .collect();
        listed
            .into_iter()
            .map(|(name, exists)| (self.files.path(name), exists))
            .chain(known.into_iter().map(|path| (path.clone(), true)))
            .collect()
    }

    pub fn save(mut self, path: &Utf8Path) -> Result<()> {
        let mut state = State::default();
        for id in 0..self.graph.steps.len() {
            let name = self.output_name(id);
            // An old record stays true of its own inputs, and has the step's time and memory.
            let record = self.current[id]
                .take()
                .filter(|_| !self.unsteady.contains(&id))
                .or_else(|| self.previous.remove(&name));
            state.records.extend(record.map(|record| (name, record)));
        }
        let used: HashSet<&Digest> = state
            .records
            .values()
            .flat_map(|record| &record.sets)
            .collect();
        self.sets.retain(|id, _| used.contains(id));
        state.sets = self.sets;
        let remembered = self.files.remembered.clone();
        state.files = self
            .files
            .into_memory(|name| state.records.contains_key(name));
        if !self.has_news
            && state
                .files
                .iter()
                .all(|(name, seen)| remembered.get(name) == Some(seen))
        {
            return Ok(());
        }
        // A helper that was not needed this time keeps its hash, which takes long to compute.
        for (name, seen) in remembered
            .into_iter()
            .filter(|(name, _)| state.records.contains_key(name))
        {
            state.files.entry(name).or_insert(seen);
        }
        fsutil::write(path, state.encode().as_bytes())
    }
}

/// `OUT_DIR` is left out only where it is a path, since the plan maps those. In a define it reaches the output.
fn push_portable(text: &mut String, word: &str, graph: &Graph) {
    let out_dir = graph.out_dir.as_str();
    if word.len() < out_dir.len().min(graph.dir.as_str().len()) {
        return text.push_str(word);
    }
    for option in [
        "",
        "-I",
        "-isystem",
        "-iquote",
        "-input=",
        "-output=",
        "-ffile-prefix-map=",
    ] {
        if let Some(rest) = word
            .strip_prefix(option)
            .and_then(|path| path.strip_prefix(out_dir))
        {
            return text.extend([option, OUT_DIR_LABEL, rest]);
        }
    }
    text.push_str(
        word.strip_prefix("-ffile-prefix-map=")
            .and_then(|map| map.strip_prefix(graph.dir.as_str()))
            .unwrap_or(word),
    );
}
