//! Reads what clang, GCC and lld print.

pub const INCLUDE_TRAIL: &str = "In file included from ";
const SEVERITIES: [&str; 4] = ["error: ", "fatal error: ", "warning: ", "remark: "];

/// The first line of an error.
#[derive(Debug, PartialEq, Eq)]
pub struct ErrorLine<'a> {
    pub line: &'a str,
    /// A file with a line and a column, or a program's name, or nothing.
    pub place: &'a str,
    pub message: &'a str,
    pub is_fatal: bool,
}

impl<'a> ErrorLine<'a> {
    /// The place without its column, if it is in a file.
    pub fn file_and_line(&self) -> Option<&'a str> {
        let (file_and_line, column) = self.place.rsplit_once(':')?;
        column.parse::<u32>().ok()?;
        Some(file_and_line)
    }
}

pub fn errors(log: &str) -> impl Iterator<Item = ErrorLine<'_>> {
    log.lines().filter_map(|line| {
        let (before, message) = line.split_once("error: ")?;
        let place = before.strip_suffix("fatal ");
        Some(ErrorLine {
            line,
            place: place.unwrap_or(before).trim_end_matches(": "),
            message,
            is_fatal: place.is_some(),
        })
    })
}

/// One message, with the include trail before it and the notes after it.
pub struct Diagnostic<'a> {
    lines: Vec<&'a str>,
}

impl Diagnostic<'_> {
    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    /// What makes two the same. It leaves out how a header was reached, and the temporary files
    /// that lld names.
    pub fn identity(&self) -> String {
        let lines = self.lines.iter().copied();
        lines
            .filter(|line| !line.starts_with(INCLUDE_TRAIL) && !line.starts_with(">>>"))
            .collect()
    }
}

pub fn diagnostics(log: &str) -> Vec<Diagnostic<'_>> {
    let mut found: Vec<Diagnostic<'_>> = Vec::new();
    let mut pending = Vec::new();
    for line in log.lines().filter(|line| !is_noise(line, log)) {
        pending.push(line);
        if line.starts_with(INCLUDE_TRAIL) || is_gccs_context(line) {
            continue;
        }
        match found.last_mut() {
            Some(last) if !is_headline(line) => last.lines.append(&mut pending),
            _ => found.push(Diagnostic {
                lines: std::mem::take(&mut pending),
            }),
        }
    }
    found
}

/// GCC says before a message, and not after it, which function or header it is in.
fn is_gccs_context(line: &str) -> bool {
    let names_scope = line.ends_with(':') && (line.contains(": In ") || line.contains(": At "));
    let continues_trail = line.starts_with("                 from ");
    continues_trail
        || (!line.starts_with(' ')
            && !is_headline(line)
            && (names_scope || line.contains(":   required ")))
}

fn is_noise(line: &str, log: &str) -> bool {
    // If the linker did not even start, this is the only line that names it.
    let repeats_a_failure =
        line.contains("command failed with exit code 1") && !log.contains("posix_spawn failed");
    let is_in_generated_header = line.starts_with(INCLUDE_TRAIL) && line.contains("/precompiled/");
    line.is_empty() || is_count(line) || repeats_a_failure || is_in_generated_header
}

fn is_headline(line: &str) -> bool {
    let has =
        |severity: &&str| line.starts_with(severity) || line.contains(&format!(": {severity}"));
    !line.starts_with(' ') && SEVERITIES.iter().any(has)
}

/// clang ends with a line such as "2 warnings generated when compiling for gfx90a."
fn is_count(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
        && (line.contains(" generated when compiling for ") || line.ends_with(" generated."))
}

pub fn without_counts(log: &str) -> String {
    let lines = log.split_inclusive('\n');
    lines.filter(|line| !is_count(line.trim_end())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "In file included from a.hip:1:\n\
        a.h:2:3: warning: unused\n    2 | int error: ;\na.h:1:1: note: here\n\
        b.hip:4:5: fatal error: 'x.h' file not found\n\
        1 warning and 1 error generated when compiling for gfx90a.\n\
        lld: error: undefined symbol: f\n>>> referenced by /tmp/a-123.o\n\
        clang++: error: amdgcn-link command failed with exit code 1 (use -v to see invocation)\n";

    #[test]
    fn a_diagnostic_keeps_its_trail_and_notes() {
        let found = diagnostics(LOG);
        let lengths: Vec<usize> = found.iter().map(|it| it.lines.len()).collect();
        assert_eq!(lengths, [4, 1, 2]);
        assert!(found[0].identity().starts_with("a.h:2:3"));
        assert_eq!(found[2].identity(), "lld: error: undefined symbol: f");
        assert_eq!(without_counts(LOG).lines().count(), LOG.lines().count() - 1);
    }

    #[test]
    fn only_an_error_in_a_file_has_a_line() {
        let located: Vec<_> = errors(LOG)
            .filter_map(|error| Some((error.file_and_line()?, error.is_fatal)))
            .collect();
        assert_eq!(located, [("b.hip:4", true)]);
    }
}
