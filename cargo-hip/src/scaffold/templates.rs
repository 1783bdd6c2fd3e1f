//! The files under templates/, which are embedded in this program.

use anyhow::{Context, Result};
use camino::Utf8Path;
use include_dir::{Dir, include_dir};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Dropped from a template's name. `cargo package` would leave out a folder with a real Cargo.toml.
const SUFFIX: &str = ".in";

pub struct TemplateFile {
    /// Relative to the new package.
    pub path: &'static str,
    pub text: &'static str,
}

/// Every file below this folder of templates/.
pub fn files_in(folder: &str) -> Vec<TemplateFile> {
    let mut files = Vec::new();
    let mut dirs = Vec::from_iter(TEMPLATES.get_dir(folder));
    while let Some(dir) = dirs.pop() {
        dirs.extend(dir.dirs());
        for file in dir.files() {
            let path = file
                .path()
                .strip_prefix(folder)
                .ok()
                .and_then(|it| it.to_str());
            if let (Some(path), Some(text)) = (path, file.contents_utf8()) {
                let path = path.trim_end_matches(SUFFIX);
                files.push(TemplateFile { path, text });
            }
        }
    }
    files
}

pub fn text_of(folder: &str, path: &str) -> Result<&'static str> {
    let file = files_in(folder).into_iter().find(|file| file.path == path);
    let file = file.with_context(|| format!("cargo-hip was built without {folder}/{path}"))?;
    Ok(file.text)
}

/// Also creates the file's folder.
pub fn write(path: &Utf8Path, text: &str) -> Result<()> {
    if let Some(dir) = path.parent() {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}"))?;
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {path}"))
}
