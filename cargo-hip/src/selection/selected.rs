//! The build that a command looks at.

use anyhow::Result;
use serde::Serialize;

use super::last_build::Description;
use super::units::chosen_units;
use crate::cargo::workspace::Workspace;
use crate::unit::{Unit, Units};

pub struct Selected {
    pub workspace: Workspace,
    /// Never empty. It includes units whose steps failed.
    pub units: Vec<Unit>,
    /// The chosen units that have no steps.
    pub unbuilt: Vec<Unit>,
    /// The units of the packages that were not chosen.
    pub others: Vec<Unit>,
    /// Whether `cargo check` succeeded. If not, other units may be missing.
    pub succeeded: bool,
    /// Whether the user asked for no status lines.
    pub is_quiet: bool,
}

/// For JSON: which build a unit is from.
#[derive(Serialize)]
pub struct UnitBuild<'a> {
    package: &'a str,
    unit: &'a str,
    #[serde(flatten)]
    build: Option<Description>,
}

impl Selected {
    pub(super) fn choose(
        all: Units,
        packages: &[String],
        workspace: Workspace,
        succeeded: bool,
        is_quiet: bool,
    ) -> Result<Self> {
        let (chosen, others) = chosen_units(all, packages)?;
        let has_steps = |unit: &Unit| !unit.journal.steps.is_empty();
        let (units, unbuilt) = chosen.into_iter().partition(has_steps);
        Ok(Self {
            workspace,
            units,
            unbuilt,
            others,
            succeeded,
            is_quiet,
        })
    }

    fn describe(&self, unit: &Unit) -> Option<Description> {
        Description::of(unit, &self.workspace)
    }

    /// The unit's name, and which build it is from.
    pub fn heading(&self, unit: &Unit) -> String {
        match self.describe(unit) {
            Some(description) => format!("{}: {}", unit.title(), description.text()),
            None => unit.title(),
        }
    }

    /// Why a report on `units` may not be all that the user asked for.
    pub fn omissions(&self) -> Vec<String> {
        let mut omissions = Vec::new();
        if !self.succeeded {
            omissions.push("the build failed, so units may be missing\n  help: mend it".into());
        }
        for unit in &self.unbuilt {
            let cure = match unit.has_failed() {
                true => "its script went on after this error:\n".to_owned() + &unit.journal.error,
                false => "turn on its `required-features`, or leave it out with -p".into(),
            };
            omissions.push(format!("{} was not built\n  help: {cure}", unit.title()));
        }
        omissions
    }

    pub fn builds(&self) -> Vec<UnitBuild<'_>> {
        let mut builds = Vec::new();
        for unit in &self.units {
            builds.push(UnitBuild {
                package: &unit.journal.package,
                unit: &unit.journal.unit,
                build: self.describe(unit),
            });
        }
        builds
    }
}
