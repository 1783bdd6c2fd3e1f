//! Explains why a compile has no layer for a large header that other sources read too.

use std::collections::HashMap;

use crate::protocol::step::Obstacle;
use crate::toolchain::actions::compile::Missed;
use crate::toolchain::pch::HIP_RUNTIME;
use crate::toolchain::pch::leading_includes::{HEAVY_BYTES, Header, LeadingIncludes};

/// For each header, the sources that include it.
pub struct Readers<'a>(HashMap<&'a str, Vec<&'a LeadingIncludes>>);

impl<'a> Readers<'a> {
    pub fn new(starts: &[&'a LeadingIncludes]) -> Self {
        let mut readers: HashMap<&str, Vec<&LeadingIncludes>> = HashMap::new();
        for leading in starts {
            let late = leading.late.iter().map(|late| &late.header);
            for header in leading
                .includes
                .iter()
                .map(|include| &include.header)
                .chain(late)
            {
                readers.entry(header.identity()).or_default().push(leading);
            }
        }
        Self(readers)
    }

    /// `covered` is the length of the compile's longest layer. With `only_named`, only the headers
    /// under `precompile` count.
    pub fn missed(
        &self,
        leading: &LeadingIncludes,
        covered: usize,
        only_named: bool,
    ) -> Vec<Missed> {
        let mut missed = Vec::new();
        let mut add = |header: &Header, obstacle: Obstacle| {
            let name = if header.file.is_some() {
                header.label().rsplit('/').next()
            } else {
                Some(header.label())
            };
            // The first is reported, and a named header is the one that the user expects.
            let index = if header.is_named() { 0 } else { missed.len() };
            missed.insert(
                index,
                Missed {
                    name: name.unwrap_or_default().to_owned(),
                    obstacle,
                },
            );
        };
        for (index, include) in leading.includes.iter().enumerate().skip(covered) {
            let header = &include.header;
            if self.matters(header, include.weight.bytes() >= HEAVY_BYTES && !only_named) {
                add(header, self.why_not_in_a_layer(leading, index));
            }
        }
        // The outermost header comes last, and is the one that the user knows.
        for late in leading.late.iter().rev() {
            if late.position >= covered && self.matters(&late.header, !only_named) {
                let reason = format!(
                    "this line comes before {} is included, and could change it",
                    late.header.label()
                );
                let cure = "put the includes first; a macro that they need can go in `defines`";
                add(&late.header, Obstacle::new(&late.place, reason, cure));
            }
        }
        missed
    }

    fn matters(&self, header: &Header, is_heavy: bool) -> bool {
        let is_standard = header.file.is_none() && !header.name.contains('/');
        let is_shared = self
            .0
            .get(header.identity())
            .is_some_and(|readers| readers.len() > 1);
        header.is_named() || (is_heavy && !is_standard && (is_shared || header.name == HIP_RUNTIME))
    }

    /// Why the source's leading include at `index` is in none of its layers.
    fn why_not_in_a_layer(&self, leading: &LeadingIncludes, index: usize) -> Obstacle {
        let includes = &leading.includes[..=index];
        let (include, label) = (&includes[index], includes[index].header.label());
        if let Some(odd) = includes
            .iter()
            .find(|include| !include.header.can_be_spelled())
        {
            let reason = "the header's path has a quote, a backslash, a `=` or a line break, \
                          which clang cannot be given";
            return Obstacle::new(
                &odd.place,
                reason,
                "move the package to a folder with a plainer name",
            );
        }
        let shared_length = |other: &&LeadingIncludes| {
            includes
                .iter()
                .zip(&other.includes)
                .take_while(|(ours, theirs)| ours.prefix == theirs.prefix)
                .count()
        };
        let readers = self
            .0
            .get(include.header.identity())
            .map_or(&[][..], Vec::as_slice);
        let others = readers
            .iter()
            .copied()
            .filter(|other| !std::ptr::eq(*other, leading));
        match includes.get(others.map(|other| shared_length(&other)).max().unwrap_or(0)) {
            Some(first_own) => Obstacle::new(
                &first_own.place,
                format!("no other source reaches {label} by the same includes"),
                format!("start the sources with the same includes, such as {label} alone"),
            ),
            None => Obstacle::new(
                &include.place,
                format!("no other source includes {label} with the same flags"),
                "give several sources the same override, or none",
            ),
        }
    }
}
