//! Finds the toolchain: from variables, then in the usual layouts. docs/toolchains.md gives the order.

use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Toolchain, Version, hipcc, runtime};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;

const MAIN_HEADER: &str = "include/hip/hip_runtime.h";
const COMPILERS: [&str; 4] = [
    "llvm/bin/clang++",
    "lib/llvm/bin/clang++",
    "lib64/rocm/llvm/bin/clang++",
    "bin/amdclang++",
];
/// The oldest LLVM for each HIP release's headers, newest release first.
const LLVM_FOR_HIP: [(Version, u32); 6] = [
    (Version(7, 2, 0), 22),
    (Version(7, 0, 0), 20),
    (Version(6, 4, 0), 19),
    (Version(6, 2, 0), 18),
    (Version(5, 6, 0), 17),
    (Version(0, 0, 0), 15),
];

/// One place that was looked at.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub wanted: &'static str,
    pub path: Utf8PathBuf,
    pub found: bool,
}

/// A path, and the variable or place that gave it.
type Choice = (Utf8PathBuf, String);

pub struct Finder<'a> {
    env: &'a Env,
    memo_dir: Option<Utf8PathBuf>,
    /// Where `/opt` is.
    opt: Utf8PathBuf,
    pub tried: Vec<Attempt>,
}

impl<'a> Finder<'a> {
    pub fn new(env: &'a Env, memo_dir: Option<Utf8PathBuf>) -> Self {
        Self {
            env,
            memo_dir,
            opt: "/opt".into(),
            tried: Vec::new(),
        }
    }

    pub fn toolchain(&mut self, target: &str) -> Result<Toolchain> {
        let named_compiler = self.named_compiler()?;
        let (root, root_from) = self.root(named_compiler.as_ref())?;
        let version = header_version(&root)?;
        let rocm = self.folder("ROCM_PATH")?.map(|(path, _)| path);
        let prefixes: Vec<Utf8PathBuf> = std::iter::once(root.clone())
            .chain(rocm.filter(|rocm| *rocm != root))
            .collect();
        let (compiler, chosen_by) = match named_compiler {
            Some(named) => named,
            None => (self.compiler_in(&prefixes, version)?, root_from),
        };
        Ok(Toolchain {
            device_libs: self.device_libs(&prefixes, &compiler)?,
            lib_dir: self.runtime_in(&prefixes, target),
            include_dir: root.join("include"),
            root,
            compiler,
            chosen_by,
            version,
        })
    }

    fn look(&mut self, wanted: &'static str, path: Utf8PathBuf) -> bool {
        let found = path.is_file();
        self.tried.push(Attempt {
            wanted,
            path,
            found,
        });
        found
    }

    fn first(
        &mut self,
        wanted: &'static str,
        dirs: impl IntoIterator<Item = Utf8PathBuf>,
        file: &str,
    ) -> Option<Utf8PathBuf> {
        dirs.into_iter()
            .find(|dir| self.look(wanted, dir.join(file)))
    }

    fn not_found(&self, wanted: &str, message: String) -> Error {
        let tried = self
            .tried
            .iter()
            .filter(|attempt| attempt.wanted == wanted && !attempt.found);
        tried.fold(Error::new(message), |error, attempt| {
            error.at(format_args!("tried {}", attempt.path))
        })
    }

    fn folder(&self, variable: &str) -> Result<Option<Choice>> {
        let Some(value) = self.env.get(variable)? else {
            return Ok(None);
        };
        let path: Utf8PathBuf = fsutil::absolute(Utf8Path::new(&value))
            .components()
            .collect();
        if path.is_dir() {
            Ok(Some((path, variable.to_owned())))
        } else {
            Err(points_nowhere(variable, &value, "a folder"))
        }
    }

    fn named_compiler(&mut self) -> Result<Option<Choice>> {
        let mut named = Vec::new();
        for variable in ["HIPCXX", "HIPCC"] {
            let Some(value) = self.env.get(variable)? else {
                continue;
            };
            let mut program = self
                .env
                .find_program(&value)
                .ok_or_else(|| points_nowhere(variable, &value, "a program"))?;
            if named.is_empty() && (variable == "HIPCC" || program.file_stem() == Some("hipcc")) {
                program = hipcc::compiler_of(&program, self.memo_dir.as_deref())
                    .ok_or_else(|| points_nowhere(variable, &value, "a working hipcc or clang"))?;
            }
            named.push((program, variable.to_owned()));
        }
        if let Some((dir, variable)) = self.folder("HIP_CLANG_PATH")? {
            let clang = ["clang++", "amdclang++", "clang"]
                .map(|name| dir.join(name))
                .into_iter()
                .find(|path| path.is_file());
            named.push((
                clang.ok_or_else(|| {
                    points_nowhere(&variable, dir.as_str(), "a folder with clang++ in it")
                })?,
                variable,
            ));
        }
        Ok(named.into_iter().next())
    }

    fn root(&mut self, compiler: Option<&Choice>) -> Result<Choice> {
        if let Some((root, variable)) = self.folder("HIP_PATH")?.or(self.folder("ROCM_PATH")?) {
            // A container of versions, or the `hip` folder of ROCm 5 and before.
            let mut candidates = vec![root.clone()];
            candidates.extend(newest_first(&root, "core-"));
            candidates.extend(
                root.parent()
                    .filter(|_| root.file_name() == Some("hip"))
                    .map(Utf8Path::to_owned),
            );
            let missing = || {
                points_nowhere(
                    &variable,
                    root.as_str(),
                    &format!("a HIP installation: it has no {MAIN_HEADER}"),
                )
            };
            return Ok((
                self.first("headers", candidates, MAIN_HEADER)
                    .ok_or_else(missing)?,
                variable,
            ));
        }

        let hipcc = self
            .env
            .get("HIPCC")?
            .and_then(|hipcc| self.env.find_program(&hipcc));
        let named = compiler
            .map(|(compiler, _)| compiler)
            .into_iter()
            .chain(&hipcc);
        // A distribution's clang is under /usr whichever HIP it serves, so /usr comes last.
        let mut candidates: Vec<Utf8PathBuf> = named
            .flat_map(|tool| prefixes_of(tool))
            .filter(|dir| dir != "/usr")
            .collect();
        if hipcc.is_some_and(|hipcc| fsutil::canonical(&hipcc).starts_with("/usr/bin")) {
            candidates.push("/usr".into());
        }
        let on_path = self
            .env
            .find_program("hipcc")
            .map(|hipcc| fsutil::canonical(&hipcc));
        candidates.extend(
            on_path
                .iter()
                .filter_map(|hipcc| Some(hipcc.parent()?.parent()?.to_owned()))
                .filter(|dir| dir != "/usr"),
        );
        let mut root = self.first("headers", candidates, MAIN_HEADER);
        if root.is_none() {
            let rocm = self.opt.join("rocm");
            let versions = newest_first(&rocm, "core-")
                .into_iter()
                .chain(newest_first(&self.opt, "rocm-"));
            let usual = self
                .wheel_root()
                .into_iter()
                .chain([rocm])
                .chain(versions)
                .chain(["/usr".into()]);
            root = self.first("headers", usual, MAIN_HEADER);
        }
        let root = root.ok_or_else(|| {
            self.not_found("headers", "no HIP toolchain found".into())
                .help("install ROCm, or your distribution's HIP (`apt install hipcc` on Debian and Ubuntu)")
                .help("or set ROCM_PATH to where it is installed")
                .help(
                    "or set HIP_BUILD_SKIP=1 to compile no HIP code, which is enough for `cargo check` and `cargo doc`",
                )
        })?;
        Ok((root.clone(), root.into_string()))
    }

    /// AMD's Python wheels.
    fn wheel_root(&self) -> Option<Utf8PathBuf> {
        let output = Command::new(self.env.find_program("rocm-sdk")?)
            .args(["path", "--root"])
            .stdin(Stdio::null())
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().into())
    }

    fn compiler_in(&mut self, prefixes: &[Utf8PathBuf], version: Version) -> Result<Utf8PathBuf> {
        for prefix in prefixes {
            let own = COMPILERS
                .map(|name| prefix.join(name))
                .into_iter()
                .find(|path| self.look("compiler", path.clone()));
            let found = own.or_else(|| {
                let hipcc = prefix.join("bin/hipcc");
                self.look("compiler", hipcc.clone())
                    .then(|| hipcc::compiler_of(&hipcc, self.memo_dir.as_deref()))?
            });
            let oldest = LLVM_FOR_HIP
                .iter()
                .find(|(hip, _)| version >= *hip)
                .map_or(0, |(_, llvm)| *llvm);
            let versioned = newest_first(&prefix.join("lib"), "llvm-").into_iter().rev();
            let mut others = versioned
                .filter(|dir| {
                    dir.file_name().and_then(Version::find_in) >= Some(Version(oldest, 0, 0))
                })
                .chain([prefix.clone()]);
            if let Some(compiler) = found.or_else(|| {
                Some(
                    self.first("compiler", &mut others, "bin/clang++")?
                        .join("bin/clang++"),
                )
            }) {
                return Ok(compiler);
            }
        }
        Err(self
            .not_found("compiler", format!("found HIP {version} in {}, but no compiler with it", prefixes[0]))
            .help("install ROCm's LLVM (`rocm-llvm`, or `hipcc` on Debian and Ubuntu), or set HIPCXX to its clang++"))
    }

    fn device_libs(
        &mut self,
        prefixes: &[Utf8PathBuf],
        compiler: &Utf8Path,
    ) -> Result<Utf8PathBuf> {
        if let Some((dir, variable)) = self.folder("HIP_DEVICE_LIB_PATH")? {
            let missing = points_nowhere(
                &variable,
                dir.as_str(),
                "a folder of device libraries: it has no ocml.bc",
            );
            return self
                .first("device libraries", [dir], "ocml.bc")
                .ok_or(missing);
        }
        let mut bases: Vec<Utf8PathBuf> = prefixes
            .iter()
            .flat_map(|prefix| ["", "lib/llvm", "lib"].map(|dir| prefix.join(dir)))
            .collect();
        if let Some(llvm) = fsutil::canonical(compiler).ancestors().nth(2) {
            for resources in ["lib/clang", "lib64/clang"]
                .iter()
                .flat_map(|dir| newest_first(&llvm.join(dir), ""))
            {
                bases.extend([resources.join("lib"), resources]);
            }
        }
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        bases.extend(
            prefixes
                .iter()
                .flat_map(|prefix| [prefix.join(&multiarch), prefix.join("lib64")]),
        );
        self.first("device libraries", bases.iter().map(|base| base.join("amdgcn/bitcode")), "ocml.bc").ok_or_else(
            || {
                self.not_found("device libraries", format!("no ROCm device libraries found for {compiler}"))
                    .help("install `rocm-device-libs`, or set HIP_DEVICE_LIB_PATH to the folder that holds ocml.bc")
            },
        )
    }

    fn runtime_in(&mut self, prefixes: &[Utf8PathBuf], target: &str) -> Option<Utf8PathBuf> {
        let machine = target.split('-').next().unwrap_or_default();
        let mut folders = vec![format!("lib/{machine}-linux-gnu")];
        if machine == std::env::consts::ARCH {
            folders.extend(["lib".into(), "lib64".into()]);
        }
        let dirs = prefixes
            .iter()
            .flat_map(|prefix| folders.iter().map(|folder| prefix.join(folder)));
        self.first("runtime", dirs, runtime::LIBRARY)
    }
}

fn points_nowhere(variable: &str, value: &str, expected: &str) -> Error {
    Error::new(format!("{variable} is `{value}`, which is not {expected}"))
        .help(format!("correct {variable}, or unset it"))
}

/// The prefixes that a tool may belong to, as it is named and with links resolved.
fn prefixes_of(tool: &Utf8Path) -> Vec<Utf8PathBuf> {
    let above = |path: &Utf8Path| {
        path.ancestors()
            .skip(2)
            .take(3)
            .filter(|dir| *dir != "/")
            .map(Utf8Path::to_owned)
            .collect::<Vec<_>>()
    };
    let mut prefixes = above(tool);
    prefixes.extend(
        above(&fsutil::canonical(tool))
            .into_iter()
            .filter(|dir| !tool.starts_with(dir)),
    );
    prefixes
}

/// The entries of `dir` that are named `prefix` and a version.
fn newest_first(dir: &Utf8Path, prefix: &str) -> Vec<Utf8PathBuf> {
    let version = |path: &Utf8Path| Version::find_in(path.file_name()?.strip_prefix(prefix)?);
    let mut versioned: Vec<Utf8PathBuf> = fsutil::children(dir)
        .into_iter()
        .filter(|path| version(path).is_some())
        .collect();
    versioned.sort_by_key(|path| std::cmp::Reverse(version(path)));
    versioned
}

fn header_version(root: &Utf8Path) -> Result<Version> {
    let path = root.join("include/hip/hip_version.h");
    let text = fsutil::read_text(&path)?;
    let part = |name: &str| {
        text.split_once(&format!("#define HIP_VERSION_{name}"))?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    match (part("MAJOR"), part("MINOR")) {
        (Some(major), Some(minor)) => Ok(Version(major, minor, part("PATCH").unwrap_or(0))),
        _ => Err(Error::new(format!("{path} does not give HIP's version"))
            .help("reinstall the HIP headers")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_in_opt_is_chosen_by_number() {
        let dir = tempfile::tempdir().unwrap();
        let opt = Utf8Path::from_path(dir.path()).unwrap();
        let env = Env::from_pairs([("PATH", "")]);
        let install = |name: &str| {
            fsutil::write(&opt.join(name).join(MAIN_HEADER), b"").unwrap();
            let (root, _) = Finder {
                opt: opt.into(),
                ..Finder::new(&env, None)
            }
            .root(None)
            .unwrap();
            root.strip_prefix(opt).unwrap().to_string()
        };
        assert_eq!(install("rocm-9.1.0"), "rocm-9.1.0");
        assert_eq!(install("rocm-10.0.1"), "rocm-10.0.1");
        assert_eq!(install("rocm-6.4.3"), "rocm-10.0.1");
        assert_eq!(install("rocm/core-7.9"), "rocm/core-7.9");
        assert_eq!(install("rocm/core-7.10"), "rocm/core-7.10");
        assert_eq!(install("rocm"), "rocm");
    }
}
