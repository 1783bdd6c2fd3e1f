//! Embeds the templates, and notes where this build's hip-build came from, so that new projects can depend on the same.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let templates =
        PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by cargo")).join("templates");
    println!("cargo::rerun-if-changed=templates");
    let mut files = Vec::new();
    list(&templates, &mut files)?;
    files.sort();
    let entry = |path: &PathBuf| {
        format!(
            "({:?}, include_str!({path:?})),",
            path.strip_prefix(&templates).unwrap_or(path)
        )
    };
    let generated = format!(
        "const FILES: &[(&str, &str)] = &[{}];\nconst OWN_SOURCE: &[(&str, &str)] = &{:?};\n",
        files.iter().map(entry).collect::<String>(),
        source_of(Path::new(hip_build::__private::SOURCE_DIR)),
    );
    fs::write(
        PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo")).join("embedded.rs"),
        generated,
    )
}

fn list(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in dir.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?
        } else {
            files.push(path)
        }
    }
    Ok(())
}

/// The keys of a dependency on the crate in `dir`.
fn source_of(dir: &Path) -> Vec<(&'static str, String)> {
    let from_registry = dir
        .ancestors()
        .nth(2)
        .is_some_and(|above| above.ends_with("registry/src"));
    if from_registry {
        return vec![("version", env!("CARGO_PKG_VERSION").into())];
    }
    git_source(dir).unwrap_or_else(|| vec![("path", dir.display().to_string())])
}

/// Cargo checks a repository out in `git/checkouts/NAME/COMMIT`, from its clone in `git/db/NAME`.
fn git_source(dir: &Path) -> Option<Vec<(&'static str, String)>> {
    let is_checkout = |dir: &&Path| {
        dir.ancestors()
            .nth(2)
            .is_some_and(|above| above.ends_with("git/checkouts"))
    };
    let checkout = dir.ancestors().find(is_checkout)?;
    let clone = checkout
        .ancestors()
        .nth(3)?
        .join("db")
        .join(checkout.parent()?.file_name()?);
    // As in "COMMIT\t\tbranch 'main' of URL".
    let fetched = fs::read_to_string(clone.join("FETCH_HEAD")).ok()?;
    let url = fetched
        .lines()
        .next()?
        .rsplit(['\t', ' '])
        .next()
        .filter(|url| url.contains("://"))?;
    Some(vec![
        ("git", url.into()),
        ("rev", checkout.file_name()?.to_str()?.into()),
    ])
}
