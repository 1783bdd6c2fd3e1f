//! Turns a failure among the steps of the device crates into an error with its cure.

use crate::base::error::{Error, Result};
use crate::config::device_crates::{CRATE_TYPE_CURE, DeviceCrates};
use crate::exec::Report;
use crate::graph::action::Failure;
use crate::graph::{Graph, Step};

/// What rustc, cargo or clang says, and the cure.
const CURES: [(&str, &str); 9] = [
    (
        "can't find crate for `std`",
        "the GPU has only `core`: mark the crate `#![no_std]`, and depend on it and on others with \
         `default-features = false`",
    ),
    (
        "can't find crate for `std`",
        "give the host its features under \
         [target.'cfg(not(target_arch = \"amdgpu\"))'.dependencies]",
    ),
    (
        "can't find crate for `alloc`",
        "the GPU has no `alloc`: put the code that uses it behind \
         `#[cfg(not(target_arch = \"amdgpu\"))]`",
    ),
    (
        "duplicate lang item",
        "remove the `#[panic_handler]`: on the GPU a panic traps",
    ),
    (
        "Producer: 'LLVM",
        "this clang cannot read what rustc wrote: use a newer ROCm, or an older Rust",
    ),
    ("lto can only be run for", CRATE_TYPE_CURE),
    ("using offline mode", FETCH),
    ("failed to download", FETCH),
    ("failed to get `", FETCH),
];
const FETCH: &str = "run `cargo fetch` for the device crate while the network is there";

/// Fails with the first step that did. rustc's warnings are left to the host's build.
pub fn conclude(
    crates: &DeviceCrates,
    graph: &Graph,
    reports: &[Report],
    warnings: &mut Vec<String>,
) -> Result<()> {
    for warning in reports.iter().flat_map(|report| &report.warnings) {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    for (step, report) in graph.steps.iter().zip(reports) {
        let failure = match &report.failure {
            None => continue,
            Some(Failure::Error(error)) => return Err(error.clone()),
            Some(failure) => failure,
        };
        let Step {
            role,
            subject,
            pass,
            ..
        } = step;
        let message = format!("could not {role} {subject} for {pass} ({failure})");
        let mut error = Error::new(message).at(&crates.crates[0].origin);
        for (_, cure) in CURES.iter().filter(|it| report.log.contains(it.0)) {
            error = error.help(*cure);
        }
        return Err(error.after(&graph.roots.local_message(&report.log)));
    }
    Ok(())
}
