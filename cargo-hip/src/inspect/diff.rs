//! `cargo hip inspect --diff`: how the kernels of two builds differ.

use std::collections::BTreeMap;

use console::style;
use serde::Serialize;
use serde_json::Value;

use super::code_object::{CodeObject, Kernel, kernels_by_arch};

/// The old and the new value of each figure that differs, by its key in a kernel's JSON.
type Figures = BTreeMap<String, [Value; 2]>;

#[derive(Serialize)]
pub struct Diff<'a> {
    changes: Vec<Change<'a>>,
}

#[derive(Serialize)]
struct Change<'a> {
    arch: &'a str,
    kernel: &'a str,
    change: Kind,
    figures: Figures,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Added,
    Removed,
    Changed,
}

/// Several sources can each have a kernel of the same name. Those are paired in order.
#[derive(Default)]
struct SameName<'a> {
    old: Vec<&'a Kernel>,
    new: Vec<&'a Kernel>,
}

impl<'a> Diff<'a> {
    pub fn between(old: &'a [CodeObject], new: &'a [CodeObject]) -> Self {
        let mut groups: BTreeMap<(&str, &str), SameName<'_>> = BTreeMap::new();
        for (arch, kernels) in kernels_by_arch(old) {
            for kernel in kernels {
                groups
                    .entry((arch, &kernel.name))
                    .or_default()
                    .old
                    .push(kernel);
            }
        }
        for (arch, kernels) in kernels_by_arch(new) {
            for kernel in kernels {
                groups
                    .entry((arch, &kernel.name))
                    .or_default()
                    .new
                    .push(kernel);
            }
        }

        let mut changes = Vec::new();
        for ((arch, kernel), SameName { old, new }) in groups {
            for index in 0..old.len().max(new.len()) {
                let (change, figures) = match (old.get(index), new.get(index)) {
                    (None, _) => (Kind::Added, Figures::new()),
                    (_, None) => (Kind::Removed, Figures::new()),
                    (Some(old), Some(new)) => {
                        let figures = changed_figures(old, new);
                        if figures.is_empty() && old.code_hash == new.code_hash {
                            continue;
                        }
                        (Kind::Changed, figures)
                    }
                };
                changes.push(Change {
                    arch,
                    kernel,
                    change,
                    figures,
                });
            }
        }
        Self { changes }
    }

    pub fn text(&self) -> String {
        if self.changes.is_empty() {
            return "No kernel changed.\n".into();
        }
        self.changes.iter().map(Change::line).collect()
    }
}

impl Change<'_> {
    fn line(&self) -> String {
        let figures: Vec<String> = self
            .figures
            .iter()
            .map(|(key, [old, new])| format!("{key} {old} -> {new}"))
            .collect();
        let detail = match self.change {
            Kind::Added => "added",
            Kind::Removed => "removed",
            Kind::Changed if figures.is_empty() => "other instructions, the same figures",
            Kind::Changed => &figures.join(", "),
        };
        format!("{} {}: {detail}\n", self.arch, style(self.kernel).bold())
    }
}

fn changed_figures(old: &Kernel, new: &Kernel) -> Figures {
    let old = serde_json::to_value(old).unwrap_or_default();
    let new = serde_json::to_value(new).unwrap_or_default();
    let mut figures = Figures::new();
    for (key, old_value) in old.as_object().into_iter().flatten() {
        // The symbol of a `static` kernel changes with the package's version. A file's kernels have
        // no source.
        if key != "symbol" && key != "source" && new[key] != *old_value {
            figures.insert(key.clone(), [old_value.clone(), new[key].clone()]);
        }
    }
    figures
}
