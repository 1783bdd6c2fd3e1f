//! Lets the archs share one precompiled root, which holds the part of HIP's headers that is the
//! same for all of them.
//!
//! The root is built for the first arch. Another arch may use it if the preprocessor gives the same
//! code for both. That arch's own layer then starts by correcting the macros that differ.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::layer::replaced_header;
use super::preprocessed::{Piece, macro_name, pieces};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{fsutil, search};
use crate::graph::StepId;
use crate::graph::action::{Action, Job, Work};
use crate::graph::command::{Command, DepfileFormat};
use crate::protocol::step::Obstacle;
use crate::toolchain::tools;

/// Sums up the root's headers for one arch: a digest of their code, then each `#define` and
/// `#undef`.
#[derive(Debug)]
pub struct Summary {
    /// Lists the headers that all of `<hip/hip_runtime.h>` reads. The root must read no others.
    pub list_whole: Option<Command>,
    /// The first arch's summary. If this is set, the output is instead a header that turns that
    /// arch's macros into this one's.
    pub first: Option<StepId>,
}

impl Action for Summary {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = job.run_plainly()?;
        if work.failure.is_some() {
            return Ok(work);
        }
        let preprocessed = fsutil::read(job.output())?;
        let pieces = pieces(&preprocessed);
        let mut text = summarize(&pieces);
        if let Some(command) = &self.list_whole {
            let exit = job.run(command)?;
            if exit.failure.is_some() {
                return Ok(exit.into());
            }
            let whole = job.read_depfile(DepfileFormat::Makefile)?;
            // The first file is the generated one.
            let mut root_headers = work.files_found.iter().skip(1);
            if let Some(extra) = root_headers.find(|name| !whole.contains(name)) {
                work.obstacle = Some(not_shared(extra, "this version of HIP does not include it"));
            }
            work.files_found.extend(whole);
        }
        if let Some(first) = self.first {
            // With its validation off, clang applies the command line's macros again after the
            // root.
            if let Some(name) = changed_command_line_macro(&pieces) {
                let reason = format!("they change `{name}`, which a flag sets");
                work.obstacle = Some(not_shared("HIP's headers", &reason));
            }
            let mut header = None;
            if let Some(first) = job.built(first) {
                header = corrections(&fsutil::read_text(&first.output)?, &text);
            }
            match header {
                Some(header) => text = header,
                None => {
                    let reason = "they differ from the first arch's";
                    work.obstacle = Some(not_shared("HIP's headers", reason));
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

/// `None` if the code differs, or if a macro that differs is set more than once. `pop_macro` could
/// have undone any of those settings, so its final value is not known.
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

/// Walks both lists of directives side by side, and takes the names in those that do not match.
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
        let start = macros[..at].rfind('\n').map_or(0, |feed| feed + 1);
        let line = &macros[start..search::line_end(macros.as_bytes(), at)];
        if macro_name(line) == Some(name)
            && (macros[..at].ends_with("#define") || macros[..at].ends_with("#undef"))
        {
            directives.push(line);
        }
    }
    directives
}

/// One arch's layer of HIP's own headers. Its step's command precompiles them with no root.
#[derive(Debug)]
pub struct ArchLayer {
    pub root: StepId,
    /// This arch's `Summary`.
    pub summary: StepId,
    pub is_first_arch: bool,
    pub system_dirs: Vec<Utf8PathBuf>,
}

impl Action for ArchLayer {
    fn run(&self, job: &mut dyn Job) -> Result<Work> {
        let mut work = match self.run_on_root(job)? {
            Some(work) => work,
            None => job.run_plainly()?,
        };
        if work.failure.is_none() {
            work.obstacle = replaced_header(&work.files_found, &self.system_dirs, job);
        }
        Ok(work)
    }
}

impl ArchLayer {
    /// `None` if the root cannot be used, or the compiler fails on it.
    fn run_on_root(&self, job: &mut dyn Job) -> Result<Option<Work>> {
        let (Some(root), Some(summary)) = (job.built(self.root), job.built(self.summary)) else {
            return Ok(None);
        };
        let mut command = job
            .command()?
            .with(super::include_pch(root.output.as_str()));
        if !self.is_first_arch {
            // clang would refuse a header that was precompiled for another arch. The step's key
            // covers every flag, so nothing else is lost by turning its validation off.
            let corrections = summary.output.as_str();
            let options = ["-fno-validate-pch", "-include", corrections];
            command.args(tools::for_frontend(options));
        }
        let exit = job.run(&command)?;
        if exit.failure.is_some() {
            return Ok(None);
        }
        Ok(Some(Work {
            files_found: job.read_depfile(DepfileFormat::Makefile)?,
            speedup: Some(self.root),
            ..exit.into()
        }))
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
