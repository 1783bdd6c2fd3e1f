//! What cargo says about the package being built.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::base::paths::{OUT_DIR_LABEL, Roots};
use crate::protocol::layout;

/// The values of `DEBUG` that mean no debug information.
const NO_DEBUG_INFO: [&str; 3] = ["false", "0", "none"];
/// The values of `HIP_PLATFORM` that mean AMD's. `hcc` is its old name.
const AMD_PLATFORMS: [&str; 2] = ["amd", "hcc"];
/// Cargo holds one of these in the profile's folder while it builds.
const CARGO_LOCK_FILES: [&str; 2] = [".cargo-lock", ".cargo-build-lock"];
/// Clang takes a word that starts with one of these as an option, a response file, or a path in the
/// sysroot.
const SPECIAL_FIRST_CHARACTERS: [char; 3] = ['-', '@', '='];

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub links: Option<String>,
    /// The folder that holds Cargo.toml.
    pub dir: Utf8PathBuf,
    pub out_dir: Utf8PathBuf,
    /// A Rust triple, as is `host`.
    pub target: String,
    pub host: String,
    /// From cargo's profile, as is `debug`. They apply to host code.
    pub opt_level: String,
    pub debug: bool,
}

impl Package {
    pub fn read(env: &Env) -> Result<Self> {
        let target = env.set_by_cargo("TARGET")?;
        let debug = env.undeclared("DEBUG")?;
        Ok(Self {
            name: env.undeclared("CARGO_PKG_NAME")?.unwrap_or_default(),
            version: env.undeclared("CARGO_PKG_VERSION")?.unwrap_or_default(),
            links: env.undeclared("CARGO_MANIFEST_LINKS")?,
            dir: fsutil::normalize(env.set_by_cargo("CARGO_MANIFEST_DIR")?.as_ref()),
            out_dir: fsutil::normalize(env.set_by_cargo("OUT_DIR")?.as_ref()),
            host: env.undeclared("HOST")?.unwrap_or_else(|| target.clone()),
            target,
            opt_level: env.undeclared("OPT_LEVEL")?.unwrap_or_else(|| "0".into()),
            debug: debug.is_some_and(|level| !NO_DEBUG_INFO.contains(&level.as_str())),
        })
    }

    pub fn manifest_path(env: &Env) -> Result<Utf8PathBuf> {
        Ok(match env.undeclared("CARGO_MANIFEST_PATH")? {
            Some(path) => path.into(),
            None => Utf8PathBuf::from(env.set_by_cargo("CARGO_MANIFEST_DIR")?).join("Cargo.toml"),
        })
    }

    /// Refuses systems other than Linux, and GPUs other than AMD's.
    pub fn check_platform(&self, env: &Env) -> Result<()> {
        for triple in [&self.target, &self.host] {
            if !triple.contains("-linux-") {
                return Err(Error::new(format!(
                    "{triple} is not supported yet: hip-build works on and for Linux"
                ))
                .help(
                    "HIP_BUILD_SKIP=1 compiles no HIP code, which is enough for `cargo check` and \
                     `cargo doc`",
                ));
            }
        }
        match env.get("HIP_PLATFORM")? {
            Some(platform) if !AMD_PLATFORMS.contains(&platform.as_str()) => {
                Err(Error::new(format!(
                    "HIP_PLATFORM={platform} is not supported yet: hip-build compiles for AMD GPUs"
                ))
                .help("unset HIP_PLATFORM, or set it to `amd`"))
            }
            _ => Ok(()),
        }
    }

    /// With `crt-static`, rustc would link a program that needs shared libraries and has no loader.
    pub fn check_can_link_shared_libraries(&self, env: &Env) -> Result<()> {
        let features = env.undeclared("CARGO_CFG_TARGET_FEATURE")?;
        if !features.is_some_and(|list| list.split(',').any(|name| name == "crt-static")) {
            return Ok(());
        }
        let message = "the HIP runtime is a shared library, which a program built with \
                       `crt-static` cannot load";
        Err(Error::new(message)
            .at(format_args!("the target features of {}", self.target))
            .help(
                "take `+crt-static` out of RUSTFLAGS or .cargo/config.toml, or add \
                 `-C target-feature=-crt-static`",
            )
            .help("or use `output = \"module\"` without `bindings`, which links nothing"))
    }

    /// The cc crate lets a variable be set for one target, and takes the most specific.
    pub fn variable_as_cc_reads_it(&self, name: &str, env: &Env) -> Result<Option<String>> {
        for variable in self.spellings_for_cc(name) {
            if let Some(value) = env.get_even_if_blank(&variable)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// From the most specific.
    pub fn spellings_for_cc(&self, variable: &str) -> [String; 4] {
        let side = if self.is_cross() { "TARGET" } else { "HOST" };
        [
            format!("{variable}_{}", self.target),
            format!("{variable}_{}", self.target.replace(['-', '.'], "_")),
            format!("{side}_{variable}"),
            variable.to_owned(),
        ]
    }

    pub fn roots(&self) -> Roots {
        Roots {
            dir: self.dir.clone(),
            out_dir: self.out_dir.clone(),
        }
    }

    pub fn is_cross(&self) -> bool {
        self.target != self.host
    }

    /// The folder in `OUT_DIR` that hip-build owns.
    pub fn work_dir(&self) -> Utf8PathBuf {
        self.out_dir.join(layout::WORK_DIR)
    }

    /// Makes a path from the settings absolute, with no `.` or repeated separator in it.
    pub fn resolve(&self, path: &str) -> Utf8PathBuf {
        fsutil::normalize(&self.dir.join(path))
    }

    /// Spells a path for clang, which runs in the package's folder. A path in the package, but not
    /// in `OUT_DIR`, is relative, so that different checkouts can share results.
    pub fn argument(&self, path: &Utf8Path) -> String {
        let path = self.resolve(path.as_str());
        if path.starts_with(&self.out_dir) {
            return path.into_string();
        }
        match path.strip_prefix(&self.dir).map(Utf8Path::as_str) {
            Ok("") => ".".into(),
            Ok(relative) if relative.starts_with(SPECIAL_FIRST_CHARACTERS) => {
                format!("./{relative}")
            }
            Ok(relative) => relative.into(),
            Err(_) => path.into_string(),
        }
    }

    /// A name for the path that is the same in every checkout and profile.
    pub fn label(&self, path: &Utf8Path) -> String {
        match path.strip_prefix(&self.out_dir) {
            Ok(relative) => format!("{OUT_DIR_LABEL}/{relative}"),
            Err(_) => self.argument(path),
        }
    }

    /// The root of cargo's build tree. Cargo does not name it, so it is found from the lock file in
    /// the profile's folder.
    pub fn target_dir(&self) -> Option<&Utf8Path> {
        let profile_dir = self.out_dir.ancestors().find(|dir| is_profile_dir(dir))?;
        let parent = profile_dir.parent()?;
        // With `--target`, the profile's folder is in one that is named for the triple.
        if parent.file_name() == Some(&self.target) {
            parent.parent()
        } else {
            Some(parent)
        }
    }
}

pub fn is_profile_dir(dir: &Utf8Path) -> bool {
    CARGO_LOCK_FILES.iter().any(|name| dir.join(name).is_file())
}
