//! A ThinLTO link that generates code only for the files that changed.
//!
//! lld trusts whatever it finds in its cache, so each entry's digest is kept beside it and checked
//! before a link.

use std::cmp::Reverse;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::graph::action::{Action, Job, Work};

const DIGESTS: &str = "digests";
/// For each file in the link. The older versions serve when an edit is undone.
const VERSIONS_KEPT: usize = 3;

#[derive(Debug)]
pub struct ThinLink {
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

        let option = format!("--thinlto-cache-dir={}", self.cache_dir);
        let exit = job.run(&job.command()?.with([option]))?;
        if exit.failure.is_some() {
            return job.run_plainly();
        }
        // Code from the cache comes without its warnings, so code that had any is not kept.
        if exit.log.is_empty() {
            fsutil::write(&list, self.entries_to_keep(key).as_bytes())?;
        }
        Ok(exit.into())
    }
}

impl ThinLink {
    /// Those that lld read last. Its own pruning is not used, because it prints a warning.
    fn entries_to_keep(&self, key: Digest) -> String {
        let mut paths = fsutil::children(&self.cache_dir);
        let last_read = |path: &Utf8PathBuf| path.metadata().and_then(|file| file.accessed()).ok();
        paths.sort_by_cached_key(|path| Reverse(last_read(path)));
        paths.truncate(self.input_count * VERSIONS_KEPT);
        paths.iter().map(|path| entry(key, path)).collect()
    }
}

fn entry(key: Digest, path: &Utf8Path) -> String {
    format!(
        "{key} {} {}\n",
        path.file_name().unwrap_or_default(),
        Digest::of_file(path).unwrap_or_default()
    )
}
