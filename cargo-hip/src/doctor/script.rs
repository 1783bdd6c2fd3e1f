//! The trial's build script. It is a process of its own, so that the compiler inherits the
//! variables that cargo would give it.

use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::{Env, Trial};
use serde::{Deserialize, Serialize};

use super::check::Check;
use super::program::HIP_SOURCE;

/// Tried when no arch is named and the machine has no GPU.
pub const FALLBACK_ARCH: &str = "gfx90a";
/// In `OUT_DIR`.
pub const OUTCOME_FILE: &str = "outcome.json";
/// The option of `doctor` that makes it this script. Its value is `OUT_DIR`.
pub const SCRIPT_OPTION: &str = "as-build-script";

/// What the script tells doctor, beside its directives.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub needs_runtime: bool,
    pub fell_back: bool,
    /// The detail and the cure.
    pub failure: Option<(String, String)>,
}

pub fn run(out_dir: &Utf8Path) -> Result<ExitCode> {
    let source = out_dir.join("trial.hip");
    std::fs::write(&source, HIP_SOURCE).with_context(|| format!("cannot write {source}"))?;
    let dir = Utf8PathBuf::from(std::env::var("CARGO_MANIFEST_DIR")?);
    let manifest = Some(dir.join("Cargo.toml")).filter(|path| path.exists());
    let (env, mut outcome) = (Env::of_process(), Outcome::default());
    let built = Trial::new(manifest.as_deref(), &source).and_then(|mut trial| {
        outcome.needs_runtime = trial.needs_runtime;
        outcome.fell_back = trial.fall_back_to(FALLBACK_ARCH, &dir, &env);
        trial.build(&env)
    });
    outcome.failure = built.err().map(|error| Check::explain(&error));
    let path = out_dir.join(OUTCOME_FILE);
    std::fs::write(&path, serde_json::to_vec(&outcome)?)
        .with_context(|| format!("cannot write {path}"))?;
    Ok(ExitCode::SUCCESS)
}
