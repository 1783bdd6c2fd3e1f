//! Notices when the host has a device crate with features that the GPU lacks. Only cargo's messages
//! show the host's, so a build script cannot.

use std::collections::{BTreeSet, HashMap};

use hip_build::__private::protocol::journal::Journal;

use crate::terminal;

pub fn warn(journal: &Journal, on_host: &HashMap<String, BTreeSet<String>>) {
    for (package, expected) in &journal.crate_features {
        let features = on_host.get(package).into_iter().flatten();
        let others = features.filter(|it| !expected.contains(it));
        let others: Vec<&str> = others.map(String::as_str).collect();
        if !others.is_empty() {
            terminal::warn(&format!(
                "`{package}` has features on the host that it lacks on the GPU: {}\n  help: turn \
                 them on in the [dependencies] or [features] of `{}`, or for the host alone under \
                 [target.'cfg(not(target_arch = \"amdgpu\"))'.dependencies]",
                others.join(", "),
                journal.package
            ));
        }
    }
}
