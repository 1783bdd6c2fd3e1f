//! Copies cargo's stderr to the screen, so that cargo's bar stays below ours.

use std::fs::File;
use std::io::Read;

use indicatif::ProgressBar;

use super::end::Limited;
use super::failure::Failure;
use super::pty;
use super::repeats::Repeats;
use super::screen::Screen;
use crate::terminal;

/// The terminal's code for erasing from the cursor to the end of the line.
const ERASE_LINE: &str = "\x1b[K";
/// Around a report of progress for the terminal's own display, such as its tab.
const REPORT_START: &str = "\x1b]9;4;";
const REPORT_END: &str = "\x1b\\";

pub struct Relay {
    pub screen: Screen,
    pub failure: Option<Failure>,
    pub repeats: Option<Repeats>,
}

impl Relay {
    /// Returns what was held back, once all of cargo's output has been read.
    pub fn run(mut self, mut stderr: Limited<File>, hip_failed: &dyn Fn(&str) -> bool) -> String {
        let bar = self.screen.add_bottom_bar("{wide_msg}");
        let mut pending = Vec::new();
        let mut buffer = [0; 1 << 14];
        // A pseudo-terminal ends with an error.
        while let Ok(count @ 1..) = stderr.read(&mut buffer) {
            pty::copy_size(&stderr.stream);
            // The bars are drawn again after each write, so there is one for all that was read.
            let mut shown = String::new();
            for &byte in &buffer[..count] {
                pending.push(byte);
                if byte == b'\n' {
                    let line = self.without_bar_codes(&std::mem::take(&mut pending));
                    // Cargo draws its bar again if it still has one.
                    bar.set_message("");
                    self.filter(&line, hip_failed, &mut shown);
                } else if byte == b'\r' && self.show_if_bar(&pending, &bar, &mut shown) {
                    pending.clear();
                }
            }
            self.screen.write(&shown);
        }
        bar.finish_and_clear();
        let ending = self.failure.as_mut().map(Failure::finish);
        let unfinished_line = self.without_bar_codes(&pending);
        self.screen
            .write(&(ending.unwrap_or_default() + &unfinished_line));
        self.repeats.map(|it| it.held).unwrap_or_default()
    }

    fn filter(&mut self, line: &str, hip_failed: &dyn Fn(&str) -> bool, shown: &mut String) {
        let text = match &mut self.failure {
            Some(failure) => failure.filter(line, hip_failed),
            None => line.to_owned(),
        };
        let Some(repeats) = &mut self.repeats else {
            return shown.push_str(&text);
        };
        for line in text.split_inclusive('\n') {
            repeats.filter(line, shown);
        }
    }

    /// Cargo ends its bar with a carriage return, but a line that it quotes may have one too.
    fn show_if_bar(&self, bytes: &[u8], bar: &ProgressBar, shown: &mut String) -> bool {
        let text = String::from_utf8_lossy(bytes);
        if terminal::status_verb(&console::strip_ansi_codes(&text)).is_none() {
            return false;
        }
        if self.screen.has_bars() {
            bar.set_message(self.without_bar_codes(bytes).replace('\r', ""));
        } else {
            *shown += &text;
        }
        true
    }

    /// Reports go to the terminal at once, since they take no room.
    fn without_bar_codes(&self, bytes: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        if !self.screen.has_bars() {
            return text;
        }
        while let Some((before, rest)) = text.split_once(REPORT_START)
            && let Some((report, after)) = rest.split_once(REPORT_END)
        {
            terminal::write_to_stderr(&format!("{REPORT_START}{report}{REPORT_END}"));
            text = format!("{before}{after}");
        }
        text.replace(ERASE_LINE, "")
    }
}
