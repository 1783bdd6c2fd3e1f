//! `cargo hip cache`.

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use hip_build::__private::Cache;
use indicatif::HumanBytes;

use crate::cargo::{self, Invocation, Workspace};
use crate::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// What to do
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// The same as `clear`
    #[arg(long, hide = true)]
    clear: bool,
    /// The path to Cargo.toml, whose target directory holds the cache unless HIP_BUILD_CACHE is set
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    /// Show its place, size and limit
    Show,
    /// Remove all that it holds
    #[value(alias = "clean")]
    Clear,
}

pub fn run(options: &Options) -> Result<()> {
    let arguments = options
        .manifest_path
        .iter()
        .map(|path| format!("--manifest-path={path}").into())
        .collect();
    let workspace = Workspace::of(&Invocation {
        arguments,
        ..Invocation::default()
    });
    let parent = workspace
        .as_ref()
        .map_or(Utf8PathBuf::new(), |workspace| workspace.build_dir.clone());
    let Some(cache) = Cache::locate(&cargo::script_environment(), &parent)? else {
        return Ok(terminal::print("The cache is off, by HIP_BUILD_CACHE.\n")?);
    };
    if cache.root.is_relative() {
        workspace
            .context("without HIP_BUILD_CACHE, the cache is in a package's target directory")?;
    }
    let entries = cache.entries();
    let size = HumanBytes(entries.iter().map(|entry| entry.size).sum());
    if options.clear || options.action == Action::Clear {
        cache
            .clear()
            .with_context(|| format!("cannot clear {}", cache.root))?;
        terminal::status(
            "Removed",
            &format!(
                "{}, {size} in all, from {}",
                terminal::count(entries.len(), "file"),
                cache.root
            ),
        );
        return Ok(());
    }
    let headers = entries
        .iter()
        .filter(|entry| entry.path.starts_with(cache.precompiled_dir()));
    Ok(terminal::print(&format!(
        "directory  {}\nfiles      {}\nsize       {size}, of which precompiled headers {}\nlimit      {}\n",
        cache.root,
        entries.len(),
        HumanBytes(headers.map(|entry| entry.size).sum()),
        HumanBytes(cache.limit)
    ))?)
}
