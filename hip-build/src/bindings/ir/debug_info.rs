//! A module's kernels and device variables, and the debug information that describes them.

use std::collections::HashMap;

use super::globals::GlobalVariable;
use super::node::Node;
use super::syntax::{split_list, split_symbol, unquote};

/// Nodes refer to each other by text: a name such as `!12`, or a whole node written in place.
#[derive(Default)]
pub struct Ir<'a> {
    /// The text of each named node. It is parsed when asked for, since most nodes never are.
    nodes: HashMap<&'a str, &'a str>,
    /// By the reference to the function's node, and the parameter's position from 1.
    parameter_names: HashMap<(&'a str, u64), String>,
    /// Each symbol, with the reference to its `DISubprogram`.
    pub kernels: Vec<(String, &'a str)>,
    /// Each symbol that host code can reach, with the reference to its
    /// `DIGlobalVariableExpression`.
    pub variables: Vec<(String, &'a str)>,
}

impl<'a> Ir<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut ir = Self::default();
        for line in text.split('\n') {
            match line.as_bytes().first() {
                Some(b'!') => ir.add_node(line),
                Some(b'd') if line.contains(" amdgpu_kernel ") => {
                    ir.kernels.extend(described_symbol(line));
                }
                Some(b'@') => {
                    let variable = GlobalVariable::parse(line);
                    if variable.is_some_and(|variable| variable.is_reachable_from_host()) {
                        ir.variables.extend(described_symbol(line));
                    }
                }
                _ => {}
            }
        }
        ir
    }

    fn add_node(&mut self, line: &'a str) {
        let Some((reference, text)) = line.split_once(' ') else {
            return;
        };
        let text = text.strip_prefix("= ").unwrap_or(text);
        if text.starts_with("!DILocalVariable") && text.contains("arg: ") {
            let node = Node::parse(text);
            let key = (node.field("scope"), node.number("arg"));
            self.parameter_names.insert(key, node.name());
        }
        self.nodes.insert(reference, text);
    }

    fn text_of(&self, reference: &'a str) -> &'a str {
        self.nodes.get(reference).unwrap_or(&reference)
    }

    pub fn node(&self, reference: &'a str) -> Node<'a> {
        Node::parse(self.text_of(reference))
    }

    /// The references in a node such as `!{null, !5}`.
    pub fn list(&self, reference: &'a str) -> Vec<&'a str> {
        let items = self.text_of(reference).strip_prefix("!{");
        match items.and_then(|rest| rest.strip_suffix('}')) {
            Some(items) => split_list(items),
            None => Vec::new(),
        }
    }

    /// A struct's members, an enum's values or an array's dimensions.
    pub fn elements(&self, node: &Node<'a>) -> Vec<Node<'a>> {
        let references = self.list(node.field("elements")).into_iter();
        references.map(|reference| self.node(reference)).collect()
    }

    /// `index` counts from 0. The name is empty if the parameter has none.
    pub fn parameter_name(&self, function: &'a str, index: usize) -> String {
        let name = self.parameter_names.get(&(function, index as u64 + 1));
        name.cloned().unwrap_or_default()
    }
}

/// The symbol that a line defines, and the reference to its debug information.
fn described_symbol(line: &str) -> Option<(String, &str)> {
    let (_, after_at) = line.split_once('@')?;
    let (symbol, _) = split_symbol(after_at)?;
    let (_, after_dbg) = line.rsplit_once("!dbg ")?;
    let reference = after_dbg.split([' ', ',']).next()?;
    Some((unquote(symbol), reference))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};
    use crate::bindings::ir::node::Flag;

    #[test]
    fn any_name_comes_back_as_llvm_escapes_it() {
        for_seeds(|rng| {
            let name = text(rng, "a<>, :()\"\\{}é@");
            let escape = |byte: u8| match byte {
                b'\\' => "\\\\".to_owned(),
                b'"' | 128.. => format!("\\{byte:02X}"),
                _ => char::from(byte).to_string(),
            };
            let quoted: String = name.bytes().map(escape).collect();
            let text = format!(
                "define amdgpu_kernel void @\"{quoted}\"(i32 %0) #0 !dbg !7 {{\n\
                 !7 = distinct !DISubprogram(name: \"{quoted}\", line: 3, \
                 flags: DIFlagPublic | DIFlagVector)\n\
                 !8 = !DILocalVariable(name: \"{quoted}\", arg: 2, scope: !7)\n"
            );
            let ir = Ir::parse(&text);
            assert_eq!(ir.kernels, [(name.clone(), "!7")]);
            let node = ir.node("!7");
            assert_eq!(
                (
                    node.text("name"),
                    node.number("line"),
                    node.has_flag(Flag::Vector)
                ),
                (name.clone(), 3, true)
            );
            assert_eq!(ir.parameter_name("!7", 1), name);
        });
    }
}
