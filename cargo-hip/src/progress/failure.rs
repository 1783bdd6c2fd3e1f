//! Takes cargo's wrapping off the output of a build script that failed in its HIP code.
//!
//! Cargo puts a heading, a hint on backtraces, the script's path and its directives before clang's
//! error, and indents it. Whatever else the script printed is kept.

use crate::{diagnostic, terminal};

const HEADING: &str = "error: failed to run custom build command for `";
const INDENT: &str = "  ";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Preamble,
    Stdout,
    Stderr,
}

#[derive(Default)]
pub struct Failure {
    /// While a failure is being read: the package as cargo names it, and how far it has got.
    current: Option<(String, Part)>,
    /// An empty line is shown only once more of the script's output follows.
    has_empty_line: bool,
}

impl Failure {
    /// Returns the text to show in the line's place. `hip_failed` is asked about a package's name.
    pub fn filter(&mut self, line: &str, hip_failed: &dyn Fn(&str) -> bool) -> String {
        let plain = console::strip_ansi_codes(line);
        if let Some(shown) = self.within(line, plain.trim_end()) {
            return shown;
        }
        let ending = self.finish();
        let package = plain.trim_end().strip_prefix(HEADING);
        match package.and_then(|it| it.strip_suffix('`')) {
            Some(package) if package.split(' ').next().is_some_and(hip_failed) => {
                self.current = Some((package.to_owned(), Part::Preamble));
                ending
            }
            _ => ending + line,
        }
    }

    /// `None` if the line is not part of a failure.
    fn within(&mut self, line: &str, plain: &str) -> Option<String> {
        let (_, part) = self.current.as_mut()?;
        let is_indented = plain.starts_with(INDENT) && terminal::status_verb(plain).is_none();
        let content = line.strip_prefix(INDENT).unwrap_or(line);
        match (*part, plain) {
            (Part::Preamble, "  --- stdout") => *part = Part::Stdout,
            (Part::Preamble | Part::Stdout, "  --- stderr") => *part = Part::Stderr,
            (Part::Stderr, "") => self.has_empty_line = true,
            (_, "") | (Part::Preamble, "Caused by:") => {}
            (Part::Preamble, _) if is_indented || plain.starts_with("note: ") => {}
            (Part::Stdout, _) if plain.starts_with("  cargo:") => {}
            _ if is_indented => {
                let gap = if self.has_empty_line { "\n" } else { "" };
                self.has_empty_line = false;
                return Some(match console::colors_enabled_stderr() {
                    true => format!("{gap}{}\n", diagnostic::colored(content.trim_end())),
                    false => format!("{gap}{content}"),
                });
            }
            _ => return None,
        }
        Some(String::new())
    }

    /// The line that ends a failure, if one is being read. The paths above start in that package.
    pub fn finish(&mut self) -> String {
        self.has_empty_line = false;
        let Some((package, _)) = self.current.take() else {
            return String::new();
        };
        terminal::error_line(&format!("could not build the HIP code of `{package}`")) + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "\
error: failed to run custom build command for `app v0.1.0 (/app)`
note: To improve backtraces for build dependencies, set a variable.

Caused by:
  process didn't exit successfully: `/app/build-script-build` (exit status: 1)
  --- stdout
  cargo:rerun-if-changed=a
  the script's own line

  --- stderr
  a.hip:1:2: error: no
      1 | x

  error: could not compile a.hip
   Compiling other v0.1.0
";

    fn shown(hip_failed: bool) -> String {
        let mut failure = Failure::default();
        let lines = OUTPUT.split_inclusive('\n');
        let shown: String = lines
            .map(|it| failure.filter(it, &|_| hip_failed))
            .collect();
        console::strip_ansi_codes(&(shown + &failure.finish())).into_owned()
    }

    #[test]
    fn only_a_failure_of_hip_code_is_unwrapped() {
        assert_eq!(shown(false), OUTPUT);
        assert_eq!(
            shown(true),
            "the script's own line\na.hip:1:2: error: no\n    1 | x\n\n\
             error: could not compile a.hip\n\
             error: could not build the HIP code of `app v0.1.0 (/app)`\n   \
             Compiling other v0.1.0\n"
        );
    }
}
