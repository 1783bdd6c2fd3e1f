//! `cargo hip inspect --asm`: runs llvm-objdump on the chosen kernels.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;
use hip_build::__private::Finder;

use super::code_object::{CodeObject, Kernel};
use crate::cargo::configuration::script_environment;

const OBJDUMP: &str = "llvm-objdump";

/// The kernels with this name or, if there are none, those whose name contains it. Debug
/// information names a package's files from its folder, which is one of `package_dirs`.
pub fn text(code_objects: &[CodeObject], name: &str, package_dirs: &[&Utf8Path]) -> Result<String> {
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
    let mut text = String::new();
    for (code, kernel) in chosen {
        let has_source = |dir: &&Utf8Path| kernel.source.iter().any(|it| dir.join(it).exists());
        let dir = package_dirs.iter().copied().find(has_source);
        let lines = instructions(&objdump, code, kernel, dir.unwrap_or(".".into()))?;
        text += &format!("; {} [{}]\n{lines}\n", kernel.name, code.arch);
    }
    Ok(text)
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

fn instructions(
    objdump: &Path,
    code: &CodeObject,
    kernel: &Kernel,
    dir: &Utf8Path,
) -> Result<String> {
    let file = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    std::fs::write(&file, &code.bytes).context("cannot write a temporary file")?;
    let output = Command::new(objdump)
        .current_dir(dir)
        .args(["--no-show-raw-insn", "--line-numbers", "--source"])
        // By its symbol, the kernel would include the padding up to the next one.
        .arg(format!("--start-address={}", kernel.address))
        .arg(format!(
            "--stop-address={}",
            kernel.address.saturating_add(kernel.code_bytes as u64)
        ))
        .arg(file.path())
        .output()
        .context("cannot run llvm-objdump, from the toolchain or from PATH")?;
    // The other lines are headings and labels.
    let instructions: String = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(|line| line.starts_with(['\t', ';']))
        .skip_while(|line| line.ends_with("():"))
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
