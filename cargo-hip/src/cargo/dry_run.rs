//! Has the build scripts plan their steps, and compile nothing.
//!
//! The crate may not compile without its launchers, so that failure is expected and not shown.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result};
use cargo_metadata::Message;
use hip_build::__private::die_with_parent;
use hip_build::__private::protocol::layout::{DRY_RUN_VARIABLE, SKIP_VARIABLE};

use super::arguments::{Invocation, take_option};
use super::messages::BuildScript;

/// With a profile setting of its own, hip-build gives each script that uses it another `OUT_DIR`.
/// So the real build stays fresh, and every other dependency is shared with it.
const OWN_SETTING: &str = "package.hip-build.codegen-units=255";

pub struct DryRun {
    pub scripts: Vec<BuildScript>,
    /// Whether every build script was compiled, and ran to its end.
    pub succeeded: bool,
}

pub fn run(mut invocation: Invocation, variables: Vec<(String, String)>) -> Result<DryRun> {
    take_option(&mut invocation.arguments, "--message-format");
    take_option(&mut invocation.arguments, "--color");
    invocation.arguments.retain(|word| word != "--keep-going");
    let mut cargo = invocation.command();
    cargo.args(["--keep-going", "--message-format=json", "--color=never"]);
    for profile in ["dev", "release"] {
        cargo.arg(format!("--config=profile.{profile}.{OWN_SETTING}"));
    }
    cargo.envs(variables);
    cargo.envs([(SKIP_VARIABLE, "1"), (DRY_RUN_VARIABLE, "1")]);
    cargo.stdout(Stdio::piped()).stderr(Stdio::piped());
    die_with_parent(&mut cargo);
    let mut child = cargo.spawn().context("cannot run cargo")?;
    let (messages, stderr) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .context("cargo has no pipes")?;

    let reader = std::thread::spawn(|| {
        let mut scripts = Vec::new();
        for message in Message::parse_stream(BufReader::new(messages)).map_while(Result::ok) {
            match message {
                Message::CompilerMessage(it) if it.target.is_custom_build() => {
                    eprint!("{}", it.message.rendered.unwrap_or_default());
                }
                Message::BuildScriptExecuted(it) => {
                    scripts.push(BuildScript::read(&it.package_id.repr, it.out_dir));
                }
                _ => {}
            }
        }
        scripts
    });
    let relay = std::thread::spawn(|| {
        let mut succeeded = true;
        let lines = BufReader::new(stderr).split(b'\n').map_while(Result::ok);
        for line in lines.map(|line| String::from_utf8_lossy(&line).into_owned()) {
            if !is_expected(&line) {
                succeeded &= !line.starts_with("error");
                eprintln!("{line}");
            }
        }
        succeeded
    });
    let status = child.wait().context("cannot wait for cargo")?;
    Ok(DryRun {
        scripts: reader.join().unwrap_or_default(),
        succeeded: relay.join().unwrap_or_default() && status.code().is_some(),
    })
}

fn is_expected(line: &str) -> bool {
    let is_about_crate =
        line.starts_with("error: could not compile ") && !line.contains("(build script)");
    is_about_crate || line.starts_with("warning: build failed")
}
