//! Compares the diagnostics of the build and of the driver, by their first lines, or headlines.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::layout::SIDE_FILES_DIR;
use hip_build::__private::protocol::reference::Job;

use super::driver::Outcome;
use super::report::{Difference, Finding, Kind, ONLY_OURS, ONLY_THEIRS};

const SEVERITIES: [&str; 4] = ["fatal error: ", "error: ", "warning: ", "remark: "];

/// The first job that printed a diagnostic, on each side.
#[derive(Default)]
struct PrintedBy<'a> {
    ours: Option<&'a Job>,
    theirs: Option<&'a Job>,
}

/// Returns how many diagnostics the driver printed, and the differences.
pub fn compare(jobs: &[Job], outcomes: &[Outcome], dir: &Utf8Path) -> (usize, Vec<Difference>) {
    // By source and headline.
    let mut printed: BTreeMap<(&str, String), PrintedBy<'_>> = BTreeMap::new();
    let mut failed = BTreeSet::new();
    for (job, outcome) in jobs.iter().zip(outcomes) {
        let Outcome::Built { log, .. } = outcome else {
            failed.insert(job.subject.as_str());
            continue;
        };
        for headline in headlines(&job.log, dir) {
            let by = printed.entry((&job.subject, headline)).or_default();
            by.ours.get_or_insert(job);
        }
        for headline in headlines(log, dir) {
            let by = printed.entry((&job.subject, headline)).or_default();
            by.theirs.get_or_insert(job);
        }
    }
    printed.retain(|(subject, _), _| !failed.contains(subject));

    let mut differences = Vec::new();
    for ((_, headline), by) in &printed {
        let (job, side) = match (by.ours, by.theirs) {
            (Some(job), None) => (job, ONLY_OURS),
            (None, Some(job)) => (job, ONLY_THEIRS),
            _ => continue,
        };
        differences.push(Finding::new(Kind::Diagnostic, format!("{side}: {headline}")).of(job));
    }
    let from_driver = printed.values().filter(|by| by.theirs.is_some()).count();
    (from_driver, differences)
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
            Some(line.find(&format!(": {severity}"))? + ": ".len())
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
    Some(format!(
        "{}{position}: {message}",
        canonical_name(file, dir)
    ))
}

/// Gives `./a.h`, `src/../a.h` and the full path, which a precompiled header uses, the same name.
fn canonical_name(file: &str, dir: &Utf8Path) -> Utf8PathBuf {
    // The build and the driver each have their own copy of a file that `-save-temps` kept.
    if let [name, _, SIDE_FILES_DIR] = file.rsplit('/').take(3).collect::<Vec<_>>()[..] {
        return name.into();
    }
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
    fn only_headlines_count_and_each_has_canonical_name() {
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
