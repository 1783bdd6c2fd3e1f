//! Finds the workspaces around a package. Cargo does not tell a build script of them.

use camino::{Utf8Path, Utf8PathBuf};

use super::cargo_toml::{self, CargoToml, at, text_at};
use super::package::Package;
use crate::base::error::Result;
use crate::base::{fsutil, os};

pub const LOCK_FILE: &str = "Cargo.lock";

/// What the command line of the cargo that runs this script shows.
#[derive(Default)]
pub struct OuterCargo {
    /// The path from which it looks for its workspace.
    start: Option<Utf8PathBuf>,
    pub is_offline: bool,
    /// As `cargo install` does without `--locked`.
    pub ignores_lock: bool,
}

impl OuterCargo {
    pub fn of_process() -> Self {
        let parent = os::parent_command();
        parent.map_or_else(Self::default, |(dir, words)| Self::read(dir, &words))
    }

    fn read(dir: Utf8PathBuf, words: &[String]) -> Self {
        let words = words.iter().take_while(|word| *word != "--");
        let mut words = words.flat_map(|word| word.splitn(2, '='));
        let has = |option: &str| words.clone().any(|it| it == option || it == "--frozen");
        let verb = words.clone().skip(1).find(|it| !it.starts_with('-'));
        let is_offline = has("--offline");
        let ignores_lock = verb == Some("install") && !has("--locked");
        // The second is that of `cargo install`.
        words.find(|word| ["--manifest-path", "--path"].contains(word));
        let named = words.next().map(|path| fsutil::canonical(&dir.join(path)));
        Self {
            start: named.or(Some(dir)),
            is_offline,
            ignores_lock,
        }
    }
}

/// The manifest that `own` would inherit from.
pub fn root_of(own: &CargoToml) -> Result<CargoToml> {
    if let Some(dir) = text_at(&own.table()?, &["package", "workspace"]) {
        return CargoToml::read(&own.dir.join(dir));
    }
    for dir in own.dir.ancestors() {
        if dir.join(cargo_toml::FILE).is_file() {
            let manifest = CargoToml::read(dir)?;
            if at(&manifest.table()?, &["workspace"]).is_some() {
                return Ok(manifest);
            }
        }
    }
    CargoToml::read(&own.dir)
}

/// The folder and the text of the lock file that this build has its versions from, as far as can
/// be told. The package may be a dependency of the workspace that is being built.
pub fn find_lock(
    package: &Package,
    own_root: &Utf8Path,
    cargo: &OuterCargo,
) -> Option<(Utf8PathBuf, String)> {
    let above_start = cargo.start.iter().flat_map(|dir| dir.ancestors());
    let mut dirs = above_start.chain([own_root, &package.dir]);
    dirs.find_map(|dir| {
        let lock = fsutil::read_text(&dir.join(LOCK_FILE)).ok()?;
        let lock = lock.replace('\r', "");
        let is_root = dir.join(cargo_toml::FILE).is_file();
        (is_root && locks(&lock, &package.name, &package.version)).then(|| (dir.to_owned(), lock))
    })
}

/// Whether the text from [`find_lock`] has this package. Cargo writes the version after the name.
pub fn locks(lock: &str, name: &str, version: &str) -> bool {
    let entry = format!("name = \"{name}\"\nversion = \"{version}\"\n");
    lock.contains(&entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    #[test]
    fn cargos_own_options_are_read_and_not_the_programs() {
        for (line, start, is_offline) in [
            ("cargo build", "/no", false),
            (
                "cargo --frozen b --manifest-path=a/Cargo.toml",
                "/no/a/Cargo.toml",
                true,
            ),
            ("cargo install --path /b --offline", "/b", true),
            ("cargo -q install --locked --path /c", "/c", false),
            ("cargo run -- --offline --path c", "/no", false),
        ] {
            let read = OuterCargo::read("/no".into(), &words::split(line).unwrap());
            assert_eq!(read.start.unwrap(), start);
            assert_eq!(read.is_offline, is_offline, "{line}");
            assert_eq!(read.ignores_lock, line.contains("--path /b"), "{line}");
        }
    }
}
