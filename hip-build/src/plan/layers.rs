//! Chooses where the leading includes of sources with the same flags are cut into layers.

use std::collections::HashMap;

use crate::base::digest::Digest;
use crate::base::search;
use crate::toolchain::pch::HIP_RUNTIME;
use crate::toolchain::pch::leading_includes::{HEAVY_BYTES, Include};
use crate::toolchain::pch::usage::Enclosing;

/// A layer does not end in a smaller header than this, which would save little and risk a refusal.
const NOTABLE_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// What clang includes in every HIP source, and `<hip/hip_runtime.h>` if that comes first.
    Toolchain,
    System,
    /// It ends with a header that the user named.
    Named,
    /// It has project headers that nobody named, and is refused if they define functions.
    Project,
}

/// A layer, as the first `length` of a source's leading includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    pub length: usize,
    pub kind: Kind,
}

/// A hash of the first `length` includes.
pub fn prefix(includes: &[Include], length: usize) -> Digest {
    length
        .checked_sub(1)
        .map(|last| includes[last].prefix)
        .unwrap_or_default()
}

pub fn starts_with_runtime(includes: &[Include]) -> bool {
    let first = includes.first();
    first.is_some_and(|first| first.header.name == HIP_RUNTIME)
}

/// Counts how many sources start with each run of includes.
pub struct Census<'a> {
    users: HashMap<Digest, usize>,
    /// For each named header, the commonest run of includes that ends with it, and its users.
    commonest: HashMap<&'a str, (usize, Digest)>,
    fewest_users: usize,
}

impl<'a> Census<'a> {
    pub fn new(starts: &[&'a [Include]], fewest_users: usize) -> Self {
        let mut users = HashMap::from([(Digest::default(), starts.len())]);
        for include in starts.iter().copied().flatten() {
            *users.entry(include.prefix).or_default() += 1;
        }
        let mut commonest: HashMap<&str, (usize, Digest)> = HashMap::new();
        for include in starts.iter().copied().flatten() {
            if !include.header.is_named() {
                continue;
            }
            let best = commonest.entry(include.header.identity()).or_default();
            if users[&include.prefix] > best.0 {
                *best = (users[&include.prefix], include.prefix);
            }
        }
        Self {
            users,
            commonest,
            fewest_users,
        }
    }

    pub fn users(&self, includes: &[Include], length: usize) -> usize {
        self.users[&prefix(includes, length)]
    }

    /// The layers that one source can use, the shortest first.
    pub fn cuts(&self, includes: &[Include]) -> Vec<Cut> {
        let base = if starts_with_runtime(includes) { 1 } else { 0 };
        let usable = includes
            .iter()
            .take_while(|include| include.header.can_be_spelled())
            .count();
        let system_only = includes
            .iter()
            .take_while(|include| include.header.file.is_none())
            .count();
        let mut cuts = vec![Cut {
            length: base,
            kind: Kind::Toolchain,
        }];
        // Since the last cut: the size of the headers, and where the last notable one ends.
        let mut bytes = 0;
        let mut notable = None;
        for length in base + 1..=usable {
            let (include, users) = (&includes[length - 1], self.users(includes, length));
            bytes += include.weight.bytes();
            if include.weight.bytes() >= NOTABLE_BYTES {
                notable = Some(length);
            }
            if self.is_cut_for_its_name(include) {
                cuts.push(Cut {
                    length,
                    kind: Kind::Named,
                });
                continue;
            }
            // A layer ends where its users go on with different headers. It also ends before the
            // first project header, which may be refused.
            let ends_here = length == usable
                || length == system_only
                || self.users(includes, length + 1) < users;
            if ends_here && users >= self.fewest_users && bytes >= HEAVY_BYTES {
                let length = notable.take().unwrap_or(length);
                let kind = if length <= system_only {
                    Kind::System
                } else {
                    Kind::Project
                };
                cuts.push(Cut { length, kind });
                bytes = 0;
            }
        }
        // A user who names a header has chosen what to precompile.
        if cuts.iter().any(|cut| cut.kind == Kind::Named) {
            cuts.retain(|cut| cut.kind != Kind::Project);
        }
        cuts
    }

    /// A named header ends a layer if this is the commonest way to reach it, or a shared one.
    fn is_cut_for_its_name(&self, include: &Include) -> bool {
        let commonest = self.commonest.get(include.header.identity());
        commonest
            .is_some_and(|(_, prefix)| *prefix == include.prefix || self.users[&include.prefix] > 1)
    }
}

/// Those of the first `length` includes that no other of them encloses. They bring in the rest.
pub fn outermost(includes: &[Include], length: usize) -> Vec<&Include> {
    let (mut found, mut end) = (Vec::new(), length);
    while let Some(include) = includes[..end].last() {
        found.push(include);
        end = include.first_nested;
    }
    found.reverse();
    found
}

/// The headers that are open around part of a layer in only one of `user` and `layer`. Both start
/// with `layer`'s headers.
pub fn enclosing(user: &[Include], layer: &[Include], flag_words: &[String]) -> Vec<Enclosing> {
    let is_in_a_flag = |guard: &str| {
        let mut words = flag_words.iter().map(|word| word.trim_start_matches("-D"));
        words.any(|word| search::has_word(word.as_bytes(), guard))
    };
    let mut found = Vec::new();
    for (index, include) in user.iter().enumerate() {
        let differs = match layer.get(index) {
            Some(in_layer) => in_layer.first_nested != include.first_nested,
            None => include.first_nested < layer.len(),
        };
        if !differs {
            continue;
        }
        if let Some(file) = &include.header.file {
            let guard = include.header.guard();
            found.push(Enclosing {
                path: file.path.clone(),
                label: include.header.label().to_owned(),
                guard: guard.map(str::to_owned),
                a_flag_names_the_guard: guard.is_some_and(is_in_a_flag),
                is_in_layer: index < layer.len(),
            });
        }
    }
    found
}
