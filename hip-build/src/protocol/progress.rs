//! Live events for `cargo hip`. Cargo shows a script's output only when it ends, so they go over a socket.

use std::io::Write;

use crate::base::env::Env;
use crate::base::os;

/// Holds the socket's path. It is not declared to cargo, so `cargo hip build` leaves a plain `cargo build` fresh.
pub const VARIABLE: &str = "CARGO_HIP_PROGRESS";

/// One connection carries the events of one unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Planned { unit: String, steps: usize },
    Started { step: usize, title: String },
    Finished { step: usize, outcome: String },
    Saved { journal: String },
}

impl Progress {
    fn encode(&self) -> String {
        let (kind, number, text) = match self {
            Self::Planned { unit, steps } => ("planned", steps, unit),
            Self::Started { step, title } => ("started", step, title),
            Self::Finished { step, outcome } => ("finished", step, outcome),
            Self::Saved { journal } => ("saved", &0, journal),
        };
        format!(
            "1 {kind} {number} {}\n",
            text.replace(char::is_control, "?")
        )
    }

    /// `None` for an event from another version of hip-build.
    pub fn decode(line: &str) -> Option<Self> {
        let ["1", kind, number, text] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (number, text) = (number.parse().ok()?, text.to_owned());
        match kind {
            "planned" => Some(Self::Planned {
                unit: text,
                steps: number,
            }),
            "started" => Some(Self::Started {
                step: number,
                title: text,
            }),
            "finished" => Some(Self::Finished {
                step: number,
                outcome: text,
            }),
            "saved" => Some(Self::Saved { journal: text }),
            _ => None,
        }
    }
}

pub(crate) struct Sender(Option<Box<dyn Write>>);

impl Sender {
    pub fn connect(env: &Env) -> Self {
        Self(
            env.undeclared(VARIABLE)
                .ok()
                .flatten()
                .and_then(|path| os::connect(path.as_ref()).ok()),
        )
    }

    /// A display that has gone away is no reason to stop.
    pub fn send(&mut self, event: impl FnOnce() -> Progress) {
        self.0
            .take_if(|socket| socket.write_all(event().encode().as_bytes()).is_err());
    }
}
