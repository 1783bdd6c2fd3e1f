//! The work of the steps that run rustc and cargo.

use camino::Utf8PathBuf;

use super::commands::{HOST_VARIABLES, TARGET_DIR};
use super::dep_info::Inputs;
use super::root_package::{BITCODE_FILE, NAME, PROFILE};
use super::tree::{self, Package};
use crate::base::digest::Digest;
use crate::base::error::{Error, IoContext, Result};
use crate::base::{env, fsutil};
use crate::config::workspace;
use crate::graph::StepId;
use crate::graph::action::{Action, Job, Work};
use crate::graph::command::Command;
use crate::protocol::step::Obstacle;
use crate::toolchain::Version;
use crate::toolchain::tools::DEVICE_TRIPLE;

const ANSWER_SUFFIX: &str = ".answer";
/// In the root package's folder: which `core` its target folder was built with.
const CORE_MARK: &str = "core-digest";

/// Runs a command, and gives what it printed to standard output.
fn ask(job: &mut dyn Job, command: &Command) -> Result<Result<String, Work>> {
    let mut command = command.clone();
    command.stdout = Some(ANSWER_SUFFIX);
    let exit = job.run(&command)?;
    Ok(match exit.failure {
        None => Ok(fsutil::read_text(&job.side_file(ANSWER_SUFFIX))?),
        Some(_) => Err(exit.into()),
    })
}

/// Given a processor that its LLVM does not know, rustc would go on and build for another.
#[derive(Debug)]
pub struct BuildCore {
    pub list_processors: Command,
    pub processor: String,
    pub llvm: Version,
}

impl Action for BuildCore {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let list = match ask(job, &self.list_processors)? {
            Ok(list) => list,
            Err(failed) => return Ok(failed),
        };
        let Self {
            processor, llvm, ..
        } = self;
        if !list.split_whitespace().any(|name| name == processor) {
            let message = format!("`{processor}` is not known to this Rust's LLVM ({llvm})");
            return Err(Error::new(message).help("use a newer Rust, or leave that arch out"));
        }
        job.run_plainly()
    }
}

/// Its log is what `cargo tree` says of the device crates, on the GPU and on the host.
#[derive(Debug)]
pub struct BuildCrates {
    pub package_dir: Utf8PathBuf,
    pub lock: String,
    pub is_offline: bool,
    /// `cargo tree` for the root package on the GPU, and on the host.
    pub tree: Command,
    pub host_tree: Command,
    pub clean: Command,
    /// The steps of `core` and `compiler_builtins`.
    pub libraries: [StepId; 2],
    pub config_files: Vec<Utf8PathBuf>,
    pub cargo: Digest,
}

impl Action for BuildCrates {
    fn identity(&self) -> String {
        self.cargo.to_string()
    }

    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = self.build(job)?;
        if work.failure.is_some() {
            let reason = "cargo lists no inputs after an error";
            work.untracked = Some(Obstacle::new(NAME, reason, ""));
        }
        Ok(work)
    }
}

impl BuildCrates {
    fn build(&self, job: &mut dyn Job) -> Result<Work> {
        let packages = match self.resolve(job)? {
            Ok(tree) => tree::packages(&tree),
            Err(failed) => return Ok(failed),
        };
        let packages: Vec<&Package> = packages.iter().collect();
        let mut work = self.forget_what_may_be_stale(job, &packages)?;
        if work.failure.is_none() {
            work = job.run_plainly()?;
        }
        if work.failure.is_some() {
            return Ok(work);
        }
        let bitcode = self.package_dir.join(BITCODE_FILE);
        std::fs::rename(&bitcode, job.output()).cannot("move", &bitcode)?;

        let inputs = self.inputs(job.command()?, &packages)?;
        work.files_opened = inputs.files.into_iter().collect();
        work.folders_listed = inputs.folders.into_iter().collect();
        work.variables_read = inputs.variables.into_iter().collect();
        work.warnings.extend(unlocked(&packages, &self.lock));
        work.log = match ask(job, &self.tree.with(tree::DIRECT))? {
            Ok(answer) => answer,
            Err(failed) => return Ok(failed),
        };
        // The host may not depend on them, and so lack their packages.
        work.log += &ask(job, &self.host_tree.with(tree::DIRECT))?.unwrap_or_default();
        Ok(work)
    }

    /// Downloads only if the host's build has not, as for a crate that it does not depend on.
    fn resolve(&self, job: &mut dyn Job) -> Result<Result<String, Work>> {
        let tree = self.tree.with([tree::ALL]);
        match ask(job, &tree.with(["--offline"]))? {
            Err(_) if !self.is_offline => ask(job, &tree),
            answer => Ok(answer),
        }
    }

    /// Cargo goes by times, and would miss a file that was replaced with an older one. Nor does it
    /// look at `core`.
    fn forget_what_may_be_stale(&self, job: &mut dyn Job, packages: &[&Package]) -> Result<Work> {
        let digest = |step| job.built(step).map(|built| built.digest);
        let libraries = format!("{:?}", self.libraries.map(digest));
        let (mark, target_dir) = (self.package_dir.join(CORE_MARK), self.target_dir());
        if fsutil::read_text(&mark).ok().as_ref() != Some(&libraries) {
            if target_dir.exists() {
                std::fs::remove_dir_all(&target_dir).cannot("remove", &target_dir)?;
            }
            fsutil::write(&mark, libraries.as_bytes())?;
            return Ok(Work::default());
        }
        let mut clean = self.clean.clone();
        for package in packages.iter().filter(|it| it.dir.is_some()) {
            clean.arg(format!("--package={}", package.name));
        }
        Ok(job.run(&clean)?.into())
    }

    fn target_dir(&self) -> Utf8PathBuf {
        self.package_dir.join(TARGET_DIR)
    }

    fn inputs(&self, command: &Command, packages: &[&Package]) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        let rule = format!("{DEVICE_TRIPLE}/{PROFILE}/lib{NAME}.d");
        inputs.add_rule(&fsutil::read_text(&self.target_dir().join(rule))?);
        for package in packages.iter().filter(|it| it.name != NAME) {
            package.dir.iter().for_each(|dir| inputs.add_package(dir));
        }
        inputs.files.extend(self.config_files.iter().cloned());
        inputs.add_variables(&self.target_dir());
        inputs.variables.retain(|name| {
            !env::matches_any(HOST_VARIABLES, name)
                && command.environment.iter().all(|(set, _)| set != name)
        });
        Ok(inputs)
    }
}

fn unlocked(packages: &[&Package], lock: &str) -> Option<String> {
    let mut names = Vec::new();
    for Package {
        name, version, dir, ..
    } in packages
    {
        if dir.is_none() && !workspace::locks(lock, name, version) {
            names.push(format!("{name} {version}"));
        }
    }
    (!names.is_empty()).then(|| {
        format!(
            "device code uses {}, which Cargo.lock lacks, so another build may get other versions: \
             make the device crate a dependency or a member of the workspace, and give `cargo install` \
             `--locked`",
            names.join(", ")
        )
    })
}
