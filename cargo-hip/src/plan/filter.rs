//! Narrows a unit's plan to some of its sources.

use glob::Pattern;
use hip_build::__private::protocol::journal::Journal;
use hip_build::__private::protocol::step::Role;

/// By its path or by its file's name.
pub fn names_source(pattern: &Pattern, label: &str) -> bool {
    let file = label.rsplit('/').next().unwrap_or(label);
    pattern.matches(label) || pattern.matches(file)
}

/// Keeps the steps of these sources, and the precompiled headers that their commands need.
pub fn keep_sources(journal: &mut Journal, patterns: &[Pattern]) {
    let is_named = |label: &str| patterns.iter().any(|it| names_source(it, label));
    journal.sources.retain(|(label, _)| is_named(label));
    for slow in &mut journal.slow_paths {
        slow.sources.retain(|label| is_named(label));
    }
    journal.slow_paths.retain(|slow| !slow.sources.is_empty());

    let steps = std::mem::take(&mut journal.steps);
    let mut is_kept = vec![false; steps.len()];
    let mut pending = Vec::from_iter(0..steps.len());
    pending.retain(|&index| is_named(&steps[index].subject));
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_kept[index], true) {
            let needed = steps[index].after.iter().chain(&steps[index].pch);
            pending.extend(needed.filter(|&&it| steps[it].role == Role::Precompile));
        }
    }

    let kept: Vec<usize> = (0..steps.len()).filter(|&it| is_kept[it]).collect();
    let renumbered = |index: &usize| kept.binary_search(index).ok();
    for &index in &kept {
        let mut step = steps[index].clone();
        step.after = step.after.iter().filter_map(renumbered).collect();
        step.pch = step.pch.as_ref().and_then(renumbered);
        journal.steps.push(step);
    }
    journal.routes.retain(|_, reached| {
        *reached = reached.iter().filter_map(renumbered).collect();
        !reached.is_empty()
    });
}
