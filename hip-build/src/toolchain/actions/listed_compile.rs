//! A compile that cannot list its own headers, so that the preprocessor does it first.
//!
//! A launcher such as ccache does not bring the depfile back, and a compile in stages overwrites
//! it.

use camino::Utf8Path;

use super::assembly;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::paths::Roots;
use crate::graph::action::{Action, Job, Work};
use crate::graph::command::{Command, DepfileFormat};

#[derive(Debug)]
pub struct ListedCompile {
    /// Writes the depfile and nothing else. It does not go through the launcher.
    pub list_headers: Command,
    pub roots: Roots,
}

impl Action for ListedCompile {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let listed = job.run(&self.list_headers)?;
        if listed.failure.is_some() {
            return Ok(listed.into());
        }
        let files_found = job.read_depfile(DepfileFormat::Makefile)?;
        let mut command = job.command()?.clone();
        if !command.launcher.is_empty() {
            // A launcher's own key lacks some inputs. It has this flag, which clang ignores.
            match self.digest_of(&files_found, job.command_key(), job.dir()) {
                Some(digest) => _ = command.arg(format!("-frandom-seed={digest}")),
                None => command.launcher.clear(),
            }
        }
        Ok(Work {
            files_found,
            ..job.run(&command)?.into()
        })
    }
}

impl ListedCompile {
    /// `None` if these files are not all that the compile reads.
    fn digest_of(&self, files: &[String], command_key: Digest, dir: &Utf8Path) -> Option<Digest> {
        let mut parts = vec![command_key.to_string()];
        for path in files {
            let bytes = std::fs::read(dir.join(path)).ok()?;
            if assembly::may_read_files(&bytes) {
                return None;
            }
            parts.extend([self.roots.name(path), Digest::of(&bytes).to_string()]);
        }
        Some(Digest::of_list(parts))
    }
}
