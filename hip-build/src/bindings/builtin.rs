//! The C++ types that have a fixed Rust type: scalars, 16-bit floats and HIP's vectors.
//!
//! A name alone never decides. A type must also be of the kind, size and sign that the name is
//! known for, and a struct must be outside any namespace.

use super::ir::{Flag, Ir, Kind, Node, Tag};
use super::types::{Contents, Form, ROOT, Type};

pub const POINTER_SIZE: u64 = 8;
/// The fields of a HIP vector, which has up to this many.
pub const VECTOR_FIELDS: [&str; 4] = ["x", "y", "z", "w"];
/// The starts of the targets on whose Linux `c_char` is `u8`.
const UNSIGNED_CHAR_TARGETS: [&str; 5] = ["aarch64", "arm", "powerpc", "riscv", "s390x"];
/// Each pair of 16-bit floats, with the name of its half.
const PAIRS: [(&str, &str); 2] = [("__half2", "__half"), ("__hip_bfloat162", "__hip_bfloat16")];

/// For a `DIBasicType`. `target` is the triple that the Rust code is for.
pub fn scalar(node: &Node<'_>, target: &str) -> Option<Type> {
    let (name, size) = (node.name(), node.bytes("size"));
    let Some(rust) = primitive(node) else {
        return short_float(&name).filter(|_| size == 2);
    };
    let is_unsigned = UNSIGNED_CHAR_TARGETS
        .iter()
        .any(|it| target.starts_with(it));
    if name == "char" && rust == if is_unsigned { "u8" } else { "i8" } {
        return Some(Type::scalar("::core::ffi::c_char", size, Contents::NONE));
    }
    // Its other bits hold nothing, and an older clang does not say how many there are.
    if name.contains("_BitInt") && (size > 8 || !name.ends_with(&format!("({})", size * 8))) {
        return None;
    }
    let contents = match &*rust {
        "bool" => Contents::BOOL,
        "f32" | "f64" => Contents::FLOAT,
        _ => Contents::NONE,
    };
    Some(Type::scalar(rust, size, contents))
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

/// `usize` or `isize` for a typedef that means one, and else `meaning` as it is.
pub fn as_size(typedef: &str, meaning: Type) -> Type {
    let Form::Fixed(rust) = &meaning.form else {
        return meaning;
    };
    let rust = match (typedef, rust.as_str()) {
        ("size_t" | "uintptr_t", "u64") => "usize",
        ("ssize_t" | "ptrdiff_t" | "intptr_t", "i64") => "isize",
        _ => return meaning,
    };
    Type::scalar(rust, POINTER_SIZE, Contents::NONE)
}

/// The type for the name of a 16-bit float.
pub fn short_float(name: &str) -> Option<Type> {
    let rust = match name {
        "__half" | "_Float16" | "__fp16" => "Half",
        "__hip_bfloat16" | "hip_bfloat16" | "__bf16" => "BFloat16",
        _ => return None,
    };
    Some(Type::scalar(format!("{ROOT}{rust}"), 2, Contents::HALF))
}

/// For one of HIP's structs around a 16-bit float.
pub fn short_float_struct<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Option<Type> {
    let of_type = short_float(&node.name())?;
    let fits = node.bytes("size") == of_type.size || node.has_flag(Flag::ForwardDeclaration);
    (fits && is_global_struct(ir, node)).then_some(of_type)
}

/// For one of HIP's pairs of 16-bit floats, the name of its half.
pub fn half_of_pair<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Option<&'static str> {
    let (_, half) = PAIRS.iter().find(|(pair, _)| node.name() == *pair)?;
    (node.bytes("size") == 4 && is_global_struct(ir, node)).then_some(half)
}

fn is_global_struct<'a>(ir: &Ir<'a>, node: &Node<'a>) -> bool {
    node.tag() == Tag::Struct && ir.node(node.field("scope")).kind == Kind::Other
}

/// An instance of HIP's vector template, such as `HIP_vector_type<float, 4>`.
pub struct Vector<'a> {
    /// The reference to the element's type.
    pub element: &'a str,
    pub length: usize,
}

impl<'a> Vector<'a> {
    pub fn of(ir: &Ir<'a>, node: &Node<'a>) -> Option<Self> {
        if !node.field("name").starts_with("\"HIP_vector_type<") || !is_global_struct(ir, node) {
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

/// `value` as a literal of the `DIBasicType`. LLVM may print it with the other signedness.
pub fn integer_literal(node: &Node<'_>, value: i128) -> String {
    let unused_bits = 128 - node.number("size").clamp(1, 128);
    let shifted = value << unused_bits;
    match primitive(node).unwrap_or_default().bytes().next() {
        Some(b'b') => (value != 0).to_string(),
        Some(b'u') => (shifted as u128 >> unused_bits).to_string(),
        _ => (shifted >> unused_bits).to_string(),
    }
}
