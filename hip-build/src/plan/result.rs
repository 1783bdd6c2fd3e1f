//! What planning gives: the graph, and what the later stages need to know about its steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::config::flags::Flag;
use crate::graph::command::Arg;
use crate::graph::{Graph, StepId};
use crate::product::library::Archive;
use crate::protocol::reference::Job;
use crate::protocol::step::Obstacle;

pub struct Plan {
    pub graph: Graph,
    pub product: Product,
    /// The files directly in `OUT_DIR` that the steps write, for the crate to include.
    pub public_files: Vec<Utf8PathBuf>,
    pub notes: Notes,
    pub reference: DriverPlan,
    /// Folders that hold nothing but the steps' files, so that any other file there is outdated.
    pub step_dirs: Vec<Utf8PathBuf>,
    /// Folders that other settings would use, and these do not.
    pub unused_dirs: Vec<Utf8PathBuf>,
}

pub enum Product {
    Library(Arc<Archive>),
    /// With its bundle.
    Module(Utf8PathBuf),
    /// With their Rust file, and the bundle of each image.
    Modules(Utf8PathBuf, Vec<Utf8PathBuf>),
}

impl Product {
    pub fn path(&self) -> &Utf8PathBuf {
        match self {
            Self::Library(archive) => &archive.path,
            Self::Module(path) | Self::Modules(path, _) => path,
        }
    }

    /// The bundles, if there is one for each source.
    pub fn modules(&self) -> &[Utf8PathBuf] {
        match self {
            Self::Modules(_, bundles) => bundles,
            _ => &[],
        }
    }
}

/// What `cargo hip` shows about the steps.
#[derive(Default)]
pub struct Notes {
    /// Each flag, with a step that it reaches.
    pub routes: Vec<(StepId, Flag)>,
    /// The compiles for which a setting rules out precompiled headers.
    pub obstacles: Vec<(StepId, Obstacle)>,
    /// For each precompiled header, what a command adds to start from it.
    pub pch_args: BTreeMap<StepId, Vec<Arg>>,
}

/// The commands with which a user of clang's driver would build the same unit.
#[derive(Default)]
pub struct DriverPlan {
    /// Each with the step that it stands for.
    pub jobs: Vec<(StepId, Job)>,
    /// The index of the job for each source's host object.
    pub host_objects: Vec<usize>,
    /// For each image, the index of the job for each code object.
    pub images: Vec<Vec<usize>>,
}
