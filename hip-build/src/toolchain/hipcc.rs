//! Asks hipcc which clang it runs. Among several clangs, that is the one its headers were made for.

use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::{fsutil, os, table, words};

const FORMAT: &str = "hip-build hipcc 1";

/// Asking takes a fifth of a second, so the answer is kept in `memo_dir` until hipcc changes.
pub fn compiler_of(hipcc: &Utf8Path, memo_dir: Option<&Utf8Path>) -> Option<Utf8PathBuf> {
    let identity = format!("{hipcc} {:?}", os::stamp(&hipcc.metadata().ok()?));
    let memo = memo_dir.map(|dir| dir.join("hipcc"));
    if let Some(compiler) = memo.as_deref().and_then(|memo| recall(memo, &identity)) {
        return Some(compiler);
    }
    let compiler = ask(hipcc)?;
    if let Some(memo) = memo {
        let mut writer = table::Writer::default();
        writer.row("compiler", &[&identity, &compiler]);
        let _ = fsutil::write(&memo, writer.finish(FORMAT).as_bytes());
    }
    Some(compiler)
}

fn recall(memo: &Utf8Path, identity: &str) -> Option<Utf8PathBuf> {
    let bytes = std::fs::read(memo).ok()?;
    match table::fields(table::read(FORMAT, &bytes)?.first()?)[..] {
        ["compiler", asked, compiler]
            if asked == identity && fsutil::is_executable(compiler.into()) =>
        {
            Some(compiler.into())
        }
        _ => None,
    }
}

fn ask(hipcc: &Utf8Path) -> Option<Utf8PathBuf> {
    let mut command = Command::new(hipcc);
    // With no arch, hipcc would look for a GPU.
    command
        .args(["--offload-arch=gfx900", "--version"])
        .env("HIPCC_VERBOSE", "1")
        .stdin(Stdio::null());
    for name in ["HIP_PATH", "ROCM_PATH", "HIP_CLANG_PATH"] {
        command.env_remove(name);
    }
    let output = command.env("HIP_PLATFORM", "amd").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    match text
        .lines()
        .find_map(|line| line.strip_prefix("hipcc-cmd:"))
    {
        Some(line) => words::split(line)?
            .first()
            .map(Utf8PathBuf::from)
            .filter(|path| fsutil::is_executable(path)),
        // HIPCC often names clang itself.
        None => text.contains("clang version").then(|| hipcc.to_owned()),
    }
}
