//! Asks hipcc which clang it runs. Of several clangs, that is the one that suits its headers.

use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::{fsutil, os, table, words};

const FORMAT: &str = "hip-build hipcc 2";
const MEMO_FILE: &str = "hipcc";
/// These would make hipcc run the clang of another installation.
const WITHHELD_VARIABLES: [&str; 2] = ["HIP_PATH", "ROCM_PATH"];
/// How hipcc is told of a clang outside its own prefix.
const CLANG_DIR_VARIABLE: &str = "HIP_CLANG_PATH";

/// Asking takes a fifth of a second, so the answer is kept in `memo_dir` until hipcc changes.
pub fn compiler_of(
    hipcc: &Utf8Path,
    clang_dir: Option<&Utf8Path>,
    memo_dir: Option<&Utf8Path>,
) -> Option<Utf8PathBuf> {
    let stamp = os::stamp(&hipcc.metadata().ok()?);
    let identity = format!("{hipcc} {stamp:?} {clang_dir:?}");
    let memo = memo_dir.map(|dir| dir.join(MEMO_FILE));
    if let Some(compiler) = memo.as_deref().and_then(|memo| recall(memo, &identity)) {
        return Some(compiler);
    }
    let compiler = ask(hipcc, clang_dir)?;
    if let Some(memo) = memo {
        let mut writer = table::Writer::default();
        writer.row("compiler", &[&identity, &compiler]);
        // Without the file, the next build asks again.
        let _ = fsutil::write(&memo, writer.finish(FORMAT).as_bytes());
    }
    Some(compiler)
}

/// The saved answer, if it came from the hipcc with this `identity` and the compiler still exists.
fn recall(memo: &Utf8Path, identity: &str) -> Option<Utf8PathBuf> {
    let bytes = std::fs::read(memo).ok()?;
    let rows = table::read(FORMAT, &bytes)?;
    let ["compiler", saved_identity, compiler] = table::fields(rows.first()?)[..] else {
        return None;
    };
    let compiler = Utf8PathBuf::from(compiler);
    (saved_identity == identity && fsutil::is_executable(&compiler)).then_some(compiler)
}

fn ask(hipcc: &Utf8Path, clang_dir: Option<&Utf8Path>) -> Option<Utf8PathBuf> {
    let mut command = Command::new(hipcc);
    // With no arch, hipcc would look for a GPU.
    command
        .args(["--offload-arch=gfx900", "--version"])
        .env("HIPCC_VERBOSE", "1")
        .env("HIP_PLATFORM", "amd")
        .stdin(Stdio::null());
    for name in WITHHELD_VARIABLES {
        command.env_remove(name);
    }
    if let Some(dir) = clang_dir {
        command.env(CLANG_DIR_VARIABLE, dir);
    }
    let output = command.output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    for line in text.lines() {
        if let Some(command_line) = line.strip_prefix("hipcc-cmd:") {
            let compiler = Utf8PathBuf::from(words::split(command_line)?.first()?);
            return fsutil::is_executable(&compiler).then_some(compiler);
        }
    }
    // The variable HIPCC often names clang itself.
    text.contains("clang version").then(|| hipcc.to_owned())
}
