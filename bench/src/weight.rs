//! Measures what a build dependency costs its users to compile.

use std::fs;
use std::path::Path;
use std::process::Command;

use hip_tests::Runs;

use crate::timing::{ROUNDS, medians};
use crate::tool::{on_hip_build, write_package};

/// The CPU seconds of the children that have ended.
fn children_cpu() -> f64 {
    const FIELDS_BEFORE_CUTIME: usize = 13;
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    let user_and_system = fields.skip(FIELDS_BEFORE_CUTIME).take(2);
    user_and_system
        .map(|ticks| ticks.parse::<f64>().unwrap() / TICKS_PER_SECOND)
        .sum()
}

fn cpu_to_compile(dir: &Path) -> f64 {
    let _ = fs::remove_dir_all(dir.join("target"));
    let before = children_cpu();
    let mut cargo = Command::new(env!("CARGO"));
    // As cargo compiles a crate from a registry.
    cargo.env("CARGO_INCREMENTAL", "0");
    cargo
        .args(["build", "--offline", "--target-dir=target"])
        .current_dir(dir)
        .ok();
    children_cpu() - before
}

/// Returns the line for after the table.
pub fn measure() -> String {
    let mut dirs = [&on_hip_build(), "cc = \"1\""].map(|dependency| {
        let dir = tempfile::tempdir().unwrap();
        write_package(dir.path(), dependency, "fn main() {}", "fn main() {}", "");
        dir
    });
    let times = medians(&mut dirs, ROUNDS, |dir| cpu_to_compile(dir.path()));
    format!(
        "Compiling hip-build and its dependencies takes {:.1} s of CPU, \
         {:.1} times that of cc alone.",
        times[0],
        times[0] / times[1]
    )
}
