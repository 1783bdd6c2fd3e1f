//! The places on disk where a world is built.

use std::path::PathBuf;

use hip_tests::*;
use tempfile::TempDir;

use super::tree::{self, Time, Tree, Update};
use super::world::World;

/// What lies outside every checkout: headers, a link to the toolchain, and the caches.
pub struct Machine {
    pub dir: PathBuf,
    files: Tree,
    _folder: TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            dir: folder.path().canonicalize().unwrap(),
            files: Tree::new(),
            _folder: folder,
        }
    }

    pub fn update(&mut self, world: &World, time: Time) -> Update {
        tree::update(&self.dir, &mut self.files, &world.machine_files, time)
    }
}

pub struct Checkout {
    pub name: &'static str,
    pub project: Project,
    /// Since its last `cargo hip build`, something has changed that plain cargo cannot see.
    pub needs_cargo_hip: bool,
    files: Tree,
    manifest_table: String,
    variables: Vec<&'static str>,
}

impl Checkout {
    pub fn new(hip: Hip, name: &'static str, machine: &Machine) -> Self {
        let mut project = Project::at(hip, name, &[]);
        project
            .set("ROCM_PATH", machine.dir.join("rocm"))
            .set("HIP_BUILD_CACHE", machine.dir.join("cache"))
            .set("CCACHE_DIR", machine.dir.join("ccache"))
            // ccache then treats new files as it does those that are a few seconds old.
            .set("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
        let script = include_str!("../../fixtures/model/build.rs");
        project.app.write("build.rs", script);
        Self {
            name,
            project,
            needs_cargo_hip: false,
            files: Tree::new(),
            manifest_table: String::new(),
            variables: Vec::new(),
        }
    }

    pub fn update(&mut self, world: &World, time: Time) {
        let project = &mut self.project;
        let update = tree::update(&project.app.dir, &mut self.files, &world.files, time);
        self.needs_cargo_hip |= update.is_hidden_from_cargo;

        let table = world.manifest_table();
        if table != self.manifest_table {
            project.app.settings(&table);
            self.manifest_table = table;
        }
        for name in self.variables.drain(..) {
            project.unset(name);
        }
        for (name, value) in &world.variables {
            project.set(name, value);
            self.variables.push(name);
        }
    }
}
