//! Chooses the C++ library. Rust links with a `cc` whose own may be too old, either for the headers
//! that clang used or for the HIP runtime.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, Version, runtime, tools};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::{fsutil, os};
use crate::config::Config;
use crate::config::export::Library;

/// `default` is the one that clang's driver links, and `dirs` are the `-L` folders of that link.
/// `host_compiler` builds the unit's plain C++, if it has any.
pub fn choose(
    config: &Config,
    toolchain: &Toolchain,
    default: &str,
    dirs: &[&Utf8Path],
    host_compiler: Option<&Utf8PathBuf>,
    env: &Env,
) -> Result<Option<Library>> {
    let mut library = Library {
        name: config.cxx_library.as_deref().unwrap_or(default).into(),
        dir: None,
    };
    if library.name.is_empty() {
        return Ok(None);
    }
    let file = format!("lib{}.so", library.plain_name());
    let mut in_dirs = dirs.iter().map(|dir| dir.join(&file));
    let mut candidates = Vec::from_iter(in_dirs.find(|path| path.exists()));
    candidates.extend(host_compiler.and_then(|it| tools::library_of(it, &file)));
    if !library.is_static() {
        candidates.extend(beside_runtime(toolchain, &file));
    }
    if candidates.is_empty() {
        return Ok(Some(library));
    }
    let rusts = tools::library_of(&tools::rust_linker(env)?, &file);
    let newest = newest(rusts, candidates);
    library.dir = newest.and_then(|path| Some(fsutil::canonical(path.parent()?)));
    Ok(Some(library))
}

fn beside_runtime(toolchain: &Toolchain, file: &str) -> Option<Utf8PathBuf> {
    let path = runtime::real_file(toolchain.lib_dir.as_ref()?).with_file_name(file);
    path.exists().then_some(path)
}

/// `None` if Rust's own will do. Each release serves the code that was built for older ones.
fn newest(rusts: Option<Utf8PathBuf>, candidates: Vec<Utf8PathBuf>) -> Option<Utf8PathBuf> {
    let mut best = rusts.as_deref().map(fsutil::canonical);
    let mut chosen = None;
    for candidate in candidates {
        let real = fsutil::canonical(&candidate);
        let is_better = match (version(&real), best.as_deref().map(version)) {
            (Some(this), Some(Some(other))) => this > other,
            // A Red Hat toolset's is a linker script, which adds its own parts to the system's.
            (None, _) => best.as_ref() != Some(&real),
            (Some(_), Some(None)) => !real.parent().is_some_and(os::is_system_library_dir),
            (Some(_), None) => true,
        };
        if is_better {
            (best, chosen) = (Some(real), Some(candidate));
        }
    }
    chosen
}

/// From a name such as `libstdc++.so.6.0.33`.
fn version(file: &Utf8Path) -> Option<Version> {
    Version::find_in(file.file_name()?.split_once(".so.")?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_newer_library_or_a_toolsets_script_replaces_rusts() {
        let chosen = |rusts: &str, candidates: &[&str]| {
            let candidates = candidates.iter().map(Utf8PathBuf::from).collect();
            newest(Some(rusts.into()), candidates).map(Utf8PathBuf::into_string)
        };
        let [old, new, newer] = ["/a/l.so.6.0.9", "/b/l.so.6.0.30", "/c/l.so.6.0.36"];
        assert_eq!(chosen(new, &[old, "/d/l.so.6.0.30"]), None);
        assert_eq!(chosen(old, &[newer, new]).unwrap(), newer);
        let script = "/toolset/l.so";
        assert_eq!(chosen(new, &[script]).unwrap(), script);
        assert_eq!(chosen(script, &[script]), None);
    }
}
