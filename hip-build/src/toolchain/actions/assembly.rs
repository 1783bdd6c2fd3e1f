//! Finds the files that a source's assembly reads with `.incbin` or `.include`. No tool lists
//! those.
//!
//! Macros and constant expressions may have built the assembly's text, so it is taken from the IR.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::search;
use crate::toolchain::pch::is_system;

/// The assembler takes them in any mix of cases.
const DIRECTIVES: [&str; 2] = [".incbin", ".include"];
const DIRECTIVE_STARTS: [&str; 4] = [".in", ".In", ".iN", ".IN"];

/// Each directive in `text`, with what follows it.
fn directives(text: &[u8]) -> Vec<(&'static str, &[u8])> {
    let mut found = Vec::new();
    for start in DIRECTIVE_STARTS {
        for at in search::positions(text, start) {
            for directive in DIRECTIVES {
                let Some((name, rest)) = text[at..].split_at_checked(directive.len()) else {
                    continue;
                };
                // Not a member, as in `set.include(x)`, nor part of a longer name.
                if name.eq_ignore_ascii_case(directive.as_bytes())
                    && matches!(rest.first(), Some(b' ' | b'\t' | b'"' | b'\\'))
                {
                    found.push((directive, rest));
                }
            }
        }
    }
    found
}

/// Whether a source, a header or a define has such a directive anywhere.
pub fn may_read_files(text: &[u8]) -> bool {
    !directives(text).is_empty()
}

/// Remembers the answer for each of the system's headers, which nearly all compiles read.
#[derive(Debug)]
pub struct Scanner {
    system_dirs: Vec<Utf8PathBuf>,
    answers: Mutex<HashMap<String, bool>>,
}

impl Scanner {
    pub fn new(system_dirs: Vec<Utf8PathBuf>) -> Self {
        Self {
            system_dirs,
            answers: Mutex::default(),
        }
    }

    /// The first of the files that has such a directive.
    pub fn find<'a>(&self, files: &[&'a str], dir: &Utf8Path) -> Option<&'a str> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        files.iter().copied().find(|&name| {
            if let Some(&answer) = answers.get(name) {
                return answer;
            }
            let is_text = !name.ends_with(".pch");
            let answer =
                is_text && std::fs::read(dir.join(name)).is_ok_and(|it| may_read_files(&it));
            if is_system(name, &self.system_dirs) {
                answers.insert(name.to_owned(), answer);
            }
            answer
        })
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FilesRead {
    /// Every path that the assembler may try.
    pub paths: Vec<Utf8PathBuf>,
    /// A directive names its file by an operand, or by an argument of a macro.
    pub is_incomplete: bool,
}

impl FilesRead {
    /// The assembler runs in `dir`, and looks there and in `search`.
    pub fn by_ir(ir: &[u8], dir: &Utf8Path, search: &[Utf8PathBuf]) -> Self {
        let mut files = Self::default();
        let mut lines_by_end = BTreeMap::new();
        for start in DIRECTIVE_STARTS {
            for at in search::positions(ir, start) {
                let line = lines_by_end.entry(search::line_end(ir, at));
                line.or_insert_with(|| search::line_at(ir, at));
            }
        }
        // Each version of LLVM has its own form for assembly. So every string counts, but those of
        // constants and metadata.
        for line in lines_by_end.into_values() {
            if matches!(line.first(), Some(b'@' | b'!')) {
                continue;
            }
            for literal in line.split(|&byte| byte == b'"').skip(1).step_by(2) {
                files.add_from(&unescape(literal), dir, search);
            }
        }
        files
    }

    fn add_from(&mut self, assembly: &[u8], dir: &Utf8Path, search: &[Utf8PathBuf]) {
        for (directive, rest) in directives(assembly) {
            let Some(name) = plain_string(rest) else {
                self.is_incomplete = true;
                continue;
            };
            let elsewhere = search.iter().map(|searched| dir.join(searched).join(name));
            for path in [dir.join(name)].into_iter().chain(elsewhere) {
                if self.paths.contains(&path) {
                    continue;
                }
                self.paths.push(path.clone());
                if directive == ".include" {
                    self.add_from(&std::fs::read(path).unwrap_or_default(), dir, search);
                }
            }
        }
    }
}

/// The string that `text` starts with, if it has no escape and no operand.
fn plain_string(text: &[u8]) -> Option<&str> {
    let rest = text.trim_ascii_start().strip_prefix(b"\"")?;
    let name = &rest[..rest.iter().position(|&byte| byte == b'"')?];
    let is_plain = !name.is_empty() && !name.iter().any(|byte| b"\\$\n".contains(byte));
    std::str::from_utf8(name).ok().filter(|_| is_plain)
}

/// The IR writes a backslash twice, and any other special byte as `\` and two hexadecimal digits.
fn unescape(mut literal: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match literal {
            [] => return bytes,
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] => match digit(high).zip(digit(low)) {
                Some((high, low)) => ((high * 16 + low) as u8, rest),
                None => (b'\\', &literal[1..]),
            },
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        literal = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fsutil;
    use crate::base::testing::{folder_with, for_seeds, text};

    #[test]
    fn included_assembly_is_followed() {
        let dir = folder_with(&[]);
        fsutil::write(&dir.join("inc/a.s"), b".IncBin \"b\", 4\n.include \"a.s\"").unwrap();
        let ir =
            b"@s = constant c\".incbin \\22no\\22\"\nmodule asm \"x:\\09.include \\22a.s\\22\"";
        let files = FilesRead::by_ir(ir, &dir, &["inc".into()]);
        let expected = ["a.s", "inc/a.s", "b", "inc/b"].map(|name| dir.join(name));
        assert_eq!(files.paths, expected);
        assert!(!files.is_incomplete);
    }

    #[test]
    fn llvm_23s_block_of_module_assembly_is_read() {
        let ir = b"module asm(target_cpu: \"x86-64\")\n    \".text\"\n    \".incbin \\22x\\22\"\n";
        assert_eq!(FilesRead::by_ir(ir, "/".as_ref(), &[]).paths, ["/x"]);
    }

    #[test]
    fn a_name_that_the_assembler_works_out_is_not_known() {
        for assembly in [
            r".incbin \22\\name\22",
            ".incbin $0",
            r".incbin \22${0:c}\22",
        ] {
            let ir = format!("  call void asm sideeffect \"{assembly}\", \"i\"(ptr @s)");
            let files = FilesRead::by_ir(ir.as_bytes(), "/".as_ref(), &[]);
            assert!(files.is_incomplete, "{assembly}");
        }
        assert!(!may_read_files(b"set.include(x); a.includes b"));
    }

    #[test]
    fn any_escaped_text_comes_back() {
        for_seeds(|rng| {
            let original = text(rng, "a2\"\\\né");
            let escape = |byte: u8| match byte {
                b'\\' => r"\\".to_owned(),
                b'a' | b'2' => char::from(byte).to_string(),
                _ => format!("\\{byte:02X}"),
            };
            let literal: String = original.bytes().map(escape).collect();
            assert_eq!(unescape(literal.as_bytes()), original.as_bytes());
        });
    }
}
