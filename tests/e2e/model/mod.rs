//! After any sequence of changes, cargo builds what clang's driver builds from the same files, and
//! fails when it fails.
//!
//! | variable | sets |
//! | --- | --- |
//! | `HIP_MODEL_STEPS` | the length of the sequence |
//! | `HIP_MODEL_SEED` | its random seed |
//! | `HIP_MODEL_ONLY` | the only ingredients to use, between commas; they are then always in use |
//! | `HIP_MODEL_SKIP` | ingredients to leave out |

mod checkout;
mod driver;
mod ingredients;
mod symbols;
mod tree;
mod walk;
mod world;

use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use hip_tests::*;

use checkout::{Checkout, Machine};
use driver::Expected;
use tree::Time;
use walk::Walk;
use world::World;

const DEFAULT_STEPS: u64 = 30;
/// About as long as a build takes.
const LONGEST_DELAY_MILLIS: u64 = 400;

struct Model {
    rng: Rng,
    walk: Walk,
    machine: Machine,
    /// They share the machine, with its cache. The first is the one in use.
    checkouts: [Checkout; 2],
    log: Vec<String>,
}

impl Model {
    fn new(hip: Hip, seed: u64) -> Self {
        let machine = Machine::new();
        let mut rng = Rng::with_seed(seed);
        Self {
            walk: Walk::new(
                rng.fork(),
                &names("HIP_MODEL_ONLY"),
                &names("HIP_MODEL_SKIP"),
            ),
            rng,
            checkouts: ["one", "two"].map(|name| Checkout::new(hip, name, &machine)),
            machine,
            log: Vec::new(),
        }
    }

    /// Takes the next step of the walk, and puts its files on the disk.
    fn change(&mut self, time: Time, story: &mut Vec<String>) -> World {
        story.push(self.walk.advance());
        let world = self.walk.world(&self.machine.dir);
        if self.machine.update(&world, time).is_hidden_from_cargo {
            for checkout in &mut self.checkouts {
                checkout.needs_cargo_hip = true;
            }
        }
        self.checkouts[0].update(&world, time);
        world
    }

    fn change_during_a_build(&mut self, story: &mut Vec<String>) -> World {
        let delay = self.rng.u64(..LONGEST_DELAY_MILLIS);
        story.push(format!("{delay} ms into a build"));
        let mut cargo = self.checkouts[0].project.cargo_command("build");
        let mut cargo = cargo.stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay));
        let world = self.change(Time::Now, story);
        cargo.wait().unwrap();
        world
    }

    /// Changes something, builds, and compares. Returns whether the build succeeded.
    fn step(&mut self, number: u64) -> Result<bool, String> {
        let mut story = Vec::new();
        if self.rng.u8(..12) == 0 {
            self.checkouts.swap(0, 1);
            story.push(format!("in checkout {}", self.checkouts[0].name));
        }
        let mut time = Time::Now;
        if self.rng.u8(..10) == 0 {
            time = Time::LongAgo;
            story.push("with old times".into());
        }
        let mut world = self.change(time, &mut story);
        // ccache is told to trust files that are new, so it would miss such a save.
        if self.rng.u8(..15) == 0 && !world.uses_ccache {
            world = self.change_during_a_build(&mut story);
        }

        let checkout = &mut self.checkouts[0];
        let is_plain = self.rng.u8(..5) > 0 && !std::mem::take(&mut checkout.needs_cargo_hip);
        let line = if is_plain { "build" } else { "hip build" };
        let run = checkout.project.cargo(line);
        let expected = driver::build(&world, &checkout.project);
        let ending = if run.status.success() { "" } else { ", fails" };
        let story = story.join(", ");
        self.log
            .push(format!("{number}: {story}; `cargo {line}`{ending}"));

        compare(&run, &checkout.project, &expected).map_err(|difference| {
            let (state, commands) = (self.walk.describe(), expected.commands.join("\n"));
            format!("{difference}\n\nwith {state}\n\nthe driver's commands:\n{commands}")
        })?;
        self.walk.note_outcome(expected.errors.is_empty());
        Ok(run.status.success())
    }
}

fn compare(run: &Run, project: &Project, expected: &Expected) -> Result<(), String> {
    let (messages, errors) = (&run.stderr, &expected.errors);
    match (run.status.success(), &expected.symbols) {
        _ if messages.contains("panicked") => Err(format!("the build panicked:\n{messages}")),
        (false, None) => Ok(()),
        (false, Some(_)) => Err(format!("only cargo's build fails:\n{messages}")),
        (true, None) => Err(format!("cargo's build succeeds, and must fail:\n{errors}")),
        (true, Some(theirs)) => symbols::Symbols::read(&project.program()).compare(theirs),
    }
}

fn names(variable: &str) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    list.split_terminator(',').map(str::to_owned).collect()
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

on!(random_changes_give_what_clangs_driver_gives: hip7);
fn random_changes_give_what_clangs_driver_gives(hip: Hip) {
    let seed = number("HIP_MODEL_SEED", 1);
    let steps = number("HIP_MODEL_STEPS", DEFAULT_STEPS);
    let mut model = Model::new(hip, seed);
    let mut successes = 0;
    for number in 0..steps {
        match model.step(number) {
            Ok(has_succeeded) => successes += u64::from(has_succeeded),
            Err(difference) => {
                let log = model.log.join("\n");
                panic!("{log}\n\nseed {seed}, step {number}: {difference}");
            }
        }
    }
    println!("{}", model.log.join("\n"));
    println!("{successes} of {steps} builds succeeded, and the rest failed as the driver did");
    assert!(successes * 2 > steps, "too few builds were compared");
}
