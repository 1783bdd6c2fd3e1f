//! Finds the clang that compiles HIP.

use camino::{Utf8Path, Utf8PathBuf};

use super::search::{Choice, Part, Search, bad_variable, newest_first};
use crate::base::error::Result;
use crate::toolchain::{Version, hipcc};

/// Where packages of ROCm put AMD's own clang, under their prefix.
const ROCM_COMPILERS: [&str; 4] = [
    "llvm/bin/clang++",
    "lib/llvm/bin/clang++",
    "lib64/rocm/llvm/bin/clang++",
    "bin/amdclang++",
];
/// Where an LLVM installation has its clang.
const LLVM_COMPILER: &str = "bin/clang++";
/// What the compiler may be called in the folder that `HIP_CLANG_PATH` names.
const CLANG_NAMES: [&str; 3] = ["clang++", "amdclang++", "clang"];
/// The oldest LLVM that compiles each HIP release's headers, newest release first.
const LLVM_FOR_HIP: [(Version, u32); 6] = [
    (Version(7, 2, 0), 22),
    (Version(7, 0, 0), 20),
    (Version(6, 4, 0), 19),
    (Version(6, 2, 0), 18),
    (Version(5, 6, 0), 17),
    (Version(0, 0, 0), 15),
];

/// The compiler that the first of `HIPCXX`, `HIPCC` and `HIP_CLANG_PATH` to be set leads to. A
/// mistake in any of them is an error.
pub fn from_variables(search: &Search<'_>) -> Result<Option<Choice>> {
    let mut chosen = None;
    let in_clang_path = from_clang_path(search)?;
    let clang_dir = in_clang_path.as_ref().and_then(|it| it.path.parent());
    for variable in ["HIPCXX", "HIPCC"] {
        let Some(value) = search.env.get(variable)? else {
            continue;
        };
        let Some(mut path) = search.env.find_program(&value) else {
            return Err(bad_variable(variable, &value, "a program"));
        };
        if chosen.is_some() {
            continue;
        }
        if variable == "HIPCC" || path.file_stem() == Some("hipcc") {
            path = hipcc::compiler_of(&path, clang_dir, search.memo_dir)
                .ok_or_else(|| bad_variable(variable, &value, "a working hipcc or clang"))?;
        }
        chosen = Some(Choice {
            path,
            chosen_by: variable.to_owned(),
        });
    }
    Ok(chosen.or(in_clang_path))
}

fn from_clang_path(search: &Search<'_>) -> Result<Option<Choice>> {
    let Some(dir) = search.folder_variable("HIP_CLANG_PATH")? else {
        return Ok(None);
    };
    for name in CLANG_NAMES {
        let path = dir.path.join(name);
        if path.is_file() {
            return Ok(Some(Choice { path, ..dir }));
        }
    }
    Err(dir.is_not("a folder with clang++ in it"))
}

/// The compiler that was installed with HIP. The first prefix is the root, whose headers have the
/// version `hip`.
pub fn in_prefixes(
    search: &mut Search<'_>,
    prefixes: &[Utf8PathBuf],
    hip: Version,
) -> Result<Utf8PathBuf> {
    for prefix in prefixes {
        if let Some(compiler) = in_prefix(search, prefix, hip) {
            return Ok(compiler);
        }
    }
    let root = &prefixes[0];
    let message = format!("found HIP {hip} in {root}, but no compiler with it");
    Err(search.not_found(Part::Compiler, message).help(
        "install ROCm's LLVM (`rocm-llvm`, or `hipcc` on Debian and Ubuntu), or set HIPCXX to its \
         clang++",
    ))
}

/// AMD's own clang, if the installation came with one.
pub fn shipped_in(root: &Utf8Path) -> Option<Utf8PathBuf> {
    let mut paths = ROCM_COMPILERS.iter().map(|name| root.join(name));
    paths.find(|path| path.is_file())
}

/// Whether a prefix with HIP's headers can also compile them, and has not just the runtime.
pub fn is_in(prefix: &Utf8Path) -> bool {
    let others = ["bin/hipcc", LLVM_COMPILER];
    shipped_in(prefix).is_some() || others.iter().any(|name| prefix.join(name).is_file())
}

fn in_prefix(search: &mut Search<'_>, prefix: &Utf8Path, hip: Version) -> Option<Utf8PathBuf> {
    for name in ROCM_COMPILERS {
        let path = prefix.join(name);
        if search.try_file(Part::Compiler, &path) {
            return Some(path);
        }
    }
    let hipcc = prefix.join("bin/hipcc");
    if search.try_file(Part::Compiler, &hipcc) {
        let compiler = hipcc::compiler_of(&hipcc, None, search.memo_dir);
        if compiler.is_some() {
            return compiler;
        }
    }
    let mut installations = suitable_llvms(prefix, hip);
    installations.push(prefix.to_owned());
    let llvm = search.first_with(Part::Compiler, installations, LLVM_COMPILER)?;
    Some(llvm.join(LLVM_COMPILER))
}

/// A distribution's `lib/llvm-N` folders that are new enough for the headers. The oldest comes
/// first, since old headers fail under a much newer clang.
fn suitable_llvms(prefix: &Utf8Path, hip: Version) -> Vec<Utf8PathBuf> {
    let oldest = LLVM_FOR_HIP
        .iter()
        .find(|(release, _)| hip >= *release)
        .map_or(0, |(_, llvm)| *llvm);
    let mut dirs = newest_first(&prefix.join("lib"), "llvm-");
    dirs.retain(|dir| dir.file_name().and_then(Version::find_in) >= Some(Version(oldest, 0, 0)));
    dirs.reverse();
    dirs
}
