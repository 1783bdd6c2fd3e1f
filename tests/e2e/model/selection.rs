//! Which ingredients and events a run may use. Leaving some out narrows a failure down.

use super::events;
use super::ingredients::ALL;

pub struct Selection {
    only: Vec<String>,
    skip: Vec<String>,
}

impl Selection {
    pub fn from_environment() -> Self {
        let ingredients: Vec<&str> = ALL.iter().map(|ingredient| ingredient.name).collect();
        let events = events::ALL.map(|event| event.name);
        Self {
            only: names("HIP_MODEL_ONLY", &ingredients),
            skip: names("HIP_MODEL_SKIP", &[&ingredients[..], &events].concat()),
        }
    }

    /// It is then in every round.
    pub fn requires(&self, ingredient: &str) -> bool {
        self.only.iter().any(|name| name == ingredient)
    }

    pub fn allows(&self, ingredient: &str) -> bool {
        self.only.is_empty() && !self.skips(ingredient)
    }

    pub fn skips(&self, ingredient_or_event: &str) -> bool {
        self.skip.iter().any(|name| name == ingredient_or_event)
    }
}

fn names(variable: &str, known: &[&str]) -> Vec<String> {
    let list = std::env::var(variable).unwrap_or_default();
    let names: Vec<String> = list.split_terminator(',').map(str::to_owned).collect();
    for name in &names {
        assert!(
            known.contains(&name.as_str()),
            "{variable} has `{name}`, which is not one of {}",
            known.join(", ")
        );
    }
    names
}
