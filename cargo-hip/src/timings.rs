//! The timeline that `--timings` writes: one HTML file, with no script and nothing to fetch.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::journal::SavedStep;
use hip_build::__private::protocol::step::{Outcome, Pass, Role};

use crate::terminal;
use crate::unit::{StepCounts, Unit};
use crate::versions::UPGRADE_CARGO_HIP;

const AXIS_INTERVALS: u64 = 4;

/// `is_complete` says that `units` has every unit whose build script ran.
pub fn write(units: &[Unit], is_complete: bool, target_dir: &Utf8Path) -> Result<Utf8PathBuf> {
    let mut body: String = units.iter().map(section).collect();
    if !is_complete {
        let cure = escape(UPGRADE_CARGO_HIP);
        body += &format!("<p>Some HIP steps could not be read. To see them, {cure}.</p>");
    } else if units.is_empty() {
        body += "<p>No build script had HIP steps to run: everything was fresh.</p>";
    }
    let page = include_str!("timings.html").replace("<!-- units -->", &body);
    let dir = target_dir.join("cargo-timings");
    let path = dir.join("hip-timing.html");
    std::fs::create_dir_all(&dir)
        .and_then(|()| std::fs::write(&path, page))
        .with_context(|| format!("cannot write {path}"))?;
    Ok(path)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn seconds(millis: u64) -> String {
    format!("{:.2} s", terminal::seconds(millis))
}

/// A chain of steps, each of which waits for the one before: its milliseconds, and its indices.
type Chain = (u64, Vec<usize>);

/// The chain that took longest. No number of jobs can make the build faster than this.
fn critical_path(steps: &[SavedStep]) -> Chain {
    let mut known = vec![None; steps.len()];
    let chains = (0..steps.len()).map(|index| longest_chain_to(index, steps, &mut known));
    chains.max().unwrap_or_default()
}

fn longest_chain_to(index: usize, steps: &[SavedStep], known: &mut [Option<Chain>]) -> Chain {
    if let Some(chain) = &known[index] {
        return chain.clone();
    }
    // This ends the recursion if a journal's steps wait for each other in a circle.
    known[index] = Some(Chain::default());
    let step = &steps[index];
    let earlier = step.after.iter().chain(&step.pch);
    let chains = earlier.map(|&earlier| longest_chain_to(earlier, steps, known));
    let (millis, mut indices) = chains.max().unwrap_or_default();
    indices.push(index);
    let chain = (millis.saturating_add(step.millis), indices);
    known[index] = Some(chain.clone());
    chain
}

/// A step that ran or came from the cache.
struct Bar<'a> {
    step: &'a SavedStep,
    /// The job that ran it. `None` for a cache hit.
    slot: Option<usize>,
    is_critical: bool,
}

impl Bar<'_> {
    /// The classes that timings.html styles.
    fn classes(&self) -> String {
        let SavedStep {
            role,
            pass,
            outcome,
            ..
        } = self.step;
        let mut classes = if *role == Role::Compile && *pass == Pass::Host {
            format!("host {outcome}")
        } else {
            format!("{role} {outcome}")
        };
        if self.is_critical {
            classes += " critical";
        }
        escape(&classes)
    }

    fn table_row(&self) -> String {
        let cells = [
            self.step.title(),
            self.step.outcome.to_string(),
            seconds(self.step.millis),
            self.step.reason.clone(),
        ];
        let cells = cells.map(|cell| format!("<td>{}</td>", escape(&cell)));
        format!("<tr class=\"{}\">{}</tr>\n", self.classes(), cells.concat())
    }
}

struct Timeline<'a> {
    bars: Vec<Bar<'a>>,
    /// In milliseconds since the epoch.
    start: u64,
    /// In milliseconds, and at least 1.
    length: u64,
}

impl<'a> Timeline<'a> {
    fn new(steps: &'a [SavedStep], critical: &[usize]) -> Self {
        let mut bars = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let slot = match step.outcome {
                Outcome::Ran | Outcome::Failed => Some(step.slot),
                Outcome::Cached => None,
                _ => continue,
            };
            bars.push(Bar {
                step,
                slot,
                is_critical: slot.is_some() && critical.contains(&index),
            });
        }
        let start = bars.iter().map(|bar| bar.step.started).min().unwrap_or(0);
        let ends = bars
            .iter()
            .map(|bar| bar.step.started.saturating_add(bar.step.millis));
        let length = (ends.max().unwrap_or(0) - start).max(1);
        Self {
            bars,
            start,
            length,
        }
    }

    /// A row for each job, a row for the cache hits, and the time axis.
    fn chart(&self) -> String {
        let slots: BTreeSet<usize> = self.bars.iter().filter_map(|bar| bar.slot).collect();
        let mut html = String::new();
        for (number, slot) in (1..).zip(slots) {
            html += &self.row(&format!("job {number}"), Some(slot));
        }
        html += &self.row("cache hits", None);
        html += "<div class=\"row\"><span></span><div class=\"axis\">";
        for tick in 0..=AXIS_INTERVALS {
            let millis = self.length.saturating_mul(tick) / AXIS_INTERVALS;
            html += &format!("<span>{}</span>", seconds(millis));
        }
        html + "</div></div>\n"
    }

    fn row(&self, label: &str, slot: Option<usize>) -> String {
        let percent = |millis: u64| millis as f64 * 100.0 / self.length as f64;
        let mut html = format!("<div class=\"row\"><span>{label}</span><div class=\"lane\">");
        for bar in self.bars.iter().filter(|bar| bar.slot == slot) {
            let step = bar.step;
            html += &format!(
                "<div class=\"step {}\" style=\"left:{:.3}%;width:{:.3}%\" \
                 title=\"{}: {}\">{}</div>",
                bar.classes(),
                percent(step.started - self.start),
                percent(step.millis),
                escape(&step.title()),
                seconds(step.millis),
                escape(step.subject.rsplit('/').next().unwrap_or_default()),
            );
        }
        html + "</div></div>\n"
    }

    /// The slowest step comes first.
    fn table(&self) -> String {
        let mut bars: Vec<&Bar<'_>> = self.bars.iter().collect();
        bars.sort_by_key(|bar| Reverse(bar.step.millis));
        let rows: String = bars.iter().map(|bar| bar.table_row()).collect();
        let heading = "<tr><th>step</th><th>outcome</th><th>time</th><th>why</th></tr>";
        format!("<table>{heading}\n{rows}</table>\n")
    }
}

fn section(unit: &Unit) -> String {
    let steps = &unit.journal.steps;
    let (critical_millis, critical) = critical_path(steps);
    let timeline = Timeline::new(steps, &critical);
    let StepCounts { ran, cached, fresh } = unit.step_counts();
    format!(
        "<h2>{}</h2>\n<p>{ran} ran, {cached} from the cache, {fresh} fresh. \
         Wall time {}; critical path {}.</p>\n{}{}",
        escape(&unit.title()),
        seconds(timeline.length),
        seconds(critical_millis),
        timeline.chart(),
        timeline.table(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critical_path_follows_links_and_precompiled_headers() {
        let step = |millis, after: &[usize], pch| SavedStep {
            millis,
            after: after.into(),
            pch,
            ..SavedStep::default()
        };
        let steps = [
            step(10, &[], Some(4)),
            step(30, &[], None),
            step(5, &[0, 1], None),
            step(50, &[], None),
            step(40, &[], None),
        ];
        assert_eq!(critical_path(&steps), (55, vec![4, 0, 2]));

        let circle = [step(1, &[1], None), step(2, &[0], None)];
        assert_eq!(critical_path(&circle), (3, vec![1, 0]));
    }
}
