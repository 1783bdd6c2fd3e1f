//! Which packages depend on which, from Cargo.lock. Asking cargo could start downloads.

use std::collections::BTreeSet;

use toml_edit::{DocumentMut, Table};

use super::workspace::Workspace;

/// The names of these packages, and of all that they depend on with any features. `None` if there
/// is no lock file to read.
pub fn with_dependencies(workspace: &Workspace, names: &[&str]) -> Option<BTreeSet<String>> {
    let path = workspace.metadata.workspace_root.join("Cargo.lock");
    let document: DocumentMut = std::fs::read_to_string(path).ok()?.parse().ok()?;
    let packages = document.get("package")?.as_array_of_tables()?;
    let mut reached = BTreeSet::new();
    let mut pending = names.to_vec();
    while let Some(name) = pending.pop() {
        if !reached.insert(name.to_owned()) {
            continue;
        }
        let has_name = |it: &&Table| it.get("name").and_then(|it| it.as_str()) == Some(name);
        let lists = packages.iter().filter(has_name);
        let lists = lists.filter_map(|package| package.get("dependencies")?.as_array());
        // A version may follow the name.
        pending.extend(
            lists
                .flatten()
                .filter_map(|it| it.as_str()?.split(' ').next()),
        );
    }
    Some(reached)
}
