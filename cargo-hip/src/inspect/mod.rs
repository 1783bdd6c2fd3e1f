//! `cargo hip inspect`.

pub mod code_object;
pub mod container;
mod diff;
mod disassemble;
mod occupancy;
mod table;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::{arch_matches, split_archs};
use serde::Serialize;

use self::code_object::{CodeObject, Kernel, kernels_by_arch};
use self::diff::Diff;
use crate::selection::Selection;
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
    file: Option<Utf8PathBuf>,
    /// Disassemble the kernels with this name, or else those whose name holds it
    #[arg(long, value_name = "KERNEL", conflicts_with_all = ["diff", "json"])]
    asm: Option<String>,
    /// Write each code object into this folder
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    extract: Option<Utf8PathBuf>,
    /// Show what has changed in each kernel since this older file
    #[arg(long, value_name = "OLD")]
    diff: Option<Utf8PathBuf>,
    /// Fail if a kernel has this (repeatable)
    #[arg(long, value_name = "WHAT")]
    deny: Vec<Denied>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Denied {
    /// Registers that did not fit
    Spills,
    /// Any use of scratch memory
    Scratch,
}

impl Denied {
    /// Describes what the kernel has of it. `None` if it has nothing.
    fn found_in(self, kernel: &Kernel) -> Option<String> {
        let Kernel {
            vgpr_spills,
            sgpr_spills,
            scratch_bytes,
            ..
        } = *kernel;
        match self {
            Self::Spills if vgpr_spills > 0 || sgpr_spills > 0 => Some(format!(
                "spills {vgpr_spills} VGPRs and {sgpr_spills} SGPRs"
            )),
            Self::Scratch if scratch_bytes > 0 || kernel.dynamic_stack => {
                Some(format!("uses {scratch_bytes} bytes of scratch memory"))
            }
            _ => None,
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    code_objects: &'a [CodeObject],
}

pub fn run(options: &Options) -> Result<()> {
    let archs = split_archs(&options.selection.offload_arch);
    let code_objects = match &options.file {
        Some(file) => only_archs(read(file)?, &archs)?,
        None => of_package(&options.selection)?,
    };
    if let Some(dir) = &options.extract {
        extract(&code_objects, dir)?;
    }
    if let Some(old_file) = &options.diff {
        let old = only_archs(read(old_file)?, &archs)?;
        let diff = Diff::between(&old, &code_objects);
        if options.json {
            terminal::print_json(&diff)?;
        } else {
            terminal::print(&diff.text())?;
        }
    } else if let Some(name) = &options.asm {
        disassemble::print(&code_objects, name)?;
    } else if options.json {
        terminal::print_json(&Report {
            code_objects: &code_objects,
        })?;
    } else {
        terminal::print(&table::text(&code_objects)?)?;
    }
    for &denied in &options.deny {
        deny(&code_objects, denied)?;
    }
    Ok(())
}

fn read(path: &Utf8Path) -> Result<Vec<CodeObject>> {
    unpack(path).with_context(|| format!("cannot inspect {path}"))
}

fn unpack(path: &Utf8Path) -> Result<Vec<CodeObject>> {
    // Reading a device or a pipe might never end.
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let found = container::unpack(&std::fs::read(path)?)?;
    if !found.code_objects.is_empty() {
        found
            .code_objects
            .into_iter()
            .map(CodeObject::read)
            .collect()
    } else if found.has_bitcode {
        bail!(
            "its device code is still bitcode\n  help: inspect the program that it is linked into"
        )
    } else {
        bail!("it holds no AMD GPU code")
    }
}

fn of_package(selection: &Selection) -> Result<Vec<CodeObject>> {
    let mut code_objects = Vec::new();
    for unit in selection.build()?.units {
        let Some(product) = unit.product() else {
            bail!("{} did not build", unit.title())
        };
        if unit.journal.modules.is_empty() {
            code_objects.extend(read(product)?);
        }
        for bundle in &unit.journal.modules {
            code_objects.extend(read(bundle)?);
        }
    }
    Ok(code_objects)
}

/// Keeps everything if `wanted` is empty.
fn only_archs(mut code_objects: Vec<CodeObject>, wanted: &[String]) -> Result<Vec<CodeObject>> {
    if wanted.is_empty() {
        return Ok(code_objects);
    }
    let present = Vec::from_iter(kernels_by_arch(&code_objects).into_keys()).join(", ");
    code_objects.retain(|code| wanted.iter().any(|arch| arch_matches(&code.arch, arch)));
    ensure!(
        !code_objects.is_empty(),
        "the file has no code for {}, only for {present}",
        wanted.join(", ")
    );
    Ok(code_objects)
}

/// The files of each arch are numbered from 1.
fn extract(code_objects: &[CodeObject], dir: &Utf8Path) -> Result<()> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}"))?;
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for code in code_objects {
        let number = counts.entry(&code.arch).or_default();
        *number += 1;
        let path = dir.join(format!("{}-{number}.hsaco", code.arch.replace(':', "_")));
        std::fs::write(&path, &code.bytes).with_context(|| format!("cannot write {path}"))?;
        terminal::status("Wrote", path.as_str());
    }
    Ok(())
}

fn deny(code_objects: &[CodeObject], denied: Denied) -> Result<()> {
    let mut lines = String::new();
    for (arch, kernels) in kernels_by_arch(code_objects) {
        for kernel in kernels {
            if let Some(found) = denied.found_in(kernel) {
                lines += &format!("\n  --> {} [{arch}] {found}", kernel.name);
            }
        }
    }
    ensure!(lines.is_empty(), "kernels have what --deny forbids{lines}");
    Ok(())
}
