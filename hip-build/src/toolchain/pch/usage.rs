//! Decides whether one command may start from a precompiled header.
//!
//! The header was compiled on its own. In a source it may be reached from inside other headers,
//! whose guards are then already defined, and which it cannot enter again. It is used only if that
//! can make no difference to it.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::{fsutil, search};
use crate::graph::StepId;
use crate::graph::action::{Built, Job, Prerequisite};
use crate::graph::command::Arg;
use crate::protocol::step::Obstacle;
use crate::toolchain::log;

/// A precompiled header that a command could start from.
#[derive(Clone, Debug)]
pub struct LayerUse {
    pub step: StepId,
    /// The last of its headers, for messages.
    pub label: String,
    /// What a command adds to start from it.
    pub args: Vec<Arg>,
    /// How many sources start with it.
    pub users: usize,
    pub enclosing: Vec<Enclosing>,
    /// The same headers in a device pass. If that layer is refused, so is this one. Only a device
    /// pass shows whether host code uses a device variable, and the answer holds for every pass.
    pub checked_by: Option<StepId>,
}

/// A project header that is open around some of a layer's headers, either in the layer or in its
/// user, but not in both.
#[derive(Clone, Debug)]
pub struct Enclosing {
    /// With links resolved.
    pub path: Utf8PathBuf,
    pub label: String,
    pub guard: Option<String>,
    pub a_flag_names_the_guard: bool,
    /// The layer holds this header too, but enters it at another point.
    pub is_in_layer: bool,
}

#[derive(Default)]
pub struct Choice<'a> {
    pub layer: Option<&'a LayerUse>,
    /// The warnings in the layer's headers, which the command will not print again.
    pub log: String,
    /// Why a better layer is not used.
    pub obstacle: Option<Obstacle>,
}

impl Choice<'_> {
    pub fn args(&self) -> &[Arg] {
        self.layer.map_or(&[], |layer| &layer.args)
    }
}

/// Takes the first of `layers` that was built and may be used.
pub fn choose<'a>(job: &dyn Job, layers: &'a [LayerUse]) -> Choice<'a> {
    let mut choice = Choice::default();
    let mut obstacles = Vec::new();
    for layer in layers {
        let own = job.prerequisite(layer.step);
        let checked_by = job.prerequisite(layer.checked_by.unwrap_or(layer.step));
        let (Some(own), Some(checked_by)) = (own, checked_by) else {
            continue;
        };
        match layer.usable(checked_by, own) {
            Ok(built) => {
                choice.layer = Some(layer);
                choice.log = built.log.clone();
                break;
            }
            Err(obstacle) => obstacles.push((layer.users, obstacle)),
        }
    }
    // The advice should be about a header that many sources share.
    let most_users = obstacles.iter().map(|(users, _)| *users).max().unwrap_or(0);
    choice.obstacle = obstacles
        .into_iter()
        .find(|(users, _)| users * 2 >= most_users)
        .map(|(_, obstacle)| obstacle);
    choice
}

impl LayerUse {
    fn usable<'p>(
        &self,
        checked_by: &Prerequisite,
        own: &'p Prerequisite,
    ) -> Result<&'p Built, Obstacle> {
        self.built(checked_by)?;
        let built = self.built(own)?;
        match self.conflict(built) {
            Some(obstacle) => Err(obstacle),
            None => Ok(built),
        }
    }

    fn built<'p>(&self, step: &'p Prerequisite) -> Result<&'p Built, Obstacle> {
        match step {
            Prerequisite::Built(built) => Ok(built),
            Prerequisite::Refused(obstacle) => Err(obstacle.clone()),
            Prerequisite::Failed { failure, log } => {
                let cause = match log::errors(log).next() {
                    Some(error) => error.line.to_owned(),
                    None => failure.to_string(),
                };
                Err(Obstacle::new(
                    &self.label,
                    format!("it could not be precompiled: {cause}"),
                    "remove that cause, or set `precompile = false`",
                ))
            }
        }
    }

    fn conflict(&self, layer: &Built) -> Option<Obstacle> {
        if let Some(outer) = self.enclosing.iter().find(|it| it.a_flag_names_the_guard) {
            let reason = "a flag names its include guard";
            return Some(Obstacle::new(&outer.label, reason, "rename the guard"));
        }
        let needs_text = self.enclosing.iter().any(|outer| outer.guard.is_some());
        for path in &layer.files_read {
            let mut text = Vec::new();
            if needs_text {
                text = std::fs::read(path).unwrap_or_default();
            }
            for outer in &self.enclosing {
                if let Some(obstacle) = outer.conflict(path, &text) {
                    return Some(obstacle);
                }
            }
        }
        None
    }

    /// Whether the compiler read the enclosing headers that the plan expected it to.
    pub fn is_confirmed_by(&self, headers: &[String], dir: &Utf8Path) -> bool {
        self.enclosing
            .iter()
            .all(|outer| headers.iter().any(|name| outer.is(name, dir)))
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
            if self.is_in_layer {
                return None;
            }
            let reason = "it is included again by a header that it starts with";
            let cure = "start the source with the shared header, or remove the cycle";
            return Some(Obstacle::new(label, reason, cure));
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
