//! Lets the archs share one precompiled root, which holds the part of HIP's headers that is the same for all.
//!
//! The root is built for the first arch. Another arch may use it if the preprocessor gives the same code for both. Its
//! own layer then starts by correcting the macros that differ.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::layer::replaced_header;
use super::preprocessed::{Piece, macro_name, pieces};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{fsutil, search, words};
use crate::graph::StepId;
use crate::graph::action::{Action, Job, Work};
use crate::protocol::step::Obstacle;

/// Writes what the root's headers come to for one arch: a digest of their code, then each `#define` and `#undef`.
#[derive(Debug)]
pub struct Summary {
    /// `-E -dD` of the root's text, to the step's output.
    pub command: Vec<String>,
    /// Lists the headers that `<hip/hip_runtime.h>` reads, where the root stands for some of those.
    pub list_whole: Option<Vec<String>>,
    /// The first arch's summary. With it, the output is a header that turns that arch's macros into this one's.
    pub first: Option<StepId>,
}

impl Action for Summary {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = Work::from(job.run(&self.command)?);
        if work.failure.is_some() {
            return Ok(work);
        }
        work.headers = job.listed()?;
        let preprocessed = fsutil::read(job.output())?;
        let pieces = pieces(&preprocessed);
        let mut text = summarize(&pieces);
        if let Some(command) = &self.list_whole {
            let exit = job.run(command)?;
            if exit.failure.is_some() {
                return Ok(exit.into());
            }
            let whole = job.listed()?;
            // The first file is ours.
            if let Some(extra) = work
                .headers
                .iter()
                .skip(1)
                .find(|name| !whole.contains(name))
            {
                work.obstacle = Some(not_shared(extra, "this version of HIP does not include it"));
            }
            work.headers.extend(whole);
        }
        if let Some(first) = self.first {
            // Without its checks, clang applies the command line's macros again on top of the root.
            if let Some(name) = changed_command_line_macro(&pieces) {
                work.obstacle = Some(not_shared(
                    "HIP's headers",
                    &format!("they change `{name}`, which a flag sets"),
                ));
            }
            let first = job.helper(first).filter(|first| first.refusal.is_none());
            let first = first
                .map(|first| fsutil::read_text(&first.output))
                .transpose()?;
            match first.and_then(|first| corrections(&first, &text)) {
                Some(header) => text = header,
                None => {
                    work.obstacle = Some(not_shared(
                        "HIP's headers",
                        "they differ from the first arch's",
                    ))
                }
            }
        }
        fsutil::write(job.output(), text.as_bytes())?;
        Ok(work)
    }
}

fn not_shared(place: &str, reason: &str) -> Obstacle {
    Obstacle::new(
        place,
        format!("{reason}, so this arch gets a root of its own"),
        "",
    )
}

fn changed_command_line_macro<'a>(pieces: &[Piece<'a>]) -> Option<&'a str> {
    let start = pieces
        .iter()
        .position(|piece| piece.directive.ends_with("\"<command line>\" 1"))?
        + 1;
    let count = pieces[start..]
        .iter()
        .take_while(|piece| !piece.directive.ends_with("\"<built-in>\" 2"))
        .count();
    let (flags, headers) = pieces[start..].split_at(count);
    let names: BTreeSet<&str> = flags
        .iter()
        .filter_map(|piece| macro_name(piece.directive))
        .collect();
    headers
        .iter()
        .filter_map(|piece| macro_name(piece.directive))
        .find(|name| names.contains(name))
}

fn summarize(pieces: &[Piece<'_>]) -> String {
    let (mut code, mut macros) = (Vec::new(), String::new());
    for piece in pieces {
        if piece.directive.starts_with("#define ") || piece.directive.starts_with("#undef ") {
            macros.extend([piece.directive, "\n"]);
        } else if !piece.directive.starts_with("# ") {
            code.extend_from_slice(piece.directive.as_bytes());
        }
        let lines = piece.code.trim_ascii();
        if !lines.is_empty() {
            code.extend_from_slice(lines);
            code.push(b'\n');
        }
    }
    format!("{}\n{macros}", Digest::of(&code))
}

/// `None` if the code differs, or a macro that differs is set more than once: `pop_macro` could have undone any of those.
fn corrections(first: &str, other: &str) -> Option<String> {
    let (first_code, first_macros) = first.split_once('\n')?;
    let (other_code, other_macros) = other.split_once('\n')?;
    if first_code != other_code {
        return None;
    }
    let mut header = String::from("#pragma clang system_header\n");
    for name in names_that_may_differ(first_macros, other_macros) {
        let (first, other) = (history(first_macros, name), history(other_macros, name));
        if first == other {
            continue;
        }
        if first.len() > 1 || other.len() > 1 {
            return None;
        }
        header += &format!("#undef {name}\n{}\n", other.concat());
    }
    Some(header)
}

/// Walks both lists of directives in step, and takes each that has no partner at its place in the other.
fn names_that_may_differ<'a>(mut first: &'a str, mut other: &'a str) -> BTreeSet<&'a str> {
    let next_line =
        |text: &'a str| &text[..text.len().min(search::line_end(text.as_bytes(), 0) + 1)];
    let mut names = BTreeSet::new();
    while !first.is_empty() || !other.is_empty() {
        let line = next_line(first);
        if !line.is_empty() && other.starts_with(line) {
            first = &first[line.len()..];
            other = &other[line.len()..];
        } else if line.is_empty() || search::contains(other.as_bytes(), line) {
            names.extend(macro_name(other));
            other = &other[next_line(other).len()..];
        } else {
            names.extend(macro_name(line));
            first = &first[line.len()..];
        }
    }
    names
}

/// The directives about one macro.
fn history<'a>(macros: &'a str, name: &str) -> Vec<&'a str> {
    let mut directives = Vec::new();
    for at in search::positions(macros.as_bytes(), &format!(" {name}")) {
        let line = &macros[macros[..at].rfind('\n').map_or(0, |feed| feed + 1)
            ..search::line_end(macros.as_bytes(), at)];
        if macro_name(line) == Some(name)
            && (macros[..at].ends_with("#define") || macros[..at].ends_with("#undef"))
        {
            directives.push(line);
        }
    }
    directives
}

/// One arch's layer of HIP's own headers.
#[derive(Debug)]
pub struct ArchLayer {
    /// It precompiles them with no root.
    pub command: Vec<String>,
    pub root: StepId,
    /// This arch's `Summary`.
    pub summary: StepId,
    pub is_first_arch: bool,
    pub system_dirs: Vec<Utf8PathBuf>,
}

impl Action for ArchLayer {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let usable = |step: StepId| job.helper(step).filter(|helper| helper.refusal.is_none());
        let (mut command, mut helper) = (self.command.clone(), None);
        if let (Some(root), Some(summary)) = (usable(self.root), usable(self.summary)) {
            helper = Some(self.root);
            command.extend_from_slice(&root.arguments);
            if !self.is_first_arch {
                // clang would refuse a header that was precompiled for another arch. The key covers every flag.
                command.extend(words::owned(&["-Xclang", "-fno-validate-pch"]));
                command.extend(words::owned(&[
                    "-Xclang",
                    "-include",
                    "-Xclang",
                    summary.output.as_str(),
                ]));
            }
        }
        let mut work = Work {
            helper,
            ..job.run(&command)?.into()
        };
        if work.failure.is_some() && helper.is_some() {
            work = job.run(&self.command)?.into();
        }
        if work.failure.is_none() {
            work.headers = job.listed()?;
            work.obstacle = replaced_header(&work.headers, &self.system_dirs, job);
        }
        Ok(work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrected(first: &str, other: &str) -> Option<String> {
        let header = corrections(
            &summarize(&pieces(first.as_bytes())),
            &summarize(&pieces(other.as_bytes())),
        )?;
        Some(header.split_once('\n').unwrap().1.to_owned())
    }

    #[test]
    fn only_macros_may_differ() {
        let first = "#define A 1\n#define SAME\nint a;\n#define F(x) 1\nint b;\n";
        let other = "#define B 1\n#define SAME\nint a;\n#define F(x) x\n#define C\nint b;\n";
        let expected =
            "#undef A\n\n#undef B\n#define B 1\n#undef C\n#define C\n#undef F\n#define F(x) x\n";
        assert_eq!(corrected(first, other).unwrap(), expected);
        assert_eq!(corrected(first, &first.replace("int b", "long b")), None);
        assert_eq!(corrected("#pragma a\n", "#pragma b\n"), None);
        assert_eq!(
            corrected("#define A 1\n#undef A\n", "#define A 2\n#undef A\n"),
            None
        );
    }
}
