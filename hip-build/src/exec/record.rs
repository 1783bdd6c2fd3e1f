//! What is known about a finished step, in the build state and in the cache alike.

use super::files::Content;
use crate::base::digest::Digest;
use crate::base::table::{self, Writer};
use crate::graph::action::Stage;
use crate::protocol::step::Obstacle;

const SET_FORMAT: &str = "hip-build inputs 1";
const ABSENT: &str = "absent";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The command, the tools and the environment.
    pub command: Digest,
    /// `command`, and the files that the step was known to read.
    pub key: Digest,
    /// The `InputSet`s that it turned out to read.
    pub sets: Vec<Digest>,
    pub output: Digest,
    /// What it printed.
    pub log: String,
    pub millis: u64,
    pub peak_memory: u64,
    pub obstacle: Option<Obstacle>,
    pub stage: Option<Stage>,
}

impl Record {
    pub fn fields(&self) -> Vec<String> {
        let mut fields = [self.command, self.key, self.output]
            .map(|digest| digest.to_string())
            .to_vec();
        fields.extend([
            self.millis.to_string(),
            self.peak_memory.to_string(),
            self.log.clone(),
        ]);
        let obstacle = self.obstacle.clone().unwrap_or_default();
        fields.extend([obstacle.place, obstacle.reason, obstacle.cure]);
        let stage = self.stage.clone().unwrap_or_default();
        fields.extend([
            stage.key.map_or(String::new(), |key| key.to_string()),
            stage.late_inputs.to_string(),
            stage.late_log,
        ]);
        fields.extend([
            stage.late_anchors,
            stage.millis_before.to_string(),
            stage.millis_after.to_string(),
        ]);
        fields.extend(self.sets.iter().map(Digest::to_string));
        fields
    }

    pub fn from_fields(fields: &[&str]) -> Option<Self> {
        let [command, key, output, millis, peak_memory, log, rest @ ..] = fields else {
            return None;
        };
        let [place, reason, cure, rest @ ..] = rest else {
            return None;
        };
        let [
            stage_key,
            late_inputs,
            late_log,
            late_anchors,
            before,
            after,
            sets @ ..,
        ] = rest
        else {
            return None;
        };
        let stage = Stage {
            key: Digest::parse(stage_key),
            millis_before: before.parse().ok()?,
            millis_after: after.parse().ok()?,
            late_log: (*late_log).to_owned(),
            late_anchors: (*late_anchors).to_owned(),
            late_inputs: Digest::parse(late_inputs)?,
        };
        Some(Self {
            command: Digest::parse(command)?,
            key: Digest::parse(key)?,
            sets: sets
                .iter()
                .map(|set| Digest::parse(set))
                .collect::<Option<_>>()?,
            output: Digest::parse(output)?,
            log: (*log).to_owned(),
            millis: millis.parse().ok()?,
            peak_memory: peak_memory.parse().ok()?,
            obstacle: (!reason.is_empty()).then(|| Obstacle::new(*place, *reason, *cure)),
            stage: (stage != Stage::default()).then_some(stage),
        })
    }
}

/// Files and their contents. Steps share these: hundreds of system headers are the same for every source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputSet(pub Vec<(String, Content)>);

impl InputSet {
    pub fn fields(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(name, content)| {
            [
                name.clone(),
                content.map_or(ABSENT.into(), |digest| digest.to_string()),
            ]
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

    /// The set as a file of its own. The hash of this is the set's name.
    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        writer.list("set", self.fields());
        writer.finish(SET_FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::from_fields(table::fields(table::read(SET_FORMAT, bytes)?.first()?).get(1..)?)
    }
}
