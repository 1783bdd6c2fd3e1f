//! Keeps the line numbers in a saved message right when the lines that it points at have moved.
//!
//! A line is known by its text, and by which of the file's equal lines it is.

use camino::Utf8Path;

use crate::base::fsutil;
use crate::toolchain::log::INCLUDE_TRAIL;

/// A line of a log that starts with a file and a line number.
struct Location<'a> {
    trail: &'a str,
    file: &'a str,
    line: usize,
    rest: &'a str,
}

fn location(text: &str) -> Option<Location<'_>> {
    if text.starts_with(' ') {
        return None;
    }
    let (trail, located) = match text.strip_prefix(INCLUDE_TRAIL) {
        Some(located) => (INCLUDE_TRAIL, located),
        None => ("", text),
    };
    let at_colon = |(at, _)| {
        let (number, rest) = located[at + 1..].split_once(':')?;
        Some(Location {
            trail,
            file: &located[..at],
            line: number.parse().ok()?,
            rest,
        })
    };
    located.match_indices(':').find_map(at_colon)
}

/// The numbers of the lines of `source` that are `text`.
fn equal_lines(source: &str, text: &str) -> Vec<usize> {
    source
        .lines()
        .zip(1..)
        .filter(|(line, _)| *line == text)
        .map(|(_, number)| number)
        .collect()
}

fn read(dir: &Utf8Path, location: &Location<'_>) -> Option<String> {
    fsutil::read_text(&dir.join(location.file)).ok()
}

/// A line for each location in `log`. `None` if one cannot be found.
pub fn of(log: &str, dir: &Utf8Path) -> Option<String> {
    let mut anchors = String::new();
    for location in log.lines().filter_map(location) {
        let source = read(dir, &location)?;
        let text = source.lines().nth(location.line.checked_sub(1)?)?;
        let equal = equal_lines(&source, text);
        anchors += &format!(
            "{} {} {text}\n",
            equal.iter().position(|&line| line == location.line)?,
            equal.len()
        );
    }
    Some(anchors)
}

/// `log` as it would be printed now. `None` if a line that it points at is gone, or cannot be told
/// from another.
pub fn follow(log: &str, anchors: &str, dir: &Utf8Path) -> Option<String> {
    let (mut moved, mut anchors, mut shift) = (String::new(), anchors.lines(), 0);
    for text in log.lines() {
        if let Some(location) = location(text) {
            let (index, rest) = anchors.next()?.split_once(' ')?;
            let (count, line_text) = rest.split_once(' ')?;
            let equal = equal_lines(&read(dir, &location)?, line_text);
            let line = *equal
                .get(index.parse::<usize>().ok()?)
                .filter(|_| count.parse() == Ok(equal.len()))?;
            shift = line as isize - location.line as isize;
            moved += &format!(
                "{}{}:{line}:{}\n",
                location.trail, location.file, location.rest
            );
            continue;
        }
        match quoted_line(text) {
            Some((width, number, code)) => {
                moved += &format!("{:>width$} | {code}\n", number + shift);
            }
            None => moved.extend([text, "\n"]),
        }
    }
    Some(moved)
}

/// clang numbers the lines that it quotes. Gives the width of that column, the number and the code.
fn quoted_line(text: &str) -> Option<(usize, isize, &str)> {
    let (gutter, code) = text.split_once(" | ")?;
    let number = gutter.strip_prefix(' ')?.trim().parse().ok()?;
    Some((gutter.len(), number, code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_follows_its_line_or_is_given_up() {
        let dir = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(dir.path()).unwrap();
        let write = |text: &str| std::fs::write(dir.join("a:b.h"), text).unwrap();
        let log = |line: usize| {
            format!(
                "{INCLUDE_TRAIL}a:b.h:1:\na:b.h:{line}:1: warning: x:1:\n{line:>5} | f()\n      | ^\nlld: warning: y\n"
            )
        };
        write("top\nf()\nf()\n");
        let anchors = of(&log(3), dir).unwrap();
        write(&format!("top\r\nf()\r\n{}f()\r\n", "\r\n".repeat(8)));
        assert_eq!(follow(&log(3), &anchors, dir), Some(log(11)));
        for text in ["top\nf()\ng()\n", "top\nf()\nf()\nf()\n"] {
            write(text);
            assert_eq!(follow(&log(3), &anchors, dir), None);
        }
    }
}
