//! A ThinLTO link that generates code only for the files that changed.
//!
//! lld trusts whatever it finds in its cache, so each entry's digest is kept beside it and checked before a link.

use std::cmp::Reverse;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::graph::action::{Action, Job, Work};

const DIGESTS: &str = "digests";
/// For each file in the link. It keeps the code from before the last edits, for when they are undone.
const VERSIONS_KEPT: usize = 3;

#[derive(Debug)]
pub struct ThinLink {
    /// The plain command.
    pub command: Vec<String>,
    pub cache_dir: Utf8PathBuf,
    pub input_count: usize,
}

impl Action for ThinLink {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        // lld's own key leaves out some of its options, and the files that they name.
        let key = job.command_key();
        let list = self.cache_dir.join(DIGESTS);
        let known = fsutil::read_text(&list).unwrap_or_default();
        fsutil::prune(&self.cache_dir, |path| known.contains(&entry(key, path)));

        let mut command = self.command.clone();
        command.push(format!("--thinlto-cache-dir={}", self.cache_dir));
        let exit = job.run(&command)?;
        if exit.failure.is_some() {
            return job.run_plainly();
        }
        // Code from the cache comes without the warnings that generating it gave.
        if exit.log.is_empty() {
            // lld marks an entry that it uses as read. Its own pruning would print a warning.
            let mut paths = fsutil::children(&self.cache_dir);
            paths.sort_by_cached_key(|path| {
                Reverse(path.metadata().and_then(|file| file.accessed()).ok())
            });
            paths.truncate(self.input_count * VERSIONS_KEPT);
            fsutil::write(
                &list,
                paths
                    .iter()
                    .map(|path| entry(key, path))
                    .collect::<String>()
                    .as_bytes(),
            )?;
        }
        Ok(exit.into())
    }
}

fn entry(key: Digest, path: &Utf8Path) -> String {
    format!(
        "{key} {} {}\n",
        path.file_name().unwrap_or_default(),
        Digest::of_file(path).unwrap_or_default()
    )
}
