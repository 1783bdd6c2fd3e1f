//! Finds the headers that `precompile` lists.

use camino::{Utf8Path, Utf8PathBuf};

use super::flags::Kind;
use super::resolved::Config;
use super::settings::Given;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

/// A name is a path from the package's folder. Failing that, it is a path from an include folder,
/// or from a folder that holds a source at any depth.
pub fn find(names: &[Given], config: &Config) -> Result<Vec<Given<Utf8PathBuf>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let dirs = folders_to_search(config);
    let mut headers = Vec::new();
    for name in names {
        let path = find_one(name, &config.package.dir, &dirs)?;
        headers.push(name.origin.gives(path));
    }
    Ok(headers)
}

fn folders_to_search(config: &Config) -> Vec<Utf8PathBuf> {
    let package = &config.package;
    let mut dirs = Vec::new();
    for flag in config.all_flags() {
        if let Kind::SearchDir(_, dir) = &flag.kind {
            dirs.push(package.resolve(dir));
        }
    }
    for source in config.hip_sources() {
        let above = source.path.ancestors().skip(2);
        let above = above.take_while(|dir| dir.starts_with(&package.dir));
        for dir in source.path.parent().into_iter().chain(above) {
            if !dirs.iter().any(|known| known == dir) {
                dirs.push(dir.to_owned());
            }
        }
    }
    dirs
}

fn find_one(name: &Given, package_dir: &Utf8Path, dirs: &[Utf8PathBuf]) -> Result<Utf8PathBuf> {
    let in_package = package_dir.join(&name.value);
    if in_package.is_file() {
        return Ok(fsutil::canonical(&in_package));
    }
    let mut found = Vec::new();
    for dir in dirs {
        let path = fsutil::canonical(&dir.join(&name.value));
        if path.is_file() && !found.contains(&path) {
            found.push(path);
        }
    }
    let header = &name.value;
    let problem = match &found[..] {
        [path] => return Ok(path.clone()),
        [] => format!(
            "the header `{header}` is not in the package, its include folders or beside a source"
        ),
        [first, second, ..] => format!("the header `{header}` could be {first} or {second}"),
    };
    Err(Error::new(problem).at(&name.origin).help(
        "give its path from the folder of Cargo.toml, with `/` between folders and its letters in \
         their case",
    ))
}
