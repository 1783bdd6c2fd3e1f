//! What cargo says about the package being built.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};

/// Stands for `OUT_DIR` wherever a path must be the same in every build.
pub const OUT_DIR_LABEL: &str = "$OUT_DIR";

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub links: Option<String>,
    pub dir: Utf8PathBuf,
    pub out_dir: Utf8PathBuf,
    pub target: String,
    pub host: String,
    pub opt_level: String,
    pub debug: bool,
}

impl Package {
    pub fn read(env: &Env) -> Result<Self> {
        let target = env.set_by_cargo("TARGET")?;
        Ok(Self {
            name: env.undeclared("CARGO_PKG_NAME")?.unwrap_or_default(),
            version: env.undeclared("CARGO_PKG_VERSION")?.unwrap_or_default(),
            links: env.undeclared("CARGO_MANIFEST_LINKS")?,
            dir: Utf8Path::new(&env.set_by_cargo("CARGO_MANIFEST_DIR")?)
                .components()
                .collect(),
            out_dir: Utf8Path::new(&env.set_by_cargo("OUT_DIR")?)
                .components()
                .collect(),
            host: env.undeclared("HOST")?.unwrap_or_else(|| target.clone()),
            target,
            opt_level: env.undeclared("OPT_LEVEL")?.unwrap_or_else(|| "0".into()),
            debug: env
                .undeclared("DEBUG")?
                .is_some_and(|debug| !["false", "0", "none"].contains(&debug.as_str())),
        })
    }

    pub fn manifest_path(env: &Env) -> Result<Utf8PathBuf> {
        Ok(match env.undeclared("CARGO_MANIFEST_PATH")? {
            Some(path) => path.into(),
            None => Utf8PathBuf::from(env.set_by_cargo("CARGO_MANIFEST_DIR")?).join("Cargo.toml"),
        })
    }

    pub fn check_platform(&self, env: &Env) -> Result<()> {
        let cure = "HIP_BUILD_SKIP=1 compiles no HIP code, which is enough for `cargo check` and `cargo doc`";
        if let Some(triple) = [&self.target, &self.host]
            .into_iter()
            .find(|triple| !triple.contains("-linux-"))
        {
            return Err(Error::new(format!(
                "{triple} is not supported yet: hip-build works on and for Linux"
            ))
            .help(cure));
        }
        match env.get("HIP_PLATFORM")? {
            Some(platform) if !["amd", "hcc"].contains(&platform.as_str()) => {
                Err(Error::new(format!(
                    "HIP_PLATFORM={platform} is not supported yet: hip-build compiles for AMD GPUs"
                ))
                .help("unset HIP_PLATFORM, or set it to `amd`"))
            }
            _ => Ok(()),
        }
    }

    pub fn is_cross(&self) -> bool {
        self.target != self.host
    }

    /// The folder that hip-build owns.
    pub fn work_dir(&self) -> Utf8PathBuf {
        self.out_dir.join("hip")
    }

    /// A path from the settings, made absolute, with no `.` or repeated separator in it.
    pub fn resolve(&self, path: &str) -> Utf8PathBuf {
        self.dir.join(path).components().collect()
    }

    /// A path as clang gets it. Steps run in the package's folder, and relative paths let checkouts share results.
    pub fn argument(&self, path: &Utf8Path) -> String {
        let path: Utf8PathBuf = self.dir.join(path).components().collect();
        match path.strip_prefix(&self.dir).map(Utf8Path::as_str) {
            Ok(_) if path.starts_with(&self.out_dir) => path.into_string(),
            Ok("") => ".".into(),
            Ok(relative) if relative.starts_with(['-', '@', '=']) => format!("./{relative}"),
            Ok(relative) => relative.into(),
            Err(_) => path.into_string(),
        }
    }

    /// A path's name in every checkout and profile.
    pub fn label(&self, path: &Utf8Path) -> String {
        match path.strip_prefix(&self.out_dir) {
            Ok(relative) => format!("{OUT_DIR_LABEL}/{relative}"),
            Err(_) => self.argument(path),
        }
    }

    /// The root of cargo's build tree: the folder above the profile's, in which cargo holds a lock while it builds.
    pub fn target_dir(&self) -> Option<&Utf8Path> {
        let locked = |dir: &&Utf8Path| {
            [".cargo-lock", ".cargo-build-lock"]
                .iter()
                .any(|lock| dir.join(lock).is_file())
        };
        let root = self.out_dir.ancestors().find(locked)?.parent()?;
        if root.file_name() == Some(&self.target) {
            root.parent()
        } else {
            Some(root)
        }
    }
}
