//! Works out the features, profile and archs of the last build, so that looking at it does not
//! build something else.

use std::collections::BTreeSet;
use std::time::SystemTime;

use camino::Utf8Path;
use cargo_metadata::Package;
use hip_build::__private::protocol::layout::ARCH_VARIABLE;
use hip_build::__private::protocol::step::Outcome;
use hip_build::__private::{ARCH_VARIABLES, children};
use serde::Serialize;

use crate::cargo::options::CargoOptions;
use crate::cargo::workspace::Workspace;
use crate::cargo::{build_tree, lock_file};
use crate::unit::Unit;

/// Which build of its package a unit belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Description {
    pub profile: String,
    /// Only if cargo was given one.
    pub target: Option<String>,
    /// `None` if the unit's hip-build does not record them.
    pub features: Option<Vec<String>>,
    pub archs: Option<Vec<String>>,
}

impl Description {
    /// `None` for a unit of another build directory, such as one that an editor keeps inside ours.
    pub fn of(unit: &Unit, workspace: &Workspace) -> Option<Self> {
        let variant = unit.journal.variant.as_ref();
        let profile_dir = build_tree::profile_dir(&unit.dir)?;
        let above = profile_dir
            .parent()?
            .strip_prefix(&workspace.build_dir)
            .ok()?;
        let target = match above.as_str() {
            "" => None,
            triple if variant?.target == triple => Some(triple.to_owned()),
            _ => return None,
        };
        Some(Self {
            profile: match profile_dir.file_name()? {
                "debug" => "dev".into(),
                name => name.into(),
            },
            target,
            features: variant.map(|it| it.features.clone()),
            archs: variant.map(|it| it.archs.clone()),
        })
    }

    /// As in "profile dev; features big, default; archs gfx90a".
    pub fn text(&self) -> String {
        let mut parts = vec![format!("profile {}", self.profile)];
        parts.extend(self.target.iter().map(|triple| format!("target {triple}")));
        parts.extend(self.features.as_deref().map(features_text));
        parts.extend(
            self.archs
                .iter()
                .map(|it| format!("archs {}", it.join(", "))),
        );
        parts.join("; ")
    }
}

pub fn features_text(features: &[String]) -> String {
    match features {
        [] => "no features".into(),
        _ => format!("features {}", features.join(", ")),
    }
}

/// What repeats the last build, in each respect on which the user is silent.
#[derive(Default)]
pub struct Repetition {
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// The features that each package should turn out to have.
    pub features: Vec<(String, Vec<String>)>,
}

pub struct Wanted<'a> {
    pub options: &'a CargoOptions,
    pub names_archs: bool,
    pub packages: &'a [String],
}

pub fn repetition(units: &[Unit], workspace: &Workspace, wanted: &Wanted<'_>) -> Repetition {
    let options = wanted.options;
    let mut builds = candidates(units, workspace, wanted);
    let mut repetition = Repetition::default();
    let Some((last, description)) = builds.first().cloned() else {
        return repetition;
    };
    if options.profile.is_none() {
        let profile = &description.profile;
        repetition.arguments.push(format!("--profile={profile}"));
    }
    if let (Some(triple), []) = (&description.target, &options.targets[..]) {
        repetition.arguments.push(format!("--target={triple}"));
    }
    let is_set = |name: &str| std::env::var(name).is_ok_and(|it| !it.trim().is_empty());
    if !wanted.names_archs && !ARCH_VARIABLES.into_iter().any(is_set) {
        repetition.variables = arch_variables(last);
        repetition.variables.retain(|(name, _)| !is_set(name));
    }
    if !options.names_features {
        builds
            .retain(|(_, it)| it.profile == description.profile && it.target == description.target);
        let mut seen = BTreeSet::new();
        builds.retain(|(unit, _)| seen.insert(&unit.journal.package));
        for (unit, description) in builds {
            let package = &unit.journal.package;
            let features = description.features.map(|it| (package.clone(), it));
            repetition.features.extend(features);
        }
        repetition.ask_for_features(&workspace.chosen_members(options));
    }
    repetition
}

/// The units that the chosen packages were built with, or else their dependencies. The best match
/// comes first: one with the profile and the target that the user named, and of those the latest.
fn candidates<'a>(
    units: &'a [Unit],
    workspace: &Workspace,
    wanted: &Wanted<'_>,
) -> Vec<(&'a Unit, Description)> {
    // A dry run has steps, but all are skipped.
    let was_built = |unit: &&Unit| {
        let mut steps = unit.journal.steps.iter();
        steps.any(|step| step.outcome != Outcome::Skipped)
    };
    // Other projects may share the build directory.
    let names: Vec<&str> = wanted.packages.iter().map(String::as_str).collect();
    let used = lock_file::with_dependencies(workspace, &names).unwrap_or_default();
    let members = workspace.metadata.workspace_packages();
    let is_used = |unit: &&Unit| match members.iter().find(|it| it.name == unit.journal.package) {
        Some(member) if member.manifest_path.parent() != Some(&unit.journal.dir) => false,
        _ => used.contains(&unit.journal.package),
    };
    let units = units.iter().filter(was_built).filter(is_used);
    let described = units.filter_map(|unit| Some((unit, Description::of(unit, workspace)?)));
    let mut builds: Vec<_> = described.collect();
    let is_chosen = |unit: &Unit| wanted.packages.contains(&unit.journal.package);
    if builds.iter().any(|(unit, _)| is_chosen(unit)) {
        builds.retain(|(unit, _)| is_chosen(unit));
    }
    builds.sort_by_cached_key(|(unit, it)| {
        let has_profile = wanted.options.profile.as_ref() == Some(&it.profile);
        let has_target = it
            .target
            .iter()
            .any(|it| wanted.options.targets.contains(it));
        std::cmp::Reverse((has_profile, has_target, last_used(unit, workspace)))
    });
    builds
}

/// When plain cargo goes back to a unit that is still fresh, the only trace is in the list of
/// inputs that it keeps beside each program and library.
fn last_used(unit: &Unit, workspace: &Workspace) -> Option<SystemTime> {
    let profile_dir = build_tree::profile_dir(&unit.dir)?;
    let profile = profile_dir.strip_prefix(&workspace.build_dir).ok()?;
    let own_path = unit.dir.strip_prefix(profile_dir).ok()?;
    let names_unit = |path: &Utf8Path| {
        let read = || std::fs::read_to_string(path).unwrap_or_default();
        path.extension() == Some("d") && read().contains(own_path.as_str())
    };
    let files = children(&workspace.target_dir.join(profile));
    let lists = files.iter().filter(|path| names_unit(path));
    let times = lists.filter_map(|path| path.metadata().ok()?.modified().ok());
    times.chain(unit.last_used()).max()
}

fn arch_variables(unit: &Unit) -> Vec<(String, String)> {
    match (&unit.journal.variant, &unit.journal.requested_archs) {
        (Some(variant), _) => variant.arch_variables.clone(),
        (None, archs) if archs.is_empty() => Vec::new(),
        (None, archs) => vec![(ARCH_VARIABLE.into(), archs.clone())],
    }
}

impl Repetition {
    /// Cargo's command line reaches the features of the chosen members and their direct
    /// dependencies.
    fn ask_for_features(&mut self, members: &[&Package]) {
        let recorded = |name: &str| {
            let entry = self.features.iter().find(|(package, _)| package == name);
            entry.map(|(_, features)| features)
        };
        let mut features = Vec::new();
        let mut lacks_default = false;
        for member in members {
            let default = vec![String::from("default")];
            let own = recorded(&member.name).unwrap_or(&default);
            lacks_default |= member.features.contains_key("default") && !own.contains(&default[0]);
            // The manifest may have lost some since.
            let own = own.iter().filter(|it| member.features.contains_key(*it));
            features.extend(own.map(|feature| format!("{}/{feature}", member.name)));
            for dependency in &member.dependencies {
                let name = dependency.rename.as_ref().unwrap_or(&dependency.name);
                let theirs = recorded(&dependency.name).into_iter().flatten();
                features.extend(theirs.map(|feature| format!("{name}/{feature}")));
            }
        }
        if lacks_default {
            self.arguments.push("--no-default-features".into());
        }
        if !features.is_empty() {
            let list = features.join(",");
            self.arguments.push(format!("--features={list}"));
        }
    }
}
