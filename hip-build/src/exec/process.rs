//! Runs one command.

use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};

use camino::Utf8Path;

use crate::base::error::{IoContext, Result};
use crate::base::{fsutil, os, words};

/// These would outrank the flags that name the toolchain, or offer the child a jobserver it must not use.
const WITHHELD: [&str; 6] = [
    "HIP_PATH",
    "ROCM_PATH",
    "HIP_DEVICE_LIB_PATH",
    "CARGO_MAKEFLAGS",
    "MAKEFLAGS",
    "MFLAGS",
];
/// Far below any kernel's limit.
const LONGEST_COMMAND_LINE: usize = 64 << 10;

pub struct Finished {
    pub status: ExitStatus,
    pub log: String,
    pub usage: os::Usage,
}

/// A long command goes through a file, named by adding to `scratch`.
pub fn run(
    command: &[String],
    environment: &[(String, String)],
    dir: &Utf8Path,
    scratch: &Utf8Path,
    group: Option<&os::Group>,
) -> Result<Finished> {
    run_until(command, environment, dir, scratch, group, Until::ItEnds)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    ItEnds,
    ItPrints,
}

pub(super) fn run_until(
    command: &[String],
    environment: &[(String, String)],
    dir: &Utf8Path,
    scratch: &Utf8Path,
    group: Option<&os::Group>,
    until: Until,
) -> Result<Finished> {
    let program = Utf8Path::new(&command[0]);
    let mut process = Command::new(program);
    let response_file = format!("{scratch}.rsp");
    let is_long = command.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_COMMAND_LINE;
    if is_long {
        // lld reads its flavour before any file, and a launcher its compiler.
        let kept = if command[1] == "-flavor" {
            3
        } else {
            1 + usize::from(!command[1].starts_with('-'))
        };
        fsutil::write(
            response_file.as_ref(),
            words::response_file(&command[kept..]).as_bytes(),
        )?;
        process
            .args(&command[1..kept])
            .arg(format!("@{response_file}"));
    } else {
        process.args(&command[1..]);
    }
    for name in WITHHELD {
        process.env_remove(name);
    }
    process
        .envs(environment.iter().map(|(name, value)| (name, value)))
        .current_dir(dir);
    process
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    os::die_with_parent(&mut process);
    group.inspect(|group| group.add(&mut process));

    let mut child = process.spawn().cannot("run", program)?;
    let mut log = Vec::new();
    let most = if until == Until::ItPrints {
        1
    } else {
        u64::MAX
    };
    let read = child
        .stderr
        .take()
        .map_or(Ok(0), |stderr| stderr.take(most).read_to_end(&mut log));
    if until == Until::ItPrints && !log.is_empty() {
        let _ = child.kill();
    }
    let (status, usage) = os::wait(child).cannot("wait for", program)?;
    read.cannot("read the output of", program)?;
    if is_long {
        let _ = std::fs::remove_file(response_file);
    }
    Ok(Finished {
        status,
        log: String::from_utf8_lossy(&log).into_owned(),
        usage,
    })
}
