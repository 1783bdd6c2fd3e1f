//! Reads the lists in which a tool names the files that it read.

use crate::graph::command::DepfileFormat;

pub fn parse(text: &str, format: DepfileFormat) -> Vec<String> {
    match format {
        DepfileFormat::Makefile => parse_rule(text),
        DepfileFormat::Lines => parse_lines(text),
    }
}

/// The prerequisites of a Makefile rule whose target has no colon.
fn parse_rule(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let prerequisites = text.split_once(':').map_or("", |(_, rest)| rest);
    for line in prerequisites.lines() {
        let line = line.strip_suffix('\\').unwrap_or(line);
        // Build scripts run unoptimised, so the usual line avoids the loop over characters.
        if line.as_bytes().contains(&b'\\') || line.as_bytes().contains(&b'$') {
            split_escaped(line, &mut paths);
        } else {
            paths.extend(
                line.split(' ')
                    .filter(|path| !path.is_empty())
                    .map(str::to_owned),
            );
        }
    }
    paths
}

fn split_escaped(line: &str, paths: &mut Vec<String>) {
    let mut path = String::new();
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, characters.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => path.extend(characters.next()),
            (' ', _) if path.is_empty() => {}
            (' ', _) => paths.push(std::mem::take(&mut path)),
            _ => path.push(character),
        }
    }
    if !path.is_empty() {
        paths.push(path);
    }
}

/// A path on each line, escaped as in a C string.
fn parse_lines(text: &str) -> Vec<String> {
    text.lines()
        .map(|line| line.replace("\\\"", "\"").replace("\\\\", "\\"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    #[test]
    fn any_paths_come_back() {
        for_seeds(|rng| {
            let paths: Vec<String> = (0..rng.usize(0..6))
                .map(|_| format!("{}.h", text(rng, "a/ #$:'\"é")))
                .collect();
            let mut rule = String::from("x:");
            for path in &paths {
                rule += [" ", " \\\n  ", " \\\r\n  "][rng.usize(..3)];
                rule += &path
                    .replace(' ', "\\ ")
                    .replace('#', "\\#")
                    .replace('$', "$$");
            }
            assert_eq!(parse_rule(&(rule + "\n")), paths);
        });
    }
}
