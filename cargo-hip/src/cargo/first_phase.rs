//! The command that builds what a verb such as `run` needs, and starts nothing.

use std::ffi::OsString;

use super::arguments::{Invocation, take_option};
use super::workspace::Workspace;

pub enum Phases {
    /// The command starts no program.
    One,
    /// After this command, cargo finds everything fresh.
    Two(Invocation),
    /// Cargo will refuse before it builds, or only describe the build.
    NothingToBuild,
}

pub fn of(invocation: &Invocation, workspace: Option<&Workspace>) -> Phases {
    let has = |option: &str| invocation.arguments.iter().any(|word| word == option);
    let mut first = invocation.clone();
    if has("--unit-graph") {
        return Phases::NothingToBuild;
    } else if invocation.has_verb("run") {
        return of_run(first, workspace);
    } else if invocation.has_verb("test") || invocation.has_verb("bench") {
        // Unless it prints JSON, `--no-run` lists the programs, which it does not for us.
        if has("--no-run") && invocation.options().wants_json() {
            return Phases::One;
        }
        if !has("--no-run") && !has("--doc") {
            first.arguments.push("--no-run".into());
        }
    } else if has("--open") {
        first.arguments.retain(|word| word != "--open");
    } else {
        return Phases::One;
    }
    Phases::Two(first)
}

/// `--doc` rules out `--no-run`. With this flag, rustdoc runs no test all the same.
pub fn variables(first: &Invocation) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    if first.arguments.iter().any(|word| word == "--doc") {
        variables.push(("CARGO_ENCODED_RUSTDOCFLAGS".into(), "--version".into()));
    }
    // What cargo remembers of rustc is for one wrapper, and the second phase needs it.
    variables.push(("CARGO_CACHE_RUSTC_INFO".into(), "0".into()));
    variables
}

/// `cargo run` builds what `cargo build` does, unless there is a `default-run`.
fn of_run(mut first: Invocation, workspace: Option<&Workspace>) -> Phases {
    let Some(workspace) = workspace else {
        return Phases::NothingToBuild;
    };
    let packages = workspace.chosen_members(&first.options());
    let targets = packages.iter().flat_map(|package| &package.targets);
    let mut named = first.arguments.clone();
    let mut bins = take_option(&mut named, "--bin");
    let examples = take_option(&mut named, "--example");
    let defaults: Vec<_> = packages.iter().flat_map(|it| &it.default_run).collect();
    if let ([default], [], []) = (&defaults[..], &bins[..], &examples[..]) {
        first.arguments.push(format!("--bin={default}").into());
        bins.push(default.into());
    }
    let is_unnamed = bins.is_empty() && examples.is_empty();
    let chosen: Vec<_> = targets
        .filter(|target| {
            let is_among = |names: &[OsString]| names.iter().any(|it| *it == *target.name);
            (target.is_bin() && (is_unnamed || is_among(&bins)))
                || (target.is_example() && is_among(&examples))
        })
        .collect();
    let [program] = chosen[..] else {
        return Phases::NothingToBuild;
    };
    // Unnamed, `build` would leave out a program whose features are off, where `run` fails.
    if is_unnamed && !program.required_features.is_empty() {
        first
            .arguments
            .push(format!("--bin={}", program.name).into());
    }
    first.verb = Some("build".into());
    first.passed_on.clear();
    Phases::Two(first)
}
