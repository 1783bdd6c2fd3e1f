//! The random sequence of changes.
//!
//! It goes in rounds, each with a few ingredients. With all of them at once, one that has every
//! step run again would hide the others' faults.

use std::path::Path;

use fastrand::Rng;

use super::ingredients::{ALL, ALWAYS, Ingredient, SLOW_INGREDIENT};
use super::selection::Selection;
use super::world::World;

const DEALT_IN_A_ROUND: usize = 4;
const TURNS_IN_A_SLOW_ROUND: usize = 4;
const MOST_FAILURES_IN_A_ROW: u32 = 3;

#[derive(Clone)]
struct InUse {
    ingredient: &'static Ingredient,
    positions: Vec<u32>,
}

/// A dial of an ingredient that is in use, by their indexes.
#[derive(Clone, Copy)]
struct Turn {
    ingredient: usize,
    dial: usize,
}

pub struct Walk {
    rng: Rng,
    /// Each with its chance to be in a round that it was not dealt to, in percent.
    allowed: Vec<(&'static Ingredient, u32)>,
    /// Those still to be dealt. A deck reaches them all in fewer steps than dice would.
    deck: Vec<&'static str>,
    turns_left: Vec<Turn>,
    state: Vec<InUse>,
    last_sound_state: Vec<InUse>,
    failures: u32,
}

impl Walk {
    pub fn new(rng: Rng, selection: &Selection) -> Self {
        let mut allowed = Vec::new();
        for ingredient in ALL {
            if ingredient.chance == ALWAYS || selection.requires(ingredient.name) {
                allowed.push((ingredient, ALWAYS));
            } else if selection.allows(ingredient.name) {
                allowed.push((ingredient, ingredient.chance));
            }
        }
        Self {
            rng,
            allowed,
            deck: Vec::new(),
            turns_left: Vec::new(),
            state: Vec::new(),
            last_sound_state: Vec::new(),
            failures: 0,
        }
    }

    /// Makes one change, and says what it was.
    pub fn advance(&mut self) -> String {
        let gives_up = self.failures >= MOST_FAILURES_IN_A_ROW || self.turns_left.is_empty();
        if self.failures > 0 && (gives_up || self.rng.u8(..3) > 0) {
            self.state = self.last_sound_state.clone();
            self.failures = 0;
            return "undo what broke the build".into();
        }
        let Some(turn) = self.turns_left.pop() else {
            return self.start_round();
        };
        let in_use = &mut self.state[turn.ingredient];
        let (name, count) = in_use.ingredient.dials[turn.dial];
        let old = in_use.positions[turn.dial];
        let new = (old + self.rng.u32(1..count)) % count;
        in_use.positions[turn.dial] = new;
        format!("{}: {name} {old} -> {new}", in_use.ingredient.name)
    }

    fn start_round(&mut self) -> String {
        let dealt = self.deal();
        self.state.clear();
        for &(ingredient, chance) in &self.allowed {
            if dealt.contains(&ingredient.name) || self.rng.u32(..ALWAYS) < chance {
                self.state.push(InUse {
                    ingredient,
                    positions: vec![0; ingredient.dials.len()],
                });
            }
        }
        self.last_sound_state = self.state.clone();
        let names: Vec<&str> = self.state.iter().map(|it| it.ingredient.name).collect();
        self.turns_left = self.choose_turns();
        if names.contains(&SLOW_INGREDIENT) {
            self.turns_left.truncate(TURNS_IN_A_SLOW_ROUND);
        }
        format!("start afresh with {}", names.join(" "))
    }

    fn deal(&mut self) -> Vec<&'static str> {
        if self.deck.is_empty() {
            let cards = self.allowed.iter().filter(|(_, chance)| *chance != ALWAYS);
            self.deck = cards.map(|(ingredient, _)| ingredient.name).collect();
            self.rng.shuffle(&mut self.deck);
        }
        let kept = self.deck.len().saturating_sub(DEALT_IN_A_ROUND);
        self.deck.split_off(kept)
    }

    /// Every dial turns once, and some turn again.
    fn choose_turns(&mut self) -> Vec<Turn> {
        let mut turns = Vec::new();
        for (ingredient, in_use) in self.state.iter().enumerate() {
            for dial in 0..in_use.positions.len() {
                let count = self.rng.choice([1, 1, 2, 3]).unwrap();
                turns.extend(vec![Turn { ingredient, dial }; count]);
            }
        }
        self.rng.shuffle(&mut turns);
        turns
    }

    /// `is_sound` tells whether every unit could be built.
    pub fn note_outcome(&mut self, is_sound: bool) {
        if is_sound {
            self.last_sound_state = self.state.clone();
            self.failures = 0;
        } else {
            self.failures += 1;
        }
    }

    /// No dial has left position 0, so the build must succeed.
    pub fn is_at_rest(&self) -> bool {
        let mut positions = self.state.iter().flat_map(|in_use| &in_use.positions);
        positions.all(|position| *position == 0)
    }

    pub fn world(&self, machine_dir: &Path) -> World {
        let mut world = World::new(machine_dir);
        for in_use in &self.state {
            (in_use.ingredient.add)(&mut world, &in_use.positions);
        }
        world.write_sources();
        world
    }

    /// Equal descriptions stand for equal worlds.
    pub fn describe(&self) -> String {
        let describe = |it: &InUse| format!("{} {:?}", it.ingredient.name, it.positions);
        let parts: Vec<String> = self.state.iter().map(describe).collect();
        parts.join(", ")
    }
}
