//! Finds the source of each kernel, from what the build's steps wrote.

use std::collections::HashMap;

use hip_build::__private::bitcode_definitions;
use hip_build::__private::protocol::step::{Pass, Role};

use super::code_object::{CodeObject, hash};
use super::container;
use crate::unit::Unit;

#[derive(Default)]
pub struct Sources {
    /// For a code object that one source became, by the hash of its bytes. Sources can give equal
    /// ones, as when each instantiates one template.
    whole: HashMap<u64, Vec<String>>,
    /// For code that is linked with other sources', by arch and symbol.
    defining: HashMap<(String, String), String>,
}

impl Sources {
    /// A kernel that `unit` imports is in a source of one of `others`.
    pub fn of<'a>(unit: &Unit, others: impl Iterator<Item = &'a Unit>) -> Self {
        let mut sources = Self::default();
        sources.add(unit, "");
        let steps = unit.journal.steps.iter();
        let links: Vec<_> = steps.filter(|step| step.role == Role::Link).collect();
        for other in others.filter(|other| other.dir != unit.dir) {
            let out_dir = other.dir.parent().unwrap_or(&other.dir);
            let mut words = links.iter().flat_map(|step| &step.command);
            if words.any(|word| word.starts_with(out_dir.as_str())) {
                sources.add(other, &format!("{}: ", other.journal.package));
            }
        }
        sources
    }

    fn add(&mut self, unit: &Unit, prefix: &str) {
        let journal = &unit.journal;
        for step in journal.tool_steps() {
            let is_of_source = journal.sources.iter().any(|(it, _)| *it == step.subject);
            if !is_of_source
                || !matches!(step.role, Role::Compile | Role::Link)
                || !matches!(step.pass, Pass::Device(_) | Pass::OpenMp)
            {
                continue;
            }
            let Ok(bytes) = std::fs::read(&step.output) else {
                continue;
            };
            let name = format!("{prefix}{}", step.subject);
            for symbol in bitcode_definitions(&bytes).unwrap_or_default() {
                let key = (step.pass.to_string(), symbol);
                self.defining.entry(key).or_insert(name.clone());
            }
            let found = container::unpack(&bytes).into_iter();
            for code in found.flat_map(|found| found.code_objects) {
                let names = self.whole.entry(hash(&code)).or_default();
                names.push(name.clone());
            }
        }
    }

    pub fn label(&mut self, code: &mut CodeObject) {
        let names = self.whole.get_mut(&hash(&code.bytes));
        let whole = names.and_then(|names| (!names.is_empty()).then(|| names.remove(0)));
        for kernel in &mut code.kernels {
            let key = (code.arch.clone(), kernel.symbol.clone());
            kernel.source = whole.as_ref().or(self.defining.get(&key)).cloned();
        }
    }
}
