//! Asks LLVM which of its options may be given several values.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use super::Toolchain;
use crate::base::error::{IoContext, Result};
use crate::base::os;
use crate::config::Config;
use crate::config::flags::Flag;

/// The names of the unit's LLVM options that have several values, and are lists.
pub fn among(config: &Config, toolchain: &Toolchain) -> Result<BTreeSet<String>> {
    let mut options: BTreeSet<&str> = config.all_flags().filter_map(Flag::llvm_option).collect();
    for code in config.imports.iter().flat_map(|it| it.value.code.values()) {
        options.extend(code.llvm_options.iter().map(|it| it.value.as_str()));
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for name in options.iter().filter_map(|option| option.split('=').next()) {
        *counts.entry(name).or_default() += 1;
    }
    counts.retain(|_, count| *count > 1);
    if counts.is_empty() {
        return Ok(BTreeSet::new());
    }

    // It prints the value of each option that has one value.
    let mut question = Command::new(&toolchain.compiler);
    question.args(["-x", "c", "-S", os::NULL_DEVICE, "-o", "-"]);
    question.args(["-mllvm", "-print-all-options"]);
    let output = question.output().cannot("run", &toolchain.compiler)?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let names = answer.lines().filter_map(|line| line.split_once(" = "));
    let single: BTreeSet<&str> = names
        .map(|(name, _)| name.trim().trim_start_matches('-'))
        .collect();
    let is_list =
        |name: &&str| !single.is_empty() && !single.contains(name.trim_start_matches('-'));
    Ok(counts
        .into_keys()
        .filter(is_list)
        .map(str::to_owned)
        .collect())
}
