//! Prints the tables of docs/caching.md.
//!
//! Arguments narrow it to the workloads named, such as "RDC", or to "weight".
//! "whole ggml" takes over half an hour, and runs only if it is named.
//! `--cmake-only` leaves out the other peers.

mod measure;
mod table;
mod timing;
mod tool;
mod weight;
mod whole_ggml;
mod workload;

use std::process::ExitCode;

const CMAKE_ONLY: &str = "--cmake-only";
const WEIGHT: &str = "weight";

fn main() -> ExitCode {
    let mut wanted: Vec<String> = std::env::args().skip(1).collect();
    let cmake_only = wanted.iter().any(|word| word == CMAKE_ONLY);
    wanted.retain(|word| word != CMAKE_ONLY);

    let mut names = workload::ALL.map(|workload| workload.name).to_vec();
    names.extend([WEIGHT, whole_ggml::NAME]);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("error: no workload is named `{unknown}`");
        eprintln!("help: give {CMAKE_ONLY}, or any of {names:?}");
        return ExitCode::FAILURE;
    }
    let is_named = |name: &str| wanted.iter().any(|word| word == name);

    table::print_head();
    let mut notes = Vec::new();
    for workload in workload::ALL {
        if wanted.is_empty() || is_named(workload.name) {
            notes.extend(measure::workload(workload, cmake_only));
        }
    }
    if is_named(whole_ggml::NAME) {
        notes.push(whole_ggml::measure());
    }
    // Its peer is cc.
    if is_named(WEIGHT) || (wanted.is_empty() && !cmake_only) {
        notes.push(weight::measure());
    }
    println!();
    for note in notes {
        println!("- {note}");
    }
    ExitCode::SUCCESS
}
