//! After any sequence of changes, cargo builds what clang's driver builds from the same files, and
//! fails when it fails. docs/architecture.md lists the variables that steer this test.

mod checkout;
mod driver;
mod events;
mod ingredients;
mod runner;
mod selection;
mod symbols;
mod tree;
mod walk;
mod world;

use hip_tests::*;

use runner::Runner;
use selection::Selection;

const DEFAULT_STEPS: u64 = 40;
/// In fewer steps than this, most builds can fail by chance.
const STEPS_FOR_AN_AVERAGE: u64 = 30;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

on!(random_changes_give_what_clangs_driver_gives: hip7);
fn random_changes_give_what_clangs_driver_gives(hip: Hip) {
    let seed = number("HIP_MODEL_SEED", 1);
    let steps = number("HIP_MODEL_STEPS", DEFAULT_STEPS);
    let mut runner = Runner::new(hip, seed, Selection::from_environment());
    let mut successes = 0;
    for number in 0..steps {
        let step = runner.step();
        println!("{number}: {}", step.story);
        if let Some(mismatch) = step.mismatch {
            // Its folders stay, to be looked into.
            std::mem::forget(runner);
            panic!("seed {seed}, step {number}: {mismatch}");
        }
        successes += u64::from(step.has_built);
    }
    println!("{successes} of {steps} builds succeeded, and the rest failed as the driver did");
    assert!(
        steps < STEPS_FOR_AN_AVERAGE || successes * 2 > steps,
        "too few programs were compared"
    );
}
