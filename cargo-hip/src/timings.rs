//! The timeline that `--timings` writes: one HTML file, with no script and nothing to fetch.

use std::collections::HashSet;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use hip_build::__private::protocol::journal::SavedStep;
use hip_build::__private::protocol::step::{Outcome, Pass, Role};

use crate::units::{Unit, step_title};

pub fn write(units: &[Unit], target_dir: &Utf8Path) -> Result<Utf8PathBuf> {
    let dir = target_dir.join("cargo-timings");
    let body: String = match units {
        [] => "<p>No build script had HIP steps to run: everything was fresh.</p>".into(),
        _ => units.iter().map(section).collect(),
    };
    let page = include_str!("timings.html").replace("<!-- units -->", &body);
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
    format!("{:.2} s", millis as f64 / 1000.0)
}

/// The chain of steps, each waiting for the one before, that took longest. No number of jobs can beat it.
fn critical_path(steps: &[SavedStep]) -> (u64, Vec<usize>) {
    fn ending_at(steps: &[SavedStep], index: usize) -> (u64, Vec<usize>) {
        let before = steps[index].after.iter().chain(&steps[index].pch);
        let (millis, mut path) = before
            .map(|&before| ending_at(steps, before))
            .max()
            .unwrap_or_default();
        path.push(index);
        (millis + steps[index].millis, path)
    }
    (0..steps.len())
        .map(|index| ending_at(steps, index))
        .max()
        .unwrap_or_default()
}

fn section(unit: &Unit) -> String {
    let steps = &unit.journal.steps;
    let has_run = |step: &SavedStep| [Outcome::Ran, Outcome::Failed].contains(&step.outcome);
    let mut shown: Vec<(usize, &SavedStep)> = steps
        .iter()
        .enumerate()
        .filter(|(_, step)| has_run(step) || step.outcome == Outcome::Cached)
        .collect();
    let start = shown
        .iter()
        .map(|(_, step)| step.started)
        .min()
        .unwrap_or(0);
    let length = shown
        .iter()
        .map(|(_, step)| step.started + step.millis - start)
        .max()
        .unwrap_or(0)
        .max(1);
    let (critical_millis, critical) = critical_path(steps);
    let critical: HashSet<usize> = critical
        .into_iter()
        .filter(|&index| has_run(&steps[index]))
        .collect();
    let classes = |index: usize| {
        let step = &steps[index];
        let kind = if step.pass == Pass::Host && step.role == Role::Compile {
            "host".to_owned()
        } else {
            step.role.to_string()
        };
        escape(&format!(
            "{kind} {}{}",
            step.outcome,
            if critical.contains(&index) {
                " critical"
            } else {
                ""
            }
        ))
    };

    let row = |label: String, belongs: &dyn Fn(&SavedStep) -> bool| {
        let percent = |millis: u64| millis as f64 * 100.0 / length as f64;
        let block = |&(index, step): &(usize, &SavedStep)| {
            format!(
                "<div class=\"step {}\" style=\"left:{:.3}%;width:{:.3}%\" title=\"{}: {}\">{}</div>",
                classes(index),
                percent(step.started - start),
                percent(step.millis),
                escape(&step_title(step)),
                seconds(step.millis),
                escape(step.subject.rsplit('/').next().unwrap_or_default()),
            )
        };
        let blocks: String = shown
            .iter()
            .filter(|(_, step)| belongs(step))
            .map(block)
            .collect();
        format!("<div class=\"row\"><span>{label}</span><div class=\"lane\">{blocks}</div></div>\n")
    };
    let slots = shown
        .iter()
        .filter(|(_, step)| has_run(step))
        .map(|(_, step)| step.slot + 1)
        .max()
        .unwrap_or(0);
    let mut rows: String = (0..slots)
        .map(|slot| {
            row(format!("job {}", slot + 1), &|step| {
                has_run(step) && step.slot == slot
            })
        })
        .collect();
    rows += &row("cache hits".into(), &|step| !has_run(step));
    let axis: String = (0..=4)
        .map(|quarter| format!("<span>{}</span>", seconds(length * quarter / 4)))
        .collect();

    shown.sort_by_key(|(_, step)| std::cmp::Reverse(step.millis));
    let line = |&(index, step): &(usize, &SavedStep)| {
        let cells = [
            step_title(step),
            step.outcome.to_string(),
            seconds(step.millis),
            step.reason.clone(),
        ];
        format!(
            "<tr class=\"{}\">{}</tr>\n",
            classes(index),
            cells
                .map(|cell| format!("<td>{}</td>", escape(&cell)))
                .concat()
        )
    };
    let [ran, cached, fresh] = [Outcome::Ran, Outcome::Cached, Outcome::Fresh]
        .map(|outcome| steps.iter().filter(|step| step.outcome == outcome).count());
    format!(
        "<h2>{}</h2>\n<p>{ran} ran, {cached} from the cache, {fresh} fresh. Wall time {}; critical path {}.</p>\n{rows}\
         <div class=\"row\"><span></span><div class=\"axis\">{axis}</div></div>\n\
         <table><tr><th>step</th><th>outcome</th><th>time</th><th>why</th></tr>\n{}</table>\n",
        escape(&unit.title()),
        seconds(length),
        seconds(critical_millis),
        shown.iter().map(line).collect::<String>(),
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
    }
}
