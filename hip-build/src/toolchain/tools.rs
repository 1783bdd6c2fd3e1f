//! Starts the commands of clang and its companions, and spells the arguments that many share.

use std::process::Stdio;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::process::{self, Finished, Until};
use crate::graph::command::{Arg, Command, DepfileFormat, Tool, Value};

/// These would outrank the flags that name the toolchain.
const UNSET_VARIABLES: [&str; 3] = ["HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH"];

/// The side file for an object that is linked within one step.
pub const OBJECT_SUFFIX: &str = ".o";

/// Each pass is given flags that only another uses. The probe reports those that none uses.
pub const ALLOW_UNUSED_FLAGS: &str = "-Wno-unused-command-line-argument";

pub const DEVICE_TRIPLE: &str = "amdgcn-amd-amdhsa";

pub fn command(program: &Utf8Path) -> Command {
    Command::new(Tool {
        program: program.to_string(),
        fixed_args: Vec::new(),
        unset: &UNSET_VARIABLES,
    })
}

/// A command that clang's driver printed, or that a journal holds. `words` must not be empty.
pub fn command_from_words(words: &[String]) -> Command {
    let mut command = command(words[0].as_ref());
    let mut args = &words[1..];
    // lld reads its flavour before it reads a response file.
    if let [option, flavour, rest @ ..] = args {
        if option == "-flavor" {
            command.tool.fixed_args = vec![option.clone(), flavour.clone()];
            args = rest;
        }
    }
    command.args(args);
    command
}

/// Runs a command that is no step's. A response file's name is made by adding to `scratch`.
pub fn run(command: &Command, dir: &Utf8Path, scratch: &Utf8Path) -> Result<Finished> {
    process::run(&command.invocation(dir, scratch), None, Until::ItEnds)
}

/// What a program prints to standard output, if it succeeds.
pub fn printed_by(command: &mut std::process::Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.into_owned())
}

/// With `\x1f` between them.
pub fn rust_flags(env: &Env) -> Result<String> {
    let flags = env.undeclared("CARGO_ENCODED_RUSTFLAGS")?;
    Ok(flags.unwrap_or_default())
}

/// The C compiler with which Rust links.
pub fn rust_linker(env: &Env) -> Result<Utf8PathBuf> {
    let linker = env.undeclared("RUSTC_LINKER")?;
    Ok(linker.as_deref().unwrap_or("cc").into())
}

/// The file that a C compiler, GCC or clang, would link under this name.
pub fn library_of(compiler: &Utf8Path, file: &str) -> Option<Utf8PathBuf> {
    let mut question = std::process::Command::new(compiler);
    question.arg(format!("-print-file-name={file}"));
    let answer = question.stdin(Stdio::null()).output().ok()?.stdout;
    let path = Utf8PathBuf::from(String::from_utf8_lossy(&answer).trim());
    // One that has no such file repeats the name.
    path.is_absolute().then_some(path)
}

/// Passes each argument through the driver to the front end.
pub fn for_frontend(args: impl IntoIterator<Item = impl Into<Arg>>) -> Vec<Arg> {
    let mut wrapped = Vec::new();
    for arg in args {
        wrapped.extend(["-Xclang".into(), arg.into()]);
    }
    wrapped
}

pub fn output() -> [Arg; 2] {
    ["-o".into(), Value::Output.into()]
}

/// Has clang write a module of IR for the GPU in the form that `options` choose.
pub fn convert_ir<'a>(
    compiler: &Utf8Path,
    options: impl IntoIterator<Item = &'a str>,
    input: Value,
) -> Command {
    let mut command = command(compiler);
    command
        .arg(format!("--target={DEVICE_TRIPLE}"))
        .args(["-nogpulib", "-w", "-emit-llvm"])
        .args(options)
        .args(["-x", "ir"])
        .arg(input)
        .args(output());
    command
}

pub fn disassemble(compiler: &Utf8Path, bitcode: Value) -> Command {
    convert_ir(compiler, ["-S", "-Xclang", "-disable-llvm-passes"], bitcode)
}

/// Has the front end list the headers that it reads. Some drivers ignore `-MF` on a device compile
/// that links.
pub fn depfile() -> Vec<Arg> {
    for_frontend([
        Arg::from("-dependency-file"),
        Value::Depfile(DepfileFormat::Makefile).into(),
        "-MT".into(),
        "x".into(),
        "-sys-header-deps".into(),
    ])
}

/// Writes the depfile of a compile and nothing else. `compile` does not yet say how far to go.
pub fn list_headers(compile: &Command) -> Command {
    // A tool that fails removes its output, which must therefore not be /dev/null.
    let mut command = compile.with(["-E", "-w", "-o"]);
    command.arg(Value::SideFile(".ii"));
    command.args(for_frontend(["-Eonly"])).args(depfile());
    command
}

/// The same as [`depfile`], for a driver call with several passes. Each appends to this list,
/// where each would overwrite the other kind.
pub fn shared_depfile() -> Vec<Arg> {
    for_frontend([
        Arg::from("-header-include-file"),
        Value::Depfile(DepfileFormat::Lines).into(),
        "-sys-header-deps".into(),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::words;

    #[test]
    fn only_the_flavour_of_lld_stays_out_of_a_response_file() {
        for (line, fixed) in [
            ("lld -flavor gnu -m x", 2),
            ("clang -cc1 -O3", 0),
            ("lld", 0),
        ] {
            let words = words::split(line).unwrap();
            let command = command_from_words(&words);
            assert_eq!(command.tool.fixed_args.len(), fixed);
            assert_eq!(command.words_without_output(), words);
        }
    }
}
