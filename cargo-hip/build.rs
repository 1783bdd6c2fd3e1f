//! Records where this build's hip-build came from, so that new projects can depend on the same one.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The keys and values of a dependency in Cargo.toml.
type Dependency = Vec<(&'static str, String)>;

fn main() -> io::Result<()> {
    // `include_dir!` cannot tell cargo about a new template.
    println!("cargo::rerun-if-changed=templates");
    let dependency = dependency_on(Path::new(hip_build::__private::SOURCE_DIR));
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    fs::write(out_dir.join("own_source.rs"), format!("&{dependency:?}"))
}

fn dependency_on(crate_dir: &Path) -> Dependency {
    if is_two_levels_below(crate_dir, "registry/src") {
        vec![("version", env!("CARGO_PKG_VERSION").into())]
    } else if let Some(dependency) = git_dependency(crate_dir) {
        dependency
    } else {
        vec![("path", crate_dir.display().to_string())]
    }
}

fn is_two_levels_below(dir: &Path, ancestor: &str) -> bool {
    let grandparent = dir.parent().and_then(Path::parent);
    grandparent.is_some_and(|dir| dir.ends_with(ancestor))
}

/// Cargo checks a repository out in `git/checkouts/NAME/COMMIT`, from its clone in `git/db/NAME`.
fn git_dependency(crate_dir: &Path) -> Option<Dependency> {
    let mut ancestors = crate_dir.ancestors();
    let checkout = ancestors.find(|dir| is_two_levels_below(dir, "git/checkouts"))?;
    let commit = checkout.file_name()?.to_str()?;
    let name = checkout.parent()?.file_name()?;
    let git_dir = checkout.parent()?.parent()?.parent()?;

    // Its first line is like "COMMIT\t\tbranch 'main' of URL".
    let fetched = fs::read_to_string(git_dir.join("db").join(name).join("FETCH_HEAD")).ok()?;
    let url = fetched.lines().next()?.rsplit(['\t', ' ']).next()?;
    if !url.contains("://") {
        return None;
    }
    Some(vec![("git", url.into()), ("rev", commit.into())])
}
