//! A unit's errors and warnings in rustc's JSON, by which editors and CI place them.

use camino::{Utf8Path, Utf8PathBuf};
use console::Style;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::split_diagnostics;
use serde_json::{Value, json};

/// Each severity of clang and GCC, with rustc's level for it.
const LEVELS: [(&str, &str); 5] = [
    ("fatal error", "error"),
    ("error", "error"),
    ("warning", "warning"),
    ("remark", "note"),
    ("note", "note"),
];

/// The form of a message's text for people.
#[derive(Clone, Copy)]
pub struct Rendering {
    pub is_short: bool,
    pub has_color: bool,
}

/// A line such as `a.hip:1:2: error: text`. The place may also be a program's name, or be missing.
#[derive(Debug, PartialEq, Eq)]
struct Headline<'a> {
    place: &'a str,
    severity: &'static str,
    level: &'static str,
    message: &'a str,
}

impl<'a> Headline<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let read = |(severity, level): (&'static str, &'static str)| {
            let (place, message) = match line.strip_prefix(&format!("{severity}: ")) {
                Some(message) => ("", message),
                None => line.split_once(&format!(": {severity}: "))?,
            };
            Some(Self {
                place,
                severity,
                level,
                message,
            })
        };
        // An indented line quotes the source. A message may quote a severity too.
        let readings = LEVELS.into_iter().filter_map(read);
        let first = readings.min_by_key(|it| it.place.len());
        first.filter(|_| !line.starts_with(' '))
    }

    /// The option that controls a warning, as in `[-Werror,-Wunused]`.
    fn code(&self) -> Option<&'a str> {
        let (_, options) = self.message.strip_suffix(']')?.rsplit_once(" [")?;
        options.rsplit(',').next().filter(|it| it.starts_with('-'))
    }
}

/// Gives a line of a tool's output rustc's colours, if it starts a message.
pub fn colored(line: &str) -> String {
    let Some(headline) = Headline::parse(line) else {
        return line.to_owned();
    };
    let bold = Style::new().force_styling(true).bold();
    let label = match headline.level {
        "error" => bold.clone().red(),
        "warning" => bold.clone().yellow(),
        _ => bold.clone().green(),
    };
    let separator = if headline.place.is_empty() { "" } else { ": " };
    format!(
        "{}{separator}{}: {}",
        headline.place,
        label.apply_to(headline.severity),
        bold.apply_to(headline.message)
    )
}

/// As with rustc, a file in the workspace is named from its root.
pub fn of_unit(journal: &Journal, workspace_root: &Utf8Path, rendering: Rendering) -> Vec<Value> {
    let mut texts: Vec<String> = Vec::new();
    for warning in &journal.warnings {
        let has_severity = warning.lines().any(|line| Headline::parse(line).is_some());
        let label = if has_severity { "" } else { "warning: " };
        let text = format!("{label}{warning}");
        if !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts.extend(split_diagnostics(&journal.error).iter().map(|it| it.text()));
    let files = Files {
        package_dir: &journal.dir,
        workspace_root,
    };
    let messages = texts.iter().map(|text| message(text, &files, rendering));
    messages.flatten().collect()
}

fn message(text: &str, files: &Files<'_>, rendering: Rendering) -> Option<Value> {
    let mut lines = text.lines();
    let (first_line, headline) = lines.find_map(|it| Some((it, Headline::parse(it)?)))?;
    let mut spans = Vec::from_iter(files.span(headline.place));
    let mut children = Vec::new();
    let mut add_child = |level: &str, message: &str, span: Option<Value>| {
        children.push(json!({
            "message": message, "code": null, "level": level, "spans": Vec::from_iter(span),
            "children": [], "rendered": null,
        }));
    };
    for line in lines {
        if let Some(note) = Headline::parse(line) {
            add_child("note", note.message, files.span(note.place));
        } else if let Some(cure) = line.strip_prefix("  help: ") {
            add_child("help", cure, None);
        } else if let Some(passes) = line.strip_prefix("  (for ") {
            add_child(
                "note",
                &format!("for {}", passes.trim_end_matches(')')),
                None,
            );
        } else if let Some(setting) = line.strip_prefix("  --> ") {
            // The name of a key may follow its place.
            let place = setting
                .rsplit_once(", ")
                .map_or(setting, |(place, _)| place);
            spans.extend(files.span(setting).or_else(|| files.span(place)));
        }
    }

    let shown = if rendering.is_short { first_line } else { text };
    let render = |line: &str| match rendering.has_color {
        true => colored(line) + "\n",
        false => format!("{line}\n"),
    };
    Some(json!({
        "$message_type": "diagnostic",
        "message": headline.message,
        "code": headline.code().map(|code| json!({ "code": code, "explanation": null })),
        "level": headline.level,
        "spans": spans,
        "children": children,
        "rendered": shown.lines().map(render).collect::<String>(),
    }))
}

struct Files<'a> {
    package_dir: &'a Utf8Path,
    workspace_root: &'a Utf8Path,
}

impl Files<'_> {
    /// `None` unless the place is in a file that can be read.
    fn span(&self, place: &str) -> Option<Value> {
        let (rest, last) = place.rsplit_once(':')?;
        let last: usize = last.parse().ok()?;
        let (file, line, column) = match rest.rsplit_once(':').map(|(it, n)| (it, n.parse())) {
            Some((file, Ok(line))) => (file, line, last),
            _ => (rest, last, 1),
        };
        // A place in build.rs is as rustc named it.
        let candidates = [self.package_dir, self.workspace_root].map(|dir| dir.join(file));
        let path = candidates.into_iter().find(|path| path.is_file())?;
        let mut span = span_in(&std::fs::read(&path).ok()?, line, column)?;
        span["file_name"] = self.name_of(path).as_str().into();
        Some(span)
    }

    fn name_of(&self, mut path: Utf8PathBuf) -> Utf8PathBuf {
        if path.components().any(|part| part.as_str() == "..") {
            path = path.canonicalize_utf8().unwrap_or(path);
        }
        let relative = path.strip_prefix(self.workspace_root).unwrap_or(&path);
        relative.components().collect()
    }
}

/// The word or the character at a place. Clang counts columns in bytes, and rustc in characters.
fn span_in(file: &[u8], line: usize, column: usize) -> Option<Value> {
    let mut lines = file.split(|&byte| byte == b'\n');
    let earlier = lines.by_ref().take(line.checked_sub(1)?);
    let line_start: usize = earlier.map(|line| line.len() + 1).sum();
    let bytes = lines.next()?;
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let start = column.saturating_sub(1).min(bytes.len());

    let text = |bytes| String::from_utf8_lossy(bytes).replace('\u{feff}', "");
    let after = text(&bytes[start..]);
    let is_in_word = |c: &char| c.is_alphanumeric() || *c == '_';
    let mut marked: String = after.chars().take_while(is_in_word).collect();
    if marked.is_empty() {
        marked.extend(after.chars().next());
    }
    let column_start = text(&bytes[..start]).chars().count() + 1;
    let column_end = column_start + marked.chars().count();
    Some(json!({
        "byte_start": line_start + start,
        "byte_end": line_start + (start + marked.len()).min(bytes.len()),
        "line_start": line, "line_end": line,
        "column_start": column_start, "column_end": column_end,
        "is_primary": true,
        "text": [{
            "text": text(bytes), "highlight_start": column_start, "highlight_end": column_end,
        }],
        "label": null, "suggested_replacement": null, "suggestion_applicability": null,
        "expansion": null,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_severity_in_a_line_counts() {
        let headline = Headline::parse("a:b.h:1:2: warning: x: error: y [-Werror,-Wz]").unwrap();
        assert_eq!((headline.place, headline.level), ("a:b.h:1:2", "warning"));
        assert_eq!(headline.code(), Some("-Wz"));
        assert_eq!(Headline::parse("    2 | puts(\"a: error: b\");"), None);
        assert_eq!(Headline::parse("error: a [gfx90a]").unwrap().code(), None);
    }

    #[test]
    fn a_span_marks_the_word_at_any_place_in_any_file() {
        for seed in 0..500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut junk = || -> String {
                let pieces = (0..rng.usize(..5)).flat_map(|_| rng.choice(["é ", "\t", "𝛼+"]));
                pieces.collect()
            };
            let (above, before, after) = (junk(), junk(), junk());
            let ending = rng.choice(["\n", "\r\n"]).unwrap();
            let file = format!("{above}{ending}{before}wörd;{after}{ending}");

            let span = span_in(file.as_bytes(), 2, before.len() + 1).unwrap();
            let number = |key: &str| span[key].as_u64().unwrap() as usize;
            assert_eq!(&file[number("byte_start")..number("byte_end")], "wörd");
            assert_eq!(number("column_start"), before.chars().count() + 1);
            assert_eq!(number("column_end"), number("column_start") + 4);
            assert_eq!(span["text"][0]["text"], format!("{before}wörd;{after}"));

            let (line, column) = (rng.usize(..5), rng.usize(..30));
            let exists = (1..=3).contains(&line);
            assert_eq!(span_in(file.as_bytes(), line, column).is_some(), exists);
        }
    }
}
