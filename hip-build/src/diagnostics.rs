//! Turns the logs of many passes into one message each, with the passes it applies to, and adds the cure.

use std::collections::HashMap;

use crate::base::error::Error;
use crate::config::Config;
use crate::config::flags::Flag;
use crate::config::package::OUT_DIR_LABEL;
use crate::exec::{Outcome, Report};
use crate::graph::{Graph, Step};

struct Message {
    text: String,
    passes: Vec<String>,
}

/// Each distinct message that the steps printed, in order.
pub fn messages(graph: &Graph, reports: &[Report]) -> Vec<String> {
    let mut messages: Vec<Message> = Vec::new();
    let mut known: HashMap<String, usize> = HashMap::new();
    for (step, report) in graph
        .steps
        .iter()
        .zip(reports)
        .filter(|(step, _)| !step.may_fail)
    {
        for block in blocks(&report.log) {
            let index = *known.entry(identity(&block)).or_insert(messages.len());
            if index == messages.len() {
                messages.push(Message {
                    text: block.join("\n"),
                    passes: Vec::new(),
                });
            }
            if !messages[index].passes.contains(&step.pass) {
                messages[index].passes.push(step.pass.clone());
            }
        }
    }
    let render = |message: Message| {
        format!(
            "{}\n  (for {})",
            message.text.replace(OUT_DIR_LABEL, graph.out_dir.as_str()),
            message.passes.join(", ")
        )
    };
    messages.into_iter().map(render).collect()
}

fn is_include_trail(line: &str) -> bool {
    line.starts_with("In file included from ")
}

fn is_headline(line: &str) -> bool {
    let has_label = |label: &&str| line.starts_with(&label[2..]) || line.contains(label);
    !line.starts_with(' ')
        && [": error: ", ": fatal error: ", ": warning: ", ": remark: "]
            .iter()
            .any(has_label)
}

/// Splits a log into diagnostics, each with the include trail before it and the notes after it.
fn blocks(log: &str) -> Vec<Vec<&str>> {
    let is_noise = |line: &&str| {
        line.is_empty()
            || line.contains(" generated when compiling for ")
            || line.ends_with(" generated.")
            || (line.contains("command failed with exit code 1")
                && !log.contains("posix_spawn failed"))
            || (is_include_trail(line) && line.contains("/precompiled/"))
    };
    let mut blocks: Vec<Vec<&str>> = Vec::new();
    let mut trail = Vec::new();
    for line in log.lines().filter(|line| !is_noise(line)) {
        trail.push(line);
        match blocks.last_mut() {
            _ if is_include_trail(line) => {}
            Some(block) if !is_headline(line) => block.append(&mut trail),
            _ => blocks.push(std::mem::take(&mut trail)),
        }
    }
    blocks
}

/// What makes two diagnostics the same: not the way a header was reached, nor the temporary files that lld names.
fn identity(block: &[&str]) -> String {
    block
        .iter()
        .filter(|line| !is_include_trail(line) && !line.starts_with(">>>"))
        .copied()
        .collect()
}

/// Adds the place of each flag that the compiler's `complaint` quotes.
pub fn point_at_flags<'a>(
    error: Error,
    complaint: &str,
    flags: impl Iterator<Item = &'a Flag>,
) -> Error {
    let quoted: Vec<&str> = complaint.split('\'').skip(1).step_by(2).collect();
    let is_quoted = |flag: &&Flag| {
        let words = flag.words();
        let word = words
            .last()
            .map_or("", |word| word.strip_prefix("-mllvm=").unwrap_or(word));
        let name = word.split('=').next().unwrap_or(word);
        // LLVM reports a bad value as "for the --name option".
        quoted.contains(&word)
            || quoted.contains(&format!("{name}=").as_str())
            || complaint.contains(&format!("for the -{name} option"))
    };
    let mut culprits = flags.filter(is_quoted).peekable();
    match culprits.peek() {
        Some(_) => culprits
            .fold(error, |error, flag| error.at(&flag.origin))
            .help("correct or remove that setting, or use a compiler that has it"),
        None => error,
    }
}

/// The error for a run in which a needed step failed.
pub fn failure(config: &Config, graph: &Graph, reports: &[Report]) -> Option<Error> {
    let ending = |(step, report): (&'_ Step, &'_ Report)| match &report.outcome {
        Outcome::Failed(ending) if !step.may_fail => {
            Some((step.clone(), report.log.clone(), ending.clone()))
        }
        _ => None,
    };
    let failed: Vec<(Step, String, String)> =
        graph.steps.iter().zip(reports).filter_map(ending).collect();
    let (first, _, ending) = failed.first()?;
    let is_alike = |step: &&Step| step.subject == first.subject && step.role == first.role;
    let passes: Vec<&str> = failed
        .iter()
        .map(|(step, ..)| step)
        .filter(is_alike)
        .map(|step| step.pass.as_str())
        .collect();
    let mut message = format!(
        "could not {} {} for {}",
        first.role.name(),
        first.subject,
        passes.join(", ")
    );
    if ending != "exit status: 1" {
        message += &format!(" ({ending})");
    }
    let text: String = failed
        .iter()
        .flat_map(|(_, log, ending)| [log, "\n", ending, "\n"])
        .collect();
    let about_options: String = text
        .lines()
        .filter(|line| {
            !line.starts_with(' ')
                && ["argument", "option", "invalid value"]
                    .iter()
                    .any(|word| line.contains(word))
        })
        .collect();
    let error = point_at_flags(Error::new(message), &about_options, config.all_flags());
    Some(
        cures(&text, config)
            .into_iter()
            .fold(error, Error::help)
            .after(&messages(graph, reports).join("\n")),
    )
}

fn cures(text: &str, config: &Config) -> Vec<&'static str> {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let undefined: Vec<&str> = text
        .lines()
        .filter(|line| line.contains("error: undefined ") && line.contains("symbol: "))
        .collect();
    // What a source declares `extern` is hidden or protected, and lld says so.
    let names_static = |line: &&str| line.contains("undefined symbol: ") && !line.contains('(');
    let known = [
        (
            !undefined.is_empty() && !config.rdc,
            "to use a __device__ function or variable from another file, set `rdc = true`",
        ),
        (
            config.rdc && undefined.iter().any(names_static),
            "this is a bug in clang: under RDC it loses a `static __device__` variable that a kernel uses earlier in the file \
             than host code does. Move the host code's use above the kernel, or remove `static`",
        ),
        (
            config.rdc && !undefined.iter().all(names_static),
            "define it as __device__ in one of this unit's sources, or list the crate that does under `import`",
        ),
        (
            has(&["SIGKILL", "command: Killed", "out of memory"]),
            "the compiler was killed, most likely for lack of memory: run fewer jobs at once with `-j`",
        ),
        (
            has(&["SIGSEGV", "SIGABRT", "PLEASE submit a bug report"]),
            "the compiler crashed: try another `opt-level` for this file, or another ROCm version",
        ),
        (
            has(&["No space left on device"]),
            "free some disk space, then build again",
        ),
    ];
    let applies = known
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, cure)| cure);
    applies.chain(installation_cure(text)).collect()
}

/// The cure, if a compiler's complaint is about its installation and not about the user's code.
pub fn installation_cure(text: &str) -> Option<&'static str> {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let link_did_not_start =
        has(&["posix_spawn failed: No such file"]) && has(&["amdgcn-link command failed"]);
    if link_did_not_start
        || has(&[
            "Executable \"lld\" doesn't exist",
            "Executable \"ld.lld\" doesn't exist",
            "lld: No such file",
        ])
    {
        Some(
            "lld is missing: install the one that belongs to this clang (`rocm-llvm`, or `lld-N` for clang N)",
        )
    } else if has(&["undeclared identifier '__AMDGCN_WAVEFRONT_SIZE"]) {
        Some(
            "these HIP headers are too old for this clang: use the clang that came with them, or newer headers",
        )
    } else if has(&[
        "'cmath' file not found",
        "Could not find standard C++ header",
    ]) {
        Some(
            "clang chose a GCC that has no C++ headers: install `libstdc++-N-dev` for the newest N in /usr/lib/gcc, or add \
             --gcc-install-dir=DIR to HIPFLAGS",
        )
    } else {
        None
    }
}
