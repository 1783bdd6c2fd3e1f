//! Finds the root of a HIP installation, which is the folder that holds its `include`.

use camino::{Utf8Path, Utf8PathBuf};

use super::search::{Choice, Part, Search, install_prefix, newest_first};
use super::{compiler, wheels};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::base::os::SYSTEM_PREFIX;
use crate::toolchain::Version;

const MAIN_HEADER: &str = "include/hip/hip_runtime.h";
const CONDA_VARIABLE: &str = "CONDA_PREFIX";
const VERSION_HEADER: &str = "include/hip/hip_version.h";
/// The most levels by which a root is above a tool's folder, as with `ROOT/lib/llvm/bin`.
const DEEPEST_TOOL_DIR: usize = 3;

/// `named_compiler` is the one that a variable names. `opt` is `/opt`, except in tests.
pub fn find(
    search: &mut Search<'_>,
    named_compiler: Option<&Choice>,
    opt: &Utf8Path,
) -> Result<Choice> {
    // Both are read, so that cargo watches both and a mistake in either is an error.
    let hip_path = search.folder_variable("HIP_PATH")?;
    let rocm_path = search.folder_variable("ROCM_PATH")?;
    if let Some(named) = hip_path.or(rocm_path) {
        return near_named_folder(search, named);
    }

    let near_tools = prefixes_of_tools(search.env, named_compiler)?;
    if let Some(path) = search.first_with(Part::Headers, near_tools, MAIN_HEADER) {
        return Ok(Choice::found_at(path));
    }
    if let Some(conda) = in_conda_environment(search)? {
        return Ok(conda);
    }
    let mut roots = Vec::from_iter(wheels::root(search));
    roots.extend(usual_roots(opt));
    let Some(path) = search.first_with(Part::Headers, roots, MAIN_HEADER) else {
        return Err(search
            .not_found(Part::Headers, "no HIP toolchain found")
            .help(
                "install ROCm, or your distribution's HIP (`apt install hipcc` on Debian and \
                 Ubuntu)",
            )
            .help("or set ROCM_PATH to where it is installed")
            .help(
                "or set HIP_BUILD_SKIP=1 to compile no HIP code, which is enough for \
                 `cargo check` and `cargo doc`",
            ));
    };
    Ok(Choice::found_at(path))
}

/// The active environment, if it has both HIP and a compiler.
fn in_conda_environment(search: &mut Search<'_>) -> Result<Option<Choice>> {
    // Like `PATH`, it often differs between an editor and a shell, so it is watched only if it
    // counts.
    let Some(prefix) = search.env.undeclared(CONDA_VARIABLE)? else {
        return Ok(None);
    };
    let prefix = Utf8PathBuf::from(prefix);
    if !search.try_file(Part::Headers, &prefix.join(MAIN_HEADER)) {
        return Ok(None);
    }
    if !compiler::is_in(&prefix) {
        search.warnings.push(format!(
            "the HIP in the conda environment {prefix} is not used, since it has no compiler: run \
             `conda install -c conda-forge hipcc`, or set ROCM_PATH to the installation to use"
        ));
        return Ok(None);
    }
    search.folder_variable(CONDA_VARIABLE)
}

/// A variable may name the root, a folder of versioned roots, or the `hip` folder that ROCm 5 and
/// earlier have inside the root.
fn near_named_folder(search: &mut Search<'_>, named: Choice) -> Result<Choice> {
    let mut candidates = vec![named.path.clone()];
    candidates.extend(newest_first(&named.path, "core-"));
    if named.path.file_name() == Some("hip") {
        candidates.extend(named.path.parent().map(Utf8Path::to_owned));
    }
    match search.first_with(Part::Headers, candidates, MAIN_HEADER) {
        Some(path) => Ok(Choice { path, ..named }),
        None => Err(named.is_not(&format!("a HIP installation: it has no {MAIN_HEADER}"))),
    }
}

/// The folders above the named compiler, above `HIPCC`, and above the hipcc on `PATH`.
fn prefixes_of_tools(env: &Env, named_compiler: Option<&Choice>) -> Result<Vec<Utf8PathBuf>> {
    let named_hipcc = env.get("HIPCC")?.and_then(|name| env.find_program(&name));
    let mut prefixes = Vec::new();
    if let Some(compiler) = named_compiler {
        prefixes.extend(possible_prefixes(&compiler.path));
    }
    if let Some(hipcc) = &named_hipcc {
        prefixes.extend(possible_prefixes(hipcc));
    }
    // A distribution's clang is under /usr whichever HIP it serves. So /usr is left for last,
    // unless the user named the distribution's hipcc.
    prefixes.retain(|dir| dir != SYSTEM_PREFIX);
    let system_bin = Utf8Path::new(SYSTEM_PREFIX).join("bin");
    if named_hipcc.is_some_and(|hipcc| fsutil::canonical(&hipcc).starts_with(system_bin)) {
        prefixes.push(SYSTEM_PREFIX.into());
    }
    let on_path = env.find_program("hipcc");
    match on_path.as_deref().and_then(install_prefix) {
        Some(prefix) if prefix != SYSTEM_PREFIX => prefixes.push(prefix),
        _ => {}
    }
    Ok(prefixes)
}

/// The roots that a tool may belong to: first by its path as given, then with links resolved.
fn possible_prefixes(tool: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut prefixes = folders_above(tool);
    for dir in folders_above(&fsutil::canonical(tool)) {
        if !tool.starts_with(&dir) {
            prefixes.push(dir);
        }
    }
    prefixes
}

/// The nearest folders above the tool's own, without the top of the file system.
fn folders_above(tool: &Utf8Path) -> Vec<Utf8PathBuf> {
    let tool_dir = tool.parent().unwrap_or(tool);
    let above = tool_dir.ancestors().skip(1).take(DEEPEST_TOOL_DIR);
    above
        .filter(|dir| dir.parent().is_some())
        .map(Utf8Path::to_owned)
        .collect()
}

fn usual_roots(opt: &Utf8Path) -> Vec<Utf8PathBuf> {
    let rocm = opt.join("rocm");
    let mut roots = vec![rocm.clone()];
    roots.extend(newest_first(&rocm, "core-"));
    roots.extend(newest_first(opt, "rocm-"));
    roots.push(SYSTEM_PREFIX.into());
    roots
}

/// The version of the HIP headers under `root`.
pub fn header_version(root: &Utf8Path) -> Result<Version> {
    let path = root.join(VERSION_HEADER);
    let text = fsutil::read_text(&path)?;
    let number = |name: &str| {
        let (_, rest) = text.split_once(&format!("#define HIP_VERSION_{name}"))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    match (number("MAJOR"), number("MINOR")) {
        (Some(major), Some(minor)) => Ok(Version(major, minor, number("PATCH").unwrap_or(0))),
        _ => Err(Error::new(format!("{path} does not give HIP's version"))
            .help("reinstall the HIP headers")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    #[test]
    fn the_newest_version_in_opt_is_chosen_by_number() {
        let opt = folder_with(&[]);
        let env = Env::from_pairs([("PATH", "")]);
        let install = |name: &str| {
            fsutil::write(&opt.join(name).join(MAIN_HEADER), b"").unwrap();
            let mut search = Search {
                env: &env,
                memo_dir: None,
                tried: &mut Vec::new(),
                warnings: &mut Vec::new(),
            };
            let root = find(&mut search, None, &opt).unwrap().path;
            root.strip_prefix(&*opt).unwrap().to_string()
        };
        assert_eq!(install("rocm-9.1.0"), "rocm-9.1.0");
        assert_eq!(install("rocm-10.0.1"), "rocm-10.0.1");
        assert_eq!(install("rocm-6.4.3"), "rocm-10.0.1");
        assert_eq!(install("rocm/core-7.9"), "rocm/core-7.9");
        assert_eq!(install("rocm/core-7.10"), "rocm/core-7.10");
        assert_eq!(install("rocm"), "rocm");
    }
}
