//! A module's kernels and device variables, and the debug information that describes them.

use std::collections::HashMap;

use super::code::{self, Code};
use super::globals::GlobalVariable;
use super::layouts::{self, Record};
use super::node::{Kind, Node};
use super::syntax::{split_list, split_symbol, unquote};

/// The most threads that any block has.
const LARGEST_BLOCK: u32 = 1024;
/// No name has more scopes around it than this, except in damaged input.
const MOST_SCOPES: usize = 64;

/// Nodes refer to each other by text: a name such as `!12`, or a whole node written in place.
#[derive(Default)]
pub struct Ir<'a> {
    /// The text of each named node. It is parsed when asked for, since most nodes never are.
    pub(super) nodes: HashMap<&'a str, &'a str>,
    /// For each function's node, the references to those of its parameters.
    pub(super) parameters: HashMap<&'a str, Vec<&'a str>>,
    /// Each group's whole line, by its name, such as `#0`.
    pub(super) attributes: HashMap<&'a str, &'a str>,
    /// By size, in bits.
    pub(super) records: HashMap<u64, Vec<Record<'a>>>,
    code: HashMap<String, Code>,
    pub kernels: Vec<Declared<'a>>,
    /// The other functions that it shares, if they were asked for.
    pub functions: Vec<Declared<'a>>,
    /// Those that host code can reach.
    pub variables: Vec<Declared<'a>>,
}

/// A kernel or a variable.
pub struct Declared<'a> {
    pub symbol: String,
    /// The reference to its `DISubprogram` or `DIGlobalVariableExpression`. It is empty if the
    /// compiler gave it none.
    pub node: &'a str,
    pub(super) line: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    pub max_threads: u32,
    pub min_waves_per_eu: Option<u32>,
}

impl<'a> Declared<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (symbol, _) = split_symbol(line.split_once('@')?.1)?;
        let after_dbg = line.rsplit_once(" !dbg ").unwrap_or_default().1;
        Some(Self {
            symbol: unquote(symbol),
            node: after_dbg.split([' ', ',']).next()?,
            line,
        })
    }

    /// The name of a kernel's group of attributes.
    pub(super) fn attribute_group(&self) -> &'a str {
        let mut words = self.line.rsplit(' ');
        words.find(|word| word.starts_with('#')).unwrap_or_default()
    }

    /// Whether it is defined here with no debug information, as under `nodebug`.
    pub fn is_undescribed(&self) -> bool {
        self.node.is_empty() && !self.line.contains(" = external ")
    }

    /// Whether a function widens its result, as C's convention has it for a small integer.
    pub fn extends_result(&self) -> bool {
        let (before_name, _) = self.line.split_once('@').unwrap_or_default();
        before_name.contains(" signext ") || before_name.contains(" zeroext ")
    }

    pub fn is_variadic(&self) -> bool {
        self.line.contains("...)")
    }

    /// The initial value of a variable that is one integer.
    pub fn integer(&self) -> Option<i128> {
        let (definition, _) = self.line.split_once(',')?;
        definition.rsplit(' ').next()?.parse().ok()
    }
}

/// Whether a line starts a function that other modules can call.
pub fn defines_shared_function(line: &str) -> bool {
    const NOT_SHARED: [&str; 4] = ["internal ", "private ", "linkonce", "available_externally "];
    let rest = line.strip_prefix("define ");
    rest.is_some_and(|rest| !NOT_SHARED.iter().any(|it| rest.starts_with(it)))
}

impl<'a> Ir<'a> {
    /// Takes the compiler's IR, or a summary of it.
    pub fn parse(text: &'a str) -> Self {
        Self::read(text, false)
    }

    pub fn parse_with_functions(text: &'a str) -> Self {
        Self::read(text, true)
    }

    fn read(text: &'a str, with_functions: bool) -> Self {
        let mut ir = Self::default();
        for line in text.split('\n') {
            match line.as_bytes().first() {
                Some(b'!') => ir.add_node(line),
                Some(b'd') if line.starts_with("define") && line.contains(" amdgpu_kernel ") => {
                    if let Some(kernel) = Declared::parse(line) {
                        ir.parameters.insert(kernel.node, Vec::new());
                        ir.kernels.push(kernel);
                    }
                }
                Some(b'd') if with_functions && defines_shared_function(line) => {
                    if let Some(function) = Declared::parse(line) {
                        ir.parameters.insert(function.node, Vec::new());
                        ir.functions.push(function);
                    }
                }
                Some(b'@') => {
                    let variable = GlobalVariable::parse(line);
                    if variable.is_some_and(|variable| variable.is_reachable_from_host()) {
                        ir.variables.extend(Declared::parse(line));
                    }
                }
                Some(b'a') => {
                    if let Some(name) = line.split(' ').nth(1) {
                        ir.attributes.insert(name, line);
                    }
                }
                Some(b';') => {
                    let row = line.strip_prefix(layouts::ROW);
                    if let Some(record) = row.and_then(Record::read_row) {
                        ir.records.entry(record.size).or_default().push(record);
                    } else if let Some(row) = line.strip_prefix(code::ROW) {
                        ir.code.extend(Code::read_row(row));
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
        // Most nodes are of these two kinds, and few of them are of use.
        if text.starts_with("!DILocation") {
            return;
        }
        if text.starts_with("!DILocalVariable") {
            let rest = text.rsplit_once("scope: ").unwrap_or_default().1;
            let scope = rest.split([',', ')']).next().unwrap_or_default();
            match self.parameters.get_mut(scope) {
                Some(parameters) if text.contains("arg: ") => parameters.push(reference),
                _ => return,
            }
        }
        self.nodes.insert(reference, text);
    }

    pub(super) fn text_of(&self, reference: &'a str) -> &'a str {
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
    pub fn parameter_name(&self, kernel: &'a str, index: usize) -> String {
        let references = self.parameters.get(kernel).into_iter().flatten();
        let mut nodes = references.map(|reference| self.node(reference));
        let parameter = nodes.find(|node| node.number("arg") == index as u64 + 1);
        parameter.unwrap_or_default().name()
    }

    /// As C++ code writes it, without anonymous and inline namespaces.
    pub fn qualified_name(&self, node: &Node<'a>) -> String {
        self.in_scopes_of(node, &node.name(), false)
    }

    /// `name` after the scopes that `node` is in.
    pub(super) fn in_scopes_of(&self, node: &Node<'a>, name: &str, with_inline: bool) -> String {
        let mut name = name.to_owned();
        let mut scope = self.node(node.field("scope"));
        for _ in 0..MOST_SCOPES {
            if !matches!(scope.kind, Kind::Namespace | Kind::CompositeType) {
                break;
            }
            let is_shown = with_inline || scope.field("exportSymbols").is_empty();
            if is_shown && !scope.field("name").is_empty() {
                name = format!("{}::{name}", scope.name());
            }
            scope = self.node(scope.field("scope"));
        }
        name
    }

    pub fn launch_bounds(&self, kernel: &Declared<'a>) -> LaunchBounds {
        let line = self.attributes.get(kernel.attribute_group()).unwrap_or(&"");
        let number = |name: &str, index: usize| {
            let (_, rest) = line.split_once(&format!("\"{name}\"=\""))?;
            rest.split('"').next()?.split(',').nth(index)?.parse().ok()
        };
        LaunchBounds {
            max_threads: number("amdgpu-flat-work-group-size", 1).unwrap_or(LARGEST_BLOCK),
            min_waves_per_eu: number("amdgpu-waves-per-eu", 0),
        }
    }

    /// A summary has it for each kernel of which several sources could have a copy.
    pub fn code(&self, symbol: &str) -> Option<Code> {
        self.code.get(symbol).copied()
    }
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
            let kernel = &ir.kernels[0];
            assert_eq!((&kernel.symbol, kernel.node), (&name, "!7"));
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
