//! `cargo hip cache`.

use anyhow::{Context, Result};
use camino::Utf8Path;
use hip_build::__private::protocol::layout::is_later_cache_layout;
use hip_build::__private::{Cache, Env, children, locate_cache};
use indicatif::HumanBytes;

use crate::cargo::configuration::Configuration;
use crate::cargo::options::{CargoOptions, Location};
use crate::cargo::workspace::Workspace;
use crate::terminal;
use crate::versions::UPGRADE_CARGO_HIP;

#[derive(clap::Args)]
pub struct Options {
    /// What to do
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// The same as `clear`
    #[arg(long, hide = true)]
    clear: bool,
    #[command(flatten)]
    location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    /// Show its place, size and limit
    Show,
    /// Remove the files that builds put there
    #[value(alias = "clean")]
    Clear,
}

pub fn run(options: &Options) -> Result<()> {
    // A workspace is needed only if HIP_BUILD_CACHE does not name the cache's folder.
    let cargo_options = CargoOptions::read(&options.location.words());
    let workspace = Workspace::of(&cargo_options);
    let env = Env::from_pairs(Configuration::of(&cargo_options).script_variables());
    let build_dir = match &workspace {
        Ok(workspace) => &workspace.build_dir,
        Err(_) => Utf8Path::new(""),
    };
    let Some(cache) = locate_cache(&env, build_dir)? else {
        return terminal::print("The cache is off, by HIP_BUILD_CACHE.\n");
    };
    if cache.root.is_relative() {
        workspace
            .context("without HIP_BUILD_CACHE, the cache is in a package's target directory")?;
    }
    for dir in children(&cache.root) {
        if dir.is_dir() && dir.file_name().is_some_and(is_later_cache_layout) {
            terminal::warn(&format!(
                "cannot count or clear {dir}: its hip-build is newer than this cargo-hip\n  \
                 help: {UPGRADE_CARGO_HIP}"
            ));
        }
    }
    if options.clear || options.action == Action::Clear {
        clear(&cache)
    } else {
        show(&cache)
    }
}

fn clear(cache: &Cache) -> Result<()> {
    let root = &cache.root;
    let entries = cache.entries();
    let files = terminal::count(entries.len(), "file");
    let size = HumanBytes(entries.iter().map(|entry| entry.size).sum());
    cache
        .clear()
        .with_context(|| format!("cannot clear {root}"))?;
    terminal::status("Removed", &format!("{files}, {size} in all, from {root}"));
    Ok(())
}

fn show(cache: &Cache) -> Result<()> {
    let entries = cache.entries();
    let size_under = |dir: &Utf8Path| {
        let inside = entries.iter().filter(|entry| entry.path.starts_with(dir));
        HumanBytes(inside.map(|entry| entry.size).sum())
    };
    terminal::print(&format!(
        "directory  {}\n\
         files      {}\n\
         size       {}, of which precompiled headers {}\n\
         limit      {}\n",
        cache.root,
        entries.len(),
        size_under(&cache.root),
        size_under(&cache.in_place_dir()),
        HumanBytes(cache.limit)
    ))
}
