//! Finds what a precompiled header would lose that its preprocessed text does not show.
//!
//! The headers' own text is searched for what the preprocessor consumes. Then a probe source is
//! compiled with and without the precompiled header, and the two results are compared.

use camino::Utf8Path;

use crate::base::mangling;
use crate::base::search::{self, split_word};
use crate::protocol::step::Obstacle;

/// Follows the headers, so that the compiler generates some code under whatever state they left.
const CODE: &str = "
struct hip_build_record { char small; long long large; };
int hip_build_data = sizeof(hip_build_record);
__attribute__((host, device)) float hip_build_function(float a, float b) { return a * b + a / b; }
#define hip_build_quote(...) #__VA_ARGS__
#define hip_build_size(...) sizeof(hip_build_quote(__VA_ARGS__))
";
/// The probe defines a macro as this and pops it. The value stays only if nothing was pushed.
const UNPOPPED: &str = "hip_build_found_that_nothing_had_been_pushed_for_this_macro_name";
const PUSH_MACRO: &str = "push_macro";

/// The preprocessor acts on these itself, and leaves them out of its output.
const SILENT_PRAGMAS: [&str; 4] = [
    "clang deprecated",
    "clang final",
    "clang restrict_expansion",
    "include_alias",
];

/// These read their file's name when they are used, not when they are preprocessed.
const LATE_FILE_NAMES: [&str; 2] = ["__builtin_FILE", "source_location"];

/// A macro that a header pushes, perhaps under a false `#if`.
struct Pushed {
    name: String,
    place: String,
}

impl Pushed {
    /// The message of the probe's assertion about this macro.
    fn failure_message(&self) -> String {
        format!("hip-build: still pushed: {}.", self.name)
    }
}

#[derive(Default)]
pub struct Probe {
    pushed: Vec<Pushed>,
}

impl Probe {
    /// Records the macros that a header pushes, and fails if it has what the probe cannot check.
    /// `name` is its path as the compiler spells it.
    pub fn read_header(
        &mut self,
        name: &str,
        path: &Utf8Path,
        is_system: bool,
    ) -> Result<(), Obstacle> {
        let text = std::fs::read(path).unwrap_or_default();
        let place = |at: usize| format!("{name}:{}", search::line_number(&text, at));
        let refuse = |at: usize, what: &str| {
            let reason = format!("{what} is not known to survive precompiling");
            Err(Obstacle::new(place(at), reason, super::MOVE_IT_LATER))
        };
        for at in search::positions(&text, PUSH_MACRO) {
            let rest = &text[at + PUSH_MACRO.len()..search::line_end(&text, at)];
            let rest = String::from_utf8_lossy(rest);
            let Some(argument) = rest.trim_start().strip_prefix('(') else {
                continue;
            };
            let Some(pushed) = quoted_name(argument) else {
                return refuse(at, "a `push_macro` of a computed name");
            };
            // The last push is the likeliest to be left open.
            self.pushed.retain(|earlier| earlier.name != pushed);
            self.pushed.push(Pushed {
                name: pushed.to_owned(),
                place: place(at),
            });
        }
        if is_system {
            return Ok(());
        }
        for pragma in SILENT_PRAGMAS {
            if let Some(&at) = search::positions(&text, pragma).first() {
                return refuse(at, &format!("`#pragma {pragma}`"));
            }
        }
        // A precompiled header drops the `./` from a file's name.
        if name.starts_with("./") || name.contains("/./") {
            for word in LATE_FILE_NAMES {
                if let Some(&at) = search::positions(&text, word).first() {
                    return refuse(at, &format!("`{word}` in a file whose path has `./` in it"));
                }
            }
        }
        Ok(())
    }

    pub fn has_nothing_to_pop(&self) -> bool {
        self.pushed.is_empty()
    }

    /// A source that includes the headers, and does not compile if they leave a macro pushed.
    pub fn source(&self, includes: &str) -> String {
        let mut text = format!("{includes}{CODE}");
        for pushed in &self.pushed {
            let name = &pushed.name;
            let message = pushed.failure_message();
            text += &format!(
                "#undef {name}\n\
                 #define {name} {UNPOPPED}\n\
                 #pragma pop_macro(\"{name}\")\n\
                 static_assert(hip_build_size({name}) == sizeof(\"{UNPOPPED}\"), \"{message}\");\n\
                 #undef {name}\n"
            );
        }
        text
    }

    /// `log` is what the compiler printed for [`Self::source`].
    pub fn still_pushed(&self, log: &str) -> Option<Obstacle> {
        let has_failed = |pushed: &&Pushed| log.contains(&pushed.failure_message());
        let Pushed { name, place } = self.pushed.iter().find(has_failed)?;
        let reason =
            format!("`{name}` is pushed and not popped, and a precompiled header forgets that");
        let cure = format!(
            "end the header with `#pragma pop_macro(\"{name}\")`, or push it in the sources"
        );
        Some(Obstacle::new(place, reason, cure))
    }
}

/// The identifier in the string literal that `argument` starts with. Inside `_Pragma("…")`, the
/// literal's quotes have a backslash before them.
fn quoted_name(argument: &str) -> Option<&str> {
    let literal = argument.trim_start().trim_start_matches('\\');
    let (name, _) = split_word(literal.strip_prefix('"')?);
    (!name.is_empty()).then_some(name)
}

/// Compares two modules of LLVM IR. If they differ, returns the symbol that best explains how, or
/// an empty string if no symbol does.
pub fn first_difference(plain: &str, precompiled: &str) -> Option<String> {
    if plain == precompiled {
        return None;
    }
    // First a variable that only one of them has, then a function.
    for line_start in ["@", "define "] {
        for (module, other) in [(plain, precompiled), (precompiled, plain)] {
            let is_missing_from_other = |line: &&str| {
                line.starts_with(line_start) && !search::contains(other.as_bytes(), line)
            };
            if let Some(symbol) = module
                .lines()
                .find(is_missing_from_other)
                .and_then(symbol_in)
            {
                return Some(symbol.to_owned());
            }
        }
    }
    // Otherwise the same symbols come in another order, as their initialisers may.
    let mut pairs = plain.lines().zip(precompiled.lines());
    let moved = pairs.find(|(line, other)| line != other);
    let symbol = moved.and_then(|(line, _)| symbol_in(line));
    Some(symbol.unwrap_or_default().to_owned())
}

/// The first symbol in a line of IR that is not one of LLVM's own.
fn symbol_in(line: &str) -> Option<&str> {
    line.split('@')
        .skip(1)
        .map(|rest| split_word(rest).0)
        .find(|name| !name.is_empty() && *name != "llvm")
}

/// The names in a mangled symbol, the innermost last. Any other symbol is its own name.
pub fn names_in(symbol: &str) -> Vec<&str> {
    match mangling::qualified_name(symbol) {
        Some(name) => name.parts,
        None => vec![symbol],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    fn probe_of(header: &str) -> Result<Probe, Obstacle> {
        let dir = folder_with(&[]);
        std::fs::write(dir.join("a.h"), header).unwrap();
        let mut probe = Probe::default();
        probe.read_header("./a.h", &dir.join("a.h"), false)?;
        Ok(probe)
    }

    #[test]
    fn a_failed_assertion_leads_back_to_the_last_push_of_its_macro() {
        let header = r#"#pragma push_macro("A")
                        #pragma push_macro("AB")
                        _Pragma("push_macro(\"AB\")")"#;
        let probe = probe_of(header).unwrap();
        let source = probe.source("");
        let assertion = source.lines().rfind(|it| it.starts_with("static_assert"));
        assert_eq!(
            probe.still_pushed(assertion.unwrap()).unwrap().place,
            "./a.h:3"
        );
        assert_eq!(probe.still_pushed("error: something else"), None);
    }

    #[test]
    fn what_the_probe_cannot_check_is_refused() {
        for (line, reason) in [
            ("#pragma push_macro(NAME)", "a computed name"),
            ("#pragma clang final(A)", "`#pragma clang final`"),
            ("auto file = __builtin_FILE();", "whose path has `./`"),
        ] {
            let obstacle = probe_of(&format!("\n{line}")).err().unwrap();
            assert_eq!(obstacle.place, "./a.h:2");
            assert!(obstacle.reason.contains(reason), "{}", obstacle.reason);
        }
    }

    #[test]
    fn a_difference_is_named_by_a_variable_before_a_function() {
        let plain = "define void @f() {\n@a = global i32 0\n@b = global i32 0";
        let difference = |other| first_difference(plain, other);
        assert_eq!(difference(plain), None);
        assert_eq!(difference("@a = global i32 0").unwrap(), "b");
        assert_eq!(
            difference("@a = global i32 0\n@b = global i32 0").unwrap(),
            "f"
        );
        let reordered = "define void @f() {\n@b = global i32 0\n@a = global i32 0";
        assert_eq!(difference(reordered).unwrap(), "a");
    }
}
