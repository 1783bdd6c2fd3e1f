//! Decides whether one command may start from a precompiled header.
//!
//! The header was compiled on its own. In a source it may be reached from inside other headers, whose guards are then
//! already defined, and which it cannot enter again. It must not be able to tell the difference.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::{fsutil, search};
use crate::graph::StepId;
use crate::graph::action::{Helper, Job};
use crate::protocol::step::Obstacle;

/// A precompiled header that a command could start from.
#[derive(Clone, Debug)]
pub struct LayerUse {
    pub step: StepId,
    /// How many sources start with it.
    pub users: usize,
    pub enclosing: Vec<Enclosing>,
    /// The same headers in a device pass, whose refusal counts for this layer too. Only a device pass shows whether
    /// host code uses a device variable, and the answer is the same for every pass.
    pub twin: Option<StepId>,
}

/// A project header that is open around some of a layer's headers in only one of the two, the layer and its user.
#[derive(Clone, Debug)]
pub struct Enclosing {
    /// With links resolved.
    pub path: Utf8PathBuf,
    pub label: String,
    pub guard: Option<String>,
    /// The layer holds this header too, but enters it at another point.
    pub is_in_layer: bool,
}

#[derive(Default)]
pub struct Choice<'a> {
    pub layer: Option<&'a LayerUse>,
    pub arguments: Vec<String>,
    /// The warnings in the layer's headers, which the command will not print again.
    pub log: String,
    /// Why a better layer is not used.
    pub obstacle: Option<Obstacle>,
}

/// `layers` has the best first.
pub fn choose<'a>(job: &dyn Job, layers: &'a [LayerUse], command: &[String]) -> Choice<'a> {
    let mut choice = Choice::default();
    let mut obstacles = Vec::new();
    for layer in layers {
        let Some(helper) = job.helper(layer.step) else {
            continue;
        };
        let Some(twin) = job.helper(layer.twin.unwrap_or(layer.step)) else {
            continue;
        };
        let refusal = twin.refusal.clone().or_else(|| helper.refusal.clone());
        if let Some(obstacle) = refusal.or_else(|| layer.conflict(helper, command)) {
            obstacles.push((layer.users, obstacle));
            continue;
        }
        choice.layer = Some(layer);
        choice.arguments = helper.arguments.clone();
        choice.log = helper.log.clone();
        break;
    }
    // The advice should be about a header that many sources share.
    let most = obstacles.iter().map(|(users, _)| *users).max().unwrap_or(0);
    choice.obstacle = obstacles
        .into_iter()
        .find(|(users, _)| users * 2 >= most)
        .map(|(_, obstacle)| obstacle);
    choice
}

impl LayerUse {
    pub fn new(step: StepId, enclosing: Vec<Enclosing>) -> Self {
        Self {
            step,
            users: 0,
            enclosing,
            twin: None,
        }
    }

    fn conflict(&self, helper: &Helper, command: &[String]) -> Option<Obstacle> {
        for outer in &self.enclosing {
            let is_defined = |guard: &String| {
                command
                    .iter()
                    .any(|word| search::has_word(word.trim_start_matches("-D").as_bytes(), guard))
            };
            if outer.guard.as_ref().is_some_and(is_defined) {
                return Some(Obstacle::new(
                    &outer.label,
                    "a flag names its include guard",
                    "rename the guard",
                ));
            }
        }
        let needs_text = self.enclosing.iter().any(|outer| outer.guard.is_some());
        for path in &helper.files_read {
            let text = if needs_text {
                std::fs::read(path).unwrap_or_default()
            } else {
                Vec::new()
            };
            if let Some(obstacle) = self
                .enclosing
                .iter()
                .find_map(|outer| outer.conflict(path, &text))
            {
                return Some(obstacle);
            }
        }
        None
    }

    /// Whether the compiler read the headers that the opening was followed through.
    pub fn is_confirmed_by(&self, listed: &[String], dir: &Utf8Path) -> bool {
        self.enclosing
            .iter()
            .all(|outer| listed.iter().any(|name| outer.is(name, dir)))
    }
}

impl Enclosing {
    fn file_name(&self) -> &str {
        self.label.rsplit('/').next().unwrap_or_default()
    }

    fn is(&self, name: &str, dir: &Utf8Path) -> bool {
        let real_name = self.path.file_name().unwrap_or_default();
        (name.ends_with(self.file_name()) || name.ends_with(real_name))
            && fsutil::canonical(&dir.join(name)) == self.path
    }

    /// `path` is a file that the layer read.
    fn conflict(&self, path: &Utf8Path, text: &[u8]) -> Option<Obstacle> {
        let label = &self.label;
        if self.is(path.as_str(), "/".as_ref()) {
            let reason = "it is included again by a header that it starts with";
            let cure = "start the source with the shared header, or remove the cycle";
            return (!self.is_in_layer).then(|| Obstacle::new(label, reason, cure));
        }
        let guard = self
            .guard
            .as_ref()
            .filter(|guard| search::has_word(text, guard))?;
        let line = search::line_number(text, search::positions(text, guard)[0]);
        Some(Obstacle::new(
            format!("{path}:{line}"),
            format!("it mentions `{guard}`, which {label} defines before its includes"),
            format!("use `#pragma once` in {label}, or move `{guard}` to `defines`"),
        ))
    }
}
