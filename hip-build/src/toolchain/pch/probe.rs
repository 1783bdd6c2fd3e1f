//! Finds what a precompiled header would lose that its preprocessed text does not show.

use camino::Utf8Path;

use crate::base::mangling;
use crate::base::search::{self, split_word};
use crate::protocol::step::Obstacle;

/// After the headers, this gives the compiler some code to generate under whatever state they left.
const CODE: &str = "
struct hip_build_record { char small; long long large; };
int hip_build_data = sizeof(hip_build_record);
__attribute__((host, device)) float hip_build_function(float a, float b) { return a * b + a / b; }
#define hip_build_quote(...) #__VA_ARGS__
#define hip_build_size(...) sizeof(hip_build_quote(__VA_ARGS__))
";
const UNPOPPED: &str = "hip_build_found_that_nothing_had_been_pushed_for_this_macro_name";
const STILL_PUSHED: &str = "hip-build: still pushed: ";

/// The preprocessor acts on these itself, and prints nothing of them.
const SILENT_PRAGMAS: [&str; 4] = [
    "clang deprecated",
    "clang final",
    "clang restrict_expansion",
    "include_alias",
];

/// A macro that a header pushes, perhaps under a false `#if`.
pub struct Pushed {
    name: String,
    place: String,
}

#[derive(Default)]
pub struct Probe {
    pushed: Vec<Pushed>,
}

impl Probe {
    pub fn read_header(
        &mut self,
        name: &str,
        path: &Utf8Path,
        is_system: bool,
    ) -> Result<(), Obstacle> {
        let text = std::fs::read(path).unwrap_or_default();
        let place = |at: usize| format!("{name}:{}", search::line_number(&text, at));
        let unknown = |at: usize, what: &str| {
            Err(Obstacle::new(
                place(at),
                format!("{what} is not known to survive precompiling"),
                super::MOVE_IT_LATER,
            ))
        };
        for at in search::positions(&text, "push_macro") {
            let rest = String::from_utf8_lossy(
                &text[at + "push_macro".len()..search::line_end(&text, at)],
            );
            let Some(argument) = rest.trim_start().strip_prefix('(') else {
                continue;
            };
            let literal = argument
                .trim_start()
                .trim_start_matches('\\')
                .strip_prefix('"')
                .map(split_word);
            match literal {
                Some((name, _)) if !name.is_empty() => {
                    // The last push is the likeliest to be left open.
                    self.pushed.retain(|earlier| earlier.name != name);
                    self.pushed.push(Pushed {
                        name: name.to_owned(),
                        place: place(at),
                    });
                }
                _ => return unknown(at, "a `push_macro` of a computed name"),
            }
        }
        if is_system {
            return Ok(());
        }
        for pragma in SILENT_PRAGMAS {
            if let Some(&at) = search::positions(&text, pragma).first() {
                return unknown(at, &format!("`#pragma {pragma}`"));
            }
        }
        // A precompiled header drops the `./` from a file's name, and these read the name only when they are used.
        if name.starts_with("./") || name.contains("/./") {
            for word in ["__builtin_FILE", "source_location"] {
                if let Some(&at) = search::positions(&text, word).first() {
                    return unknown(at, &format!("`{word}` in a file whose path has `./` in it"));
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
        for Pushed { name, .. } in &self.pushed {
            text += &format!(
                "#undef {name}\n#define {name} {UNPOPPED}\n#pragma pop_macro(\"{name}\")\n\
                 static_assert(hip_build_size({name}) == sizeof(\"{UNPOPPED}\"), \"{STILL_PUSHED}{name}.\");\n#undef {name}\n"
            );
        }
        text
    }

    /// `log` is what the compiler said about the source.
    pub fn still_pushed(&self, log: &str) -> Option<Obstacle> {
        let Pushed { name, place } = self
            .pushed
            .iter()
            .find(|it| log.contains(&format!("{STILL_PUSHED}{}.", it.name)))?;
        Some(Obstacle::new(
            place,
            format!("`{name}` is pushed and not popped, and a precompiled header forgets that"),
            format!(
                "end the header with `#pragma pop_macro(\"{name}\")`, or push it in the sources"
            ),
        ))
    }
}

/// The symbol that best explains how two modules differ, if they do. It is empty if there is none.
pub fn first_difference(plain: &str, precompiled: &str) -> Option<String> {
    if plain == precompiled {
        return None;
    }
    let only_in = |text: &str, other: &str, start: &str| {
        let is_new =
            |line: &&str| line.starts_with(start) && !search::contains(other.as_bytes(), line);
        text.lines()
            .find(is_new)
            .and_then(symbol_in)
            .map(str::to_owned)
    };
    let found = ["@", "define "].into_iter().find_map(|start| {
        only_in(plain, precompiled, start).or_else(|| only_in(precompiled, plain, start))
    });
    // Otherwise the same symbols come in another order, as their initialisers may.
    let moved = || {
        plain
            .lines()
            .zip(precompiled.lines())
            .find(|(ours, other)| ours != other)
            .and_then(|it| symbol_in(it.0))
    };
    Some(found.unwrap_or_else(|| moved().unwrap_or_default().to_owned()))
}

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
