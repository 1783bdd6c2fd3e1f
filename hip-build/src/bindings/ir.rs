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

/// The address spaces of global and of constant memory, whose variables outlive a kernel.
const LASTING_ADDRESS_SPACES: [&str; 2] = ["addrspace(1)", "addrspace(4)"];

/// A line such as `@count = protected addrspace(1) externally_initialized global i32 0, align 4`.
struct GlobalVariable<'a> {
    /// As the IR spells it, perhaps in quotes.
    name: &'a str,
    /// The words before `global` or `constant`: linkage, visibility, address space and the like.
    keywords: Vec<&'a str>,
    is_constant: bool,
    /// The first word of its type.
    of_type: &'a str,
}

impl<'a> GlobalVariable<'a> {
    /// Reads no further than the type, since the initial value can hold any text.
    fn parse(line: &'a str) -> Option<Self> {
        let (name, rest) = split_symbol(line.strip_prefix('@')?)?;
        let mut words = rest.strip_prefix(" = ")?.split(' ');
        let mut keywords = Vec::new();
        let is_constant = loop {
            match words.next()? {
                "global" => break false,
                "constant" => break true,
                "alias" | "ifunc" => return None,
                keyword => keywords.push(keyword),
            }
        };
        Some(Self {
            name,
            keywords,
            is_constant,
            of_type: words.next()?,
        })
    }

    /// clang marks the variables that host code can reach, even those that device code cannot write.
    fn is_reachable_from_host(&self) -> bool {
        self.keywords.contains(&"externally_initialized")
    }

    fn is_writable_and_lasting(&self) -> bool {
        let is_lasting = LASTING_ADDRESS_SPACES
            .iter()
            .any(|space| self.keywords.contains(space));
        self.is_reachable_from_host() || (is_lasting && !self.is_constant)
    }

    /// Whether it is one of LLVM's lists, clang's ID for the source, or HIP's `threadIdx` and its
    /// like. None of these holds data.
    fn belongs_to_toolchain(&self) -> bool {
        self.name.starts_with("llvm.")
            || self.name.starts_with("__hip_cuid_")
            || self.name.contains("__hip_builtin_")
            || self.of_type.contains("__hip_builtin_")
    }
}

/// Whether the IR defines or uses a variable that outlives a kernel: one in global or constant
/// memory that device or host code can write. Pass IR from before the link, which drops the
/// variables that its own kernels do not use.
pub fn has_variables(ir: &str) -> bool {
    ir.lines()
        .filter_map(GlobalVariable::parse)
        .any(|variable| variable.is_writable_and_lasting() && !variable.belongs_to_toolchain())
}

/// Splits the text after an `@` into the symbol, with any quotes, and the rest.
fn split_symbol(text: &str) -> Option<(&str, &str)> {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 2,
        None => text.find([' ', '('])?,
    };
    Some(text.split_at(end))
}

fn described_symbol(line: &str) -> Option<(String, &str)> {
    let (symbol, _) = split_symbol(line.split_once('@')?.1)?;
    Some((
        unquote(symbol),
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

    /// The lines in these two tests are from clang 15, 19 and 22.
    #[test]
    fn writable_variables_in_global_and_constant_memory_count() {
        for line in [
            "@gv = protected addrspace(1) externally_initialized global i32 0, align 4",
            "@cv = protected addrspace(4) externally_initialized global i32 0, align 4",
            "@cv = protected addrspace(4) externally_initialized constant i32 0, align 4",
            "@_ZZ3usePiE2fs = internal addrspace(1) global i32 0, align 4",
            "@ev = external protected addrspace(1) global i32, align 4",
            "@_ZL3scv = external addrspace(4) global i32, align 4",
            "@\"\\C3\\A9\" = protected addrspace(1) externally_initialized global i32 0, align 4",
            "@s = internal addrspace(1) global [15 x i8] c\"__hip_builtin_\\00\", align 1",
        ] {
            assert!(
                has_variables(&format!("; ModuleID = 'a'\n{line}\n")),
                "{line}"
            );
        }
    }

    #[test]
    fn constants_shared_memory_and_the_toolchains_variables_do_not_count() {
        for line in [
            "@_ZZ3usePiE2sh = internal addrspace(3) global i32 undef, align 4",
            "@dyn = external hidden addrspace(3) global [0 x i32], align 4",
            "@_ZL3tab = internal addrspace(4) constant [2 x i32] [i32 1, i32 2], align 4",
            "@ecv = external protected addrspace(1) constant i32, align 4",
            "@.str = private unnamed_addr addrspace(4) constant [21 x i8] \
             c\"addrspace(1) global \\00\", align 1",
            "@__hip_cuid_34808c2661e4d49d = addrspace(1) global i8 0",
            "@llvm.compiler.used = appending addrspace(1) global [1 x ptr] \
             [ptr addrspacecast (ptr addrspace(1) @gv to ptr)], section \"llvm.metadata\"",
            "@threadIdx = extern_weak protected addrspace(1) global \
             %struct.__hip_builtin_threadIdx_t, align 1",
        ] {
            assert!(!has_variables(line), "{line}");
        }
    }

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
