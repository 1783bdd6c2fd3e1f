//! Turns the headers that a step listed into input sets, with the places where a new file would have been read instead.

use std::collections::{BTreeSet, HashMap};

use super::files::Files;
use super::record::InputSet;
use crate::base::digest::Digest;
use crate::base::fsutil;
use crate::graph::Listing;
use crate::headers;

pub struct Collector {
    system_dirs: Vec<String>,
    /// The same system headers and folders come back for every source.
    shadow_sets: HashMap<(Digest, BTreeSet<String>), Digest>,
    probed_names: HashMap<String, Vec<String>>,
}

pub struct Collected {
    pub sets: Vec<Digest>,
    /// Nothing changed while the step ran.
    pub is_steady: bool,
}

fn as_prefix(dir: &str) -> String {
    if dir.is_empty() || dir.ends_with('/') {
        dir.to_owned()
    } else {
        format!("{dir}/")
    }
}

fn add(sets: &mut HashMap<Digest, InputSet>, set: InputSet) -> Digest {
    let id = Digest::of(set.encode().as_bytes());
    sets.entry(id).or_insert(set);
    id
}

impl Collector {
    pub fn new(system_dirs: impl Iterator<Item = String>) -> Self {
        Self {
            system_dirs: system_dirs.map(|dir| as_prefix(&dir)).collect(),
            shadow_sets: HashMap::new(),
            probed_names: HashMap::new(),
        }
    }

    pub fn collect(
        &mut self,
        mut names: Vec<String>,
        listing: &Listing,
        started: i64,
        files: &mut Files,
        sets: &mut HashMap<Digest, InputSet>,
    ) -> Collected {
        names.sort_unstable();
        names.dedup();
        let mut is_steady = names
            .iter()
            .all(|name| files.was_steady_since(name, started));
        let (system, own): (Vec<String>, Vec<String>) = names
            .into_iter()
            .partition(|name| self.system_dirs.iter().any(|dir| name.starts_with(dir)));

        // A quoted include is also looked for beside the file that has it.
        let search: BTreeSet<String> = listing
            .search
            .iter()
            .map(|dir| as_prefix(&files.name(dir.as_str())))
            .collect();
        let mut near = search.clone();
        near.extend(
            own.iter()
                .map(|name| name[..name.rfind('/').map_or(0, |slash| slash + 1)].to_owned()),
        );

        let mut contents = |names: &[String]| {
            InputSet(
                names
                    .iter()
                    .map(|name| (name.clone(), files.content(name)))
                    .collect(),
            )
        };
        let (system_set, mut own_set) = (add(sets, contents(&system)), contents(&own));
        let mut absent = Absent {
            files,
            started,
            is_steady: true,
            names: BTreeSet::new(),
        };
        let key = (system_set, near.clone());
        let shadow_set = match self.shadow_sets.get(&key) {
            Some(set) => *set,
            None => {
                absent.look_for(spellings(&system, &self.system_dirs), &near);
                let set = add(sets, InputSet(absent.take().collect()));
                *self.shadow_sets.entry(key).or_insert(set)
            }
        };
        absent.look_for(spellings(&own, &near), &near);
        for name in &own {
            let probed = self.probed_names.entry(name.clone()).or_insert_with(|| {
                headers::probed_names(
                    &fsutil::read_text(&absent.files.path(name)).unwrap_or_default(),
                )
                .map(str::to_owned)
                .collect()
            });
            absent.look_for(
                probed.iter().map(String::as_str),
                near.iter().chain(&self.system_dirs),
            );
        }
        own_set.0.extend(absent.take());
        is_steady &= absent.is_steady;
        Collected {
            sets: vec![add(sets, own_set), system_set, shadow_set],
            is_steady,
        }
    }
}

/// Each way in which an `#include` could have named these files.
fn spellings<'a>(
    names: &'a [String],
    dirs: impl IntoIterator<Item = &'a String> + Copy,
) -> impl Iterator<Item = &'a str> {
    let ways = names.iter().flat_map(move |name| {
        dirs.into_iter()
            .filter_map(move |dir| name.strip_prefix(dir.as_str()))
    });
    ways.filter(|spelling| !spelling.starts_with(['/', '$']))
}

struct Absent<'a> {
    files: &'a mut Files,
    started: i64,
    is_steady: bool,
    names: BTreeSet<String>,
}

impl Absent<'_> {
    /// Keeps the first missing part of each path, which stands for all below it.
    fn look_for<'a>(
        &mut self,
        spellings: impl Iterator<Item = &'a str>,
        dirs: impl IntoIterator<Item = &'a String> + Clone,
    ) {
        for spelling in spellings {
            for dir in dirs.clone() {
                let ends = spelling
                    .match_indices('/')
                    .map(|(at, _)| at)
                    .chain([spelling.len()]);
                match ends
                    .map(|end| format!("{dir}{}", &spelling[..end]))
                    .find(|name| self.files.content(name).is_none())
                {
                    Some(missing) => drop(self.names.insert(missing)),
                    // It is there now. If it came while the step ran, the step may have looked too early.
                    None => {
                        self.is_steady &= self
                            .files
                            .was_steady_since(&format!("{dir}{spelling}"), self.started)
                    }
                }
            }
        }
    }

    fn take(&mut self) -> impl Iterator<Item = (String, Option<Digest>)> + use<> {
        std::mem::take(&mut self.names)
            .into_iter()
            .map(|name| (name, None))
    }
}
