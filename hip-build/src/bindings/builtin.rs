//! The C++ types that have a fixed Rust type: scalars, well-known names and HIP's vectors.

use super::ir::{Flag, Ir, Kind, Node};
use super::types::{ROOT, Type};

pub const POINTER_SIZE: u64 = 8;
/// The fields of a HIP vector, which has up to this many.
pub const VECTOR_FIELDS: [&str; 4] = ["x", "y", "z", "w"];
/// A vector's alignment is declared no more than this many nodes below it.
const MAX_ALIGNMENT_DEPTH: usize = 8;

/// The type for a C++ name that is bound whatever it is defined as.
pub fn by_name(name: &str) -> Option<Type> {
    Some(match name {
        "__half" | "_Float16" | "__fp16" => Type::scalar(format!("{ROOT}Half"), 2),
        "__hip_bfloat16" | "hip_bfloat16" | "__bf16" => Type::scalar(format!("{ROOT}BFloat16"), 2),
        "size_t" | "uintptr_t" => Type::scalar("usize", POINTER_SIZE),
        "ssize_t" | "ptrdiff_t" | "intptr_t" => Type::scalar("isize", POINTER_SIZE),
        "char" => Type::scalar("::std::ffi::c_char", 1),
        _ => return None,
    })
}

/// The Rust primitive for a `DIBasicType`.
pub fn primitive(node: &Node<'_>) -> Option<String> {
    let bits = node.number("size");
    let is_integer_width = [8, 16, 32, 64, 128].contains(&bits);
    match node.field("encoding").trim_start_matches("DW_ATE_") {
        "boolean" if bits == 8 => Some("bool".into()),
        "float" if bits == 32 => Some("f32".into()),
        // By name, since `long double` can have 64 bits in device code and more on the host.
        "float" if bits == 64 && node.name() == "double" => Some("f64".into()),
        "signed" | "signed_char" if is_integer_width => Some(format!("i{bits}")),
        "unsigned" | "unsigned_char" | "UTF" if is_integer_width => Some(format!("u{bits}")),
        _ => None,
    }
}

/// An instance of HIP's vector template, such as `HIP_vector_type<float, 4>`.
pub struct Vector<'a> {
    /// The reference to the element's type.
    pub element: &'a str,
    pub length: usize,
}

impl<'a> Vector<'a> {
    pub fn of(ir: &Ir<'a>, node: &Node<'a>) -> Option<Self> {
        if !node.name().starts_with("HIP_vector_type<") {
            return None;
        }
        let [element, length] = ir.list(node.field("templateParams"))[..] else {
            return None;
        };
        let length = ir.node(length).template_value().parse().ok()?;
        if length > VECTOR_FIELDS.len() {
            return None;
        }
        let element = ir.node(element).field("type");
        Some(Self { element, length })
    }

    /// The name by which users know it, such as `float4` or `ulonglong2`.
    pub fn name(&self, ir: &Ir<'a>) -> String {
        let element = ir.node(self.element).name();
        let element = element
            .replace("unsigned ", "u")
            .replace("signed ", "")
            .replace(' ', "");
        format!("{element}{}", self.length)
    }
}

/// The alignment that a HIP vector asks for, or 0. By HIP's version, it comes from an attribute or
/// from a member of a compiler vector type, and either is in a base class.
pub fn vector_alignment(ir: &Ir<'_>, node: &Node<'_>) -> u64 {
    largest_alignment(ir, node, 0)
}

fn largest_alignment(ir: &Ir<'_>, node: &Node<'_>, depth: usize) -> u64 {
    let mut largest = if node.has_flag(Flag::Vector) {
        node.bytes("size")
    } else {
        node.bytes("align")
    };
    if depth < MAX_ALIGNMENT_DEPTH {
        let mut children = ir.elements(node);
        children.push(ir.node(node.base_type()));
        for child in children {
            if let Kind::BasicType | Kind::DerivedType | Kind::CompositeType = child.kind {
                largest = largest.max(largest_alignment(ir, &child, depth + 1));
            }
        }
    }
    largest
}
