//! Builds one file with a package's settings, links a Rust program with it, and runs that.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::Package;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::protocol::layout;
use hip_build::__private::protocol::step::Pass;
use hip_build::__private::{RUNTIME_LIBRARY, Trial};
use hip_build::Toolchain;

use super::check::{Check, Status, first_errors};
use super::launch::Launcher;
use super::program::{Program, RUST_SOURCE};
use super::rust::Rust;
use super::script::{FALLBACK_ARCH, OUTCOME_FILE, Outcome, SCRIPT_OPTION};
use super::{headers, loader};
use crate::cargo::configuration::script_variables;

const SKIP_VARIABLES: [&str; 2] = ["HIP_BUILD_SKIP", "DOCS_RS"];

pub struct Setup<'a> {
    pub toolchain: &'a Toolchain,
    pub rust: &'a Rust,
    /// The values of `--offload-arch`.
    pub archs: &'a [String],
    /// `None` if the GPUs cannot be opened.
    pub launcher: Option<Launcher<'a>>,
}

/// What the build script printed.
struct Directives(String);

impl Directives {
    fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let value = move |line: &'a str| line.strip_prefix("cargo:")?.strip_prefix(key);
        let rests = self.0.lines().filter_map(value);
        rests.filter_map(|rest| rest.strip_prefix('='))
    }
}

impl Setup<'_> {
    /// Stops after the first stage that fails. Without a package, the settings are the
    /// defaults.
    pub fn run(&self, package: Option<&Package>) -> Result<Vec<Check>> {
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        let dir = Utf8Path::from_path(scratch.path());
        let dir = dir.context("the temporary folder's path is not UTF-8")?;
        let out_dir = &dir.join("out");
        std::fs::create_dir(out_dir).with_context(|| format!("cannot create {out_dir}"))?;

        let (outcome, directives) = self.run_script(package, out_dir)?;
        let mut checks = skip_warnings();
        let journal = Journal::load(&layout::unit_dir(out_dir, Trial::UNIT));
        let journal = journal.map(|loaded| loaded.journal).unwrap_or_default();
        checks.extend(headers::check(self.toolchain, &journal, out_dir));
        if let Some((detail, mut cure)) = outcome.failure {
            if cure.is_empty() {
                cure = "check the flags, and that the compiler, headers and device libraries are \
                        of one ROCm release"
                    .into();
            }
            checks.push(Check::error("compile", detail, &cure));
            return Ok(checks);
        }
        let detail = format!("a kernel compiles and links for {}", archs_of(&journal));
        checks.push(Check::ok("compile", detail));
        if outcome.fell_back && package.is_some() {
            let detail = format!("nothing names an arch, so {FALLBACK_ARCH} was tried");
            let cure = "unless build.rs names them, set `archs` or HIP_OFFLOAD_ARCH";
            checks.push(Check::warning("archs", detail, cure));
        }
        let Some(lib_dir) = self.toolchain.lib_dir().and_then(Utf8Path::from_path) else {
            checks.push(self.no_runtime(outcome.needs_runtime));
            return Ok(checks);
        };
        let warnings = directives.values("warning");
        checks.extend(warnings.map(|text| Check::from_warning("build", text)));

        let (link, program) = self.link(&directives, out_dir)?;
        let mut is_sound = link.status == Status::Ok;
        checks.push(link);
        if is_sound {
            let loader = loader::check(&program, lib_dir);
            is_sound = loader.status != Status::Error;
            checks.push(loader);
        }
        if let Some(launcher) = self.launcher.as_ref().filter(|_| is_sound) {
            checks.extend(launcher.check(&program)?);
        }
        Ok(checks)
    }

    fn run_script(
        &self,
        package: Option<&Package>,
        out_dir: &Utf8Path,
    ) -> Result<(Outcome, Directives)> {
        let dir = package.map_or(out_dir, |it| &it.manifest_path).parent();
        let dir = dir.context("the package has no folder")?;
        let links = package.and_then(|it| it.links.as_deref());
        let mut script = Command::new(std::env::current_exe()?);
        script
            .args(["doctor", &format!("--{SCRIPT_OPTION}={out_dir}")])
            .current_dir(dir)
            .envs(script_variables())
            .envs([("OUT_DIR", out_dir), ("CARGO_MANIFEST_DIR", dir)])
            .env("CARGO_MANIFEST_PATH", dir.join("Cargo.toml"))
            .env("CARGO_PKG_NAME", "doctor")
            .env("CARGO_MANIFEST_LINKS", links.unwrap_or_default());
        self.rust.describe_to(&mut script)?;
        for name in SKIP_VARIABLES {
            script.env_remove(name);
        }
        if !self.archs.is_empty() {
            script.env(layout::ARCH_VARIABLE, self.archs.join(","));
        }
        let output = script.output().context("cannot start the trial build")?;
        let Ok(outcome) = std::fs::read(out_dir.join(OUTCOME_FILE)) else {
            let log = String::from_utf8_lossy(&output.stderr);
            bail!("the trial build ended early ({}): {log}", output.status);
        };
        let directives = Directives(String::from_utf8_lossy(&output.stdout).into_owned());
        Ok((serde_json::from_slice(&outcome)?, directives))
    }

    fn no_runtime(&self, is_needed: bool) -> Check {
        let root = self.toolchain.root().display();
        let detail = format!("there is no {RUNTIME_LIBRARY} in {root}");
        let cure = "install the HIP runtime (`hip-runtime-amd`, or `libamdhip64-dev` on Debian and \
                    Ubuntu)";
        if is_needed {
            Check::error("link", detail, cure)
        } else {
            Check::warning("link", detail, cure)
        }
    }

    /// Links as cargo would for a dependent, which gets the libraries and no link arguments.
    fn link(&self, directives: &Directives, out_dir: &Utf8Path) -> Result<(Check, Program)> {
        let (source, path) = (out_dir.join("main.rs"), out_dir.join("main"));
        std::fs::write(&source, RUST_SOURCE).with_context(|| format!("cannot write {source}"))?;
        let mut rustc = self.rust.command()?;
        rustc
            .args(["--edition=2021", "--cap-lints=allow", source.as_str()])
            .args(["-Cprefer-dynamic=no", "-o", path.as_str()])
            .envs(script_variables())
            .env("OUT_DIR", out_dir);
        let mut private_dirs = Vec::new();
        for search in directives.values("rustc-link-search") {
            rustc.args(["-L", search]);
            let link = Utf8Path::new(search.trim_start_matches("native="));
            private_dirs.extend(link.read_link_utf8().map(Utf8PathBuf::into_string));
        }
        for library in directives.values("rustc-link-lib") {
            rustc.args(["-l", library]);
        }
        let output = rustc.output().context("cannot run rustc")?;
        let check = if output.status.success() {
            Check::ok("link", "a program links with the HIP runtime")
        } else {
            let log = String::from_utf8_lossy(&output.stderr);
            let cure = "install g++, the runtime that belongs to these headers, and all of \
                        `link-libs`";
            Check::error("link", first_errors(&log).unwrap_or(log.into()), cure)
        };
        Ok((check, Program { path, private_dirs }))
    }
}

fn skip_warnings() -> Vec<Check> {
    let mut checks = Vec::new();
    let variables = script_variables().into_iter();
    for (name, value) in variables.filter(|(name, _)| SKIP_VARIABLES.contains(&name.as_str())) {
        let is_off = ["", "0", "false", "off", "no"];
        if !is_off.iter().any(|it| value.eq_ignore_ascii_case(it)) {
            let detail = format!("{name} is set, so a build compiles no HIP code");
            checks.push(Check::warning("build", detail, "unset it"));
        }
    }
    checks
}

fn archs_of(journal: &Journal) -> String {
    let mut archs = BTreeSet::new();
    for step in &journal.steps {
        if let Pass::Device(arch) = &step.pass {
            archs.insert(arch.as_str());
        }
    }
    Vec::from_iter(archs).join(", ")
}
