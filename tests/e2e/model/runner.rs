//! One step: a change, a build, and the comparison with clang's driver.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use hip_tests::*;

use super::checkout::{Checkout, Machine};
use super::driver::{self, Expected};
use super::events::{self, Event};
use super::selection::Selection;
use super::symbols::Symbols;
use super::tree::Time;
use super::walk::Walk;
use super::world::World;

/// About as long as a compile takes.
const LONGEST_DELAY_MILLIS: u64 = 60;

pub struct Runner {
    rng: Rng,
    selection: Selection,
    walk: Walk,
    machine: Machine,
    /// They share the machine, with its cache. The first is the one in use.
    checkouts: [Checkout; 2],
    /// By the description of a world.
    drivers_answers: HashMap<String, Expected>,
    /// What has happened in this step.
    story: Vec<String>,
}

pub struct Step {
    pub story: String,
    pub has_built: bool,
    pub mismatch: Option<String>,
}

impl Runner {
    pub fn new(hip: Hip, seed: u64, selection: Selection) -> Self {
        let machine = Machine::new();
        let mut rng = Rng::with_seed(seed);
        Self {
            walk: Walk::new(rng.fork(), &selection),
            rng,
            selection,
            checkouts: ["one", "two"].map(|name| Checkout::new(hip, name, &machine)),
            machine,
            drivers_answers: HashMap::new(),
            story: Vec::new(),
        }
    }

    pub fn step(&mut self) -> Step {
        let world = self.change_with_events();
        let chose_cargo_hip = self.happens(events::CARGO_HIP);
        let checkout = &mut self.checkouts[0];
        let needs_cargo_hip = std::mem::take(&mut checkout.needs_cargo_hip);
        let line = if chose_cargo_hip || needs_cargo_hip {
            "hip build"
        } else {
            "build"
        };
        let project = &checkout.project;
        let state = self.walk.describe();
        let answer = self.drivers_answers.entry(state.clone());
        let (run, expected) = std::thread::scope(|scope| {
            let cargo = scope.spawn(|| project.cargo(line));
            let expected = answer.or_insert_with(|| driver::build(&world, project));
            (cargo.join().unwrap(), expected)
        });
        let errors = &expected.errors;
        assert!(
            errors.is_empty() || !self.walk.is_at_rest(),
            "the test's own fault: the driver cannot build {state}:\n{errors}"
        );
        self.walk.note_outcome(errors.is_empty());

        let has_built = run.status.success();
        let ending = if has_built { "" } else { " fails" };
        self.story.push(format!("`cargo {line}`{ending}"));
        let mismatch = compare(&run, project, expected).err().map(|difference| {
            let (dir, commands) = (project.app.dir.display(), expected.commands.join("\n"));
            let machine_dir = self.machine.dir.display();
            format!(
                "{difference}\n\nwith {state}\n\nthe driver's commands:\n{commands}\n\n\
                 kept: the package in {dir}, and the cache in {machine_dir}"
            )
        });
        Step {
            story: std::mem::take(&mut self.story).join("; "),
            has_built,
            mismatch,
        }
    }

    /// It draws a number even for an event that is skipped, so that the other events stay put.
    fn happens(&mut self, event: Event) -> bool {
        self.rng.u8(..event.period) == 0 && !self.selection.skips(event.name)
    }

    fn change_with_events(&mut self) -> World {
        if self.happens(events::OTHER_CHECKOUT) {
            self.checkouts.swap(0, 1);
            let name = self.checkouts[0].name;
            self.story.push(format!("go to checkout {name}"));
        }
        let mut time = Time::Now;
        if self.happens(events::OLD_TIMES) {
            time = Time::LongAgo;
            self.story.push("with old times".into());
        }
        let world = self.change(time);
        if self.happens(events::CLEAN) {
            self.checkouts[0].project.cargo("clean -p app").ok();
            self.story.push("`cargo clean -p app`".into());
        }
        let delay = self.rng.u64(..LONGEST_DELAY_MILLIS);
        // ccache is told to trust files that are new, so it would miss such a save.
        if self.happens(events::SAVE_DURING_BUILD) && !world.uses_ccache {
            return self.change_during_a_build(delay);
        }
        world
    }

    /// Takes the next step of the walk, and puts its files on the disk.
    fn change(&mut self, time: Time) -> World {
        self.story.push(self.walk.advance());
        let world = self.walk.world(&self.machine.dir);
        if self.machine.update(&world, time).is_hidden_from_cargo {
            for checkout in &mut self.checkouts {
                checkout.needs_cargo_hip = true;
            }
        }
        self.checkouts[0].update(&world, time);
        world
    }

    fn change_during_a_build(&mut self, delay_millis: u64) -> World {
        let project = &self.checkouts[0].project;
        let mut cargo = project.cargo_command("build");
        let mut cargo = cargo.stderr(Stdio::null()).spawn().unwrap();
        let compiles = format!("clang.*{}.*/steps/", project.root.display());
        wait_until("a compiler starts", || {
            let search = project.command("pgrep").args(["-f", &compiles]).run();
            search.status.success() || cargo.try_wait().unwrap().is_some()
        });
        std::thread::sleep(Duration::from_millis(delay_millis));
        self.story.push("while that is being built".into());
        let world = self.change(Time::Now);
        cargo.wait().unwrap();
        world
    }
}

fn compare(run: &Run, project: &Project, expected: &Expected) -> Result<(), String> {
    let (messages, errors) = (&run.stderr, &expected.errors);
    match (run.status.success(), &expected.symbols) {
        _ if messages.contains("panicked") => Err(format!("the build panicked:\n{messages}")),
        (false, None) => Ok(()),
        (false, Some(_)) => Err(format!("only cargo's build fails:\n{messages}")),
        (true, None) => Err(format!("cargo's build succeeds, and must fail:\n{errors}")),
        (true, Some(theirs)) => Symbols::read(&project.program()).compare(theirs),
    }
}
