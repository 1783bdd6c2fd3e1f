//! The run of `#include` lines that a source starts with. Nothing in the source can change what they mean.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::package::Package;
use crate::fsutil;

const HIP_RUNTIME: &str = "hip/hip_runtime.h";
/// Headers that clang's own HIP headers already include, or that take no time.
const LIGHT: &str = "hip/hip_runtime.h hip/hip_runtime_api.h algorithm assert.h cassert cfloat climits cmath complex \
    cstddef cstdint cstdio cstdlib cstring float.h limits limits.h math.h new stddef.h stdint.h stdio.h stdlib.h \
    string.h type_traits utility";
/// Less project code than this parses faster than a layer for it can be checked and built.
const HEAVY_BYTES: usize = 48 << 10;

pub type Opening = Vec<Include>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Include {
    target: Target,
    /// It is worth a layer of its own.
    pub is_heavy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Angled(String),
    Quoted(String),
    /// A quoted name that was found beside the file that includes it.
    File(Utf8PathBuf),
}

impl Include {
    pub fn hip_runtime() -> Self {
        Self { target: Target::Angled(HIP_RUNTIME.into()), is_heavy: false }
    }

    pub fn is_file(&self) -> bool {
        !matches!(self.target, Target::Angled(_))
    }

    /// An `#include` has no escapes.
    pub fn can_be_spelled(&self) -> bool {
        !self.target.name().contains(['"', '\n', '\\'])
    }

    pub fn directive(&self) -> String {
        match &self.target {
            Target::Angled(name) => format!("#include <{name}>\n"),
            quoted => format!("#include \"{}\"\n", quoted.name()),
        }
    }

    pub fn label(&self, package: &Package) -> String {
        match &self.target {
            Target::File(path) => package.label(path),
            other => other.name().to_owned(),
        }
    }
}

impl Target {
    fn name(&self) -> &str {
        match self {
            Self::Angled(name) | Self::Quoted(name) => name,
            Self::File(path) => path.as_str(),
        }
    }

    fn beside(self, dir: &Utf8Path) -> Self {
        match &self {
            Self::Quoted(name) if dir.join(name).is_file() => Self::File(dir.join(name)),
            _ => self,
        }
    }
}

/// The header that `-include name` reads.
pub fn forced(name: &str, working_dir: &Utf8Path) -> Include {
    Include { target: Target::Quoted(name.into()).beside(working_dir), is_heavy: true }
}

pub struct Scanner {
    include_dirs: Vec<Utf8PathBuf>,
    known: HashMap<String, (bool, bool)>,
}

impl Scanner {
    pub fn new(include_dirs: Vec<Utf8PathBuf>) -> Self {
        Self { include_dirs, known: HashMap::new() }
    }

    pub fn opening(&mut self, source: &Utf8Path) -> Opening {
        let text = fsutil::read_text(source).unwrap_or_default();
        let dir = source.parent().unwrap_or(source);
        let mut opening = Vec::new();
        for target in leading_includes(&text).into_iter().map(|target| target.beside(dir)) {
            // These two are meant to take effect each time they are included.
            if ["cassert", "assert.h"].contains(&target.name()) {
                break;
            }
            let (is_heavy, starts_with_hip) = match self.known.get(target.name()) {
                Some(known) => *known,
                None => {
                    let facts =
                        (self.weight(&target, &mut HashSet::new()) >= HEAVY_BYTES, starts_with_hip_runtime(&target));
                    *self.known.entry(target.name().to_owned()).or_insert(facts)
                }
            };
            if opening.is_empty() && starts_with_hip {
                opening.push(Include::hip_runtime());
            }
            opening.push(if target.name() == HIP_RUNTIME {
                Include::hip_runtime()
            } else {
                Include { target, is_heavy }
            });
        }
        opening
    }

    /// A guess at the bytes that a header brings in. It decides speed only.
    fn weight(&self, target: &Target, seen: &mut HashSet<String>) -> usize {
        if LIGHT.split_whitespace().any(|name| name == target.name()) || !seen.insert(target.name().to_owned()) {
            return 0;
        }
        let path = match target {
            Target::File(path) => Some(path.clone()),
            other => self.include_dirs.iter().map(|dir| dir.join(other.name())).find(|path| path.is_file()),
        };
        let Some((path, text)) = path.and_then(|path| fsutil::read_text(&path).ok().map(|text| (path, text))) else {
            return HEAVY_BYTES;
        };
        let mut bytes = text.len();
        for inner in text.lines().filter_map(|line| Some(include_directive(line.trim_start())?.0)) {
            if bytes < HEAVY_BYTES {
                bytes += self.weight(&inner.beside(path.parent().unwrap_or(&path)), seen);
            }
        }
        bytes
    }
}

fn starts_with_hip_runtime(target: &Target) -> bool {
    let Target::File(path) = target else { return false };
    let text = fsutil::read_text(path).unwrap_or_default();
    let first = skip_guard(skip_blanks(&text)).and_then(|rest| leading_includes(rest).into_iter().next());
    first.is_some_and(|first| first.beside(path.parent().unwrap_or(path)).name() == HIP_RUNTIME)
}

/// Skips `#pragma once`, or a guard whose name ends as guards do and so configures nothing.
fn skip_guard(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once('\n')?;
    match first.split_whitespace().collect::<Vec<_>>()[..] {
        ["#pragma", "once"] => Some(rest),
        ["#ifndef", guard]
            if !guard.contains("HIP_")
                && ["_H", "_HPP", "_CUH"].iter().any(|end| guard.trim_end_matches('_').ends_with(end)) =>
        {
            let (second, rest) = rest.split_once('\n')?;
            second.split_whitespace().eq(["#define", guard]).then_some(rest)
        }
        _ => None,
    }
}

fn leading_includes(mut text: &str) -> Vec<Target> {
    let mut targets = Vec::new();
    while let Some((target, rest)) = include_directive(skip_blanks(text)) {
        let rest_of_line = rest.lines().next().unwrap_or_default().trim();
        let is_comment =
            |text: &str| text.starts_with("//") || (text.starts_with("/*") && text.find("*/") == Some(text.len() - 2));
        if !rest_of_line.is_empty() && !is_comment(rest_of_line) {
            break;
        }
        targets.push(target);
        text = rest;
    }
    targets
}

fn include_directive(text: &str) -> Option<(Target, &str)> {
    let blank = [' ', '\t'];
    let rest = text.strip_prefix('#')?.trim_start_matches(blank).strip_prefix("include")?.trim_start_matches(blank);
    let (name, rest, target): (_, _, fn(String) -> Target) = match rest.strip_prefix('<') {
        Some(rest) => rest.split_once('>').map(|(name, rest)| (name, rest, Target::Angled as _))?,
        None => rest.strip_prefix('"')?.split_once('"').map(|(name, rest)| (name, rest, Target::Quoted as _))?,
    };
    (!name.contains(['\n', '\r', '\\'])).then(|| (target(name.to_owned()), rest))
}

/// Skips spaces and comments. It stops at a comment with a spliced line or a lone CR, whose end is not where it seems.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r', '\n']);
        let comment = match (text.strip_prefix("//"), text.strip_prefix("/*")) {
            (Some(rest), _) => rest.split_once('\n'),
            (_, Some(rest)) => rest.split_once("*/"),
            _ => None,
        };
        let is_plain =
            |body: &str| body.lines().all(|line| !line.trim_end().ends_with('\\') && !line.trim_end().contains('\r'));
        match comment {
            Some((body, rest)) if is_plain(body) => text = rest,
            _ => return text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_seeds;

    fn names(text: &str) -> Vec<String> {
        leading_includes(text).iter().map(|target| target.name().to_owned()).collect()
    }

    #[test]
    fn the_run_ends_at_anything_that_could_change_a_header() {
        let harmless = ["", "\n", "\r\n", "// #include <no>\n", "/* \n#include <no>\n */", "\t"];
        let enders = [
            "#define A\n",
            "#if 1\n",
            "int a;\n",
            "#pragma pack(1)\n",
            "// \\\n",
            "#include NAME\n",
            "/* *\\\n/ int a; /* */",
        ];
        for_seeds(|rng| {
            let expected: Vec<String> = (0..rng.usize(0..4)).map(|index| format!("h{index}.h")).collect();
            let mut text = String::new();
            for name in &expected {
                text += harmless[rng.usize(..harmless.len())];
                text += &[format!("#include <{name}>\n"), format!("# include\"{name}\" // why\r\n")][rng.usize(..2)];
            }
            text += enders[rng.usize(..enders.len())];
            assert_eq!(names(&(text + "#include <late.h>\n")), expected);
        });
    }

    #[test]
    fn only_a_real_guard_is_looked_through() {
        assert_eq!(skip_guard("#pragma once\nx"), Some("x"));
        assert_eq!(skip_guard("#ifndef COMMON_H_\n#define COMMON_H_\nx"), Some("x"));
        assert_eq!(skip_guard("#ifndef NDEBUG\n#define NDEBUG\nx"), None);
    }
}
