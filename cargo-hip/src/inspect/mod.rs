//! `cargo hip inspect`.

pub mod code_object;
pub mod container;
mod contents;
mod deny;
mod diff;
mod disassemble;
mod occupancy;
mod sources;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hip_build::__private::split_archs;
use serde::Serialize;

use self::code_object::CodeObject;
use self::contents::Contents;
use self::deny::Denied;
use self::diff::Diff;
use self::table::Order;
use crate::selection::{Selected, Selection, UnitBuild};
use crate::terminal;

const COLUMNS_HELP: &str = "\
LDS, scratch, kernarg and code are in bytes; a + after scratch means a dynamic stack. Spills are \
registers, and preload is 32-bit words of arguments. Block is the most threads in a workgroup. \
Occupancy is waves per SIMD, at the best size.";

#[derive(clap::Args)]
#[command(after_help = COLUMNS_HELP)]
pub struct Options {
    /// A program, library, archive, bundle or code object [default: the current package's device
    /// code]
    file: Option<PathBuf>,
    /// Only the kernels whose name holds this (repeatable)
    #[arg(short, long, value_name = "TEXT")]
    kernel: Vec<String>,
    /// Sort by this column: the largest first, or for occupancy the lowest
    #[arg(
        long,
        value_name = "COLUMN",
        default_value = "kernel",
        ignore_case = true
    )]
    sort: Order,
    /// Disassemble the kernels with this name, or else those whose name holds it
    #[arg(long, value_name = "KERNEL", conflicts_with_all = ["diff", "json"])]
    asm: Option<String>,
    /// Write each code object into this folder
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    extract: Option<PathBuf>,
    /// Show what has changed in each kernel since this older file
    #[arg(long, value_name = "OLD")]
    diff: Option<PathBuf>,
    /// Fail if a kernel has this, or cannot be checked (repeatable)
    #[arg(long, value_name = "WHAT")]
    deny: Vec<Denied>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Report<'a, T> {
    #[serde(flatten)]
    body: T,
    builds: Vec<UnitBuild<'a>>,
    omissions: &'a [String],
}

#[derive(Serialize)]
struct Listing<'a> {
    code_objects: &'a [CodeObject],
}

pub fn run(options: &Options) -> Result<()> {
    let mut archs = split_archs(&options.selection.offload_arch);
    ensure!(
        archs.is_empty() == options.selection.offload_arch.is_empty(),
        "--offload-arch names no arch\n  help: name one, as in `--offload-arch gfx90a`"
    );
    if options.file.is_some() && options.selection.names_a_build() {
        terminal::warn("a file is named, so the options that choose a build have no effect");
    }
    let (mut contents, selected) = match &options.file {
        Some(file) => (Contents::of_file(file)?, None),
        None => {
            let selected = options.selection.build()?;
            // Only the build knows what this stands for.
            if archs.iter().any(|it| it.eq_ignore_ascii_case("native")) {
                archs.clear();
            }
            (Contents::of_build(&selected)?, Some(selected))
        }
    };
    let mut old = options.diff.as_deref().map(Contents::of_file).transpose()?;
    contents.keep_archs(&archs)?;
    let mut unmatched = contents.keep_kernels(&options.kernel);
    if let Some(old) = &mut old {
        old.keep_archs(&archs)?;
        let unmatched_in_old = old.keep_kernels(&options.kernel);
        unmatched.retain(|text| unmatched_in_old.contains(text));
    }
    if let Some(text) = unmatched.first() {
        bail!("no kernel's name holds `{text}`\n  help: `cargo hip inspect` lists them");
    }
    for code in &mut contents.code_objects {
        code.kernels.sort_by(|a, b| options.sort.compare(a, b));
    }

    if let Some(dir) = &options.extract {
        extract(&contents.code_objects, dir)?;
    }
    let diff = old.as_ref();
    let diff = diff.map(|old| Diff::between(&old.code_objects, &contents.code_objects));
    match (options.json, diff) {
        (true, Some(diff)) => print_json(diff, &contents, selected.as_ref())?,
        (true, None) => {
            let code_objects = &contents.code_objects;
            print_json(Listing { code_objects }, &contents, selected.as_ref())?;
        }
        (false, diff) => print_text(options, diff, &contents, selected.as_ref())?,
    }
    for omission in &contents.omissions {
        terminal::warn(omission);
    }
    if options.deny.is_empty() {
        return Ok(());
    }
    deny::check(&contents, &options.deny)
}

fn print_json(
    body: impl Serialize,
    contents: &Contents,
    selected: Option<&Selected>,
) -> Result<()> {
    terminal::print_json(&Report {
        body,
        builds: selected.map(Selected::builds).unwrap_or_default(),
        omissions: &contents.omissions,
    })
}

fn print_text(
    options: &Options,
    diff: Option<Diff<'_>>,
    contents: &Contents,
    selected: Option<&Selected>,
) -> Result<()> {
    let mut heading = String::new();
    let mut package_dirs = Vec::new();
    if let Some(selected) = selected {
        let comment = if options.asm.is_some() { "; " } else { "" };
        for unit in &selected.units {
            heading += &format!("{comment}{}\n", selected.heading(unit));
            package_dirs.push(unit.journal.dir.as_path());
        }
        heading += "\n";
    }
    let code_objects = &contents.code_objects;
    let text = match (diff, &options.asm) {
        (Some(diff), _) => diff.text(),
        (None, Some(name)) => disassemble::text(code_objects, name, &package_dirs)?,
        (None, None) => table::text(code_objects, options.sort)?,
    };
    terminal::print(&(heading + &text))
}

/// The files of each arch are numbered from 1.
fn extract(code_objects: &[CodeObject], dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for code in code_objects {
        let number = counts.entry(&code.arch).or_default();
        *number += 1;
        let path = dir.join(format!("{}-{number}.hsaco", code.arch.replace(':', "_")));
        let name = path.to_string_lossy();
        std::fs::write(&path, &code.bytes).with_context(|| format!("cannot write {name}"))?;
        terminal::status("Wrote", &name);
    }
    Ok(())
}
