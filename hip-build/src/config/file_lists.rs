//! Finds what `extra-inputs`, `device-libs` and `link-search` name.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::package::Package;
use super::selector::{self, PATHS_ARE_RELATIVE, Selector};
use super::settings::Given;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

/// The files, sorted and each once. The folders where another could appear join `searched_dirs`.
pub fn extra_inputs(
    entries: &[Given],
    package: &Package,
    searched_dirs: &mut BTreeSet<Utf8PathBuf>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Utf8PathBuf>> {
    let mut files = BTreeSet::new();
    for given in entries {
        let selector = Selector::new(given, package)?;
        if selector.is_one_file() {
            let path = selector.base;
            if !path.is_file() {
                return Err(Error::new(format!("the extra input {path} does not exist"))
                    .at(&given.origin)
                    .help(PATHS_ARE_RELATIVE));
            }
            files.insert(path);
            continue;
        }
        let covered = selector.covered_files(package)?;
        if covered.is_empty() {
            warnings.push(selector::matches_no_file(given));
        }
        files.extend(covered);
        searched_dirs.insert(selector.base);
    }
    for path in &files {
        selector::check_trackable(path)?;
    }
    Ok(files.into_iter().collect())
}

/// The files in the order given, each once. A pattern's are sorted, and its folder joins
/// `searched_dirs`.
pub fn device_libs(
    entries: &[Given],
    package: &Package,
    searched_dirs: &mut BTreeSet<Utf8PathBuf>,
) -> Result<Vec<Given<Utf8PathBuf>>> {
    let mut libraries = Vec::new();
    let mut seen = BTreeSet::new();
    for given @ Given { value, origin } in entries {
        let selector = Selector::new(given, package)?;
        let mut paths = vec![selector.base.clone()];
        if selector.is_pattern() {
            paths = selector.matching_files(package)?;
            paths.sort();
            searched_dirs.insert(selector.base);
        }
        if !paths.first().is_some_and(|path| path.is_file()) {
            return Err(Error::new(format!("`{value}` is no device library"))
                .at(origin)
                .help(format!(
                    "name a file, or a pattern that matches one; {PATHS_ARE_RELATIVE}"
                )));
        }
        for path in paths {
            selector::check_trackable(&path)?;
            if seen.insert(fsutil::canonical(&path)) {
                libraries.push(origin.gives(path));
            }
        }
    }
    Ok(libraries)
}

pub fn link_search(entries: &[Given], package: &Package) -> Result<Vec<Utf8PathBuf>> {
    let mut dirs = Vec::new();
    for Given { value, origin } in entries {
        let dir = package.resolve(value);
        if value.is_empty() || !dir.is_dir() {
            return Err(Error::new(format!("`{value}` is not a folder"))
                .at(origin)
                .help(format!(
                    "name the folder that holds the library; {PATHS_ARE_RELATIVE}"
                )));
        }
        dirs.push(dir);
    }
    Ok(dirs)
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use crate::base::error::Result;
    use crate::base::os;
    use crate::base::testing::folder_with;
    use crate::config::{Config, testing};

    fn resolve(dir: &Utf8Path, list: &str, warnings: &mut Vec<String>) -> Result<Config> {
        let table = format!("archs = ['gfx90a']\nextra-inputs = [{list}]");
        testing::resolve_with_warnings(dir, &table, &[], warnings)
    }

    #[test]
    fn an_entry_is_a_file_a_folder_or_a_pattern() {
        let dir = folder_with(&["src/a.hip", "d/a.bin", "d/.b", "d/v1/c.bin"]);
        os::symlink("v1".as_ref(), &dir.join("d/latest")).unwrap();
        os::symlink("..".as_ref(), &dir.join("d/v1/up")).unwrap();
        for (list, expected, is_searched) in [
            ("'./d/a.bin', 'd/a.bin'", "d/a.bin", false),
            ("'d'", "d/.b d/a.bin d/latest/c.bin d/v1/c.bin", true),
            ("'d/*'", "d/a.bin", true),
            ("'d/v?'", "d/v1/c.bin", true),
        ] {
            let mut warnings = Vec::new();
            let config = resolve(&dir, list, &mut warnings).unwrap();
            let expected: Vec<_> = expected.split(' ').map(|name| dir.join(name)).collect();
            assert_eq!(config.extra_inputs, expected);
            assert_eq!(config.searched_dirs.contains(&dir.join("d")), is_searched);
            assert!(warnings.is_empty(), "{warnings:?}");
        }
    }

    #[test]
    fn a_missing_file_is_an_error_and_an_unmatched_pattern_a_warning() {
        let dir = folder_with(&["src/a.hip"]);
        let mut warnings = Vec::new();
        let error = resolve(&dir, "'t.bin'", &mut warnings).err().unwrap();
        let text = error.to_string();
        assert!(text.contains("t.bin does not exist\n  --> Cargo.toml:3:17"));

        let config = resolve(&dir, "'new/*.bin'", &mut warnings).unwrap();
        assert!(config.searched_dirs.contains(&dir.join("new")));
        assert!(warnings[0].starts_with("`new/*.bin` (Cargo.toml:3:17"));
    }
}
