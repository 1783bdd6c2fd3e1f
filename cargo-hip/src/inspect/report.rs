//! Kernels as a table, and the differences between two builds.

use std::collections::BTreeMap;

use console::style;
use serde::Serialize;
use serde_json::Value;

use super::code_object::{CodeObject, Kernel};
use crate::terminal::count;

type Column = (&'static str, fn(&Kernel) -> String);

const COLUMNS: [Column; 13] = [
    ("VGPR", |kernel| kernel.vgprs.to_string()),
    ("AGPR", |kernel| kernel.agprs.to_string()),
    ("SGPR", |kernel| kernel.sgprs.to_string()),
    ("LDS", |kernel| kernel.lds_bytes.to_string()),
    ("scratch", |kernel| {
        format!(
            "{}{}",
            kernel.scratch_bytes,
            if kernel.dynamic_stack { "+" } else { "" }
        )
    }),
    ("spills", |kernel| {
        kernel
            .vgpr_spills
            .saturating_add(kernel.sgpr_spills)
            .to_string()
    }),
    ("kernarg", |kernel| kernel.kernarg_bytes.to_string()),
    ("preload", |kernel| kernel.kernarg_preload.to_string()),
    ("wave", |kernel| kernel.wavefront_size.to_string()),
    ("block", |kernel| kernel.max_workgroup_size.to_string()),
    ("uniform", |kernel| {
        if kernel.uniform_block { "yes" } else { "no" }.into()
    }),
    ("code", |kernel| kernel.code_bytes.to_string()),
    ("occupancy", |kernel| {
        kernel
            .occupancy
            .map_or("?".into(), |waves| waves.to_string())
    }),
];

pub fn by_arch(code_objects: &[CodeObject]) -> BTreeMap<&str, Vec<&Kernel>> {
    let mut archs: BTreeMap<&str, Vec<&Kernel>> = BTreeMap::new();
    for code in code_objects {
        archs.entry(&code.arch).or_default().extend(&code.kernels);
    }
    archs
        .values_mut()
        .for_each(|kernels| kernels.sort_by_key(|kernel| &kernel.name));
    archs
}

/// The name comes last, since a template's can fill lines.
pub fn table(code_objects: &[CodeObject]) -> String {
    let section = |(arch, kernels): (&str, Vec<&Kernel>)| {
        let widths = COLUMNS.map(|(title, cell)| {
            kernels
                .iter()
                .map(|kernel| cell(kernel).len())
                .fold(title.len(), usize::max)
        });
        let row = |cells: [String; 13]| {
            cells
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!(" {cell:>width$}"))
                .collect::<String>()
        };
        let mut text = format!(
            "{}: {}\n",
            style(arch).bold(),
            count(kernels.len(), "kernel")
        );
        text += &format!(
            "{}\n",
            style(row(COLUMNS.map(|(title, _)| title.to_owned())) + "  kernel").dim()
        );
        for kernel in kernels {
            text += &format!(
                "{}  {}",
                row(COLUMNS.map(|(_, cell)| cell(kernel))),
                kernel.name
            );
            if kernel.max_workgroups.iter().any(Option::is_some) {
                let limits = kernel
                    .max_workgroups
                    .map(|limit| limit.map_or("any".into(), |limit| limit.to_string()));
                text += &format!("  (grid at most {})", limits.join(" x "));
            }
            text += "\n";
        }
        text
    };
    by_arch(code_objects)
        .into_iter()
        .map(section)
        .collect::<Vec<_>>()
        .join("\n")
}

#[derive(Serialize)]
pub struct Change {
    arch: String,
    kernel: String,
    /// "added", "removed" or "changed".
    change: &'static str,
    /// Each figure that differs, before and after.
    figures: BTreeMap<String, [Value; 2]>,
}

pub fn changes(old: &[CodeObject], new: &[CodeObject]) -> Vec<Change> {
    // Several sources can each have a kernel of one name. They are paired in order.
    let mut pairs: BTreeMap<(&str, &str), [Vec<&Kernel>; 2]> = BTreeMap::new();
    for (side, code_objects) in [old, new].into_iter().enumerate() {
        for (arch, kernels) in by_arch(code_objects) {
            kernels.into_iter().for_each(|kernel| {
                pairs.entry((arch, &kernel.name)).or_default()[side].push(kernel)
            });
        }
    }
    let mut changes = Vec::new();
    for ((arch, name), [old, new]) in pairs {
        for index in 0..old.len().max(new.len()) {
            let (change, figures) = match (old.get(index), new.get(index)) {
                (Some(old), Some(new)) => match differences(old, new) {
                    figures if figures.is_empty() && old.code_hash == new.code_hash => continue,
                    figures => ("changed", figures),
                },
                (None, _) => ("added", BTreeMap::new()),
                (_, None) => ("removed", BTreeMap::new()),
            };
            changes.push(Change {
                arch: arch.to_owned(),
                kernel: name.to_owned(),
                change,
                figures,
            });
        }
    }
    changes
}

fn differences(old: &Kernel, new: &Kernel) -> BTreeMap<String, [Value; 2]> {
    let [old, new] = [old, new].map(|kernel| serde_json::to_value(kernel).unwrap_or_default());
    let figures = old
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| *key != "symbol" && new[key] != **value);
    figures
        .map(|(key, value)| (key.clone(), [value.clone(), new[key].clone()]))
        .collect()
}

pub fn changes_text(changes: &[Change]) -> String {
    let line = |change: &Change| {
        let figures: Vec<String> = change
            .figures
            .iter()
            .map(|(key, [old, new])| format!("{key} {old} -> {new}"))
            .collect();
        let detail = match change.change {
            "changed" if figures.is_empty() => "other instructions, the same figures".into(),
            "changed" => figures.join(", "),
            other => other.to_owned(),
        };
        format!(
            "{} {}: {detail}\n",
            change.arch,
            style(&change.kernel).bold()
        )
    };
    if changes.is_empty() {
        "No kernel changed.\n".into()
    } else {
        changes.iter().map(line).collect()
    }
}
