//! Holds back what cargo will say again in the second phase: the warnings, and that it has
//! finished. If the build fails there is no second phase, so all is shown.

use crate::terminal;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Passing,
    InWarning,
    Finished,
    Failed,
}

#[derive(Default)]
pub struct Repeats {
    state: State,
    pub held: String,
}

impl Repeats {
    /// Adds to `shown` what can be shown now.
    pub fn filter(&mut self, line: &str, shown: &mut String) {
        let plain = console::strip_ansi_codes(line);
        let verb = terminal::status_verb(&plain);
        // With `--message-format short`, the place comes first.
        let (place, after_place) = plain.split_once(": ").unwrap_or_default();
        let has_place = place.ends_with(char::is_numeric) && !place.contains(" | ");
        let starts = |severity: &str| {
            plain.starts_with(severity)
                || (has_place && !plain.starts_with('[') && after_place.starts_with(severity))
        };
        self.state = match (self.state, verb) {
            (State::Failed, _) => State::Failed,
            _ if starts("error") => State::Failed,
            (State::Finished, _) | (_, Some("Finished")) => State::Finished,
            _ if plain.starts_with("warning: spurious network error") => State::Passing,
            _ if starts("warning") => State::InWarning,
            _ if verb.is_some() || plain.starts_with('[') => State::Passing,
            (state, _) => state,
        };
        match (self.state, verb) {
            (State::Failed, _) => *shown += &(std::mem::take(&mut self.held) + line),
            // It is said of the report that `--timings` wrote, which is not written again.
            (_, Some("Timing")) => *shown += line,
            (State::InWarning | State::Finished, _) | (_, Some("Fresh")) => self.held += line,
            (State::Passing, _) => *shown += line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        let (mut repeats, mut shown) = (Repeats::default(), String::new());
        for line in text.split_inclusive('\n') {
            repeats.filter(line, &mut shown);
        }
        shown
    }

    #[test]
    fn warnings_wait_for_an_error() {
        let warning = "warning: a@1.0.0: error: no\n --> a.rs\n1 | fn f(e1: error::E)\n\n\
            src/a.rs:1:1: warning: b\n";
        let compiling = "   Compiling a v1.0.0\n";
        let built = format!("{warning}{compiling}    Finished `dev`\n   Doc-tests a\n");
        assert_eq!(shown(&built), compiling);
        let failed = format!("{compiling}{warning}error[E0001]: c\nwarning: build failed\n");
        assert_eq!(shown(&failed), failed);
    }
}
