//! The trial's program: its sources, and how to start it.

use std::process::Command;

use camino::Utf8PathBuf;

use crate::cargo::configuration::script_variables;

pub const HIP_SOURCE: &str = include_str!("trial.hip");
pub const RUST_SOURCE: &str = include_str!("main.rs.in");

/// A program that is linked, with no rpath.
pub struct Program {
    pub path: Utf8PathBuf,
    /// The folders that `cargo run` would give the loader for it.
    pub private_dirs: Vec<String>,
}

impl Program {
    /// Starts it as `cargo run` would, or else as a shell would.
    pub fn command(&self, is_under_cargo: bool) -> Command {
        let mut command = Command::new(&self.path);
        // An instrumented program writes its profile there.
        command.current_dir(self.path.with_file_name(""));
        if is_under_cargo {
            let inherited = std::env::var("LD_LIBRARY_PATH").ok();
            let dirs: Vec<String> = self.private_dirs.iter().cloned().chain(inherited).collect();
            command
                .envs(script_variables())
                .env("LD_LIBRARY_PATH", dirs.join(":"));
        }
        command
    }
}
