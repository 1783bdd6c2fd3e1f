//! Judges headers by what the preprocessor makes of them (`-E -dD`), when they are included and then included again.

use camino::{Utf8Path, Utf8PathBuf};

use super::outline::{Found, Outline};
use super::pragmas::Pragmas;
use crate::base::{fsutil, search};
use crate::protocol::step::Obstacle;

/// Stands between the headers and their repetition.
pub const SECOND_TIME: &str = "#pragma hip_build_second_time";

pub struct Rules<'a> {
    pub working_dir: &'a Utf8Path,
    pub system_dirs: &'a [Utf8PathBuf],
    /// The headers that may define functions, as may all that they include. Links are resolved.
    pub named: &'a [Utf8PathBuf],
    /// The flags ask for more warnings, which may include the one about unused private members.
    pub has_extra_warnings: bool,
}

/// A directive's line, and the code up to the next directive.
pub(super) struct Piece<'a> {
    pub directive: &'a str,
    pub code: &'a [u8],
}

/// The first piece has an empty directive.
pub(super) fn pieces(text: &[u8]) -> Vec<Piece<'_>> {
    let mut starts: Vec<usize> = search::positions(text, "\n#")
        .into_iter()
        .map(|feed| feed + 1)
        .collect();
    if text.starts_with(b"#") {
        starts.insert(0, 0);
    }
    let mut pieces = vec![Piece {
        directive: "",
        code: &text[..starts.first().copied().unwrap_or(text.len())],
    }];
    for (index, &start) in starts.iter().enumerate() {
        let (end, next) = (
            search::line_end(text, start),
            starts.get(index + 1).copied().unwrap_or(text.len()),
        );
        // A line that is not UTF-8 can only be a macro with such a string in it, whose start says enough.
        let directive = text[start..end]
            .utf8_chunks()
            .next()
            .map_or("", |chunk| chunk.valid());
        pieces.push(Piece {
            directive,
            code: &text[end..next],
        });
    }
    pieces
}

/// The macro that a `#define` or an `#undef` is about.
pub(super) fn macro_name(directive: &str) -> Option<&str> {
    let rest = directive
        .strip_prefix("#define ")
        .or_else(|| directive.strip_prefix("#undef "))?;
    Some(search::split_word(rest).0)
}

struct OpenFile {
    name: String,
    is_project: bool,
    is_within_named: bool,
}

struct Reader<'a> {
    rules: &'a Rules<'a>,
    /// The include stack. Its first file is ours, and holds nothing but includes.
    files: Vec<OpenFile>,
    /// The index of the last line marker, and the line that it names.
    marker: (usize, usize),
    pieces: &'a [Piece<'a>],
}

pub fn judge(text: &[u8], rules: &Rules<'_>) -> Result<(), Obstacle> {
    let pieces = pieces(text);
    let second_time = pieces
        .iter()
        .rposition(|piece| piece.directive == SECOND_TIME)
        .unwrap_or(pieces.len());
    let mut reader = Reader {
        rules,
        files: Vec::new(),
        marker: (0, 1),
        pieces: &pieces,
    };
    let functions = reader.first_time(second_time)?;
    reader.second_time(second_time)?;
    // Last, since naming the header would cure nothing else.
    functions.map_or(Ok(()), Err)
}

impl Reader<'_> {
    /// Returns the obstacle that functions in headers which are not named make.
    fn first_time(&mut self, end: usize) -> Result<Option<Obstacle>, Obstacle> {
        let (mut pragmas, mut outline) = (Pragmas::default(), Outline::default());
        let (mut first, mut to_name, mut last_file) = (None, Vec::new(), String::new());
        for (index, piece) in self.pieces[..end].iter().enumerate() {
            self.follow_marker(index);
            if let Some(text) = piece.directive.strip_prefix("#pragma ") {
                // HIP's own headers leave a push open. Only a source's `pop` without a push could tell that it is lost.
                let is_system = self.files.last().is_some_and(|file| !file.is_project);
                if !(is_system && text.contains(" diagnostic ")) {
                    pragmas.see(text, &|| self.place(index, 0))?;
                }
            }
            let Some(file) = self.files.last().filter(|file| file.is_project) else {
                continue;
            };
            last_file.clone_from(&file.name);
            for (found, offset) in outline.read(piece.code) {
                let what = match found {
                    Found::GlobalLambda => return Err(global_lambda(self.place(index, offset))),
                    Found::InlineDeviceVariable => {
                        return Err(inline_device_variable(self.place(index, offset)));
                    }
                    _ if file.is_within_named => continue,
                    Found::PrivateMembers if !self.rules.has_extra_warnings => continue,
                    Found::PrivateMembers => "has private members",
                    Found::Function => "defines functions",
                };
                first.get_or_insert_with(|| (self.place(index, offset), what));
                let outermost = self
                    .files
                    .iter()
                    .find(|file| file.is_project)
                    .unwrap_or(file);
                if !to_name.contains(&outermost.name) {
                    to_name.push(outermost.name.clone());
                }
            }
        }
        pragmas.finish()?;
        if !outline.is_closed() {
            let cure = "close it, or move the raw string that has it to a later header";
            return Err(Obstacle::new(
                last_file,
                "a bracket is left open, here or in an earlier header",
                cure,
            ));
        }
        let names: Vec<String> = to_name.iter().map(|name| self.for_manifest(name)).collect();
        Ok(first.map(|(place, what)| {
            let reason = format!("a project header that {what} is precompiled only if it is named");
            Obstacle::new(
                place,
                reason,
                format!("name it in Cargo.toml: precompile = [{}]", names.join(", ")),
            )
        }))
    }

    /// The source includes the headers again, on top of the precompiled ones, and that must do nothing.
    fn second_time(&mut self, start: usize) -> Result<(), Obstacle> {
        let acts_again = |place: String| {
            let cure = "give the header an include guard or `#pragma once`";
            Obstacle::new(
                place,
                "this takes effect again each time that the header is included",
                cure,
            )
        };
        let mut changed: Vec<(&str, &str, String)> = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate().skip(start) {
            self.follow_marker(index);
            // It declares the same functions each time. Whether `assert` stays the same shows in the macros.
            let is_assert = self
                .files
                .last()
                .is_some_and(|file| file.name.ends_with("/assert.h"));
            let offset = piece
                .code
                .iter()
                .position(|byte| !byte.is_ascii_whitespace());
            let is_pragma = piece.directive.starts_with("#pragma") && index > start;
            if let Some(offset) = offset.or(is_pragma.then_some(0)).filter(|_| !is_assert) {
                return Err(acts_again(self.place(index, offset)));
            }
            if let Some(name) = macro_name(piece.directive) {
                changed.retain(|(other, ..)| *other != name);
                changed.push((name, piece.directive, self.place(index, 0)));
            }
        }
        for (name, directive, place) in changed {
            let is_about_it = |earlier: &&str| {
                search::contains(earlier.as_bytes(), name) && macro_name(earlier) == Some(name)
            };
            let before = self.pieces[..start]
                .iter()
                .rev()
                .map(|piece| piece.directive)
                .find(is_about_it);
            if before.map_or(directive.starts_with("#define"), |before| {
                before != directive
            }) {
                let reason =
                    format!("`{name}` gets another meaning when the header is included again");
                return Err(Obstacle::new(
                    place,
                    reason,
                    "set what it depends on in `defines`, or before all includes",
                ));
            }
        }
        Ok(())
    }

    /// A marker is `# LINE "FILE"`, then 1 if it enters the file, or 2 if it returns to it.
    fn follow_marker(&mut self, index: usize) {
        let Some(marker) = self.pieces[index].directive.strip_prefix("# ") else {
            return;
        };
        let Some((line, rest)) = marker.split_once(" \"") else {
            return;
        };
        let Some((name, flags)) = rest.rsplit_once('"') else {
            return;
        };
        self.marker = (index, line.parse().unwrap_or(1));
        if flags.starts_with(" 2") {
            self.files.pop();
        } else if flags.starts_with(" 1") || self.files.is_empty() {
            let name = unescape(name);
            let is_project = !self.files.is_empty()
                && !name.starts_with('<')
                && !super::is_system(&name, self.rules.system_dirs);
            let is_named = || {
                self.rules
                    .named
                    .contains(&fsutil::canonical(&self.rules.working_dir.join(&name)))
            };
            let is_within_named = self.files.last().is_some_and(|file| file.is_within_named)
                || (is_project && is_named());
            self.files.push(OpenFile {
                name,
                is_project,
                is_within_named,
            });
        }
    }

    /// The file and line of an offset in a piece's code. Offset 0 is on the directive's line.
    fn place(&self, index: usize, offset: usize) -> String {
        let (marker, line) = self.marker;
        let whole_pieces = self.pieces[marker..index].iter().map(|piece| piece.code);
        let codes = whole_pieces.chain([&self.pieces[index].code[..offset]]);
        let feeds: usize = codes.map(|code| search::positions(code, "\n").len()).sum();
        let name = self.files.last().map_or("", |file| &file.name);
        format!(
            "{}:{}",
            self.relative(name),
            (line + feeds).saturating_sub(1)
        )
    }

    fn relative<'n>(&self, name: &'n str) -> &'n str {
        let inside = name
            .strip_prefix(self.rules.working_dir.as_str())
            .and_then(|rest| rest.strip_prefix('/'));
        inside.unwrap_or(name).trim_start_matches("./")
    }

    /// A TOML string, without a detour such as `instances/../`.
    fn for_manifest(&self, name: &str) -> String {
        let real = fsutil::canonical(&self.rules.working_dir.join(name));
        let inside = real.strip_prefix(fsutil::canonical(self.rules.working_dir));
        let path = inside.map_or(self.relative(name), Utf8Path::as_str);
        format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
    }
}

fn global_lambda(place: String) -> Obstacle {
    let reason = "a source's global lambda could get this one's name, since a precompiled header forgets their count";
    Obstacle::new(
        place,
        reason,
        "put it in a namespace, or make it a function",
    )
}

fn inline_device_variable(place: String) -> Obstacle {
    let reason = "a precompiled header forgets whether host code uses an inline device variable";
    Obstacle::new(place, reason, super::MOVE_IT_LATER)
}

/// A marker has a backslash before a quote or a backslash, and bytes outside ASCII in octal.
fn unescape(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let octal = escaped
            .get(..3)
            .and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let length = if octal.is_some() {
            3
        } else {
            escaped.chars().next().map_or(0, char::len_utf8)
        };
        bytes.extend(octal.or(escaped.bytes().next()));
        rest = &escaped[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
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

    const NESTED: &str = "# 1 \"/p/caf\\303\\251.h\" 1\n# 1 \"/usr/include/s.h\" 1 3\nint s() {}\n# 2 \"/p/caf\\303\\251.h\" 2\n\
        # 1 \"b.h\" 1\n#define A 1\n\nint b()\n{}\n# 3 \"/p/caf\\303\\251.h\" 2\n# 2 \"ours.h\" 2";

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
