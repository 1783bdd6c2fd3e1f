//! The random sequence of changes.
//!
//! It goes in rounds, each with a few ingredients. With all of them at once, one that has every
//! step run again would hide the others' faults.

use std::path::Path;

use fastrand::Rng;

use super::ingredients::{ALL, ALWAYS, Ingredient};
use super::world::World;

const STEPS_IN_A_ROUND: u32 = 12;
const MOST_FAILURES_IN_A_ROW: u32 = 3;

#[derive(Clone)]
struct InUse {
    ingredient: &'static Ingredient,
    positions: Vec<u32>,
}

pub struct Walk {
    rng: Rng,
    /// Each with its chance to be in a round, in percent.
    allowed: Vec<(&'static Ingredient, u32)>,
    state: Vec<InUse>,
    last_sound_state: Vec<InUse>,
    failures: u32,
    steps_left: u32,
}

impl Walk {
    pub fn new(rng: Rng, only: &[String], skip: &[String]) -> Self {
        let known: Vec<&str> = ALL.iter().map(|ingredient| ingredient.name).collect();
        for name in only.iter().chain(skip) {
            assert!(known.contains(&&**name), "`{name}` is not one of {known:?}");
        }
        let mut allowed = Vec::new();
        for ingredient in ALL {
            let is_in = |list: &[String]| list.iter().any(|name| name == ingredient.name);
            if is_in(only) || ingredient.chance == ALWAYS {
                allowed.push((ingredient, ALWAYS));
            } else if only.is_empty() && !is_in(skip) {
                allowed.push((ingredient, ingredient.chance));
            }
        }
        Self {
            rng,
            allowed,
            state: Vec::new(),
            last_sound_state: Vec::new(),
            failures: 0,
            steps_left: 0,
        }
    }

    /// Makes one change, and says what it was.
    pub fn advance(&mut self) -> String {
        if self.steps_left == 0 {
            return self.start_round();
        }
        self.steps_left -= 1;
        if self.failures >= MOST_FAILURES_IN_A_ROW || (self.failures > 0 && self.rng.bool()) {
            self.state = self.last_sound_state.clone();
            return "undo what broke the build".into();
        }
        let mut dials = Vec::new();
        for (index, in_use) in self.state.iter().enumerate() {
            dials.extend((0..in_use.positions.len()).map(|dial| (index, dial)));
        }
        let (index, dial) = self.rng.choice(dials).unwrap();
        let in_use = &mut self.state[index];
        let (name, count) = in_use.ingredient.dials[dial];
        let old = in_use.positions[dial];
        let new = (old + self.rng.u32(1..count)) % count;
        in_use.positions[dial] = new;
        format!("{}: {name} {old} -> {new}", in_use.ingredient.name)
    }

    fn start_round(&mut self) -> String {
        self.state.clear();
        for &(ingredient, chance) in &self.allowed {
            if self.rng.u32(..ALWAYS) < chance {
                self.state.push(InUse {
                    ingredient,
                    positions: vec![0; ingredient.dials.len()],
                });
            }
        }
        self.last_sound_state = self.state.clone();
        self.failures = 0;
        self.steps_left = STEPS_IN_A_ROUND - 1;
        let names: Vec<&str> = self.state.iter().map(|it| it.ingredient.name).collect();
        format!("start afresh with {}", names.join(" "))
    }

    /// `is_sound` tells whether every unit could be built.
    pub fn note_outcome(&mut self, is_sound: bool) {
        if is_sound {
            self.last_sound_state = self.state.clone();
            self.failures = 0;
        } else {
            let is_new = self.steps_left == STEPS_IN_A_ROUND - 1;
            assert!(!is_new, "a round must start sound: {}", self.describe());
            self.failures += 1;
        }
    }

    pub fn world(&self, machine_dir: &Path) -> World {
        let mut world = World::new(machine_dir);
        for in_use in &self.state {
            (in_use.ingredient.add)(&mut world, &in_use.positions);
        }
        world.write_sources();
        world
    }

    pub fn describe(&self) -> String {
        let describe = |it: &InUse| format!("{} {:?}", it.ingredient.name, it.positions);
        let parts: Vec<String> = self.state.iter().map(describe).collect();
        parts.join(", ")
    }
}
