//! The HIP units of a build, read from the journals that hip-build leaves in `OUT_DIR`.
//!
//! The project's hip-build can be of any version. A unit whose journal cannot be read is still
//! listed, so that nothing mistakes it for a package with no HIP code.

use std::fs::File;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::format::ReadError;
use hip_build::__private::protocol::journal::{Journal, LoadedJournal};
use hip_build::__private::protocol::layout::{self, ABSENT_PATHS_DIR, JOURNAL_FILE, WORK_DIR};
use hip_build::__private::protocol::step::Outcome;
use hip_build::__private::{children, stamp};

use crate::versions::{UPGRADE_CARGO_HIP, UPGRADE_HIP_BUILD, clean_package};

pub struct Unit {
    pub dir: Utf8PathBuf,
    pub journal: Journal,
    pub details: Details,
}

/// The state of the part of a journal that has the built-in steps and the slow paths.
#[derive(PartialEq, Eq)]
pub enum Details {
    /// With the version of the hip-build that wrote them.
    Read(String),
    /// The first release of hip-build wrote none.
    NotRecorded,
    LaterFormat,
    Damaged,
}

/// How many of a unit's tool steps had each outcome.
pub struct StepCounts {
    pub ran: usize,
    pub cached: usize,
    pub fresh: usize,
}

impl Unit {
    fn new(dir: &Utf8Path, loaded: LoadedJournal) -> Self {
        let details = match loaded.writer {
            Some(version) => Details::Read(version),
            None if loaded.has_later_details => Details::LaterFormat,
            None if loaded.has_damaged_details => Details::Damaged,
            None => Details::NotRecorded,
        };
        Self {
            dir: dir.to_owned(),
            journal: loaded.journal,
            details,
        }
    }

    pub fn read(dir: &Utf8Path) -> Result<Self, UnreadableUnit> {
        match Journal::load(dir) {
            Ok(loaded) => Ok(Self::new(dir, loaded)),
            Err(error) => Err(UnreadableUnit {
                dir: dir.to_owned(),
                package: None,
                error,
            }),
        }
    }

    pub fn title(&self) -> String {
        format!("{} ({})", self.journal.package, self.journal.unit)
    }

    /// The archive or the bundle. `None` if the unit failed or was skipped.
    pub fn product(&self) -> Option<&Utf8Path> {
        let product = self.journal.product.as_path();
        (!product.as_str().is_empty()).then_some(product)
    }

    /// A skipped unit has no product either. The first hip-build records no error, only steps.
    pub fn has_failed(&self) -> bool {
        let mut steps = self.journal.steps.iter();
        !self.journal.error.is_empty()
            || (self.product().is_none() && steps.any(|step| step.outcome == Outcome::Failed))
    }

    /// When its script ran, or when `cargo hip` last saw cargo find it fresh.
    pub fn last_used(&self) -> Option<SystemTime> {
        self.dir.join(JOURNAL_FILE).metadata().ok()?.modified().ok()
    }

    /// In a folder that cannot be written, no other build can have been the last either.
    pub fn mark_used(&self) {
        let journal = File::open(self.dir.join(JOURNAL_FILE));
        let _ = journal.and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub fn step_counts(&self) -> StepCounts {
        let count = |outcome: Outcome| {
            let steps = self.journal.tool_steps().iter();
            steps.filter(|step| step.outcome == outcome).count()
        };
        StepCounts {
            ran: count(Outcome::Ran),
            cached: count(Outcome::Cached),
            fresh: count(Outcome::Fresh),
        }
    }

    /// Says why the built-in steps and slow paths are missing, with the cure. `None` if they are
    /// not.
    pub fn missing_details(&self) -> Option<String> {
        let (cause, cure) = match self.details {
            Details::Read(_) => return None,
            Details::NotRecorded => (
                "its hip-build is too old to record them",
                UPGRADE_HIP_BUILD.to_owned(),
            ),
            Details::LaterFormat => (
                "its hip-build is newer than this cargo-hip",
                UPGRADE_CARGO_HIP.to_owned(),
            ),
            Details::Damaged => (
                "the file that records them is damaged",
                clean_package(&self.journal.package),
            ),
        };
        Some(format!(
            "cannot show the built-in steps and slow paths of {}: {cause}\n  help: {cure}",
            self.title()
        ))
    }
}

pub struct UnreadableUnit {
    pub dir: Utf8PathBuf,
    /// Known only if cargo has said whose `OUT_DIR` this is.
    pub package: Option<String>,
    pub error: ReadError,
}

impl UnreadableUnit {
    /// The cause, the place and the cure.
    pub fn message(&self) -> String {
        let name = layout::unit_name(&self.dir).unwrap_or_default();
        let title = match &self.package {
            Some(package) => format!("{package} ({name})"),
            None => format!("the HIP unit `{name}`"),
        };
        let clean = clean_package(self.package.as_deref().unwrap_or("PACKAGE"));
        let (cause, cure) = match self.error {
            ReadError::LaterFormat => (
                "its hip-build is newer than this cargo-hip",
                UPGRADE_CARGO_HIP.to_owned(),
            ),
            ReadError::Damaged | ReadError::Absent => (
                "its journal is damaged or missing",
                format!("{clean}\n  help: if that does not help, {UPGRADE_CARGO_HIP}"),
            ),
        };
        let journal = self.dir.join(JOURNAL_FILE);
        format!("cannot read the steps of {title}: {cause}\n  --> {journal}\n  help: {cure}")
    }

    /// In nanoseconds since the epoch.
    fn modified(&self) -> Option<i64> {
        let journal = self.dir.join(JOURNAL_FILE).metadata();
        let metadata = journal.or_else(|_| self.dir.metadata()).ok()?;
        Some(stamp(&metadata).modified)
    }
}

#[derive(Default)]
pub struct Units {
    pub readable: Vec<Unit>,
    pub unreadable: Vec<UnreadableUnit>,
}

impl Units {
    /// The units of a build script's last run. Folders of units that it no longer builds remain in
    /// `out_dir`, and are left out.
    pub fn in_out_dir(out_dir: &Utf8Path) -> Self {
        let mut units = Self::default();
        for dir in children(&out_dir.join(WORK_DIR)) {
            if layout::unit_name(&dir).is_some() {
                units.add(Unit::read(&dir));
            }
        }
        // Most build scripts have nothing to do with HIP.
        if units.dirs().next().is_none() {
            return units;
        }
        // A run that built no unit at all wrote no journal. Cargo keeps what the last run that
        // succeeded has printed, in one of these places.
        let read = |name| std::fs::read(out_dir.with_file_name(name)).ok();
        if let Some(printed) = read("output").or_else(|| read("run/stdout")) {
            let printed = String::from_utf8_lossy(&printed);
            let is_watched = |dir: &Utf8Path| {
                let name = dir.file_name().unwrap_or_default();
                printed.contains(&format!("/{name}/{ABSENT_PATHS_DIR}\n"))
            };
            units.readable.retain(|it| is_watched(&it.dir));
            units.unreadable.retain(|it| is_watched(&it.dir));
        }
        let starts = units.readable.iter().map(|it| it.journal.script_started);
        if let Some(last_run) = starts.max() {
            units
                .readable
                .retain(|it| it.journal.script_started == last_run);
            units
                .unreadable
                .retain(|it| it.modified().is_none_or(|time| time >= last_run));
        }
        units
    }

    pub fn dirs(&self) -> impl Iterator<Item = &Utf8Path> {
        let readable = self.readable.iter().map(|unit| unit.dir.as_path());
        readable.chain(self.unreadable.iter().map(|unit| unit.dir.as_path()))
    }

    pub fn add(&mut self, unit: Result<Unit, UnreadableUnit>) {
        match unit {
            Ok(unit) => self.readable.push(unit),
            Err(unit) => self.unreadable.push(unit),
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.readable.extend(other.readable);
        self.unreadable.extend(other.unreadable);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Saves a unit whose script started at this time.
    fn save(out_dir: &Utf8Path, name: &str, script_started: i64) -> Utf8PathBuf {
        let journal = Journal {
            unit: name.into(),
            script_started,
            ..Journal::default()
        };
        let dir = layout::unit_dir(out_dir, name);
        journal.save(&dir).unwrap();
        dir
    }

    #[test]
    fn an_unreadable_unit_is_listed_until_a_later_run_leaves_it_out() {
        let folder = tempfile::tempdir().unwrap();
        let out_dir = Utf8Path::from_path(folder.path()).unwrap();
        save(out_dir, "removed", 1);
        save(out_dir, "current", 2);
        let later = save(out_dir, "later", 2).join(JOURNAL_FILE);
        std::fs::write(later, "hip-build journal 99").unwrap();
        std::fs::remove_file(save(out_dir, "lost", 2).join(JOURNAL_FILE)).unwrap();
        std::fs::create_dir(out_dir.join(WORK_DIR).join(layout::RUNTIME_LINKS_DIR)).unwrap();

        let units = Units::in_out_dir(out_dir);
        let names: Vec<_> = units.readable.iter().map(|it| &it.journal.unit).collect();
        let errors: Vec<_> = units.unreadable.iter().map(|it| it.error).collect();
        assert_eq!(names, ["current"]);
        assert_eq!(errors, [ReadError::LaterFormat, ReadError::Absent]);

        save(out_dir, "current", i64::MAX);
        assert!(Units::in_out_dir(out_dir).unreadable.is_empty());
    }
}
