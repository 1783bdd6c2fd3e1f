//! Runs one program and collects what it prints on stderr.

use std::fmt;
use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};

use camino::Utf8PathBuf;

use crate::base::env;
use crate::base::error::{IoContext, Result};
use crate::base::{fsutil, os, response_file};

/// The child runs on a job token of ours, and most must not take more from the jobserver.
const JOBSERVER_VARIABLES: [&str; 3] = ["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS"];
/// Longer command lines go through a response file. This is far below any kernel's limit.
const LONGEST_COMMAND_LINE: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Invocation {
    pub program: String,
    /// Arguments that must stay on the command line.
    pub fixed_args: Vec<String>,
    /// Arguments that may move to a response file.
    pub args: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Patterns for the variables that the program must not inherit.
    pub unset: &'static [&'static str],
    /// It may take job tokens for its own jobs after the first.
    pub joins_jobserver: bool,
    pub dir: Utf8PathBuf,
    /// Written only if the command line is long, and removed afterwards.
    pub response_file: Utf8PathBuf,
    /// The file that gets what the program prints to standard output.
    pub stdout: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    ItEnds,
    /// The program is killed as soon as it prints anything.
    ItPrints,
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub description: String,
}

impl Status {
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        Self {
            code: status.code(),
            description: status.to_string(),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

pub struct Finished {
    pub status: Status,
    pub log: String,
    pub usage: os::Usage,
}

pub fn run(invocation: &Invocation, group: Option<&os::Group>, until: Until) -> Result<Finished> {
    let mut command = Command::new(&invocation.program);
    command.args(&invocation.fixed_args);
    let length: usize = invocation.args.iter().map(|arg| arg.len() + 1).sum();
    let is_long = length > LONGEST_COMMAND_LINE;
    if is_long {
        let text = response_file::text(&invocation.args);
        fsutil::write(&invocation.response_file, text.as_bytes())?;
        command.arg(format!("@{}", invocation.response_file));
    } else {
        command.args(&invocation.args);
    }
    let unset = [&JOBSERVER_VARIABLES, invocation.unset].concat();
    for name in env::names_matching(&unset) {
        command.env_remove(name);
    }
    if let Some(client) = invocation.joins_jobserver.then(env::jobserver).flatten() {
        client.configure(&mut command);
    }
    for (name, value) in &invocation.environment {
        command.env(name, value);
    }
    let stdout = match &invocation.stdout {
        Some(path) => std::fs::File::create(path).cannot("write", path)?.into(),
        None => Stdio::null(),
    };
    command
        .current_dir(&invocation.dir)
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(Stdio::piped());
    os::die_with_parent(&mut command);
    if let Some(group) = group {
        group.add(&mut command);
    }
    let finished = spawn_and_wait(command, &invocation.program, until);
    if is_long {
        let _ = std::fs::remove_file(&invocation.response_file);
    }
    finished
}

fn spawn_and_wait(mut command: Command, program: &str, until: Until) -> Result<Finished> {
    let program = program.as_ref();
    let mut child = command.spawn().cannot("run", program)?;
    let most_bytes = match until {
        Until::ItEnds => u64::MAX,
        Until::ItPrints => 1,
    };
    let mut log = Vec::new();
    let read = match child.stderr.take() {
        Some(stderr) => stderr.take(most_bytes).read_to_end(&mut log),
        None => Ok(0),
    };
    if until == Until::ItPrints && !log.is_empty() {
        let _ = child.kill();
    }
    let (status, usage) = os::wait(child).cannot("wait for", program)?;
    read.cannot("read the output of", program)?;
    Ok(Finished {
        status: status.into(),
        log: String::from_utf8_lossy(&log).into_owned(),
        usage,
    })
}
