//! Cuts a source's IR down to what bindings are made from. The summary is again IR, with comment
//! lines for what IR lacks.
//!
//! All of a large library's IR would take many seconds to read, after every edit.

use std::collections::{BTreeSet, HashMap};

use super::code::{self, Definitions};
use super::debug_info::{Declared, Ir};
use super::layouts;
use super::node::Kind;
use crate::base::mangling;

/// The fields that lead from a kernel or a variable to its types, names and places.
const FOLLOWED: [&str; 9] = [
    "var",
    "type",
    "types",
    "baseType",
    "elements",
    "templateParams",
    "value",
    "scope",
    "file",
];
/// A variable's line is kept whole up to this length, which is enough for one number.
const LONGEST_LINE: usize = 300;

/// `layout_dump` is what clang printed for `-fdump-record-layouts-simple`.
pub fn summarise(text: &str, layout_dump: &str) -> String {
    let ir = Ir::parse(text);
    let mut summary = String::new();
    let mut definitions = None;
    let mut groups = BTreeSet::new();
    for kernel in &ir.kernels {
        let (name, group) = (name_of(kernel), kernel.attribute_group());
        summary += &format!(
            "define amdgpu_kernel void {name}() {group}{}\n",
            dbg(kernel)
        );
        groups.extend(ir.attributes.get(group));
        if may_have_copies(kernel) {
            let definitions = definitions.get_or_insert_with(|| Definitions::of(text));
            summary += &definitions.code_of(name).row(&name[1..]);
        }
    }
    for variable in &ir.variables {
        if variable.node.is_empty() && !variable.is_undescribed() {
            continue;
        }
        summary += &if variable.line.len() <= LONGEST_LINE {
            format!("{}\n", variable.line)
        } else {
            let (name, dbg) = (name_of(variable), dbg(variable));
            format!("{name} = externally_initialized global void,{dbg}\n")
        };
    }
    for line in groups.into_iter().copied() {
        summary += line;
        summary += "\n";
    }
    let mut record_sizes = BTreeSet::new();
    add_nodes(&ir, &mut summary, &mut record_sizes);
    summary + &layouts::rows(layout_dump, &record_sizes)
}

/// As the IR spells it, with its `@`.
fn name_of<'a>(declared: &Declared<'a>) -> &'a str {
    code::name_in(&declared.line[declared.line.find('@').unwrap_or_default()..])
}

fn dbg(declared: &Declared<'_>) -> String {
    match declared.node {
        "" => String::new(),
        node => format!(" !dbg {node}"),
    }
}

/// Whether another source could have a kernel that is bound as the same one. It could not if it
/// would be a duplicate symbol, or a kernel of its own.
fn may_have_copies(kernel: &Declared<'_>) -> bool {
    let symbol = &kernel.symbol;
    let is_private = mangling::is_static_at_global_scope(symbol)
        || symbol.contains(mangling::ANONYMOUS_NAMESPACE);
    !is_private && (mangling::is_mangled(symbol) || kernel.line.contains(" comdat"))
}

fn add_nodes<'a>(ir: &Ir<'a>, summary: &mut String, record_sizes: &mut BTreeSet<&'a str>) {
    let declared = ir.kernels.iter().chain(&ir.variables);
    let mut pending: Vec<&str> = declared.map(|it| it.node).collect();
    for kernel in &ir.kernels {
        pending.extend(ir.parameters.get(kernel.node).into_iter().flatten());
    }
    let mut unseen: HashMap<&str, &str> = ir.nodes.clone();
    while let Some(reference) = pending.pop() {
        let Some(mut text) = unseen.remove(reference) else {
            continue;
        };
        // Of a method, or of a function that declares something, only the kind matters.
        let start = text.trim_start_matches("distinct ");
        if start.starts_with("!DISubprogram") && !ir.parameters.contains_key(reference) {
            text = "!DISubprogram()";
        } else if start.starts_with("!DICompileUnit") {
            continue;
        } else if start.starts_with("!{") {
            pending.extend(ir.list(reference));
        } else {
            let node = ir.node(reference);
            pending.extend(FOLLOWED.map(|field| node.field(field)));
            if node.kind == Kind::CompositeType {
                let size = node.field("size");
                record_sizes.insert(if size.is_empty() { "0" } else { size });
            }
        }
        *summary += &format!("{reference} = {text}\n");
    }
}
