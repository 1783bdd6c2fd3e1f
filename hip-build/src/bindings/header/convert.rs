//! Turns the types in rustc's debug information into C++ types.

use super::c_type::CType;
use super::names::TypeNames;
use crate::bindings::ir::{Ir, Kind, Node, Tag};

/// Types nest no deeper than this by value, except in damaged input.
pub const DEEPEST: usize = 64;

/// A struct, a union or an enum that the header must declare.
#[derive(Clone)]
pub struct Named<'a> {
    pub name: String,
    pub node: Node<'a>,
}

pub struct Converter<'c, 'a> {
    pub ir: &'c Ir<'a>,
    names: &'c mut TypeNames,
    /// Each that a converted type mentions, once.
    pub named: Vec<Named<'a>>,
    depth: usize,
}

impl<'c, 'a> Converter<'c, 'a> {
    pub fn new(ir: &'c Ir<'a>, names: &'c mut TypeNames) -> Self {
        Self {
            ir,
            names,
            named: Vec::new(),
            depth: 0,
        }
    }

    /// `None` unless it is a scalar or a pointer.
    pub fn passed(&mut self, reference: &'a str) -> Option<CType> {
        let converted = self.convert(reference)?;
        matches!(converted, CType::Scalar(_) | CType::Pointer(..)).then_some(converted)
    }

    pub fn returned(&mut self, reference: &'a str) -> Option<CType> {
        match self.ir.node(reference).bytes("size") {
            0 => Some(CType::Void),
            _ => self.passed(reference),
        }
    }

    /// `None` if C++ has no such type.
    pub fn convert(&mut self, reference: &'a str) -> Option<CType> {
        if self.depth > DEEPEST {
            return None;
        }
        self.depth += 1;
        let converted = self.convert_node(self.ir.node(reference));
        self.depth -= 1;
        converted
    }

    fn convert_node(&mut self, node: Node<'a>) -> Option<CType> {
        if node.kind == Kind::BasicType {
            return CType::of_primitive(&node.name());
        }
        match node.tag() {
            Tag::Typedef => self.convert(node.base_type()),
            Tag::Pointer => self.pointer(&node),
            Tag::Array => {
                let count = self.ir.elements(&node).first()?.number("count");
                let item = self.convert(node.base_type()).filter(|_| count > 0)?;
                Some(CType::Array(Box::new(item), count))
            }
            Tag::Enum if self.ir.qualified_name(&node) == "core::ffi::c_void" => None,
            Tag::Enum => {
                let integer = self.convert(node.base_type())?;
                let is_plain = node.bytes("size") > 0 && !integer.is_wide_integer();
                is_plain.then(|| CType::Scalar(self.mention(node).1))
            }
            Tag::Struct | Tag::Union => Some(self.unwrapped(&node).unwrap_or_else(|| {
                let (index, name) = self.mention(node);
                CType::Record(index, name)
            })),
            _ => None,
        }
    }

    fn pointer(&mut self, node: &Node<'a>) -> Option<CType> {
        let (name, target) = (node.name(), self.ir.node(node.base_type()));
        if !target.field("types").is_empty() {
            let is_c = name.split("fn(").next()?.contains("extern \"C\"") && !name.contains("...");
            let types = self.ir.list(target.field("types"));
            let (result, parameters) = types.split_first().filter(|_| is_c)?;
            let parameters = parameters.iter().map(|it| self.passed(it));
            let parameters = parameters.collect::<Option<_>>()?;
            let function = CType::Function(Box::new(self.returned(result)?), parameters);
            return Some(CType::Pointer(Box::new(function), false));
        }
        let is_mutable = name.starts_with("&mut ") || name.starts_with("*mut ");
        // The name of an array's type is not in its node, and is in the pointer's.
        let path = name
            .trim_start_matches("*const ")
            .trim_start_matches(['&', '[']);
        let is_cell = path.starts_with("core::cell::") || path.starts_with("core::sync::atomic::");
        let to = self.convert(node.base_type()).unwrap_or(CType::Void);
        Some(CType::Pointer(Box::new(to), !is_mutable && !is_cell))
    }

    /// What one of `core`'s wrappers holds, such as `NonNull`, `AtomicU32` or an optional pointer.
    fn unwrapped(&mut self, node: &Node<'a>) -> Option<CType> {
        let (ir, size) = (self.ir, node.bytes("size"));
        let path = ir.qualified_name(node);
        let path = path.strip_prefix("core::")?;
        let is_option = path.starts_with("option::Option<");
        let mut members = ir.elements(node);
        if is_option {
            let variants = ir.elements(members.first()?);
            let some = variants.iter().find(|it| it.name() == "Some")?;
            members = ir.elements(&ir.node(some.base_type()));
        }
        members.retain(|member| member.bytes("size") > 0);
        let [member] = &members[..] else { return None };
        if member.tag() != Tag::Member || member.bytes("size") != size {
            return None;
        }
        match self.convert(member.base_type())? {
            CType::Pointer(to, _) if path.starts_with("ptr::") => Some(CType::Pointer(to, false)),
            pointer @ CType::Pointer(..) => Some(pointer),
            other => (!is_option).then_some(other),
        }
    }

    /// Returns its index and its name.
    fn mention(&mut self, node: Node<'a>) -> (usize, String) {
        let path = self.ir.qualified_name(&node);
        // Each crate that uses a type has its own node for it.
        let id = [&path, node.field("identifier")].concat();
        let is_tuple = path.starts_with('(');
        let path = if is_tuple {
            format!("tuple {path}")
        } else {
            path
        };
        let own = if is_tuple { path.clone() } else { node.name() };
        let name = self.names.of(&id, &own, &path);
        let known = self.named.iter().position(|it| it.name == name);
        let index = known.unwrap_or_else(|| {
            let name = name.clone();
            self.named.push(Named { name, node });
            self.named.len() - 1
        });
        (index, name)
    }
}

pub fn rust_name<'a>(ir: &Ir<'a>, node: &Node<'a>) -> String {
    if node.tag() != Tag::Array {
        return ir.qualified_name(node);
    }
    let count = ir.elements(node).first().map(|it| it.number("count"));
    let item = rust_name(ir, &ir.node(node.base_type()));
    format!("[{item}; {}]", count.unwrap_or_default())
}
