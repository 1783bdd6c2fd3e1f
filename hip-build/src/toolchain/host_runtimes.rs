//! What clang's driver would add to a program's link for the host flags: compiler-rt, the runtimes
//! of coverage, sanitizers and OpenMP, and the C++ library.
//!
//! Cargo passes no link arguments on to a crate's dependents, only libraries. So the static
//! runtimes go in a linker script that has a library's name.

use std::collections::BTreeSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::probe::CompilerProbe;
use super::resolved::ResolvedPasses;
use super::{Toolchain, Version, archives, cxx_library, tools};
use crate::base::digest::Digest;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::config::Config;
use crate::config::export::Library;
use crate::config::settings::Output;
use crate::config::sources::Language;

const RUNTIME_PREFIX: &str = "libclang_rt.";
/// Rust's own link has start files.
const START_FILES: &str = "crt";
const BUILTINS: &str = "builtins";
const FULL_SANITIZERS: [&str; 4] = ["asan", "hwasan", "msan", "tsan"];
/// The driver leaves these out beside one of those.
const CONTAINED_SANITIZERS: [&str; 2] = ["ubsan_standalone", "lsan"];
const GPROF_START_FILE: &str = "gcrt1.o";
const OPENMP_LIBRARIES: [&str; 3] = ["omp", "gomp", "iomp5"];
/// What a static runtime may need.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lpthread", "-lrt", "-lm", "-ldl", "-lresolv"];
/// In the work folder.
const SCRIPTS_DIR: &str = "host-runtimes";

#[derive(Default)]
pub struct HostRuntimes {
    /// They must be linked before any other.
    pub libraries: Vec<Library>,
    pub cxx_library: Option<Library>,
}

/// What one of the driver's link commands has.
#[derive(Debug, Default, PartialEq, Eq)]
struct Link<'a> {
    /// Each with whether it is linked whole.
    runtimes: Vec<(&'a Utf8Path, bool)>,
    wanted_symbols: Vec<&'a str>,
    dirs: Vec<&'a Utf8Path>,
    /// Each as `-lNAME`.
    libraries: Vec<&'a str>,
    starts_with_gprof: bool,
}

impl<'a> Link<'a> {
    fn add(&mut self, command: &'a [String]) {
        let mut is_whole = false;
        let mut words = command.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "--whole-archive" | "--no-whole-archive" => is_whole = word == "--whole-archive",
                "-u" => self.wanted_symbols.extend(words.next()),
                _ if word.starts_with("-u__") => self.wanted_symbols.push(&word[2..]),
                _ if word.starts_with("-L") => self.dirs.push(word[2..].as_ref()),
                _ if word.starts_with("-l") => self.libraries.push(word),
                _ if word.ends_with(GPROF_START_FILE) => self.starts_with_gprof = true,
                _ if runtime_name(word.as_ref()).is_some() => {
                    let runtime = (word.as_ref(), is_whole);
                    if !self.runtimes.contains(&runtime) {
                        self.runtimes.push(runtime);
                    }
                }
                _ => {}
            }
        }
    }

    /// Sources may have different sanitizers, and the runtimes would clash.
    fn drop_contained_runtimes(&mut self) {
        let is_one_of = |path: &Utf8Path, names: &[&str]| {
            runtime_name(path).is_some_and(|name| names.iter().any(|it| name.starts_with(it)))
        };
        let mut paths = self.runtimes.iter().map(|(path, _)| path);
        if paths.any(|path| is_one_of(path, &FULL_SANITIZERS)) {
            self.runtimes
                .retain(|(path, _)| !is_one_of(path, &CONTAINED_SANITIZERS));
        }
    }
}

/// Such as `asan-x86_64`.
fn runtime_name(path: &Utf8Path) -> Option<&str> {
    let name = path.file_stem()?.strip_prefix(RUNTIME_PREFIX)?;
    let is_wanted = !name.starts_with(START_FILES);
    (is_wanted && matches!(path.extension(), Some("a" | "so"))).then_some(name)
}

impl HostRuntimes {
    pub fn find(
        config: &Config,
        toolchain: &Toolchain,
        probe: &CompilerProbe,
        resolved: &ResolvedPasses,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut link = Link::default();
        resolved.host_links.iter().for_each(|it| link.add(it));
        link.drop_contained_runtimes();
        let mut found = Self::default();
        if config.output == Output::Static {
            let uses_libcxx = link.libraries.contains(&"-lc++");
            let name = if uses_libcxx { "c++" } else { "stdc++" };
            let cxx = resolved.host.compilers.get(&Language::HostCxx);
            found.cxx_library = cxx_library::choose(config, toolchain, name, &link.dirs, cxx, env)?;
        }
        // Most code needs no more builtins than Rust has.
        let is_builtins = |path| runtime_name(path).is_some_and(|it| it.starts_with(BUILTINS));
        link.runtimes
            .retain(|(path, _)| path.exists() || !is_builtins(path));
        if !link.runtimes.is_empty() {
            let rust = RustInstrumentation::read(env)?;
            link.runtimes.retain(|(path, _)| !rust.replaces(path));
            if rust.has_coverage && link.wanted_symbols.contains(&"__llvm_profile_runtime") {
                warnings.extend(other_profile_format(probe.version, env)?);
            }
        }
        link.runtimes.retain(|(path, _)| {
            let exists = path.exists();
            if !exists {
                warnings.push(format!(
                    "the host flags need {path}, which is not installed, so the program may not \
                     link: install compiler-rt for clang {0}, which Debian and Ubuntu call \
                     `libclang-rt-{0}-dev`",
                    probe.version.0
                ));
            }
            exists
        });
        found.add_runtimes(&link, &config.package.work_dir())?;
        for name in OPENMP_LIBRARIES {
            if link.libraries.contains(&format!("-l{name}").as_str()) {
                let has_it = |dir: &&&Utf8Path| dir.join(format!("lib{name}.so")).exists();
                match link.dirs.iter().find(has_it) {
                    Some(dir) => found.add(name, Some(dir)),
                    // Code with no OpenMP in it links without.
                    None => warnings.push(format!(
                        "`-fopenmp` needs lib{name}.so, which is not installed, so the program may \
                         not link: install OpenMP for clang {0}, which Debian and Ubuntu call \
                         `libomp-{0}-dev`, or remove the flag",
                        probe.version.0
                    )),
                }
            }
        }
        if link.starts_with_gprof && !tools::rust_flags(env)?.contains("link-arg=-pg") {
            let warning = "`-pg` writes no profile unless the program's link has it too: add \
                           `-Clink-arg=-pg` to RUSTFLAGS";
            warnings.push(warning.to_owned());
        }
        Ok(found)
    }

    fn add(&mut self, name: &str, dir: Option<&Utf8Path>) {
        self.libraries.push(Library {
            name: name.to_owned(),
            dir: dir.map(Utf8Path::to_owned),
        });
    }

    fn add_runtimes(&mut self, link: &Link<'_>, work_dir: &Utf8Path) -> Result<()> {
        let mut symbols: BTreeSet<String> = BTreeSet::new();
        let mut inputs = Vec::new();
        for &(path, is_whole) in &link.runtimes {
            if path.extension() == Some("so") {
                let name = runtime_name(path).unwrap_or_default();
                self.add(&format!("clang_rt.{name}"), path.parent());
                continue;
            }
            if is_whole {
                symbols.extend(archives::symbol_of_each_member(path));
            }
            inputs.push(quoted(path.as_str())?);
        }
        if inputs.is_empty() {
            return Ok(());
        }
        symbols.extend(link.wanted_symbols.iter().map(|it| (*it).to_owned()));
        let system = SYSTEM_LIBRARIES.into_iter();
        inputs.extend(
            system
                .filter(|it| link.libraries.contains(it))
                .map(str::to_owned),
        );
        let mut script = String::new();
        for symbol in &symbols {
            script += &format!("EXTERN({symbol})\n");
        }
        script += &format!("GROUP({})\n", inputs.join(" "));

        let name = format!("hip_host_{}", Digest::of(script.as_bytes()).short());
        let dir: Utf8PathBuf = work_dir.join(SCRIPTS_DIR);
        fsutil::write_if_changed(&dir.join(format!("lib{name}.so")), script.as_bytes())?;
        self.add(&name, Some(&dir));
        Ok(())
    }
}

/// A linker script has no escapes.
fn quoted(path: &str) -> Result<String> {
    if path.contains(['"', '\n']) {
        let message = format!("cannot link {path:?}, since it has a quote or a line break");
        return Err(Error::new(message).help("move the compiler to a folder with a plainer name"));
    }
    Ok(format!("\"{path}\""))
}

/// The runtimes that rustc links itself.
struct RustInstrumentation {
    has_coverage: bool,
    has_sanitizer: bool,
}

impl RustInstrumentation {
    fn read(env: &Env) -> Result<Self> {
        let flags = tools::rust_flags(env)?;
        let asks_for_it = |option| flags.contains(option);
        Ok(Self {
            has_coverage: ["instrument-coverage", "profile-generate"]
                .into_iter()
                .any(asks_for_it)
                || env.get("CARGO_LLVM_COV")?.is_some(),
            has_sanitizer: env.undeclared("CARGO_CFG_SANITIZE")?.is_some(),
        })
    }

    /// Two sanitizer runtimes would clash. Of two for profiles, the linker takes from ours only what
    /// rustc's lacks.
    fn replaces(&self, runtime: &Utf8Path) -> bool {
        let name = runtime_name(runtime).unwrap_or_default();
        if name.starts_with("profile") {
            self.has_coverage && !runtime.exists()
        } else {
            self.has_sanitizer && name.contains("san")
        }
    }
}

/// One runtime writes the counters of both compilers, in the layout of its own version.
fn other_profile_format(clang: Version, env: &Env) -> Result<Option<String>> {
    let rustc = env.undeclared("RUSTC")?.unwrap_or_else(|| "rustc".into());
    let Ok(output) = Command::new(rustc).arg("-vV").output() else {
        return Ok(None);
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let llvm = text.split_once("LLVM version:");
    let llvm = llvm.and_then(|(_, rest)| Version::find_in(rest));
    Ok(llvm.filter(|llvm| llvm.0 != clang.0).map(|llvm| {
        format!(
            "Rust's coverage uses LLVM {} and the host code's uses LLVM {}, so the profile may be \
             unreadable: use a Rust with the same LLVM, or measure one language at a time",
            llvm.0, clang.0
        )
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    #[test]
    fn the_runtimes_are_taken_from_a_link() {
        let line = "ld -L/d --whole-archive /r/libclang_rt.asan.a --no-whole-archive a.o \
                    --dynamic-list=/r/libclang_rt.asan.a.syms -u__one -u two \
                    /r/libclang_rt.profile-x86_64.a /r/libclang_rt.builtins.a -lomp";
        let command = words::split(line).unwrap();
        let mut link = Link::default();
        link.add(&command);
        let expected = Link {
            runtimes: vec![
                ("/r/libclang_rt.asan.a".as_ref(), true),
                ("/r/libclang_rt.profile-x86_64.a".as_ref(), false),
                ("/r/libclang_rt.builtins.a".as_ref(), false),
            ],
            wanted_symbols: vec!["__one", "two"],
            dirs: vec!["/d".as_ref()],
            libraries: vec!["-lomp"],
            starts_with_gprof: false,
        };
        assert_eq!(link, expected);
    }
}
