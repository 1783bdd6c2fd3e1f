//! Turns the files in a step's depfile into input sets.
//!
//! A depfile lists only what the tool found. The step is also stale if a file appears where the
//! tool would look first, so those paths are recorded too, as absent.

use std::collections::{BTreeSet, HashMap};

use super::files::Files;
use super::record::{InputSet, InputSets};
use crate::base::digest::Digest;
use crate::base::paths;
use crate::graph::SearchRules;

pub struct Collector<'a> {
    rules: &'a SearchRules,
    system_dirs: Vec<String>,
    /// The absent paths that could hide system files, by the set of those files and the folders
    /// searched before them. Nearly every source has the same.
    shadow_sets: HashMap<(Digest, BTreeSet<String>), Digest>,
    probed_names: HashMap<String, Vec<String>>,
}

/// What one step read. All paths are portable names.
pub struct Searched {
    pub files: Vec<String>,
    pub dirs: Vec<String>,
    /// The files must not have changed since this time.
    pub read_at: i64,
}

pub struct Collected {
    pub sets: Vec<Digest>,
    pub changed_while_running: bool,
}

impl<'a> Collector<'a> {
    pub fn new(rules: &'a SearchRules, files: &Files<'_>) -> Self {
        let mut system_dirs = Vec::new();
        for dir in &rules.system_dirs {
            system_dirs.push(paths::as_prefix(&files.name(dir.as_str())));
        }
        Self {
            rules,
            system_dirs,
            shadow_sets: HashMap::new(),
            probed_names: HashMap::new(),
        }
    }

    /// Makes three sets: the project's files with the absent paths that concern them, the system's
    /// files, and the absent paths that could hide those.
    pub fn collect(
        &mut self,
        searched: Searched,
        files: &mut Files<'_>,
        sets: &mut InputSets,
    ) -> Collected {
        let mut names = searched.files;
        names.sort_unstable();
        names.dedup();
        let read_at = searched.read_at;
        let any_changed = !names
            .iter()
            .all(|name| files.is_unchanged_since(name, read_at));
        let (system, own): (Vec<String>, Vec<String>) = names
            .into_iter()
            .partition(|name| self.system_dirs.iter().any(|dir| name.starts_with(dir)));

        let mut own_dirs = BTreeSet::new();
        own_dirs.extend(searched.dirs.iter().map(|dir| paths::as_prefix(dir)));
        if self.rules.searches_beside_readers {
            own_dirs.extend(own.iter().map(|name| paths::prefix_of(name).to_owned()));
        }

        let system_set = sets.add(InputSet::of(&system, files));
        let mut own_set = InputSet::of(&own, files);
        let mut absent = AbsentPaths::new(files, read_at);
        let shadow_key = (system_set, own_dirs.clone());
        let shadow_set = *self.shadow_sets.entry(shadow_key).or_insert_with(|| {
            absent.look_for(spellings(&system, &self.system_dirs), &own_dirs);
            sets.add(absent.take())
        });
        absent.look_for(spellings(&own, &own_dirs), &own_dirs);
        if let Some(probed_names) = self.rules.probed_names {
            for name in &own {
                let probed = self.probed_names.entry(name.clone());
                let probed = probed.or_insert_with(|| probed_names(&absent.files.text(name)));
                let all_dirs = own_dirs.iter().chain(&self.system_dirs);
                absent.look_for(probed.iter().map(String::as_str), all_dirs);
            }
        }
        own_set.0.extend(absent.take().0);
        Collected {
            sets: vec![sets.add(own_set), system_set, shadow_set],
            changed_while_running: any_changed || absent.one_appeared,
        }
    }
}

/// Each name by which a search of `dirs` could have found one of these files.
fn spellings<'a>(
    names: &'a [String],
    dirs: impl IntoIterator<Item = &'a String> + Copy,
) -> impl Iterator<Item = &'a str> {
    let spellings = names.iter().flat_map(move |name| {
        dirs.into_iter()
            .filter_map(move |dir| name.strip_prefix(dir.as_str()))
    });
    spellings.filter(|spelling| paths::is_relative(spelling))
}

struct AbsentPaths<'a, 'f> {
    files: &'a mut Files<'f>,
    read_at: i64,
    names: BTreeSet<String>,
    /// A file that the tool may have looked for appeared while the step ran.
    one_appeared: bool,
}

impl<'a, 'f> AbsentPaths<'a, 'f> {
    fn new(files: &'a mut Files<'f>, read_at: i64) -> Self {
        Self {
            files,
            read_at,
            names: BTreeSet::new(),
            one_appeared: false,
        }
    }

    fn look_for<'s>(
        &mut self,
        spellings: impl Iterator<Item = &'s str>,
        dirs: impl IntoIterator<Item = &'s String> + Clone,
    ) {
        for spelling in spellings {
            for dir in dirs.clone() {
                self.look_in(dir, spelling);
            }
        }
    }

    /// Keeps the first missing part of the path, which stands for everything below it.
    fn look_in(&mut self, dir: &str, spelling: &str) {
        for part in paths::leading_parts(spelling) {
            let name = [dir, part].concat();
            if self.files.content(&name).is_none() {
                self.names.insert(name);
                return;
            }
        }
        let name = [dir, spelling].concat();
        self.one_appeared |= !self.files.is_unchanged_since(&name, self.read_at);
    }

    fn take(&mut self) -> InputSet {
        let names = std::mem::take(&mut self.names);
        InputSet(names.into_iter().map(|name| (name, None)).collect())
    }
}
