//! Makes a [`Config`] for a unit test, with no cargo and no toolchain.

use camino::Utf8Path;

use super::manifest;
use super::package::Package;
use super::resolved::Config;
use super::settings::Settings;
use crate::base::env::Env;
use crate::base::error::Result;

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
    resolve_settings(dir, &settings(manifest_table)?, variables, warnings)
}

/// Parses the text of a `[package.metadata.hip]` table.
pub fn settings(manifest_table: &str) -> Result<Settings> {
    manifest::parse(&format!("[package.metadata.hip]\n{manifest_table}"))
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
    Config::resolve(settings, "kernels", &Package::read(&env)?, &env, warnings)
}
