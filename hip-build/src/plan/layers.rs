//! Chooses where the openings of sources with the same flags are cut into precompiled layers.

use std::collections::HashMap;

use crate::base::digest::Digest;
use crate::toolchain::pch::HIP_RUNTIME;
use crate::toolchain::pch::leading_includes::{HEAVY_BYTES, Include};
use crate::toolchain::pch::usage::Enclosing;

/// A layer does not end in a smaller header than this, which would add little but the risk of a refusal.
const NOTABLE_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// What clang includes in every HIP source, with `<hip/hip_runtime.h>` if the source starts with it.
    Toolchain,
    System,
    /// It ends with a header that the user named.
    Named,
    /// It has project headers that nobody named, and is refused if they define functions.
    Project,
}

/// A layer, as the start of one opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    pub length: usize,
    pub kind: Kind,
}

/// Stands for the first `length` includes.
pub fn prefix(includes: &[Include], length: usize) -> Digest {
    length
        .checked_sub(1)
        .map(|last| includes[last].prefix)
        .unwrap_or_default()
}

/// How many of the openings start in each way.
pub struct Census<'a> {
    users: HashMap<Digest, usize>,
    /// For each named header, the commonest way to reach it.
    commonest: HashMap<&'a str, (usize, Digest)>,
    fewest_users: usize,
}

impl<'a> Census<'a> {
    pub fn new(openings: &[&'a [Include]], fewest_users: usize) -> Self {
        let mut users = HashMap::from([(Digest::default(), openings.len())]);
        for include in openings.iter().copied().flatten() {
            *users.entry(include.prefix).or_default() += 1;
        }
        let mut commonest: HashMap<&str, (usize, Digest)> = HashMap::new();
        for include in openings
            .iter()
            .copied()
            .flatten()
            .filter(|include| include.header.is_named())
        {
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

    /// The layers that one opening can use, the shortest first.
    pub fn cuts(&self, includes: &[Include]) -> Vec<Cut> {
        let base = usize::from(
            includes
                .first()
                .is_some_and(|first| first.header.name == HIP_RUNTIME),
        );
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
        let (mut bytes, mut notable) = (0, None);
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
            // A layer ends where its users part ways, and before the first project header, which may be refused.
            let ends_here = length == usable
                || length == system_only
                || self.users(includes, length + 1) < users;
            if ends_here && users >= self.fewest_users && bytes >= HEAVY_BYTES {
                let length = notable.take().unwrap_or(length);
                cuts.push(Cut {
                    length,
                    kind: if length <= system_only {
                        Kind::System
                    } else {
                        Kind::Project
                    },
                });
                bytes = 0;
            }
        }
        // Whoever names a header has chosen what to precompile.
        if cuts.iter().any(|cut| cut.kind == Kind::Named) {
            cuts.retain(|cut| cut.kind != Kind::Project);
        }
        cuts
    }

    fn is_cut_for_its_name(&self, include: &Include) -> bool {
        let commonest = self.commonest.get(include.header.identity());
        commonest
            .is_some_and(|(_, prefix)| *prefix == include.prefix || self.users[&include.prefix] > 1)
    }
}

/// The includes that bring in the first `length`, and nothing more.
pub fn outermost(includes: &[Include], length: usize) -> Vec<&Include> {
    let (mut found, mut end) = (Vec::new(), length);
    while let Some(include) = includes[..end].last() {
        found.push(include);
        end = include.first_nested;
    }
    found.reverse();
    found
}

/// The headers that are open around part of a layer in only one of `user` and `layer`. Both start with `layer`'s headers.
pub fn enclosing(user: &[Include], layer: &[Include]) -> Vec<Enclosing> {
    let mut found = Vec::new();
    for (index, include) in user.iter().enumerate() {
        let differs = match layer.get(index) {
            Some(in_layer) => in_layer.first_nested != include.first_nested,
            None => include.first_nested < layer.len(),
        };
        if let (true, Some(file)) = (differs, &include.header.file) {
            found.push(Enclosing {
                path: file.path.clone(),
                label: include.header.label().to_owned(),
                guard: include.header.guard().map(str::to_owned),
                is_in_layer: index < layer.len(),
            });
        }
    }
    found
}
