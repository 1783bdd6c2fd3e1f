//! The little that hip-build has to know about C++ headers.

pub mod depfile;

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::flags::Flag;

/// The folders that `flags` add to the include path.
pub fn include_dirs<'a>(
    flags: impl IntoIterator<Item = &'a Flag>,
    package_dir: &Utf8Path,
) -> Vec<Utf8PathBuf> {
    let named = flags.into_iter().filter_map(|flag| {
        ["-I", "-iquote", "-isystem", "-idirafter"]
            .iter()
            .find_map(|option| flag.value_of(option))
    });
    named
        .map(|dir| package_dir.join(dir).components().collect())
        .collect()
}

/// The names that `text` asks about with `__has_include`. No depfile lists one that was not found.
pub fn probed_names(text: &str) -> impl Iterator<Item = &str> {
    text.split("__has_include").skip(1).filter_map(|rest| {
        let argument = rest
            .trim_start_matches("_next")
            .trim_start()
            .strip_prefix('(')?
            .trim_start();
        Some(
            argument
                .strip_prefix(['<', '"'])?
                .split_once(['>', '"', '\n'])?
                .0,
        )
    })
}
