//! What a unit's journal has no rows for. A reader skips the rows that it does not know.

use crate::base::table::{self, Writer};

const FORMAT: &str = "hip-build details 1";
/// In a unit's folder.
pub const FILE: &str = "details";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    /// That of the journal that these belong to.
    pub started: i64,
    pub slow_paths: Vec<SlowPath>,
    /// The compiles that ran their front end only, and kept the code that they had.
    pub reused: Vec<usize>,
}

/// Why headers are not precompiled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Obstacle {
    /// A file and line, or a setting.
    pub place: String,
    pub reason: String,
    pub cure: String,
}

/// The compiles that one obstacle slows down.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlowPath {
    pub obstacle: Obstacle,
    pub sources: Vec<String>,
    pub compiles: usize,
    /// An estimate of what the cure would save in each compile.
    pub saving_millis: u64,
}

impl Obstacle {
    pub fn new(
        place: impl Into<String>,
        reason: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        Self {
            place: place.into(),
            reason: reason.into(),
            cure: cure.into(),
        }
    }
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}

impl Details {
    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        writer.row("started", &[&self.started]);
        writer.list("reused", &self.reused);
        for slow in &self.slow_paths {
            let Obstacle {
                place,
                reason,
                cure,
            } = &slow.obstacle;
            writer.row(
                "slow",
                &[place, reason, cure, &slow.compiles, &slow.saving_millis],
            );
            writer.list("slow-sources", &slow.sources);
        }
        writer.finish(FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut details = Self::default();
        for row in &table::read(FORMAT, bytes)? {
            match table::fields(row)[..] {
                ["started", started, ..] => details.started = started.parse().ok()?,
                ["reused", ref steps @ ..] => {
                    for step in steps {
                        details.reused.push(step.parse().ok()?);
                    }
                }
                ["slow", place, reason, cure, compiles, saving, ..] => {
                    details.slow_paths.push(SlowPath {
                        obstacle: Obstacle::new(place, reason, cure),
                        sources: Vec::new(),
                        compiles: compiles.parse().ok()?,
                        saving_millis: saving.parse().ok()?,
                    })
                }
                ["slow-sources", ref sources @ ..] => {
                    details.slow_paths.last_mut()?.sources = crate::base::words::owned(sources);
                }
                _ => {}
            }
        }
        Some(details)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Digest;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn details_come_back_past_a_row_from_a_later_version() {
        for_seeds(|rng| {
            let mut any = || text(rng, "a\t\n\\ é");
            let obstacle = Obstacle::new(any(), any(), any());
            let slow = SlowPath {
                obstacle,
                sources: vec![any(), any()],
                compiles: 4,
                saving_millis: 9,
            };
            let details = Details {
                started: 7,
                slow_paths: vec![slow],
                reused: vec![1, 3],
            };
            let body = format!(
                "later\trow\n{}",
                details.encode().split_once('\n').unwrap().1
            );
            let file = format!("{FORMAT} {}\n{body}", Digest::of(body.as_bytes()));
            assert_eq!(Details::decode(file.as_bytes()), Some(details));
        });
    }
}
