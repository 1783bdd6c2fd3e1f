//! Compares what the build and the driver printed for each source, by the first line of each diagnostic.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::reference::Job;

use super::driver::Outcome;
use super::report::{Difference, Finding, Kind, only_in};

const SEVERITIES: [&str; 4] = ["fatal error: ", "error: ", "warning: ", "remark: "];

/// Returns how many the driver printed, and the differences.
pub fn compare(jobs: &[Job], outcomes: &[Outcome], dir: &Utf8Path) -> (usize, Vec<Difference>) {
    // For each source and headline, the first job that printed it in the build, and the first from the driver.
    let mut printed: BTreeMap<(&str, String), [Option<&Job>; 2]> = BTreeMap::new();
    let mut failed = BTreeSet::new();
    for (job, outcome) in jobs.iter().zip(outcomes) {
        let Outcome::Built { log, .. } = outcome else {
            failed.insert(job.subject.as_str());
            continue;
        };
        for (side, log) in [&job.log, log].into_iter().enumerate() {
            for headline in headlines(log, dir) {
                printed.entry((&job.subject, headline)).or_default()[side].get_or_insert(job);
            }
        }
    }
    printed.retain(|(subject, _), _| !failed.contains(subject));

    let mut differences = Vec::new();
    for ((_, headline), sides) in &printed {
        if let [Some(job), None] | [None, Some(job)] = sides {
            let detail = format!("{}: {headline}", only_in(sides[0].is_some()));
            differences.push(Finding::new(Kind::Diagnostic, detail).of(job));
        }
    }
    (
        printed
            .values()
            .filter(|[_, theirs]| theirs.is_some())
            .count(),
        differences,
    )
}

fn headlines(log: &str, dir: &Utf8Path) -> Vec<String> {
    // The build's logs have had the package's folder taken out in the same way.
    let log = console::strip_ansi_codes(log).replace(&format!("{dir}/"), "");
    log.lines().filter_map(|line| headline(line, dir)).collect()
}

fn headline(line: &str, dir: &Utf8Path) -> Option<String> {
    if line.starts_with(' ') {
        return None;
    }
    let start = |severity: &&str| {
        if line.starts_with(severity) {
            Some(0)
        } else {
            Some(line.find(&format!(": {severity}"))? + 2)
        }
    };
    let (prefix, message) = line.split_at(SEVERITIES.iter().filter_map(start).min()?);
    let prefix = prefix.trim_end_matches(": ");
    let file = prefix.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let position = &prefix[file.len()..];
    // Without a line number it is the name of a tool, which depends on how that was started.
    if !position.starts_with(':') {
        return Some(message.to_owned());
    }
    Some(format!("{}{position}: {message}", one_spelling(file, dir)))
}

/// A precompiled header names `./a.h` and `src/../a.h` by their full path.
fn one_spelling(file: &str, dir: &Utf8Path) -> Utf8PathBuf {
    let Ok(path) = dir.join(file).canonicalize_utf8() else {
        return file.into();
    };
    let dir = dir.canonicalize_utf8().unwrap_or_else(|_| dir.to_owned());
    path.strip_prefix(dir).unwrap_or(&path).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_headlines_count_and_each_has_one_spelling() {
        let dir = Utf8Path::new(env!("CARGO_MANIFEST_DIR"));
        let log = format!(
            "In file included from a.hip:1:\n\
             ./src/../build.rs:3:9: warning: unused [-Wunused]\n    3 | a: warning: b\n\
             a.hip:1:1: note: here\n\
             {dir}/build.rs:4:1: \x1b[1mremark: error: no\x1b[0m\n\
             ld.lld-19: warning: odd\n\
             2 warnings generated when compiling for gfx90a.\n"
        );
        let expected = [
            "build.rs:3:9: warning: unused [-Wunused]",
            "build.rs:4:1: remark: error: no",
            "warning: odd",
        ];
        assert_eq!(headlines(&log, dir), expected);
    }
}
