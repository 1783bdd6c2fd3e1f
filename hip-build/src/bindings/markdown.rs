//! Turns a C++ comment into Markdown in which rustdoc finds no test to run, and no HTML.
//!
//! Markdown has code wherever enough spaces or a fence follow a list's or a quote's mark. So prose
//! keeps no run of spaces, and all else is fenced as text.

/// A line that is indented by this much after an empty one is code.
const CODE_INDENT: &str = "    ";
const FENCE_MARKS: [&str; 2] = ["```", "~~~"];
const DOXYGEN_STARTS: [&str; 4] = ["@code", "\\code", "@verbatim", "\\verbatim"];
const DOXYGEN_ENDS: [&str; 4] = ["@endcode", "\\endcode", "@endverbatim", "\\endverbatim"];

pub fn as_markdown(lines: &[&str]) -> Vec<String> {
    let mut markdown: Vec<String> = Vec::new();
    let mut code = Vec::new();
    let mut is_fenced = false;
    for line in lines {
        let line = line.strip_prefix(' ').unwrap_or(line).trim_end();
        let starts = |marks: &[&str]| marks.iter().any(|it| line.trim_start().starts_with(it));
        if starts(&FENCE_MARKS)
            || starts(if is_fenced {
                &DOXYGEN_ENDS
            } else {
                &DOXYGEN_STARTS
            })
        {
            add_code(&mut code, &mut markdown);
            is_fenced = !is_fenced;
            continue;
        }
        let follows_break = !code.is_empty() || markdown.last().is_some_and(String::is_empty);
        let is_indented = line.starts_with(CODE_INDENT) || line.starts_with('\t');
        let has_fence = FENCE_MARKS.iter().any(|mark| line.contains(mark));
        if is_fenced || has_fence || (is_indented && follows_break) {
            code.push(line);
        } else {
            add_code(&mut code, &mut markdown);
            if !line.is_empty() || !markdown.is_empty() {
                markdown.push(prose(line));
            }
        }
    }
    add_code(&mut code, &mut markdown);
    while markdown.last().is_some_and(String::is_empty) {
        markdown.pop();
    }
    markdown
}

/// Moves the lines into a fence that none of them can close.
fn add_code(code: &mut Vec<&str>, markdown: &mut Vec<String>) {
    let runs = code.iter().flat_map(|line| line.split(|c| c != '`'));
    let Some(longest) = runs.map(str::len).max() else {
        return;
    };
    let fence = "`".repeat(longest.max(2) + 1);
    markdown.push(format!("{fence}text"));
    markdown.extend(code.drain(..).map(str::to_owned));
    markdown.push(fence);
}

fn prose(line: &str) -> String {
    let line = Vec::from_iter(line.split_whitespace()).join(" ");
    // Only single backticks in pairs surely mark code, in which nothing can be escaped.
    let has_spans = line.matches('`').count() % 2 == 0 && !line.contains("``");
    if !has_spans || line.contains("\\`") {
        return escaped(&line).replace('`', "\\`");
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => escaped(part),
        _ => part.to_owned(),
    };
    Vec::from_iter(line.split('`').enumerate().map(part)).join("`")
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('<', "\\<")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(text: &str) -> String {
        as_markdown(&Vec::from_iter(text.lines())).join("\n")
    }

    #[test]
    fn code_is_fenced_as_text() {
        for (text, expected) in [
            (
                "A\n\n     k<<<1, 1>>>();",
                "A\n\n```text\n    k<<<1, 1>>>();\n```",
            ),
            ("```cpp\n   x;", "```text\n  x;\n```"),
            ("@code\nx;\n@endcode\nB", "```text\nx;\n```\nB"),
            ("> ````\n> x", "`````text\n> ````\n`````\n> x"),
        ] {
            assert_eq!(markdown(text), expected);
        }
    }

    #[test]
    fn prose_has_no_room_for_code_and_no_html() {
        for (text, expected) in [
            ("-     out = a + b", "- out = a + b"),
            ("@param a  the\n          first", "@param a the\nfirst"),
            ("A Tile<int>, or `Tile<T>`", "A Tile\\<int>, or `Tile<T>`"),
            ("`odd \\<b>", "\\`odd \\\\\\<b>"),
        ] {
            assert_eq!(markdown(text), expected);
        }
    }
}
