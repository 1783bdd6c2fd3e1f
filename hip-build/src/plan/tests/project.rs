//! Plans a package with the sources `a.hip` and `b.hip`.

use crate::base::error::Result;
use crate::base::fsutil;
use crate::base::testing::folder_with;
use crate::config::testing::resolve;
use crate::graph::Step;
use crate::plan::{self, Plan};
use crate::toolchain::testing::capabilities;

const SOURCE: &str = "#include <hip/hip_runtime.h>\n#include \"common.h\"\nint x;\n";
const HEADER: &str = "#pragma once\n#include <vector>\n";

pub fn try_plan(table: &str, variables: &[(&str, &str)], llvm: u32) -> Result<Plan> {
    let dir = folder_with(&["src/offload.cpp", "src/offload.c", "inc/extra.h"]);
    for (name, text) in [("a.hip", SOURCE), ("b.hip", SOURCE), ("common.h", HEADER)] {
        fsutil::write(&dir.join("src").join(name), text.as_bytes())?;
    }
    let config = resolve(&dir, table, variables)?;
    let capabilities = capabilities(&config, llvm);
    // Planning must not depend on the disk.
    drop(dir);
    plan::plan(
        &config,
        &capabilities,
        &Default::default(),
        None,
        &mut Vec::new(),
    )
}

pub fn plan(table: &str, llvm: u32) -> Plan {
    try_plan(table, &[], llvm).unwrap_or_else(|error| panic!("{table}: {error}"))
}

/// A line for each step: its index, its title, and the steps whose outputs it reads.
pub fn outline(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, step) in plan.graph.steps.iter().enumerate() {
        let mut line = format!("{id} {}", step.title().replace("src/", ""));
        let mut after = step.after();
        after.sort_unstable();
        after.dedup();
        if !after.is_empty() {
            line += &format!(" after {after:?}");
        }
        lines.push(line);
    }
    lines
}

/// The step's command, with a space at each end. Empty for a built-in step.
pub fn command_line(step: &Step) -> String {
    match &step.command {
        Some(command) => format!(" {} ", command.words(step.output.as_str()).join(" ")),
        None => String::new(),
    }
}

/// The indices of the steps whose commands have these whole words, in this order.
pub fn steps_with(plan: &Plan, words: &str) -> Vec<usize> {
    let steps = &plan.graph.steps;
    let has_words = |&id: &usize| command_line(&steps[id]).contains(&format!(" {words} "));
    (0..steps.len()).filter(has_words).collect()
}
