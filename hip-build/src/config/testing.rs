//! Makes a [`Config`] for a unit test, with no cargo and no toolchain.

use camino::Utf8Path;

use super::archs::LocalGpus;
use super::manifest;
use super::package::Package;
use super::resolved::Config;
use super::settings::Settings;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::testing::folder_with;

/// Resolves the text of a `[package.metadata.hip]` table for the package "app" in `dir`, whose
/// sources must exist. `variables` add to cargo's, or replace them.
pub fn resolve(dir: &Utf8Path, manifest_table: &str, variables: &[(&str, &str)]) -> Result<Config> {
    resolve_with_warnings(dir, manifest_table, variables, &mut Vec::new())
}

pub fn resolve_with_warnings(
    dir: &Utf8Path,
    manifest_table: &str,
    variables: &[(&str, &str)],
    warnings: &mut Vec<String>,
) -> Result<Config> {
    let settings = settings_in(manifest_table, variables)?;
    resolve_settings(dir, &settings, variables, warnings)
}

/// Parses the text of a `[package.metadata.hip]` table.
pub fn settings(manifest_table: &str) -> Result<Settings> {
    settings_in(manifest_table, &[])
}

/// The same, for the features and the profile that `variables` give.
fn settings_in(manifest_table: &str, variables: &[(&str, &str)]) -> Result<Settings> {
    let env = Env::from_pairs(variables.iter().copied());
    manifest::parse(&format!("[package.metadata.hip]\n{manifest_table}"), &env)
}

pub fn resolve_settings(
    dir: &Utf8Path,
    settings: &Settings,
    variables: &[(&str, &str)],
    warnings: &mut Vec<String>,
) -> Result<Config> {
    let out_dir = dir.join("out");
    let from_cargo = [
        ("CARGO_PKG_NAME", "app"),
        ("CARGO_PKG_VERSION", "0.1.0"),
        ("CARGO_MANIFEST_DIR", dir.as_str()),
        ("OUT_DIR", out_dir.as_str()),
        ("TARGET", "x86_64-unknown-linux-gnu"),
        ("HOST", "x86_64-unknown-linux-gnu"),
        ("OPT_LEVEL", "0"),
    ];
    let env = Env::from_pairs(from_cargo.iter().chain(variables).copied());
    Config::resolve(
        settings,
        "kernels",
        &Package::read(&env)?,
        &env,
        &one_gpu,
        warnings,
    )
}

/// The tests' machine has a gfx90a.
pub fn one_gpu(_: &Env) -> Result<LocalGpus> {
    Ok(LocalGpus {
        processors: vec!["gfx90a".into()],
        why_none: None,
    })
}

/// The warnings for a table, in a package with `src/a.hip` and `src/b.hip`, on a machine that has a
/// gfx90a.
#[track_caller]
pub fn warnings(manifest_table: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let dir = folder_with(&["src/a.hip", "src/b.hip"]);
    let mut warnings = Vec::new();
    resolve_with_warnings(&dir, manifest_table, variables, &mut warnings).unwrap();
    warnings
}

/// Returns the table's only warning, which must name a line of the manifest.
#[track_caller]
pub fn assert_warns(manifest_table: &str, start: &str) -> String {
    let mut all = warnings(manifest_table, &[]);
    let is_right = |text: &str| text.starts_with(start) && text.contains("(Cargo.toml:");
    assert!(
        all.len() == 1 && is_right(&all[0]),
        "{manifest_table}: {all:?}"
    );
    all.remove(0)
}

#[track_caller]
pub fn assert_quiet(manifest_table: &str) {
    assert_eq!(warnings(manifest_table, &[]), [""; 0], "{manifest_table}");
}
