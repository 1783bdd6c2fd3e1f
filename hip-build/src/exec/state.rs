//! What one `OUT_DIR` remembers of its last run. A state that cannot be read is an empty one.

use std::collections::HashMap;

use super::files::KnownFiles;
use super::record::{InputSet, InputSets, Record};
use crate::base::digest::Digest;
use crate::base::os::Stamp;
use crate::base::table::{self, Writer};

pub const FORMAT: &str = "hip-build state 5";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct State {
    pub files: KnownFiles,
    pub sets: InputSets,
    /// By the name of the step's output.
    pub records: HashMap<String, Record>,
}

impl State {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut state = Self::default();
        for row in &table::read(FORMAT, bytes)? {
            match table::fields(row)[..] {
                ["file", name, size, modified, changed, inode, digest] => {
                    let mut stamp = Stamp::parse(size, modified, changed)?;
                    stamp.inode = inode.parse().ok()?;
                    let digest = Digest::parse(digest)?;
                    state.files.insert(name.to_owned(), (stamp, digest));
                }
                ["set", id, ref fields @ ..] => {
                    let set = InputSet::from_fields(fields)?;
                    state.sets.0.insert(Digest::parse(id)?, set);
                }
                ["step", name, ref fields @ ..] => {
                    let record = Record::from_fields(fields)?;
                    state.records.insert(name.to_owned(), record);
                }
                _ => return None,
            }
        }
        Some(state)
    }

    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        for (name, (stamp, digest)) in &self.files {
            let Stamp {
                size,
                modified,
                changed,
                inode,
            } = stamp;
            writer.row("file", &[name, size, modified, changed, inode, digest]);
        }
        for (id, set) in &self.sets.0 {
            writer.list("set", std::iter::once(id.to_string()).chain(set.fields()));
        }
        for (name, record) in &self.records {
            writer.list("step", std::iter::once(name.clone()).chain(record.fields()));
        }
        writer.finish(FORMAT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate, text};
    use crate::graph::action::Checkpoint;
    use crate::protocol::step::Obstacle;

    #[test]
    fn a_state_comes_back_whole_or_not_at_all() {
        for_seeds(|rng| {
            let mut state = State::default();
            for _ in 0..rng.usize(0..4) {
                let (name, digest) = (text(rng, "a/\t\n\\ é"), Digest::of(&[rng.u8(..)]));
                let stamp = Stamp {
                    size: rng.u64(..),
                    modified: rng.i64(..),
                    changed: rng.i64(..),
                    inode: rng.u64(..),
                };
                state.files.insert(name.clone(), (stamp, digest));
                state.sets.0.insert(
                    digest,
                    InputSet(vec![(name.clone(), rng.bool().then_some(digest))]),
                );
                let record = Record {
                    key: digest,
                    sets: vec![digest; rng.usize(0..3)],
                    log: text(rng, "a\n\t"),
                    warnings: vec![text(rng, "a1\n"); rng.usize(0..3)],
                    obstacle: rng
                        .bool()
                        .then(|| Obstacle::new(text(rng, "a:\t"), "why", text(rng, "a\n"))),
                    checkpoint: rng.bool().then(|| Checkpoint {
                        key: Some(digest),
                        late_log: text(rng, "a\n"),
                        ..Checkpoint::default()
                    }),
                    ..Record::default()
                };
                state.records.insert(name, record);
            }
            let bytes = state.encode().into_bytes();
            assert_eq!(State::decode(&bytes).as_ref(), Some(&state));
            assert!(State::decode(&mutate(rng, &bytes)).is_none_or(|read| read == state));
        });
    }
}
