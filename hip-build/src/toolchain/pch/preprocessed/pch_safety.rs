//! Looks through preprocessed headers for anything that precompiling would lose or repeat.

use super::pieces::{Piece, macro_name, pieces};
use super::position::Position;
use super::rules::Rules;
use crate::base::search;
use crate::protocol::step::Obstacle;
use crate::toolchain::pch::MOVE_IT_LATER;
use crate::toolchain::pch::outline::{Found, Outline};
use crate::toolchain::pch::pragmas::Pragmas;

/// The line between the headers and their repetition.
pub const SECOND_TIME: &str = "#pragma hip_build_second_time";

pub fn judge(text: &[u8], rules: &Rules<'_>) -> Result<(), Obstacle> {
    let pieces = pieces(text);
    let second_time = pieces
        .iter()
        .rposition(|piece| piece.directive == SECOND_TIME)
        .unwrap_or(pieces.len());
    let mut position = Position::new(&pieces, rules);
    let unnamed = check_first_time(&pieces[..second_time], &mut position, rules)?;
    check_second_time(&pieces, second_time, &mut position)?;
    // This is reported last, since naming the headers would cure no other obstacle.
    unnamed.check(rules)
}

/// The project headers that can be precompiled only if the user names them, and are not named.
#[derive(Default)]
struct UnnamedHeaders {
    /// The first place that needs this, and what a header does there.
    first: Option<(String, &'static str)>,
    names: Vec<String>,
}

impl UnnamedHeaders {
    fn add(&mut self, position: &Position<'_>, offset: usize, what: &'static str) {
        if self.first.is_none() {
            self.first = Some((position.place(offset), what));
        }
        // Naming a header covers all that it includes.
        if let Some(outermost) = position.outermost_project_file() {
            if !self.names.contains(&outermost.name) {
                self.names.push(outermost.name.clone());
            }
        }
    }

    fn check(self, rules: &Rules<'_>) -> Result<(), Obstacle> {
        let Some((place, what)) = self.first else {
            return Ok(());
        };
        let names: Vec<String> = self.names.iter().map(|it| rules.for_manifest(it)).collect();
        Err(Obstacle::new(
            place,
            format!("a project header that {what} is precompiled only if it is named"),
            format!("name it in Cargo.toml: precompile = [{}]", names.join(", ")),
        ))
    }
}

/// Checks the pragmas of all headers, and the code of the project's.
fn check_first_time<'a>(
    pieces: &'a [Piece<'a>],
    position: &mut Position<'_>,
    rules: &Rules<'_>,
) -> Result<UnnamedHeaders, Obstacle> {
    let mut pragmas = Pragmas::default();
    let mut outline = Outline::default();
    let mut unnamed = UnnamedHeaders::default();
    let mut last_project_file = String::new();
    for (index, piece) in pieces.iter().enumerate() {
        position.move_to(index);
        if let Some(text) = piece.directive.strip_prefix("#pragma ") {
            // HIP's own headers leave a `diagnostic push` open. Losing it would show only in a
            // source that pops without pushing.
            let is_system = position.file().is_some_and(|file| !file.is_project);
            if !(is_system && text.contains(" diagnostic ")) {
                pragmas.see(text, &|| position.directive_place())?;
            }
        }
        let Some(file) = position.file().filter(|file| file.is_project) else {
            continue;
        };
        last_project_file.clone_from(&file.name);
        for (found, offset) in outline.read(piece.code) {
            match found {
                Found::GlobalLambda => return Err(global_lambda(position.place(offset))),
                Found::InlineDeviceVariable => {
                    return Err(inline_device_variable(position.place(offset)));
                }
                Found::Function if !file.is_within_named => {
                    unnamed.add(position, offset, "defines functions");
                }
                Found::PrivateMembers if !file.is_within_named && rules.has_extra_warnings => {
                    unnamed.add(position, offset, "has private members");
                }
                Found::Function | Found::PrivateMembers => {}
            }
        }
    }
    pragmas.finish()?;
    if !outline.is_closed() {
        return Err(Obstacle::new(
            last_project_file,
            "a bracket is left open, here or in an earlier header",
            "close it, or move the raw string that has it to a later header",
        ));
    }
    Ok(unnamed)
}

/// The last `#define` or `#undef` of a macro, when the headers are included again.
struct MacroChange<'a> {
    name: &'a str,
    directive: &'a str,
    place: String,
}

/// A source includes the headers again, on top of the precompiled ones, and that must do nothing.
/// `start` is the index of the piece with [`SECOND_TIME`].
fn check_second_time(
    pieces: &[Piece<'_>],
    start: usize,
    position: &mut Position<'_>,
) -> Result<(), Obstacle> {
    let mut changes: Vec<MacroChange<'_>> = Vec::new();
    for (index, piece) in pieces.iter().enumerate().skip(start) {
        position.move_to(index);
        // assert.h declares the same functions each time. If `assert` changes, the check of macros
        // below finds that.
        let is_assert = position
            .file()
            .is_some_and(|file| file.name.ends_with("/assert.h"));
        if !is_assert {
            if let Some(offset) = piece.code.iter().position(|it| !it.is_ascii_whitespace()) {
                return Err(takes_effect_again(position.place(offset)));
            }
            if index > start && piece.directive.starts_with("#pragma") {
                return Err(takes_effect_again(position.directive_place()));
            }
        }
        if let Some(name) = macro_name(piece.directive) {
            changes.retain(|earlier| earlier.name != name);
            changes.push(MacroChange {
                name,
                directive: piece.directive,
                place: position.directive_place(),
            });
        }
    }
    for change in changes {
        let name = change.name;
        let is_same = match last_directive_about(name, &pieces[..start]) {
            Some(before) => before == change.directive,
            None => change.directive.starts_with("#undef"),
        };
        if !is_same {
            return Err(Obstacle::new(
                change.place,
                format!("`{name}` gets another meaning when the header is included again"),
                "set what it depends on in `defines`, or before all includes",
            ));
        }
    }
    Ok(())
}

fn last_directive_about<'a>(name: &str, pieces: &[Piece<'a>]) -> Option<&'a str> {
    // The first test is only there because it is much quicker.
    let is_about_it = |directive: &&str| {
        search::contains(directive.as_bytes(), name) && macro_name(directive) == Some(name)
    };
    pieces
        .iter()
        .map(|piece| piece.directive)
        .rfind(is_about_it)
}

fn global_lambda(place: String) -> Obstacle {
    Obstacle::new(
        place,
        "a source's global lambda could get this one's name, \
         since a precompiled header forgets their count",
        "put it in a namespace, or make it a function",
    )
}

fn inline_device_variable(place: String) -> Obstacle {
    let reason = "a precompiled header forgets whether host code uses an inline device variable";
    Obstacle::new(place, reason, MOVE_IT_LATER)
}

fn takes_effect_again(place: String) -> Obstacle {
    Obstacle::new(
        place,
        "this takes effect again each time that the header is included",
        "give the header an include guard or `#pragma once`",
    )
}

#[cfg(test)]
mod tests {
    use camino::Utf8PathBuf;

    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    fn judged(first: &str, second: &str, named: &[Utf8PathBuf]) -> Result<(), Obstacle> {
        let text = format!("# 1 \"ours.h\"\n{first}\n{SECOND_TIME}\n{second}\n");
        judge(
            text.as_bytes(),
            &Rules {
                working_dir: "/p".as_ref(),
                system_dirs: &["/usr/include".into()],
                named,
                has_extra_warnings: false,
            },
        )
    }

    const NESTED: &str = r#"# 1 "/p/caf\303\251.h" 1
# 1 "/usr/include/s.h" 1 3
int s() {}
# 2 "/p/caf\303\251.h" 2
# 1 "b.h" 1
#define A 1

int b()
{}
# 3 "/p/caf\303\251.h" 2
# 2 "ours.h" 2"#;

    #[test]
    fn functions_need_their_outermost_project_header_named() {
        let obstacle = judged(NESTED, "", &[]).unwrap_err();
        assert_eq!(obstacle.place, "b.h:4");
        assert!(
            obstacle.cure.ends_with("precompile = [\"café.h\"]"),
            "{}",
            obstacle.cure
        );
        assert_eq!(judged(NESTED, "", &["/p/café.h".into()]), Ok(()));
    }

    #[test]
    fn the_second_time_must_change_nothing() {
        let again = |text: &str| {
            judged("#define A 1", &format!("# 1 \"a.h\" 1\n\n{text}"), &[]).map_err(|it| it.place)
        };
        assert_eq!(again("#undef A\n#define A 1\n#define B\n#undef B"), Ok(()));
        for text in [
            "int a;",
            "#define A 2",
            "#undef A",
            "#define B",
            "#pragma pack(1)",
        ] {
            assert_eq!(again(text), Err("a.h:2".into()), "{text}");
        }
    }

    #[test]
    fn an_unknown_pragma_is_found_before_any_text() {
        let rules = Rules {
            working_dir: "/p".as_ref(),
            system_dirs: &[],
            named: &[],
            has_extra_warnings: false,
        };
        for_seeds(|rng| {
            let text = [&mutate(rng, NESTED.as_bytes())[..], b"\n#pragma odd\n"].concat();
            assert!(judge(&text, &rules).unwrap_err().reason.contains("odd"));
        });
    }
}
