//! `cargo hip inspect`.

pub mod code_object;
pub mod container;
mod occupancy;
mod report;

use std::collections::HashSet;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::Finder;
use serde_json::json;

use self::code_object::{CodeObject, Kernel};
use crate::units::Selection;
use crate::{cargo, terminal};

const COLUMNS_HELP: &str = "\
LDS, scratch, kernarg and code are in bytes; a + after scratch means a dynamic stack. Spills are registers, and preload \
is 32-bit words of arguments. Block is the most threads in a workgroup. Occupancy is waves per SIMD, at the best size.";

#[derive(clap::Args)]
#[command(after_help = COLUMNS_HELP)]
pub struct Options {
    /// A program, library, archive, bundle or code object [default: the current package's device code]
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

pub fn run(options: &Options) -> Result<()> {
    let code_objects = match &options.file {
        Some(file) => only_archs(read(file)?, &options.selection.offload_arch)?,
        None => of_package(&options.selection)?,
    };
    if let Some(dir) = &options.extract {
        extract(&code_objects, dir)?;
    }
    if let Some(old) = &options.diff {
        let changes = report::changes(
            &only_archs(read(old)?, &options.selection.offload_arch)?,
            &code_objects,
        );
        match options.json {
            true => terminal::print_json(&json!({ "version": 1, "changes": changes }))?,
            false => terminal::print(&report::changes_text(&changes))?,
        }
    } else if let Some(name) = &options.asm {
        disassemble(&code_objects, name)?;
    } else if options.json {
        terminal::print_json(&json!({ "version": 1, "code_objects": code_objects }))?;
    } else {
        terminal::print(&report::table(&code_objects))?;
    }
    options
        .deny
        .iter()
        .try_for_each(|&denied| deny(&code_objects, denied))
}

fn read(path: &Utf8Path) -> Result<Vec<CodeObject>> {
    let unpack = || {
        // Reading a device or a pipe might never end.
        ensure!(path.metadata()?.is_file(), "it is not a file");
        let found = container::unpack(&std::fs::read(path)?)?;
        match (found.code_objects.is_empty(), found.has_bitcode) {
            (true, true) => {
                bail!(
                    "its device code is still bitcode\n  help: inspect the program that it is linked into"
                )
            }
            (true, false) => bail!("it holds no AMD GPU code"),
            _ => found
                .code_objects
                .into_iter()
                .map(CodeObject::read)
                .collect(),
        }
    };
    unpack().with_context(|| format!("cannot inspect {path}"))
}

fn of_package(selection: &Selection) -> Result<Vec<CodeObject>> {
    let mut code_objects = Vec::new();
    for unit in selection.build()?.units {
        ensure!(
            !unit.journal.product.as_str().is_empty(),
            "{} did not build",
            unit.title()
        );
        code_objects.extend(read(&unit.journal.product)?);
    }
    Ok(code_objects)
}

fn only_archs(mut code_objects: Vec<CodeObject>, lists: &[String]) -> Result<Vec<CodeObject>> {
    let present = report::by_arch(&code_objects)
        .into_keys()
        .collect::<Vec<_>>()
        .join(", ");
    let wanted: Vec<String> = lists
        .iter()
        .flat_map(|list| list.split([',', ';', ' ']))
        .map(str::to_lowercase)
        .collect();
    let matches = |code: &CodeObject, arch: &String| {
        code.arch == *arch || code.arch.starts_with(&format!("{arch}:"))
    };
    code_objects.retain(|code| wanted.is_empty() || wanted.iter().any(|arch| matches(code, arch)));
    ensure!(
        !code_objects.is_empty(),
        "the file has no code for {}, only for {present}",
        wanted.join(", ")
    );
    Ok(code_objects)
}

fn extract(code_objects: &[CodeObject], dir: &Utf8Path) -> Result<()> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}"))?;
    let mut taken = HashSet::new();
    for code in code_objects {
        let names = (1..).map(|number| format!("{}-{number}.hsaco", code.arch.replace(':', "_")));
        let path = dir.join(
            names
                .into_iter()
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default(),
        );
        std::fs::write(&path, &code.bytes).with_context(|| format!("cannot write {path}"))?;
        terminal::status("Wrote", path.as_str());
    }
    Ok(())
}

fn disassemble(code_objects: &[CodeObject], name: &str) -> Result<()> {
    let all = || {
        code_objects
            .iter()
            .flat_map(|code| code.kernels.iter().map(move |kernel| (code, kernel)))
    };
    let is_exact = |kernel: &Kernel| {
        kernel.symbol == name || kernel.name == name || kernel.name.split('(').next() == Some(name)
    };
    let has_exact = all().any(|(_, kernel)| is_exact(kernel));
    let chosen: Vec<_> = all()
        .filter(|(_, kernel)| is_exact(kernel) || (!has_exact && kernel.name.contains(name)))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "no kernel's name holds `{name}`\n  help: `cargo hip inspect` lists them"
    );

    let toolchain =
        Finder::new(&cargo::script_environment(), None).toolchain(std::env::consts::ARCH);
    let beside_clang = toolchain
        .ok()
        .and_then(|toolchain| toolchain.compiler().canonicalize().ok());
    let objdump = beside_clang
        .map(|clang| clang.with_file_name("llvm-objdump"))
        .filter(|path| path.exists());
    for (code, kernel) in chosen {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, &code.bytes)?;
        let output = Command::new(objdump.as_deref().unwrap_or("llvm-objdump".as_ref()))
            .args([
                "--no-show-raw-insn",
                &format!("--disassemble-symbols={}", kernel.symbol),
            ])
            .arg(file.path())
            .output()
            .context("cannot run llvm-objdump, from the toolchain or from PATH")?;
        let text = String::from_utf8_lossy(&output.stdout);
        let instructions: String = text
            .lines()
            .filter(|line| line.starts_with('\t'))
            .map(|line| format!("{line}\n"))
            .collect();
        ensure!(
            output.status.success() && !instructions.is_empty(),
            "llvm-objdump cannot read the code for {}: {}\n  help: set ROCM_PATH to a toolchain that knows this GPU",
            code.arch,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        terminal::print(&format!(
            "; {} [{}]\n{instructions}\n",
            kernel.name, code.arch
        ))?;
    }
    Ok(())
}

fn deny(code_objects: &[CodeObject], denied: Denied) -> Result<()> {
    let offence = |kernel: &Kernel| match denied {
        Denied::Spills => (kernel.vgpr_spills > 0 || kernel.sgpr_spills > 0).then(|| {
            format!(
                "spills {} VGPRs and {} SGPRs",
                kernel.vgpr_spills, kernel.sgpr_spills
            )
        }),
        Denied::Scratch => (kernel.scratch_bytes > 0 || kernel.dynamic_stack)
            .then(|| format!("uses {} bytes of scratch memory", kernel.scratch_bytes)),
    };
    let mut lines = String::new();
    for (arch, kernels) in report::by_arch(code_objects) {
        lines.extend(kernels.iter().filter_map(|kernel| {
            Some(format!(
                "\n  --> {} [{arch}] {}",
                kernel.name,
                offence(kernel)?
            ))
        }));
    }
    ensure!(lines.is_empty(), "kernels have what --deny forbids{lines}");
    Ok(())
}
