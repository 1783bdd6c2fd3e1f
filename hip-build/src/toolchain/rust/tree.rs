//! Asks `cargo tree` which packages a build has.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

pub const OPTIONS: [&str; 2] = ["--prefix=none", "--format={lib} {f} {p}"];
/// For the whole build.
pub const ALL: &str = "--edges=normal,build";
/// For the root package and the device crates.
pub const DIRECT: [&str; 3] = ["--edges=normal", "--depth=1", "--offline"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The name of its crate.
    pub library: String,
    pub features: Vec<String>,
    /// Only a local package has one. No other ever changes.
    pub dir: Option<Utf8PathBuf>,
}

pub fn packages(tree: &str) -> BTreeSet<Package> {
    let package = |line: &str| {
        let words: Vec<&str> = line.trim_end_matches(" (*)").splitn(5, ' ').collect();
        let [library, features, name, version, ref rest @ ..] = words[..] else {
            return None;
        };
        let source = rest
            .first()
            .map(|it| it.trim_start_matches("(proc-macro) "));
        let source = source.and_then(|it| it.strip_prefix('(')?.strip_suffix(')'));
        Some(Package {
            name: name.to_owned(),
            version: version.strip_prefix('v')?.to_owned(),
            library: library.to_owned(),
            features: features.split_terminator(',').map(String::from).collect(),
            dir: source.map(Utf8PathBuf::from).filter(|it| it.is_absolute()),
        })
    };
    tree.lines().filter_map(package).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn any_folder_comes_back() {
        for_seeds(|rng| {
            let dir = format!("/{}x", text(rng, "a v(/*)é"));
            let kind = ["", " (proc-macro)"][rng.usize(..2)];
            let line = format!("lib a,b m v1.0.0-a{kind} ({dir})");
            let tree = format!("{line}\n{line} (*)\nz  z v0.2.1 (https://h/z#1)\n");
            let expected = |name: &str, version: &str, library: &str| Package {
                name: name.into(),
                version: version.into(),
                library: library.into(),
                features: Vec::new(),
                dir: None,
            };
            let local = Package {
                features: vec!["a".into(), "b".into()],
                dir: Some(dir.into()),
                ..expected("m", "1.0.0-a", "lib")
            };
            assert_eq!(packages(&tree), [local, expected("z", "0.2.1", "z")].into());
        });
    }
}
