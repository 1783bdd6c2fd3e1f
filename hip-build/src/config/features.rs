//! The cargo features that a package has, and which features and profile this build has.

use std::collections::{BTreeMap, BTreeSet};

use toml::de::{DeTable, DeValue};

use super::settings::Given;
use crate::base::env::Env;
use crate::base::error::{Error, Result, nearest};

const DEPENDENCY_TABLES: [&str; 3] = ["dependencies", "build-dependencies", "build_dependencies"];
const FEATURE_VARIABLE_PREFIX: &str = "CARGO_FEATURE_";

/// Each feature of the package, with those that it lists.
#[derive(Default)]
pub struct Features(BTreeMap<String, Vec<String>>);

impl Features {
    pub fn of(manifest: &DeTable<'_>) -> Self {
        let mut features: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (name, list) in entries(manifest, "features") {
            let items = list.as_array().into_iter().flatten();
            let items = items.filter_map(|item| item.get_ref().as_str());
            features.insert(name.to_owned(), items.map(str::to_owned).collect());
        }
        // An optional dependency is a feature too, unless some feature names it with `dep:`.
        for (name, dependency) in dependencies(manifest) {
            let optional = dependency.get("optional");
            let explicit = format!("dep:{name}");
            if optional.and_then(|it| it.get_ref().as_bool()) == Some(true)
                && !features.values().any(|list| list.contains(&explicit))
            {
                features.entry(name.to_owned()).or_default();
            }
        }
        Self(features)
    }

    /// Fails unless the package has this feature.
    pub fn check(&self, Given { value, origin }: &Given) -> Result<()> {
        if self.0.contains_key(value) {
            return Ok(());
        }
        let mut error = Error::new(format!("this package has no feature `{value}`")).at(origin);
        if let Some(name) = nearest(value, self.0.keys().map(String::as_str)) {
            error = error.help(format!("the nearest feature is `{name}`"));
        }
        Err(error.help(format!(
            "to make it one, add `{value:?} = []` under [features]"
        )))
    }

    /// The features that those of this build turn on in a dependency.
    pub fn passed_to(&self, dependency: &str, env: &Env) -> Result<Vec<String>> {
        let mut passed = Vec::new();
        for (feature, list) in &self.0 {
            for (owner, name) in list.iter().filter_map(|item| item.split_once('/')) {
                if owner.trim_end_matches('?') == dependency && is_on(feature, env)? {
                    passed.push(name.to_owned());
                }
            }
        }
        Ok(passed)
    }

    /// The features that are on whenever this one is, with itself.
    pub fn enabled_by<'a>(&'a self, feature: &'a str) -> BTreeSet<&'a str> {
        let mut enabled = BTreeSet::new();
        let mut pending = vec![feature];
        while let Some(name) = pending.pop() {
            if let (Some(list), true) = (self.0.get(name), enabled.insert(name)) {
                // `name/other` turns on the optional dependency `name` too.
                let names = list.iter().filter_map(|item| item.split('/').next());
                pending.extend(names.filter(|name| self.0.contains_key(*name)));
            }
        }
        enabled
    }
}

/// Each dependency of the crate or its build script, for any target, under the name that it has
/// here.
pub fn dependencies<'a, 'i>(manifest: &'a DeTable<'i>) -> Vec<(&'a str, &'a DeValue<'i>)> {
    let targets = entries(manifest, "target").into_iter();
    let mut tables = vec![manifest];
    tables.extend(targets.filter_map(|(_, target)| target.as_table()));
    let mut all = Vec::new();
    for table in tables {
        all.extend(DEPENDENCY_TABLES.iter().flat_map(|key| entries(table, key)));
    }
    all
}

pub fn entries<'a, 'i>(parent: &'a DeTable<'i>, key: &str) -> Vec<(&'a str, &'a DeValue<'i>)> {
    let table = parent.get(key).and_then(|it| it.get_ref().as_table());
    let pairs = table.into_iter().flatten();
    pairs
        .map(|(key, value)| (&**key.get_ref(), value.get_ref()))
        .collect()
}

/// Whether this build has the feature.
pub fn is_on(feature: &str, env: &Env) -> Result<bool> {
    // Only this list tells `a-b` from `a_b`.
    if env.has("CARGO_CFG_FEATURE") {
        let list = env.undeclared("CARGO_CFG_FEATURE")?.unwrap_or_default();
        return Ok(list.split(',').any(|name| name == feature));
    }
    let name = feature.to_uppercase().replace('-', "_");
    Ok(env.has(&format!("{FEATURE_VARIABLE_PREFIX}{name}")))
}

/// Cargo tells a build script only which of these its profile inherits from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Dev,
    Release,
}

impl Profile {
    pub fn named(Given { value, origin }: &Given) -> Result<Self> {
        match value.as_str() {
            "dev" => Ok(Self::Dev),
            "release" => Ok(Self::Release),
            _ => {
                let message = format!("a build script cannot tell the profile `{value}` apart");
                Err(Error::new(message).at(origin).help(
                    "write `dev` or `release`, which also apply to the profiles that inherit \
                     from them",
                ))
            }
        }
    }

    pub fn of_build(env: &Env) -> Result<Self> {
        Ok(match env.undeclared("PROFILE")?.as_deref() {
            Some("release") => Self::Release,
            _ => Self::Dev,
        })
    }
}
