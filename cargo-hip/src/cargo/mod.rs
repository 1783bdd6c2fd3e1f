//! Runs cargo.

mod arguments;
mod build_tree;
mod signals;
pub mod wrapper;

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Message, Metadata, MetadataCommand};
use hip_build::__private::{ARCH_VARIABLES, Env, die_with_parent};

pub use self::arguments::Invocation;
pub use self::build_tree::BuildTree;
use crate::progress::{Display, Verbosity};
use crate::units::Unit;
use crate::{terminal, timings};

const VERB_HELP: &str = "\
Runs the cargo command below, and shows the HIP steps as they run.

HIP options:
      --offload-arch <ARCH>  Build for this GPU, such as gfx90a, in place of the manifest's (repeatable)
      --timings              Also write a timeline of the HIP steps

";

pub fn command() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// The variables that a build script would get: ours, and those of `[env]` in cargo's configuration.
pub fn script_environment() -> Env {
    let config = cargo_config2::Config::load()
        .map(|config| config.env)
        .unwrap_or_default();
    let configured = config
        .into_iter()
        .filter(|(name, entry)| entry.force || std::env::var_os(name).is_none());
    let own =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    Env::from_pairs(own.chain(configured.map(|(name, entry)| (name, entry.value))))
}

pub struct Workspace {
    pub metadata: Metadata,
    pub target_dir: Utf8PathBuf,
    /// Where build scripts' output goes, which is the target directory unless `build.build-dir` is set.
    pub build_dir: Utf8PathBuf,
}

impl Workspace {
    pub fn of(invocation: &Invocation) -> Result<Self> {
        let mut query = MetadataCommand::new();
        let in_path = invocation
            .values("--path")
            .pop()
            .map(|dir| Utf8Path::new(dir).join("Cargo.toml"));
        if let Some(manifest) = invocation
            .values("--manifest-path")
            .pop()
            .map(Utf8PathBuf::from)
            .or(in_path)
        {
            query.manifest_path(manifest);
        }
        if let Some(dir) = invocation.values("--target-dir").pop() {
            query.env("CARGO_TARGET_DIR", dir);
        }
        let settings = invocation
            .values("--config")
            .into_iter()
            .map(|setting| format!("--config={setting}"));
        let metadata = query
            .no_deps()
            .other_options(settings.collect::<Vec<_>>())
            .exec()
            .map_err(|error| match error {
                cargo_metadata::Error::CargoMetadata { stderr } => {
                    anyhow::anyhow!("{}", stderr.trim().trim_start_matches("error: "))
                }
                other => other.into(),
            })?;
        let target_dir = metadata.target_directory.clone();
        Ok(Self {
            build_dir: metadata
                .build_directory
                .clone()
                .unwrap_or(target_dir.clone()),
            target_dir,
            metadata,
        })
    }
}

pub struct Finished {
    pub status: ExitStatus,
    /// The units whose build scripts ran.
    pub ran: Vec<Unit>,
    /// Every `OUT_DIR` of the build, if that was asked for.
    pub out_dirs: Vec<Utf8PathBuf>,
}

pub fn run_verb(invocation: &Invocation) -> Result<ExitCode> {
    if invocation.has("--help") || invocation.has_short('h') {
        terminal::print(VERB_HELP)?;
        return Ok(signals::end_like(
            command().args([&invocation.verb, "--help"]).status()?,
        ));
    }
    // If there is no workspace, cargo either needs none or says so itself.
    let workspace = Workspace::of(invocation).ok();
    let tree = workspace
        .as_ref()
        .map(|workspace| BuildTree::scan(&workspace.build_dir))
        .unwrap_or_default();
    if !["check", "c", "clippy", "doc", "d"].contains(&invocation.verb.as_str()) {
        tree.remove_programs_without_rpath();
    }
    let finished = run(invocation, &tree, false)?;
    if let Some(workspace) =
        workspace.filter(|workspace| invocation.has("--timings") && workspace.target_dir.exists())
    {
        let path = timings::write(&finished.ran, &workspace.target_dir)?;
        if !invocation.has("--quiet") && !invocation.has_short('q') {
            terminal::status(
                "Timing",
                &format!("report of the HIP steps saved to {path}"),
            );
        }
    }
    Ok(signals::end_like(finished.status))
}

pub fn run(invocation: &Invocation, tree: &BuildTree, lists_out_dirs: bool) -> Result<Finished> {
    tree.force_stale_scripts()
        .context("cannot mark a build script as out of date")?;
    // A socket's path must be short.
    let scratch = tempfile::Builder::new()
        .prefix("cargo-hip")
        .tempdir_in("/tmp")
        .or_else(|_| tempfile::tempdir());
    let scratch = scratch.context("cannot create a temporary folder")?;
    let mut cargo = command();
    cargo.arg(&invocation.verb).args(&invocation.arguments);
    if !invocation.archs.is_empty() {
        cargo.env(ARCH_VARIABLES[0], invocation.archs.join(","));
    }
    // Our variable would outrank a wrapper that is named on the command line, or in a configuration that we cannot read.
    let config = cargo_config2::Config::load().ok();
    let names_wrapper = invocation
        .values("--config")
        .iter()
        .any(|setting| setting.contains("rustc-wrapper") || !setting.contains('='));
    if let Some(config) = config.as_ref().filter(|_| !names_wrapper) {
        wrapper::install(
            &mut cargo,
            config.build.rustc_wrapper.as_deref(),
            scratch.path(),
        )?;
    }
    if lists_out_dirs {
        cargo
            .arg("--message-format=json-render-diagnostics")
            .stdout(Stdio::piped());
    }

    let term = config.map(|config| config.term).unwrap_or_default();
    let verbosity = match () {
        () if invocation.has("--verbose") || invocation.has_short('v') => Verbosity::Verbose,
        () if invocation.has("--quiet")
            || invocation.has_short('q')
            || term.quiet == Some(true) =>
        {
            Verbosity::Quiet
        }
        () if term.verbose == Some(true) => Verbosity::Verbose,
        () => Verbosity::Normal,
    };
    let may_draw =
        !invocation.starts_a_program() && term.progress.when != Some(cargo_config2::When::Never);
    let mut display = Display::attach(&mut cargo, scratch.path(), verbosity, may_draw);
    die_with_parent(&mut cargo);
    let mut child = cargo.spawn().context("cannot run cargo")?;
    display.relay(child.stderr.take());
    let messages = child
        .stdout
        .take()
        .map(|stdout| std::thread::spawn(|| out_dirs(BufReader::new(stdout))));
    let status = signals::wait(&mut child)?;
    let out_dirs = messages
        .and_then(|reader| reader.join().ok())
        .unwrap_or_default();
    Ok(Finished {
        status,
        ran: display.finish(),
        out_dirs,
    })
}

fn out_dirs(messages: impl BufRead) -> Vec<Utf8PathBuf> {
    let out_dir = |message: Message| {
        if let Message::BuildScriptExecuted(script) = message {
            Some(script.out_dir)
        } else {
            None
        }
    };
    Message::parse_stream(messages)
        .map_while(Result::ok)
        .filter_map(out_dir)
        .collect()
}
