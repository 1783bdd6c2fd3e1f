//! How tools search for files. From this, the executor works out where a new file would change a
//! step's result. No depfile lists those places.

use camino::Utf8PathBuf;

/// Where one step's tool looks. A relative path starts from the folder where it runs.
#[derive(Debug, Default)]
pub struct SearchPath {
    /// In the order in which they are searched.
    pub dirs: Vec<Utf8PathBuf>,
    /// Files that it tries before it searches.
    pub tried_first: Vec<Utf8PathBuf>,
}

impl SearchPath {
    pub fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.dirs.iter().chain(&self.tried_first)
    }
}

/// What holds for all the steps of a graph.
#[derive(Clone, Debug, Default)]
pub struct SearchRules {
    /// Many steps read the same files from these.
    pub system_dirs: Vec<Utf8PathBuf>,
    /// Says what a file with this text may look for.
    pub lookups_in: Option<fn(&[u8]) -> Lookups>,
    /// Names that the commands may have any file test for.
    pub tested_by_commands: Vec<String>,
}

/// The names that one file may look for. A name too many costs nothing but a check.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lookups {
    /// Looked for beside the file, before any search.
    pub beside: Vec<String>,
    /// Any name might be looked for beside it, since one is computed.
    pub has_computed_name: bool,
    /// Looked for beside the file and in every folder. The step may go on without them.
    pub tested: Vec<String>,
}
