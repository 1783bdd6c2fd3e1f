//! Builds a unit's device crates again from nothing, and compares the bitcode.

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::protocol::reference::Rebuild;
use hip_build::__private::run_tool;

use super::report::{Finding, Kind};

/// The command runs in `working_dir`, and works in `new_dir`.
pub fn compare(
    rebuild: &Rebuild,
    working_dir: &Utf8Path,
    new_dir: &Utf8Path,
) -> Result<Option<Finding>> {
    let read = |dir: &Utf8Path, name: &str| {
        let path = dir.join(name);
        std::fs::read(&path).with_context(|| format!("cannot read {path}"))
    };
    std::fs::create_dir_all(new_dir).with_context(|| format!("cannot create {new_dir}"))?;
    for name in &rebuild.files {
        std::fs::write(new_dir.join(name), read(&rebuild.dir, name)?)
            .with_context(|| format!("cannot write to {new_dir}"))?;
    }
    let ours = read(&rebuild.dir, &rebuild.output)?;
    let moved = |text: &String| text.replace(rebuild.dir.as_str(), new_dir.as_str());
    let command: Vec<String> = rebuild.command.iter().map(moved).collect();
    let variables = rebuild.environment.iter();
    let environment: Vec<_> = variables
        .map(|(name, it)| (name.clone(), moved(it)))
        .collect();
    let (status, log) = run_tool(&command, &environment, working_dir, &new_dir.join("run"))?;
    if !status.success() {
        let detail = format!("cargo failed where the build did not ({status})\n{log}");
        return Ok(Some(Finding::new(Kind::DriverError, detail.trim_end())));
    }
    let detail = "cargo makes other code in an empty target folder";
    let differs = ours != read(new_dir, &rebuild.output)?;
    Ok(differs.then(|| Finding::new(Kind::RustCode, detail)))
}
