//! Finds the headers that `precompile` lists.

use camino::Utf8PathBuf;

use super::resolved::Config;
use super::settings::Given;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::headers;

/// A name is a path from the package's folder, or else from an include folder, or from a folder that leads to a source.
pub fn find(names: &[Given], config: &Config) -> Result<Vec<Given<Utf8PathBuf>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let package_dir = &config.package.dir;
    let mut dirs = headers::include_dirs(config.all_flags(), package_dir);
    for source in config.hip_sources() {
        let above = source
            .path
            .ancestors()
            .skip(2)
            .take_while(|dir| dir.starts_with(package_dir));
        for dir in source.path.parent().into_iter().chain(above) {
            if !dirs.iter().any(|known| known == dir) {
                dirs.push(dir.to_owned());
            }
        }
    }
    let mut headers = Vec::new();
    for name in names {
        let mut found = Vec::new();
        let is_path = package_dir.join(&name.value).is_file();
        for dir in if is_path {
            std::slice::from_ref(package_dir)
        } else {
            &dirs
        } {
            let path = fsutil::canonical(&dir.join(&name.value));
            if path.is_file() && !found.contains(&path) {
                found.push(path);
            }
        }
        let problem = match &found[..] {
            [path] => {
                headers.push(name.origin.gives(path.clone()));
                continue;
            }
            [] => format!(
                "the header `{}` is not in the package, its include folders or beside a source",
                name.value
            ),
            [first, second, ..] => {
                format!("the header `{}` could be {first} or {second}", name.value)
            }
        };
        let cure = "give its path from the folder of Cargo.toml, with `/` between folders and its letters in their case";
        return Err(Error::new(problem).at(&name.origin).help(cure));
    }
    Ok(headers)
}
