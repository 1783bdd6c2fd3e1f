//! Live events for `cargo hip`. Cargo shows a script's output only when it ends, so they go over a
//! socket.
//!
//! An event is a line: the format's version, a kind, a number and a text, with a space between
//! them. A reader skips an unknown kind, and any further fields, each of which follows a tab. The
//! first cargo-hip takes such fields for part of the text, so what must not disturb that version
//! goes on a line of a new kind.

use std::io::Write;

use super::format::ReadError;
use super::layout::PROGRESS_VARIABLE;
use super::step::Outcome;
use crate::base::env::Env;
use crate::base::os;

const VERSION: u32 = 1;

/// One connection carries the events of one unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Planned { unit: String, steps: usize },
    Started { step: usize, title: String },
    Finished { step: usize, outcome: Outcome },
    Saved { journal: String },
}

impl Progress {
    fn encode(&self) -> String {
        let (kind, number, text) = match self {
            Self::Planned { unit, steps } => ("planned", *steps, unit.clone()),
            Self::Started { step, title } => ("started", *step, title.clone()),
            Self::Finished { step, outcome } => ("finished", *step, outcome.to_string()),
            Self::Saved { journal } => ("saved", 0, journal.clone()),
        };
        let text = text.replace(char::is_control, "?");
        format!("{VERSION} {kind} {number} {text}\n")
    }

    /// Reads a line without its line feed. Gives `None` for a kind that a later version added.
    pub fn decode(line: &str) -> Result<Option<Self>, ReadError> {
        let known_fields = line.split('\t').next().unwrap_or_default();
        let mut fields = known_fields.splitn(4, ' ');
        let mut next = || fields.next().unwrap_or_default();
        match next().parse::<u32>() {
            Ok(VERSION) => {}
            Ok(version) if version > VERSION => return Err(ReadError::LaterFormat),
            _ => return Err(ReadError::Damaged),
        }
        let kind = next();
        let number = next().parse().map_err(|_| ReadError::Damaged);
        let text = next();
        Ok(Some(match kind {
            "planned" => Self::Planned {
                unit: text.into(),
                steps: number?,
            },
            "started" => Self::Started {
                step: number?,
                title: text.into(),
            },
            "finished" => Self::Finished {
                step: number?,
                outcome: text.into(),
            },
            "saved" => Self::Saved {
                journal: text.into(),
            },
            _ => return Ok(None),
        }))
    }
}

pub(crate) struct Sender(Option<Box<dyn Write>>);

impl Sender {
    /// Without `cargo hip` there is no socket, and nothing is sent.
    pub fn connect(env: &Env) -> Self {
        let path = env.undeclared(PROGRESS_VARIABLE).ok().flatten();
        Self(path.and_then(|path| os::connect(path.as_ref()).ok()))
    }

    /// If the display has gone away, the build goes on without it.
    pub fn send(&mut self, event: impl FnOnce() -> Progress) {
        let Some(socket) = &mut self.0 else { return };
        if socket.write_all(event().encode().as_bytes()).is_err() {
            self.0 = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn any_event_comes_back_with_or_without_later_fields() {
        for_seeds(|rng| {
            let (step, words) = (rng.usize(..), text(rng, "ab 1/é"));
            let event = match rng.u8(..4) {
                0 => Progress::Planned {
                    unit: words,
                    steps: step,
                },
                1 => Progress::Started { step, title: words },
                2 => Progress::Finished {
                    step,
                    outcome: words.as_str().into(),
                },
                _ => Progress::Saved { journal: words },
            };
            let line = event.encode();
            for ending in ["", "\ta later field"] {
                let decoded = Progress::decode(&line.replace('\n', ending));
                assert_eq!(decoded, Ok(Some(event.clone())));
            }
        });
    }

    #[test]
    fn a_name_cannot_end_the_line_or_add_a_field() {
        let title = "a\n\tb".into();
        let line = Progress::Started { step: 3, title }.encode();
        assert_eq!(line, "1 started 3 a??b\n");
    }

    #[test]
    fn a_later_kind_is_skipped_and_a_later_format_is_reported() {
        assert_eq!(Progress::decode("1 paused for a while"), Ok(None));
        assert_eq!(
            Progress::decode("2 started 0 a"),
            Err(ReadError::LaterFormat)
        );
        for line in ["", "started 0 a", "0 started 0 a", "1 started first a"] {
            assert_eq!(Progress::decode(line), Err(ReadError::Damaged), "{line}");
        }
    }
}
