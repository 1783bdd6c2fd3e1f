//! What is known about a finished step, in the build state and in the cache alike.

use std::collections::HashMap;

use super::files::{Content, Files, NOT_A_FILE};
use crate::base::digest::Digest;
use crate::base::table::{self, Writer};
use crate::graph::action::Checkpoint;
use crate::protocol::step::Obstacle;

const SET_FORMAT: &str = "hip-build inputs 1";
const ABSENT: &str = "absent";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// A hash of the command, the tools and the environment.
    pub command: Digest,
    /// A hash of `command` and the inputs that were known before the step ran.
    pub key: Digest,
    /// The [`InputSet`]s of the files that it turned out to read.
    pub sets: Vec<Digest>,
    pub output: Digest,
    /// A hash of the files that the output refers to, and that its readers may open.
    pub refers_to: Option<Digest>,
    pub log: String,
    pub warnings: Vec<String>,
    pub millis: u64,
    pub peak_memory: u64,
    pub obstacle: Option<Obstacle>,
    pub checkpoint: Option<Checkpoint>,
}

impl Record {
    pub fn fields(&self) -> Vec<String> {
        let obstacle = self.obstacle.clone().unwrap_or_default();
        let checkpoint = self.checkpoint.clone().unwrap_or_default();
        let mut fields = vec![
            self.command.to_string(),
            self.key.to_string(),
            self.output.to_string(),
            self.refers_to.map_or(String::new(), |it| it.to_string()),
            self.millis.to_string(),
            self.peak_memory.to_string(),
            self.log.clone(),
            obstacle.place,
            obstacle.reason,
            obstacle.cure,
            checkpoint.key.map_or(String::new(), |key| key.to_string()),
            checkpoint.late_inputs.to_string(),
            checkpoint.late_log,
            checkpoint.late_anchors,
            checkpoint.millis_before.to_string(),
            checkpoint.millis_after.to_string(),
            self.warnings.len().to_string(),
        ];
        fields.extend_from_slice(&self.warnings);
        fields.extend(self.sets.iter().map(Digest::to_string));
        fields
    }

    /// Reads the fields in the order in which [`Self::fields`] gives them.
    pub fn from_fields(fields: &[&str]) -> Option<Self> {
        let mut fields = fields.iter().copied();
        let mut next = || fields.next();
        let mut record = Self {
            command: Digest::parse(next()?)?,
            key: Digest::parse(next()?)?,
            output: Digest::parse(next()?)?,
            refers_to: Digest::parse(next()?),
            millis: next()?.parse().ok()?,
            peak_memory: next()?.parse().ok()?,
            log: next()?.to_owned(),
            ..Self::default()
        };
        let obstacle = Obstacle::new(next()?, next()?, next()?);
        if !obstacle.reason.is_empty() {
            record.obstacle = Some(obstacle);
        }
        let checkpoint = Checkpoint {
            key: Digest::parse(next()?),
            late_inputs: Digest::parse(next()?)?,
            late_log: next()?.to_owned(),
            late_anchors: next()?.to_owned(),
            millis_before: next()?.parse().ok()?,
            millis_after: next()?.parse().ok()?,
        };
        if checkpoint != Checkpoint::default() {
            record.checkpoint = Some(checkpoint);
        }
        let warning_count: usize = next()?.parse().ok()?;
        for _ in 0..warning_count {
            record.warnings.push(next()?.to_owned());
        }
        record.sets = fields.map(Digest::parse).collect::<Option<_>>()?;
        Some(record)
    }
}

/// Files and their contents. Steps share these, since hundreds of system headers are the same for
/// every source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputSet(pub Vec<(String, Content)>);

impl InputSet {
    pub fn of(names: &[String], files: &mut Files<'_>) -> Self {
        let mut entries = Vec::new();
        for name in names {
            entries.push((name.clone(), files.content(name)));
        }
        Self(entries)
    }

    pub fn fields(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(name, content)| {
            let content = content.map_or(ABSENT.into(), |digest| digest.to_string());
            [name.clone(), content]
        })
    }

    pub fn from_fields(fields: &[&str]) -> Option<Self> {
        let entry = |pair: &[&str]| match pair {
            [name, ABSENT] => Some(((*name).to_owned(), None)),
            [name, digest] => Some(((*name).to_owned(), Some(Digest::parse(digest)?))),
            _ => None,
        };
        fields.chunks(2).map(entry).collect::<Option<_>>().map(Self)
    }

    /// The set as a file of its own. The hash of this text is the set's ID.
    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        writer.list("set", self.fields());
        writer.finish(SET_FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let rows = table::read(SET_FORMAT, bytes)?;
        Self::from_fields(table::fields(rows.first()?).get(1..)?)
    }
}

/// Input sets by their IDs.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct InputSets(pub HashMap<Digest, InputSet>);

impl InputSets {
    /// Returns the set's ID.
    pub fn add(&mut self, set: InputSet) -> Digest {
        let id = Digest::of(set.encode().as_bytes());
        self.0.entry(id).or_insert(set);
        id
    }

    /// The names of the files in these sets that exist.
    pub fn present(&self, ids: &[Digest]) -> Vec<String> {
        let mut names = Vec::new();
        for (name, content) in ids.iter().flat_map(|id| &self.0[id].0) {
            if content.is_some_and(|digest| digest != NOT_A_FILE) {
                names.push(name.clone());
            }
        }
        names
    }
}
