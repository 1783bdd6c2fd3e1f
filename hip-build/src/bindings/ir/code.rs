//! Tells whether two sources' copies of a kernel are the same code.
//!
//! Machine code cannot tell, since it holds addresses and depends on the rest of its source. The
//! front end's IR differs only in numbers that count through the source, which are left out here.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::globals::GlobalVariable;
use super::syntax::{split_symbol, unquote};
use crate::base::digest::Digest;
use crate::base::search;

/// Starts a summary's line for one kernel.
pub const ROW: &str = "; code ";
const FILE: &str = "!DIFile(filename: \"";
/// How the name of a type starts, after `%` and any quote. Other such names are of local values.
const TYPE_STARTS: [&str; 3] = ["struct.", "class.", "union."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    /// Of the kernel and all that it uses. `None` if a part of that is in another source.
    pub whole: Option<Digest>,
    /// The same, with only the name of each part that could be in another source.
    pub private: Digest,
    /// It uses a variable that outlives it, of which each source may have its own.
    pub has_state: bool,
}

impl Code {
    /// `name` is the kernel's, as the IR spells it.
    pub fn row(self, name: &str) -> String {
        let whole = self.whole.map_or("-".into(), |it| it.to_string());
        format!("{ROW}{whole} {} {} {name}\n", self.private, self.has_state)
    }

    pub fn read_row(row: &str) -> Option<(String, Self)> {
        let mut words = row.splitn(4, ' ');
        let code = Self {
            whole: Digest::parse(words.next()?),
            private: Digest::parse(words.next()?)?,
            has_state: words.next()?.parse().ok()?,
        };
        Some((unquote(words.next()?), code))
    }
}

/// A module's functions, variables and types.
pub struct Definitions<'a> {
    /// By name, with its `@` or `%`.
    texts: HashMap<&'a str, &'a str>,
    read: HashMap<&'a str, Definition<'a>>,
    /// The path of each file that the source read, longest first.
    paths: Vec<&'a str>,
}

struct Definition<'a> {
    digest: Digest,
    has_state: bool,
    linkage: Linkage,
    uses: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    /// Also that of a type.
    Private,
    Shared,
    /// Another source defines it.
    Elsewhere,
}

impl<'a> Definitions<'a> {
    pub fn of(ir: &'a str) -> Self {
        let mut texts = HashMap::new();
        for (start, end) in [
            ("\n@", "\n"),
            ("\n%", "\n"),
            ("\ndeclare ", "\n"),
            ("\ndefine ", "\n}"),
        ] {
            for at in search::positions(ir.as_bytes(), start) {
                let rest = &ir[at + 1..];
                let text = &rest[..search::first(rest.as_bytes(), end).unwrap_or(rest.len())];
                let name_at = if start == "\n%" {
                    Some(0)
                } else {
                    text.find('@')
                };
                texts.insert(name_at.map_or("", |at| name_in(&text[at..])), text);
            }
        }
        let starts = search::positions(ir.as_bytes(), FILE).into_iter();
        let mut paths =
            Vec::from_iter(starts.filter_map(|at| ir[at + FILE.len()..].split('"').next()));
        paths.sort_unstable_by_key(|path| Reverse(path.len()));
        let read = HashMap::new();
        Self { texts, read, paths }
    }

    /// `name` has its `@`.
    pub fn code_of(&mut self, name: &'a str) -> Code {
        let (whole, parts) = self.digest_of(name, |_| true);
        let parts = Vec::from_iter(parts.iter().map(|part| &self.read[part]));
        let is_whole = parts.iter().all(|it| it.linkage != Linkage::Elsewhere);
        Code {
            whole: is_whole.then_some(whole),
            has_state: parts.iter().any(|it| it.has_state),
            private: self.digest_of(name, |it| it == Linkage::Private).0,
        }
    }

    /// Of `root` and what it uses, with the names of all that. Of a part whose linkage is not
    /// followed, only the name counts.
    fn digest_of(
        &mut self,
        root: &'a str,
        is_followed: fn(Linkage) -> bool,
    ) -> (Digest, HashSet<&'a str>) {
        let mut digests = Vec::new();
        let mut numbers = HashMap::from([(root, 0)]);
        let mut seen = HashSet::new();
        let mut pending = vec![root];
        while let Some(name) = pending.pop() {
            let Some(&text) = self.texts.get(name).filter(|_| seen.insert(name)) else {
                continue;
            };
            let (texts, paths) = (&self.texts, &self.paths);
            let definition =
                (self.read.entry(name)).or_insert_with(|| read(name, text, texts, paths));
            if name != root && !is_followed(definition.linkage) {
                digests.push(name.to_owned());
                continue;
            }
            // Which definition each use means is told by the order in which they were first met.
            let mut uses = Vec::new();
            for &used in &definition.uses {
                let next = numbers.len();
                uses.push(*numbers.entry(used).or_insert(next));
            }
            digests.push(format!("{} {uses:?}", definition.digest));
            pending.extend(&definition.uses);
        }
        (Digest::of_list(digests), seen)
    }
}

/// The `@name` or `%name` that `text` starts with.
pub fn name_in(text: &str) -> &str {
    let length = if text[1..].starts_with('"') {
        split_symbol(&text[1..]).map_or(0, |(name, _)| name.len())
    } else {
        let is_in_name = |byte: &u8| search::is_word_byte(*byte) || *byte == b'.';
        text[1..].bytes().take_while(is_in_name).count()
    };
    &text[..=length]
}

fn read<'a>(
    name: &str,
    text: &'a str,
    defined: &HashMap<&'a str, &'a str>,
    paths: &[&str],
) -> Definition<'a> {
    let (mut plain, mut uses) = (String::new(), Vec::new());
    let has_state = GlobalVariable::parse(text).is_some_and(|it| it.holds_state());
    // What says how a function or a variable is linked comes before its type's numbers.
    let head = &text[..text.find(['(', '[', '{', '\n']).unwrap_or(text.len())];
    let has_word = |word: &str| head.split(' ').any(|it| it == word);
    let is_declared = has_word("declare") || has_word("external");
    // The toolchain's libraries define these, and a launch makes the shared memory.
    let is_provided = name.starts_with("@llvm.") || name.starts_with("@__");
    let linkage = if name.starts_with('%') || has_word("internal") || has_word("private") {
        Linkage::Private
    } else if is_declared && !is_provided && !text.contains(" addrspace(3) global ") {
        Linkage::Elsewhere
    } else {
        Linkage::Shared
    };
    if has_state || is_declared {
        plain += name;
    }
    if let Some((_, string)) = text
        .split_once(" x i8] c\"")
        .filter(|_| has_word("private"))
    {
        // `__FILE__` holds the path by which a header was included.
        plain += string.split('"').next().unwrap_or_default();
        for path in paths {
            plain = plain.replace(path, path.rsplit('/').next().unwrap_or_default());
        }
    } else if !is_declared {
        for line in text.split('\n').filter(|line| !is_noise(line)) {
            add_line(line, defined, &mut plain, &mut uses);
        }
        // An explicit instantiation differs from an implicit one in this alone.
        for linkage in ["internal ", "weak_odr ", "linkonce_odr ", "hidden "] {
            plain = plain.replacen(&format!("define {linkage}"), "define ", 1);
        }
    }
    Definition {
        digest: Digest::of(plain.as_bytes()),
        has_state,
        linkage,
        uses,
    }
}

fn is_noise(line: &str) -> bool {
    // An assertion's text also holds its function's name, with the paths of any lambdas.
    line.starts_with("  call void @__assert_fail(")
        || line.starts_with("    #dbg_")
        || line.starts_with("  call void @llvm.dbg.")
}

/// Adds the line without its metadata, its attribute groups, and the names of what is `defined`.
fn add_line<'a>(
    line: &'a str,
    defined: &HashMap<&'a str, &'a str>,
    plain: &mut String,
    uses: &mut Vec<&'a str>,
) {
    let bytes = line.as_bytes();
    let (mut start, mut at) = (0, 0);
    while at < bytes.len() {
        let end = match bytes[at] {
            b'!' => break,
            b'"' => {
                at += name_in_quotes(&line[at..]).len();
                continue;
            }
            b'#' | b'$' => at + name_in(&line[at..]).len(),
            b'@' | b'%' if bytes[at] == b'@' || is_type(&line[at + 1..]) => {
                let name = name_in(&line[at..]);
                if !defined.contains_key(name) {
                    at += name.len();
                    continue;
                }
                uses.push(name);
                at + name.len()
            }
            _ => {
                at += 1;
                continue;
            }
        };
        plain.push_str(&line[start..=at]);
        (start, at) = (end, end);
    }
    plain.push_str(line[start..at].trim_end_matches([',', ' ']));
    plain.push('\n');
}

fn name_in_quotes(text: &str) -> &str {
    split_symbol(text).map_or(text, |(quoted, _)| quoted)
}

fn is_type(name: &str) -> bool {
    name.starts_with(['s', 'c', 'u', '"'])
        && (TYPE_STARTS.iter()).any(|start| name.trim_start_matches('"').starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    const IR: &str = "
%struct.S.1 = type { i32 }
@.str.1 = private addrspace(4) constant [3 x i8] c\"a!1\", !dbg !1
define amdgpu_kernel void @k() #1 !dbg !1 {
    #dbg_declare(ptr %0, !1)
  call void @f.1(ptr @.str.1) #1, !dbg !1
}
define internal void @f.1(ptr %0) {
  %2 = alloca %struct.S.1
  call void @k(i32 7)
}
";

    fn code(ir: &str) -> Code {
        Definitions::of(ir).code_of("@k")
    }

    #[test]
    fn numbers_that_count_through_a_source_do_not_matter() {
        let other = IR
            .replace(".1", ".22")
            .replace(" !1", " !5")
            .replace("#1", "#3");
        assert_eq!(code(&other), code(IR));
        assert!(!code(IR).has_state);
    }

    #[test]
    fn all_that_a_kernel_uses_matters() {
        for (from, to) in [("i32 7", "i32 8"), ("{ i32 }", "{ i64 }"), ("a!1", "a!2")] {
            assert_ne!(code(&IR.replace(from, to)), code(IR), "{from}");
        }
        assert!(code(&IR.replace("addrspace(4) constant", "addrspace(1) global")).has_state);
    }

    #[test]
    fn any_text_can_be_read() {
        for_seeds(|rng| {
            let ir = format!("\ndefine void @k() {{\n{}", text(rng, "@%#$\"é\n}!k. "));
            assert_eq!(code(&ir), code(&ir));
        });
    }
}
