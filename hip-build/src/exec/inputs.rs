//! Turns the files in a step's depfile into input sets.
//!
//! A depfile lists only what the tool found. The step is also stale if a file appears where the
//! tool would look first, so those paths are recorded too, as absent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::files::{Content, Files, NOT_A_FILE};
use super::record::{InputSet, InputSets};
use crate::base::digest::Digest;
use crate::base::paths;
use crate::graph::search::{Lookups, SearchPath, SearchRules};

pub struct Collector<'a> {
    rules: &'a SearchRules,
    system_dirs: Vec<String>,
    /// What the system's files looked for, by the set of those files and the folders searched.
    /// Nearly every source has the same.
    system_lookups: HashMap<(Digest, Vec<String>), SystemLookups>,
    lookups: HashMap<String, Lookups>,
}

#[derive(Clone)]
struct SystemLookups {
    set: Digest,
    /// The files that are in those places and were not read. Each step must ask how old they are.
    passed_over: Vec<String>,
}

/// What one step read.
pub struct Searched<'s> {
    /// Portable names.
    pub files: Vec<String>,
    pub path: &'s SearchPath,
    /// The files must not have changed since this time.
    pub read_at: i64,
    /// From the step's last run, if it had the same command and these sets are still true.
    pub earlier: Option<SystemSets>,
}

#[derive(Clone, Copy)]
pub struct SystemSets {
    pub files: Digest,
    pub lookups: Digest,
}

impl SystemSets {
    /// Picks them out of the sets of a step that had a depfile.
    pub fn among(sets: &[Digest]) -> Option<Self> {
        let [_own, files, lookups, ..] = *sets else {
            return None;
        };
        Some(Self { files, lookups })
    }
}

pub struct Collected {
    pub sets: Vec<Digest>,
    pub changed_while_running: bool,
    /// A file in the list that does not exist.
    pub missing: Option<String>,
    /// The files that are where the tool may have looked, and that it did not read.
    pub passed_over: Vec<String>,
}

impl<'a> Collector<'a> {
    pub fn new(rules: &'a SearchRules, files: &Files<'_>) -> Self {
        let system_dirs = rules.system_dirs.iter();
        Self {
            rules,
            system_dirs: system_dirs.map(|dir| files.prefix(dir)).collect(),
            system_lookups: HashMap::new(),
            lookups: HashMap::new(),
        }
    }

    /// Makes three sets: the project's files with the paths that they looked at, the system's
    /// files, and the paths that those looked at.
    pub fn collect(
        &mut self,
        searched: Searched<'_>,
        files: &mut Files<'_>,
        sets: &mut InputSets,
    ) -> Collected {
        let (mut names, read_at) = (searched.files, searched.read_at);
        names.sort_unstable();
        names.dedup();
        let (names, missing): (Vec<String>, Vec<String>) = names
            .into_iter()
            .partition(|name| files.content(name).is_some());
        let any_changed = !names.iter().all(|it| files.is_unchanged_since(it, read_at));
        let (system, own): (Vec<String>, Vec<String>) = names
            .into_iter()
            .partition(|name| self.system_dirs.iter().any(|dir| name.starts_with(dir)));
        let dirs = searched.path.dirs.iter();
        let dirs: Vec<String> = dirs.map(|dir| files.prefix(dir)).collect();

        let system_set = sets.add(InputSet::of(&system, files));
        let mut own_set = InputSet::of(&own, files);
        let mut places = Places::new(files, &dirs);
        let key = (system_set, dirs.clone());
        let earlier = searched.earlier.filter(|it| it.files == system_set);
        let earlier = earlier.map(|it| SystemLookups {
            set: it.lookups,
            passed_over: Vec::new(),
        });
        let known = self.system_lookups.get(&key).cloned();
        let system_lookups = known.or(earlier).unwrap_or_else(|| {
            self.follow_lookups(&system, &[], &mut places);
            SystemLookups {
                set: sets.add(places.take()),
                passed_over: places.take_found_besides(&[&system]),
            }
        });
        self.system_lookups.insert(key, system_lookups.clone());

        self.follow_lookups(&own, &system, &mut places);
        for name in missing.iter().chain(&self.rules.tested_by_commands) {
            places.test("", name);
        }
        for path in &searched.path.tried_first {
            places.look_in("", path.as_str());
        }
        own_set.0.extend(places.take().0);

        let mut passed_over = places.take_found_besides(&[&own, &system]);
        passed_over.extend(system_lookups.passed_over);
        let mut appeared = passed_over.clone();
        appeared.retain(|name| !files.is_unchanged_since(name, read_at));
        let changed_while_running = any_changed || !appeared.is_empty();
        // The tool may have seen nothing there. Recording that has cargo run the script again.
        own_set.0.extend(appeared.into_iter().map(|it| (it, None)));
        Collected {
            sets: vec![sets.add(own_set), system_set, system_lookups.set],
            changed_while_running,
            missing: missing.into_iter().next(),
            passed_over,
        }
    }

    /// Looks wherever the tool may have, to find `names` or on their behalf. `others` are the other
    /// files that they could have included.
    fn follow_lookups(&mut self, names: &[String], others: &[String], places: &mut Places<'_, '_>) {
        let dirs = places.dirs;
        for (index, spelling) in spellings(names, dirs) {
            for earlier in &dirs[..index] {
                places.look_in(earlier, spelling);
            }
        }
        let Some(lookups_in) = self.rules.lookups_in else {
            return;
        };
        let mut open_to_any_name = BTreeSet::new();
        for name in names {
            let lookups = self.lookups.entry(name.clone());
            let lookups = lookups.or_insert_with(|| lookups_in(&places.files.bytes(name)));
            let own_dir = paths::prefix_of(name);
            for spelling in &lookups.beside {
                places.look_in(own_dir, spelling);
            }
            for spelling in &lookups.tested {
                places.test(own_dir, spelling);
            }
            if lookups.has_computed_name {
                open_to_any_name.insert(own_dir);
            }
        }
        for dir in open_to_any_name {
            for (_, spelling) in [spellings(names, dirs), spellings(others, dirs)].concat() {
                places.look_in(dir, spelling);
            }
        }
    }
}

/// Each name by which a search could have found one of these files, after its folder's index.
fn spellings<'a>(names: &'a [String], dirs: &[String]) -> Vec<(usize, &'a str)> {
    let mut found = Vec::new();
    for (index, dir) in dirs.iter().enumerate() {
        for name in names {
            match name.strip_prefix(dir.as_str()) {
                Some(rest) if !dir.is_empty() => found.push((index, rest.trim_start_matches('/'))),
                Some(rest) if paths::is_relative(rest) => found.push((index, rest)),
                _ => {}
            }
        }
    }
    found
}

/// The paths where a tool may have looked, and what is there.
struct Places<'a, 'f> {
    files: &'a mut Files<'f>,
    dirs: &'a [String],
    seen: BTreeMap<String, Content>,
    /// The files that are there now. One may have appeared after the tool looked.
    found: BTreeSet<String>,
}

impl<'a, 'f> Places<'a, 'f> {
    fn new(files: &'a mut Files<'f>, dirs: &'a [String]) -> Self {
        Self {
            files,
            dirs,
            seen: BTreeMap::new(),
            found: BTreeSet::new(),
        }
    }

    /// Also records the files that exist, since not every depfile lists one that was only tested
    /// for.
    fn test(&mut self, own_dir: &str, spelling: &str) {
        for dir in self.dirs.iter().map(String::as_str).chain([own_dir]) {
            if let Some(name) = self.look_in(dir, spelling) {
                let content = self.files.content(&name);
                self.seen.insert(name, content);
            }
        }
    }

    /// Returns the file's name if it exists. Otherwise records the first missing part of its path,
    /// which stands for everything below it.
    fn look_in(&mut self, dir: &str, spelling: &str) -> Option<String> {
        let name = self.files.name(&paths::join(dir, spelling));
        // The separator that ends `dir`.
        let start = name.len().saturating_sub(spelling.len() + 1);
        for part in paths::leading_parts(&name, start) {
            if self.files.content(part).is_none() {
                if !self.seen.contains_key(part) {
                    self.seen.insert(part.to_owned(), None);
                }
                return None;
            }
        }
        // The tool passes over a folder, and a file may take its place.
        if self.files.content(&name) == Some(NOT_A_FILE) {
            self.seen.insert(name, Some(NOT_A_FILE));
            return None;
        }
        self.found.insert(name.clone());
        Some(name)
    }

    /// Each list is sorted.
    fn take_found_besides(&mut self, lists: &[&[String]]) -> Vec<String> {
        let found = std::mem::take(&mut self.found).into_iter();
        let is_listed = |name: &String| lists.iter().any(|it| it.binary_search(name).is_ok());
        found.filter(|name| !is_listed(name)).collect()
    }

    fn take(&mut self) -> InputSet {
        InputSet(std::mem::take(&mut self.seen).into_iter().collect())
    }
}
