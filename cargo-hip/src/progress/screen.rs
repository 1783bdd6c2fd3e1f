//! Writes status lines and progress bars to stderr, without letting them overwrite each other.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone)]
pub struct Screen {
    pub verbosity: Verbosity,
    /// Set when cargo's stderr comes through us, so that its bar and ours can both be drawn.
    bars: Option<MultiProgress>,
}

impl Screen {
    pub fn new(verbosity: Verbosity, has_bars: bool) -> Self {
        Self {
            verbosity,
            bars: has_bars.then(MultiProgress::new),
        }
    }

    pub fn has_bars(&self) -> bool {
        self.bars.is_some()
    }

    /// The bar is hidden if the screen has no bars.
    pub fn add_top_bar(&self, template: &'static str) -> ProgressBar {
        match &self.bars {
            Some(bars) => bars.insert(0, new_bar(template)),
            None => ProgressBar::hidden(),
        }
    }

    pub fn add_bottom_bar(&self, template: &'static str) -> ProgressBar {
        match &self.bars {
            Some(bars) => bars.add(new_bar(template)),
            None => ProgressBar::hidden(),
        }
    }

    pub fn clear_bars(&self) {
        if let Some(bars) = &self.bars {
            let _ = bars.clear();
        }
    }

    pub fn status(&self, verb: &str, text: &str) {
        self.line(&terminal::status_line(verb, text));
    }

    pub fn line(&self, line: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.write(&format!("{line}\n"));
        }
    }

    pub fn write(&self, text: &str) {
        match &self.bars {
            Some(bars) if !text.is_empty() => bars.suspend(|| terminal::write_to_stderr(text)),
            _ => terminal::write_to_stderr(text),
        }
    }
}

fn new_bar(template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a fixed template");
    ProgressBar::no_length().with_style(style.progress_chars("=> "))
}
