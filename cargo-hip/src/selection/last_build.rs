//! Works out the features, profile and archs of the last build, so that looking at it does not
//! build something else.

use std::collections::BTreeSet;

use camino::Utf8Path;
use cargo_metadata::{Dependency, Package};
use hip_build::__private::ARCH_VARIABLES;
use hip_build::__private::protocol::layout::ARCH_VARIABLE;
use hip_build::__private::protocol::step::Outcome;
use serde::Serialize;

use super::traces;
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
        let profile_dir = build_tree::profile_dir(&last.dir).unwrap_or(&last.dir);
        repetition.ask_for_features(&workspace.chosen_members(options), profile_dir);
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
    // A dry run has steps, but all are skipped. A run with no steps keeps the variant of the last.
    let was_built = |unit: &&Unit| match &unit.journal.steps[..] {
        [] => unit.journal.variant.is_some(),
        steps => steps.iter().any(|step| step.outcome != Outcome::Skipped),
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
        let times = (traces::last_used(unit, workspace), unit.last_used());
        std::cmp::Reverse((has_profile, has_target, times))
    });
    builds
}

fn arch_variables(unit: &Unit) -> Vec<(String, String)> {
    match (&unit.journal.variant, &unit.journal.requested_archs) {
        (Some(variant), _) => variant.arch_variables.clone(),
        (None, archs) if archs.is_empty() => Vec::new(),
        (None, archs) => vec![(ARCH_VARIABLE.into(), archs.clone())],
    }
}

impl Repetition {
    /// For an error that may come of it, since the user did not type any of this.
    pub fn note(&self) -> String {
        let variables = self.variables.iter();
        let mut words: Vec<String> = variables.map(|(name, it)| format!("{name}={it}")).collect();
        words.extend(
            self.arguments
                .iter()
                .filter(|it| *it != "--profile=dev")
                .cloned(),
        );
        if words.is_empty() {
            return String::new();
        }
        format!(
            "\n  note: to repeat the last build, cargo got `{}`\n  \
             help: name another with --profile, --features or --offload-arch",
            words.join(" ")
        )
    }

    fn features_of(&self, package: &str) -> Option<&Vec<String>> {
        let entry = self.features.iter().find(|(name, _)| name == package);
        entry.map(|(_, features)| features)
    }

    /// A member with no unit may have turned on an optional dependency, or one further down.
    fn features_of_member(&self, member: &Package, profile_dir: &Utf8Path) -> Option<Vec<String>> {
        if let Some(own) = self.features_of(&member.name) {
            return Some(own.clone());
        }
        let is_reached = |name: &String| fixed_dependencies(member).any(|it| it.name == *name);
        if self.features.iter().all(|(name, _)| is_reached(name)) {
            return None;
        }
        let compiles = traces::compiles(&member.name, profile_dir).into_iter();
        Some(compiles.max_by_key(|compile| compile.time)?.features)
    }

    /// Cargo's command line reaches the features of the chosen members and their direct
    /// dependencies.
    fn ask_for_features(&mut self, members: &[&Package], profile_dir: &Utf8Path) {
        let default = String::from("default");
        let mut features = Vec::new();
        let mut lacks_default = false;
        for member in members {
            let own = self.features_of_member(member, profile_dir);
            let own = own.unwrap_or(vec![default.clone()]);
            lacks_default |= member.features.contains_key(&default) && !own.contains(&default);
            // The manifest may have lost some since.
            let own = own.iter().filter(|it| member.features.contains_key(*it));
            features.extend(own.map(|feature| format!("{}/{feature}", member.name)));
            for dependency in fixed_dependencies(member) {
                let name = dependency.rename.as_ref().unwrap_or(&dependency.name);
                let theirs = self.features_of(&dependency.name).into_iter().flatten();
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

/// Naming a feature of an optional dependency would turn that on.
fn fixed_dependencies(member: &Package) -> impl Iterator<Item = &Dependency> {
    member.dependencies.iter().filter(|it| !it.optional)
}
