//! Finds the cure for what the compiler or the linker complained of.

use super::flags;
use crate::base::error::Error;
use crate::config::flags::Flag;

pub const OWN_DEPFILE: &str =
    "remove it: the compiler writes one such list, and hip-build needs that";

pub const BUNDLER: &str = "clang-offload-bundler";

/// Adds the place of each flag that the compiler's `complaint` quotes.
pub fn point_at_flags<'a>(
    mut error: Error,
    complaint: &str,
    flags: impl Iterator<Item = &'a Flag>,
) -> Error {
    let culprits: Vec<&Flag> = flags.filter(|flag| is_quoted(flag, complaint)).collect();
    if culprits.is_empty() {
        return error;
    }
    for flag in culprits {
        error = error.at(&flag.origin);
    }
    error.help("correct or remove that setting, or use a compiler that has it")
}

fn is_quoted(flag: &Flag, complaint: &str) -> bool {
    let word = match flag.llvm_option() {
        Some(option) => option.to_owned(),
        None => flags::words(flag).pop().unwrap_or_default(),
    };
    let name = word.split('=').next().unwrap_or_default();
    let mut quotations = complaint.split('\'').skip(1).step_by(2);
    // LLVM reports a bad value as "for the --name option".
    quotations.any(|quoted| quoted == word || quoted.strip_suffix('=') == Some(name))
        || complaint.contains(&format!("for the -{name} option"))
}

/// The lines of a step's log that may be about its options, as opposed to its source.
pub fn complaints_about_options(log: &str) -> String {
    let is_about_options = |line: &&str| {
        !line.starts_with(' ') && has_any(line, &["argument", "option", "invalid value"])
    };
    log.lines().filter(is_about_options).collect()
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// `text` holds the logs of the steps that failed, and how each ended.
pub fn for_failure(text: &str, uses_rdc: bool) -> Vec<&'static str> {
    let mut cures = for_undefined_symbols(text, uses_rdc);
    if has_any(text, &["SIGKILL", "command: Killed", "out of memory"]) {
        cures.push(
            "the compiler was killed, most likely for lack of memory: run fewer jobs at once with \
             `-j`",
        );
    }
    if has_any(text, &["SIGSEGV", "SIGABRT", "PLEASE submit a bug report"]) {
        cures.push(
            "the compiler crashed: try another `opt-level` for this file, or another ROCm version",
        );
    }
    if text.contains("code_object_version': IDs have conflicting values") {
        cures.push(
            "prebuilt or imported code has another code object version: set `code-object-version` \
             to that one, or rebuild it with this compiler",
        );
    }
    if text.contains("No space left on device") {
        cures.push("free some disk space, then build again");
    }
    cures.extend(installation_cure(text));
    cures
}

/// For a failed link that had Rust code.
pub fn for_link_with_rust(text: &str) -> Option<&'static str> {
    if text.contains("unsupported library call operation") {
        Some(
            "LLVM cannot make GPU code for an operation in the Rust code, such as a cast from a \
             float to a 128-bit integer, or arithmetic on `f128`: do without it",
        )
    } else if text.contains("duplicate symbol") && text.contains(".bc") {
        Some(
            "only one unit in a link may define it: if it is a device crate's, list that crate in \
             one unit with `export = true`, and import that",
        )
    } else if text.contains("error: undefined ") {
        Some(
            "if Rust defines it, use `lto = \"full\"` in each unit of this link. If Rust uses it, \
             define it as `extern \"C\" __device__` in one of this unit's sources; that is also \
             the way to HIP's and the device libraries' functions",
        )
    } else {
        None
    }
}

fn for_undefined_symbols(text: &str, uses_rdc: bool) -> Vec<&'static str> {
    let undefined: Vec<&str> = text
        .lines()
        .filter(|line| line.contains("error: undefined ") && line.contains("symbol: "))
        .collect();
    if undefined.is_empty() {
        return Vec::new();
    }
    if !uses_rdc {
        return vec![
            "to use a __device__ function or variable from another file, set `rdc = true`",
        ];
    }
    // What a source declares `extern` is hidden or protected, and lld says so.
    let names_static = |line: &&str| line.contains("undefined symbol: ") && !line.contains('(');
    let mut cures = Vec::new();
    if undefined.iter().any(names_static) {
        cures.push(
            "this is a bug in clang: under RDC it loses a `static __device__` variable that a \
             kernel uses earlier in the file than host code does. Move the host code's use above \
             the kernel, or remove `static`",
        );
    }
    if !undefined.iter().all(names_static) {
        cures.push(
            "define it as __device__ in one of this unit's sources, or list what does under \
             `import` or `device-libs`",
        );
    }
    cures
}

/// The cure, if a compiler's complaint is about its installation and not about the user's code.
fn installation_cure(text: &str) -> Option<&'static str> {
    const NO_LLD: [&str; 3] = [
        "Executable \"lld\" doesn't exist",
        "Executable \"ld.lld\" doesn't exist",
        "lld: No such file",
    ];
    const NO_CXX_HEADERS: [&str; 2] = [
        "'cmath' file not found",
        "Could not find standard C++ header",
    ];
    const OLD_HEADERS: [&str; 2] = [
        "undeclared identifier '__AMDGCN_WAVEFRONT_SIZE",
        "undeclared identifier '__ocml_",
    ];
    let link_did_not_start = text.contains("posix_spawn failed: No such file")
        && text.contains("amdgcn-link command failed");
    if link_did_not_start || has_any(text, &NO_LLD) {
        Some(
            "lld is missing: install the one that belongs to this clang (`rocm-llvm`, or `lld-N` \
             for clang N)",
        )
    } else if text.contains(&format!("{BUNDLER}: No such file")) {
        Some(
            "`compress` needs clang-offload-bundler beside clang: install it (`rocm-llvm`, or \
             `clang-tools-N` for clang N), or turn `compress` off",
        )
    } else if has_any(text, &OLD_HEADERS) {
        Some(
            "these HIP headers are too old for this clang: use the clang that came with them, or \
             newer headers",
        )
    } else if has_any(text, &NO_CXX_HEADERS) {
        Some(
            "clang chose a GCC that has no C++ headers: install `libstdc++-N-dev` for the newest N \
             in /usr/lib/gcc, or add --gcc-install-dir=DIR to HIPFLAGS",
        )
    } else {
        None
    }
}
