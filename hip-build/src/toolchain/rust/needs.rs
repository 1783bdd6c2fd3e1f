//! Asks rustc and the device linker whether they can build Rust for the GPU.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::toolchain::Version;
use crate::toolchain::tools::printed_by;

const BOOTSTRAP: &str = "RUSTC_BOOTSTRAP";
/// Names the standard library's sources where the sysroot lacks them, as on Nix.
const SOURCE_VARIABLE: &str = "RUST_SRC_PATH";
const FIRST_WITH_TARGET: Version = Version(1, 86, 0);
/// For each version of LLVM, the last Rust that has it.
const LAST_RUST_WITH_LLVM: [(u32, &str); 3] = [(19, "1.86"), (20, "1.90"), (21, "1.94")];

pub const UNSTABLE_OPTIONS: &str = "-Zunstable-options";
pub const IMMEDIATE_ABORT: &str = "-Cpanic=immediate-abort";

pub struct Rustc {
    pub program: String,
    /// All that `rustc -vV` prints.
    pub description: String,
    release: Version,
    pub llvm: Version,
    sysroot: Utf8PathBuf,
    is_unstable: bool,
    /// If not, a feature of `core` does the same.
    pub has_immediate_abort: bool,
}

impl Rustc {
    pub fn ask(program: &str, env: &Env) -> Result<Self> {
        // `cargo hip doctor` may have the user's value from cargo's `[env]` table.
        let bootstrap = env.get(BOOTSTRAP)?;
        let ask = |args: &[&str]| {
            let mut command = Command::new(program);
            command.envs(bootstrap.iter().map(|value| (BOOTSTRAP, value)));
            printed_by(command.args(args))
        };
        let failed = || Error::new(format!("cannot run {program}")).help("check RUSTC and PATH");
        let description = ask(&["-vV"]).ok_or_else(failed)?;
        let mut options = vec!["--print=sysroot", UNSTABLE_OPTIONS, IMMEDIATE_ABORT];
        let sysroot = loop {
            if let Some(sysroot) = ask(&options) {
                break sysroot;
            }
            options.pop().ok_or_else(failed)?;
        };
        Ok(Self {
            program: program.to_owned(),
            release: version_after("release:", &description).unwrap_or_default(),
            llvm: version_after("LLVM version:", &description).unwrap_or_default(),
            description,
            sysroot: sysroot.trim_end_matches('\n').into(),
            is_unstable: options.contains(&UNSTABLE_OPTIONS),
            has_immediate_abort: options.contains(&IMMEDIATE_ABORT),
        })
    }

    /// The name of each need, and what meets it.
    pub fn needs(&self, linker: &Utf8Path, env: &Env) -> [(&'static str, Result<String>); 3] {
        [
            ("Rust nightly", self.check_channel()),
            ("rust-src", self.core_dir(env).map(Utf8PathBuf::into_string)),
            ("Rust's LLVM", self.check_linker(linker)),
        ]
    }

    fn check_channel(&self) -> Result<String> {
        let release = self.release;
        if release < FIRST_WITH_TARGET {
            let message = format!("Rust {release} has no target for AMD GPUs");
            return Err(Error::new(message).help("use a nightly of Rust 1.86 or later"));
        }
        if self.is_unstable {
            return Ok(format!("Rust {release} takes unstable options"));
        }
        let message = format!("Rust for the GPU is unstable, and Rust {release} is no nightly");
        Err(Error::new(message).help(format!(
            "build with `cargo +nightly`, or set {BOOTSTRAP}=1 to use this Rust as one"
        )))
    }

    pub fn core_dir(&self, env: &Env) -> Result<Utf8PathBuf> {
        let own = self.sysroot.join("lib/rustlib/src/rust/library");
        let named = env.get(SOURCE_VARIABLE)?.map(Utf8PathBuf::from);
        let places = Vec::from_iter([own].into_iter().chain(named));
        let mut dirs = places.iter().map(|library| library.join("core"));
        dirs.find(|dir| dir.join("src/lib.rs").is_file())
            .ok_or_else(|| {
                let places: Vec<&str> = places.iter().map(|it| it.as_str()).collect();
                Error::new(format!(
                    "`core` must be built for the GPU, and its sources (rust-src) are not in {}",
                    places.join(" or ")
                ))
                .help(format!(
                    "run `rustup component add rust-src` for this toolchain, or set \
                     {SOURCE_VARIABLE} to the `library` folder of Rust {}",
                    self.release
                ))
            })
    }

    fn check_linker(&self, linker: &Utf8Path) -> Result<String> {
        let banner = printed_by(Command::new(linker).args(["-flavor", "gnu", "--version"]));
        let Some(version) = banner.and_then(|text| version_after("LLD", &text)) else {
            return Err(
                Error::new(format!("cannot run the device linker, {linker}"))
                    .help("install the lld that belongs to this clang"),
            );
        };
        let (release, llvm) = (self.release, self.llvm);
        if version.0 >= llvm.0 {
            return Ok(format!("lld {version} reads the bitcode of LLVM {llvm}"));
        }
        let mut cure = format!("use a ROCm with LLVM {} or later", llvm.0);
        if let Some((_, rust)) = LAST_RUST_WITH_LLVM.iter().find(|it| it.0 == version.0) {
            cure += &format!(", or Rust {rust}, which has LLVM {}", version.0);
        }
        Err(Error::new(format!(
            "Rust {release} writes bitcode of LLVM {llvm}, which the device linker (lld {version}) \
             cannot read"
        ))
        .help(cure))
    }
}

/// The linker that clang finds, when no flag chooses another.
pub fn default_linker(clang: &Utf8Path) -> Utf8PathBuf {
    let path = printed_by(Command::new(clang).arg("-print-prog-name=lld"));
    path.as_deref().unwrap_or("lld").trim().into()
}

fn version_after(label: &str, text: &str) -> Option<Version> {
    Version::find_in(text.split_once(label)?.1)
}
