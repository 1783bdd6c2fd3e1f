//! Finds the crates that `device-crates` names, and how the package depends on each.
//!
//! Device code gets the versions and patches that host code gets, and the features that the package
//! asks for, so that both compute the same.

use camino::{Utf8Path, Utf8PathBuf};
use toml::de::{DeTable, DeValue};

use super::cargo_toml::{self, CargoToml, at, inline_table, quote, text_at};
use super::features::{Features, entries};
use super::package::Package;
use super::selector::PATHS_ARE_RELATIVE;
use super::settings::{Given, Origin};
use super::workspace::{self, OuterCargo};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::protocol::layout;

/// The keys of a dependency that say where it comes from.
const SOURCE_KEYS: &str = "path version registry registry-index git branch tag rev";

pub const CRATE_TYPE_CURE: &str = "remove `crate-type` from the crate, and make the host's `cdylib` \
    or `staticlib` with `cargo rustc --crate-type`, or in a package that depends on it";

#[derive(Clone, Debug)]
pub struct DeviceCrate {
    /// Its entry in the list.
    pub label: String,
    pub origin: Origin,
    pub package: String,
}

impl DeviceCrate {
    /// Such as `my_math.h`.
    pub fn header(&self) -> String {
        format!("{}.h", self.package.replace('-', "_"))
    }
}

pub struct DeviceCrates {
    pub crates: Vec<DeviceCrate>,
    /// Holds all that is made from them.
    pub dir: Utf8PathBuf,
    /// The tables of a manifest that depends on them, each under its [`alias`].
    pub tables: String,
    /// The text of the build's lock file. Empty if it has none.
    pub lock: String,
    pub is_offline: bool,
    pub files_read: Vec<Utf8PathBuf>,
}

/// One line of `[dependencies]`, or of such a table for a platform.
struct Dependency {
    key: String,
    package: String,
    platform: Option<String>,
    source: Vec<(String, String)>,
    dir: Option<Utf8PathBuf>,
    has_default_features: bool,
    features: Vec<String>,
}

pub fn alias(index: usize) -> String {
    format!("device_crate_{index}")
}

pub fn dir_of(package: &Package, unit: &str) -> Utf8PathBuf {
    layout::unit_dir(&package.out_dir, unit).join("rust")
}

impl DeviceCrates {
    /// `None` if the list is empty.
    pub fn find(list: &[Given], unit: &str, package: &Package, env: &Env) -> Result<Option<Self>> {
        if list.is_empty() {
            return Ok(None);
        }
        let own = CargoToml::read(&package.dir)?;
        let root = workspace::root_of(&own)?;
        let dependencies = dependencies(&own, &root, env)?;
        let cargo = OuterCargo::of_process();
        let locked = workspace::find_lock(package, &root.dir, &cargo);
        let (top_dir, lock) = locked.unwrap_or((root.dir.clone(), String::new()));
        let top = CargoToml::read(&top_dir)?;
        let mut found = Self {
            crates: Vec::new(),
            dir: dir_of(package, unit),
            tables: top.overrides()?,
            lock: if cargo.ignores_lock {
                String::new()
            } else {
                lock
            },
            is_offline: cargo.is_offline,
            files_read: vec![root.path(), top.path(), top_dir.join(workspace::LOCK_FILE)],
        };
        let mut seen = Vec::new();
        for given in list {
            let named = Named::find(given, package, &dependencies);
            let named = named.map_err(|error| error.at(&given.origin))?;
            if !seen.contains(&named.source) {
                found.add(given, &named, &dependencies)?;
                seen.push(named.source);
            }
        }
        Ok(Some(found))
    }

    /// For the headers.
    pub fn include_dir(&self) -> Given<Utf8PathBuf> {
        self.crates[0].origin.gives(self.dir.join("include"))
    }

    /// Names them all, as the subject of their steps.
    pub fn label(&self) -> String {
        let labels: Vec<&str> = self.crates.iter().map(|it| it.label.as_str()).collect();
        labels.join(", ")
    }

    fn add(&mut self, given: &Given, named: &Named, all: &[Dependency]) -> Result<()> {
        let new = DeviceCrate {
            label: given.value.clone(),
            origin: given.origin.clone(),
            package: named.package.clone(),
        };
        if let Some(other) = self.crates.iter().find(|it| it.header() == new.header()) {
            let message = format!("`{}` and `{}` have the same name", other.label, new.label);
            let error = Error::new(message).at(&other.origin).at(&new.origin);
            return Err(error.help("rename one of the two crates, or give each its own unit"));
        }
        let lines: Vec<&Dependency> = all
            .iter()
            .filter(|it| it.package == named.package)
            .collect();
        // Cargo joins the features of all the lines that hold for the GPU.
        let has_defaults = lines.iter().all(|it| it.has_default_features);
        let mut platforms: Vec<_> = lines.iter().map(|it| it.platform.as_deref()).collect();
        platforms.push(None);
        platforms.sort_unstable();
        platforms.dedup();
        for platform in platforms {
            let own = lines.iter().filter(|it| it.platform.as_deref() == platform);
            let features = own.clone().flat_map(|it| &it.features).map(String::as_str);
            let has_defaults = has_defaults || own.clone().any(|it| it.has_default_features);
            let mut keys = named.source.clone();
            keys.push(("package".into(), quote(&named.package)));
            keys.push(("default-features".into(), has_defaults.to_string()));
            keys.push(("features".into(), cargo_toml::list(features)));
            let table = platform.map_or(String::new(), |it| format!("target.{}.", quote(it)));
            let alias = alias(self.crates.len());
            // Dotted keys, since each crate adds to the same tables.
            let line = format!("{table}dependencies.{alias} = {}\n", inline_table(&keys));
            self.tables.insert_str(0, &line);
        }
        self.files_read.extend(named.manifest.clone());
        self.crates.push(new);
        Ok(())
    }
}

/// The package that an entry names.
struct Named {
    package: String,
    source: Vec<(String, String)>,
    manifest: Option<Utf8PathBuf>,
}

impl Named {
    fn find(given: &Given, package: &Package, dependencies: &[Dependency]) -> Result<Self> {
        let value = &given.value;
        let path = package.resolve(value);
        let is_manifest = path.file_name() == Some(cargo_toml::FILE);
        let dir = path.parent().filter(|_| is_manifest).unwrap_or(&path);
        if dir.join(cargo_toml::FILE).is_file() {
            return Self::in_folder(dir, package);
        }
        let name = value.replace('_', "-");
        let is_named = |it: &&Dependency| it.key.replace('_', "-") == name;
        match dependencies.iter().find(is_named) {
            Some(Dependency { dir: Some(dir), .. }) => Self::in_folder(dir, package),
            Some(dependency) => Ok(Self {
                package: dependency.package.clone(),
                source: dependency.source.clone(),
                manifest: None,
            }),
            None => {
                let message = format!("`{value}` is neither a package's folder nor a dependency");
                Err(Error::new(message)
                    .help(format!(
                        "name the folder that holds its Cargo.toml; {PATHS_ARE_RELATIVE}"
                    ))
                    .help(
                        "or name its entry in [dependencies], as a package that is published must",
                    ))
            }
        }
    }

    fn in_folder(dir: &Utf8Path, package: &Package) -> Result<Self> {
        if fsutil::canonical(dir) == fsutil::canonical(&package.dir) {
            return Err(Error::new("a package cannot be its own device crate")
                .help("move the functions that kernels call to a `no_std` library of their own"));
        }
        let manifest = CargoToml::read(dir)?;
        let table = manifest.table()?;
        let Some(name) = text_at(&table, &["package", "name"]) else {
            return Err(Error::new(format!("{} has no package", manifest.path()))
                .help("name the folder of one of the workspace's members"));
        };
        let is_macro = at(&table, &["lib", "proc-macro"]).and_then(DeValue::as_bool) == Some(true);
        if is_macro || (at(&table, &["lib"]).is_none() && !dir.join("src/lib.rs").is_file()) {
            return Err(Error::new(format!("`{name}` has no library for the GPU"))
                .help("put the functions in src/lib.rs of a package that is no `proc-macro`"));
        }
        let crate_types = at(&table, &["lib", "crate-type"]).and_then(DeValue::as_array);
        let mut crate_types = crate_types.into_iter().flatten();
        if crate_types.any(|it| !matches!(it.get_ref().as_str(), Some("lib" | "rlib"))) {
            let message = format!("`{name}` has a `crate-type` that the GPU cannot have");
            return Err(Error::new(message).help(CRATE_TYPE_CURE));
        }
        Ok(Self {
            package: name.to_owned(),
            source: vec![("path".into(), quote(dir.as_str()))],
            manifest: Some(manifest.path()),
        })
    }
}

/// The package's own, with what they inherit and what its features add.
fn dependencies(own: &CargoToml, root: &CargoToml, env: &Env) -> Result<Vec<Dependency>> {
    let (table, root_table) = (own.table()?, root.table()?);
    let own_features = Features::of(&table);
    let mut tables: Vec<(Option<&str>, &DeTable<'_>)> = vec![(None, &table)];
    for (platform, value) in entries(&table, "target") {
        tables.extend(value.as_table().map(|it| (Some(platform), it)));
    }
    let mut found = Vec::new();
    for (platform, table) in tables {
        for (key, line) in entries(table, "dependencies") {
            let inherited = line.get("workspace");
            let inherited =
                inherited.and_then(|_| at(&root_table, &["workspace", "dependencies", key]));
            let (manifest, base) = inherited.map_or((own, line), |it| (root, it));
            let text = |key: &str| base.get(key).and_then(|it| it.get_ref().as_str());
            let mut source = manifest.dependency_keys(base);
            source.retain(|(key, _)| SOURCE_KEYS.split(' ').any(|it| it == key));
            let mut features = own_features.passed_to(key, env)?;
            features.extend([line, base].into_iter().flat_map(listed_features));
            features.sort();
            features.dedup();
            found.push(Dependency {
                key: key.to_owned(),
                package: text("package").unwrap_or(key).to_owned(),
                platform: platform.map(str::to_owned),
                source,
                dir: text("path").map(|path| fsutil::normalize(&manifest.dir.join(path))),
                has_default_features: default_features(line) == Some(true)
                    || default_features(base) != Some(false),
                features,
            });
        }
    }
    Ok(found)
}

fn listed_features(line: &DeValue<'_>) -> Vec<String> {
    let list = line.get("features").and_then(|it| it.get_ref().as_array());
    let items = list.into_iter().flatten();
    let names = items.filter_map(|item| item.get_ref().as_str());
    names.map(str::to_owned).collect()
}

fn default_features(line: &DeValue<'_>) -> Option<bool> {
    let value = line
        .get("default-features")
        .or(line.get("default_features"));
    value?.get_ref().as_bool()
}
