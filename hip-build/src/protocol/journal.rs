//! A unit's plan and what became of it, saved in `OUT_DIR`. `cargo hip` reads this instead of planning again.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

use crate::base::os::Stamp;
use crate::base::table::{self, Writer};
use crate::base::words::owned;

const FORMAT: &str = "hip-build journal 1";
/// In a unit's folder.
pub const FILE: &str = "journal";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub package: String,
    pub unit: String,
    /// Where the commands run.
    pub dir: Utf8PathBuf,
    /// The archive or the bundle. Empty if the build failed.
    pub product: Utf8PathBuf,
    /// In nanoseconds since the epoch.
    pub started: i64,
    /// The same for all units of one run, which tells them from units that the script no longer builds.
    pub script_started: i64,
    /// What `--offload-arch` asked for, if anything.
    pub requested_archs: String,
    pub steps: Vec<SavedStep>,
    /// The steps that each flag reaches, by its origin and its text.
    pub routes: BTreeMap<(String, String), Vec<usize>>,
    /// What cargo watches by modification time alone.
    pub watched: Vec<(Utf8PathBuf, Stamp)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SavedStep {
    pub role: String,
    pub subject: String,
    pub pass: String,
    pub outcome: String,
    pub reason: String,
    /// In milliseconds since the epoch.
    pub started: u64,
    pub millis: u64,
    pub slot: usize,
    /// The precompiled header that it used.
    pub helper: Option<usize>,
    pub after: Vec<usize>,
    pub environment: Vec<String>,
    /// Without the launcher and the precompiled header, neither of which changes the output.
    pub command: Vec<String>,
    pub launcher: Vec<String>,
    pub helper_arguments: Vec<String>,
}

impl Journal {
    pub fn encode(&self) -> String {
        let mut writer = Writer::default();
        writer.row(
            "unit",
            &[
                &self.package,
                &self.unit,
                &self.dir,
                &self.product,
                &self.started,
            ],
        );
        writer.row("script", &[&self.script_started, &self.requested_archs]);
        for step in &self.steps {
            writer.row(
                "step",
                &[
                    &step.role,
                    &step.subject,
                    &step.pass,
                    &step.outcome,
                    &step.reason,
                    &step.started,
                    &step.millis,
                    &step.slot,
                ],
            );
            writer.list("command", &step.command);
            writer.list("after", &step.after);
            writer.list("environment", &step.environment);
            writer.list("launcher", &step.launcher);
            if let Some(helper) = step.helper {
                writer.list(
                    "helper",
                    std::iter::once(&helper.to_string()).chain(&step.helper_arguments),
                );
            }
        }
        for ((origin, flag), steps) in &self.routes {
            writer.list(
                "route",
                [origin.clone(), flag.clone()]
                    .into_iter()
                    .chain(steps.iter().map(usize::to_string)),
            );
        }
        for (path, stamp) in &self.watched {
            writer.row(
                "watched",
                &[path, &stamp.size, &stamp.modified, &stamp.changed],
            );
        }
        writer.finish(FORMAT)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let numbers = |fields: &[&str]| {
            fields
                .iter()
                .map(|field| field.parse().ok())
                .collect::<Option<Vec<usize>>>()
        };
        let mut journal = Self::default();
        for row in &table::read(FORMAT, bytes)? {
            match table::fields(row)[..] {
                ["unit", package, unit, dir, product, started] => {
                    (journal.package, journal.unit, journal.dir) =
                        (package.into(), unit.into(), dir.into());
                    (journal.product, journal.started) = (product.into(), started.parse().ok()?);
                }
                ["script", started, archs] => {
                    (journal.script_started, journal.requested_archs) =
                        (started.parse().ok()?, archs.into())
                }
                [
                    "step",
                    role,
                    subject,
                    pass,
                    outcome,
                    reason,
                    started,
                    millis,
                    slot,
                ] => journal.steps.push(SavedStep {
                    role: role.into(),
                    subject: subject.into(),
                    pass: pass.into(),
                    outcome: outcome.into(),
                    reason: reason.into(),
                    started: started.parse().ok()?,
                    millis: millis.parse().ok()?,
                    slot: slot.parse().ok()?,
                    ..SavedStep::default()
                }),
                ["command", ref words @ ..] => journal.steps.last_mut()?.command = owned(words),
                ["after", ref steps @ ..] => journal.steps.last_mut()?.after = numbers(steps)?,
                ["environment", ref pairs @ ..] => {
                    journal.steps.last_mut()?.environment = owned(pairs)
                }
                ["launcher", ref words @ ..] => journal.steps.last_mut()?.launcher = owned(words),
                ["helper", helper, ref words @ ..] => {
                    let step = journal.steps.last_mut()?;
                    (step.helper, step.helper_arguments) =
                        (Some(helper.parse().ok()?), owned(words));
                }
                ["route", origin, flag, ref steps @ ..] => drop(
                    journal
                        .routes
                        .insert((origin.into(), flag.into()), numbers(steps)?),
                ),
                ["watched", path, size, modified, changed] => journal
                    .watched
                    .push((path.into(), Stamp::parse(size, modified, changed)?)),
                _ => return None,
            }
        }
        Some(journal)
    }
}
