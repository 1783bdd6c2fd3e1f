//! `cargo hip inspect --asm`: runs llvm-objdump on the chosen kernels.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hip_build::__private::Finder;

use super::code_object::{CodeObject, Kernel};
use crate::cargo::workspace::script_environment;
use crate::terminal;

const OBJDUMP: &str = "llvm-objdump";

/// Prints the kernels with this name or, if there are none, those whose name contains it.
pub fn print(code_objects: &[CodeObject], name: &str) -> Result<()> {
    let mut exact = Vec::new();
    let mut partial = Vec::new();
    for code in code_objects {
        for kernel in &code.kernels {
            let without_parameters = kernel.name.split('(').next().unwrap_or_default();
            if [&kernel.symbol, &kernel.name, without_parameters].contains(&name) {
                exact.push((code, kernel));
            } else if kernel.name.contains(name) {
                partial.push((code, kernel));
            }
        }
    }
    let chosen = if exact.is_empty() { partial } else { exact };
    ensure!(
        !chosen.is_empty(),
        "no kernel's name holds `{name}`\n  help: `cargo hip inspect` lists them"
    );

    let objdump = toolchains_objdump().unwrap_or(OBJDUMP.into());
    for (code, kernel) in chosen {
        let text = instructions(&objdump, code, kernel)?;
        terminal::print(&format!("; {} [{}]\n{text}\n", kernel.name, code.arch))?;
    }
    Ok(())
}

/// The one beside clang knows every GPU that clang does.
fn toolchains_objdump() -> Option<PathBuf> {
    let env = script_environment();
    let toolchain = Finder::new(&env, None)
        .toolchain(std::env::consts::ARCH)
        .ok()?;
    let path = toolchain
        .compiler()
        .canonicalize()
        .ok()?
        .with_file_name(OBJDUMP);
    path.exists().then_some(path)
}

fn instructions(objdump: &Path, code: &CodeObject, kernel: &Kernel) -> Result<String> {
    let file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    std::fs::write(&file, &code.bytes).context("cannot write a temporary file")?;
    let output = Command::new(objdump)
        .arg("--no-show-raw-insn")
        .arg(format!("--disassemble-symbols={}", kernel.symbol))
        .arg(file.path())
        .output()
        .context("cannot run llvm-objdump, from the toolchain or from PATH")?;
    // The other lines are headings and labels.
    let instructions: String = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(|line| line.starts_with('\t'))
        .map(|line| format!("{line}\n"))
        .collect();
    ensure!(
        output.status.success() && !instructions.is_empty(),
        "llvm-objdump cannot read the code for {}: {}\n  \
         help: set ROCM_PATH to a toolchain that knows this GPU",
        code.arch,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(instructions)
}
