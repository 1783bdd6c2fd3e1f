//! What cargo's build of the device crates read.
//!
//! Cargo's dep-info has the sources of local packages, and the paths that their build scripts name.
//! It lacks manifests and variables, and what a script reads without saying so.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::fsutil;
use crate::config::cargo_toml::{self, CargoToml, at, text_at};

#[derive(Default)]
pub struct Inputs {
    /// Some may be missing.
    pub files: BTreeSet<Utf8PathBuf>,
    pub folders: BTreeSet<Utf8PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// Paths in the root package's folder are relative. Those files are made from the others.
    pub fn add_rule(&mut self, dep_info: &str) {
        let (_, list) = dep_info.split_once(": ").unwrap_or_default();
        let list = list.trim_end().replace("\\ ", "\0");
        for path in list.split(' ').map(|it| it.replace('\0', " ")) {
            let path = Utf8PathBuf::from(path);
            if path.is_absolute() {
                self.add_tree(&path, &|_| true);
            }
        }
    }

    pub fn add_package(&mut self, dir: &Utf8Path) {
        // Any of these may be, or become, the workspace that it inherits from.
        let manifests = dir.ancestors().map(|it| it.join(cargo_toml::FILE));
        self.files.extend(manifests);
        let default_script = dir.join("build.rs");
        let mut has_script = default_script.exists();
        self.files.insert(default_script);
        let manifest = CargoToml::read(dir);
        if let Some(table) = manifest.as_ref().ok().and_then(|it| it.table().ok()) {
            let build = at(&table, &["package", "build"]);
            has_script = build.map_or(has_script, |it| it.as_bool() != Some(false));
            let root = text_at(&table, &["package", "workspace"]);
            self.files
                .extend(root.map(|it| dir.join(it).join(cargo_toml::FILE)));
        }
        // Cargo's own rule for a script that names no input.
        if has_script {
            self.add_tree(dir, &|path| {
                !path.file_name().unwrap_or_default().starts_with('.')
                    && !path.join(cargo_toml::FILE).exists()
            });
        }
    }

    /// A file, or all below a folder that `is_wanted`, other than cargo's output.
    fn add_tree(&mut self, path: &Utf8Path, is_wanted: &dyn Fn(&Utf8Path) -> bool) {
        if !path.is_dir() {
            self.files.insert(path.to_owned());
            return;
        }
        self.folders.insert(path.to_owned());
        let real = fsutil::canonical(path);
        for child in fsutil::children(path) {
            let leads_back = child.is_symlink() && real.starts_with(fsutil::canonical(&child));
            let is_output = ["CACHEDIR.TAG", ".rustc_info.json"].map(|it| child.join(it).exists());
            if is_wanted(&child) && !leads_back && !is_output.contains(&true) {
                self.add_tree(&child, is_wanted);
            }
        }
    }

    /// From rustc's own dep-info and the build scripts' output, wherever cargo keeps them.
    pub fn add_variables(&mut self, dir: &Utf8Path) {
        for path in fsutil::children(dir) {
            if path.is_dir() && !path.is_symlink() {
                self.add_variables(&path);
            } else if path.extension() == Some("d")
                || matches!(path.file_name(), Some("output" | "stdout"))
            {
                let text = fsutil::read_text(&path).unwrap_or_default();
                self.variables.extend(text.lines().filter_map(variable));
            }
        }
    }
}

fn variable(line: &str) -> Option<String> {
    let directive = line
        .strip_prefix("cargo:")
        .map(|it| it.trim_start_matches(':'));
    let name = match directive {
        Some(directive) => directive.strip_prefix("rerun-if-env-changed=")?,
        None => line.strip_prefix("# env-dep:")?.split('=').next()?,
    };
    Some(name.trim().to_owned()).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn any_absolute_path_comes_back_from_the_rule() {
        for_seeds(|rng| {
            let path = format!("/no/{}.rs", text(rng, "a :#$é"));
            let mut inputs = Inputs::default();
            inputs.add_rule(&format!("t/x.a: lib.rs {}\n", path.replace(' ', "\\ ")));
            assert_eq!(Vec::from_iter(inputs.files), [path]);
        });
    }

    #[test]
    fn variables_are_read_in_each_spelling() {
        let text = "# env-dep:A=1=2\n# env-dep:B\ncargo:rerun-if-env-changed=C\n\
                    cargo::rerun-if-env-changed=D\ncargo:rustc-env=E=1\nx.d: a.rs";
        let names: Vec<String> = text.lines().filter_map(variable).collect();
        assert_eq!(names, ["A", "B", "C", "D"]);
    }
}
