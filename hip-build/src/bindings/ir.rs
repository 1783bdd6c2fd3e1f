//! The debug information in LLVM IR text, which is how the compiler tells us each kernel's signature.

use std::collections::HashMap;

pub struct Ir<'a> {
    /// By reference, such as `!12`. They are parsed when asked for, since most never are.
    nodes: HashMap<&'a str, &'a str>,
    /// For each function's node, its parameters' names by position, from 1.
    parameter_names: HashMap<(&'a str, u64), String>,
    /// Each symbol, with the reference to its node.
    pub kernels: Vec<(String, &'a str)>,
    pub variables: Vec<(String, &'a str)>,
}

/// A node such as `!DIBasicType(name: "int", size: 32)`. The default one stands for `null`.
#[derive(Clone, Default)]
pub struct Node<'a> {
    pub kind: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Node<'a> {
    fn parse(text: &'a str) -> Self {
        let Some((kind, rest)) = text.trim_start_matches("distinct ").split_once('(') else {
            return Self::default();
        };
        let body = rest.strip_suffix(')').unwrap_or(rest);
        let fields = split_list(body)
            .into_iter()
            .filter_map(|field| field.split_once(": "))
            .collect();
        Self {
            kind: kind.trim_start_matches("!DI"),
            fields,
        }
    }

    /// Empty if it is absent.
    pub fn field(&self, name: &str) -> &'a str {
        self.fields
            .iter()
            .find(|(key, _)| *key == name)
            .map_or("", |(_, value)| value)
    }

    pub fn tag(&self) -> &'a str {
        self.field("tag").trim_start_matches("DW_TAG_")
    }

    pub fn text(&self, name: &str) -> String {
        unquote(self.field(name))
    }

    pub fn number(&self, name: &str) -> u64 {
        self.field(name).parse().unwrap_or(0)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.field("flags")
            .split(" | ")
            .any(|own| own.strip_prefix("DIFlag") == Some(flag))
    }
}

impl<'a> Ir<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut ir = Self {
            nodes: HashMap::new(),
            parameter_names: HashMap::new(),
            kernels: Vec::new(),
            variables: Vec::new(),
        };
        for line in text.split('\n') {
            match line.as_bytes().first() {
                Some(b'!') => ir.add_node(line),
                Some(b'd') if line.contains(" amdgpu_kernel ") => {
                    ir.kernels.extend(described_symbol(line))
                }
                // The compiler marks so the variables that host code can reach.
                Some(b'@') if line.contains(" externally_initialized ") => {
                    ir.variables.extend(described_symbol(line))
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
        if text.starts_with("!DILocalV") && text.contains("arg: ") {
            let node = Node::parse(text);
            self.parameter_names
                .insert((node.field("scope"), node.number("arg")), node.text("name"));
        }
        self.nodes.insert(reference, text);
    }

    pub fn node(&self, reference: &'a str) -> Node<'a> {
        Node::parse(self.nodes.get(reference).unwrap_or(&reference))
    }

    /// The references in a node such as `!{null, !5}`.
    pub fn list(&self, reference: &'a str) -> Vec<&'a str> {
        let text = self.nodes.get(reference).unwrap_or(&reference);
        text.strip_prefix("!{")
            .and_then(|rest| rest.strip_suffix('}'))
            .map_or(Vec::new(), split_list)
    }

    pub fn parameter_name(&self, function: &'a str, index: usize) -> String {
        self.parameter_names
            .get(&(function, index as u64 + 1))
            .cloned()
            .unwrap_or_default()
    }
}

fn described_symbol(line: &str) -> Option<(String, &str)> {
    let rest = line.split_once('@')?.1;
    let end = if let Some(quoted) = rest.strip_prefix('"') {
        quoted.find('"')? + 2
    } else {
        rest.find([' ', '('])?
    };
    Some((
        unquote(&rest[..end]),
        line.rsplit_once("!dbg ")?.1.split([' ', ',']).next()?,
    ))
}

/// Splits at the commas that are outside quotes and brackets.
fn split_list(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth -= 1,
            b',' if depth == 0 => {
                items.push(text[std::mem::replace(&mut start, at + 1)..at].trim_start())
            }
            _ => {}
        }
    }
    items.extend(Some(text[start..].trim_start()).filter(|last| !last.is_empty()));
    items
}

/// In a string, `\C3` is a byte and `\\` a backslash.
fn unquote(text: &str) -> String {
    let (mut rest, mut bytes) = (text.trim_matches('"'), Vec::new());
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        let byte = after
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = if byte.is_some() {
            &after[2..]
        } else {
            after.strip_prefix('\\').unwrap_or(after)
        };
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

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
                 !7 = distinct !DISubprogram(name: \"{quoted}\", line: 3, flags: DIFlagA | DIFlagB)\n\
                 !8 = !DILocalVariable(name: \"{quoted}\", arg: 2, scope: !7)\n"
            );
            let ir = Ir::parse(&text);
            assert_eq!(ir.kernels, [(name.clone(), "!7")]);
            let node = ir.node("!7");
            assert_eq!(
                (node.text("name"), node.number("line"), node.has_flag("B")),
                (name.clone(), 3, true)
            );
            assert_eq!(ir.parameter_name("!7", 1), name);
        });
    }
}
