//! Writes debug information for unit tests, in the form that clang gives it. Each function returns
//! a node written in place, which can stand wherever a reference can. Sizes are in bytes.

pub const INT: &str = r#"!DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)"#;
pub const FLOAT: &str = r#"!DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)"#;
pub const BOOL: &str = r#"!DIBasicType(name: "bool", size: 8, encoding: DW_ATE_boolean)"#;

/// Adds fields to a node.
pub fn with(node: &str, fields: &str) -> String {
    format!("{}, {fields})", node.strip_suffix(')').unwrap())
}

pub fn list(nodes: &[String]) -> String {
    format!("!{{{}}}", nodes.join(", "))
}

pub fn basic(name: &str, size: u64, encoding: &str) -> String {
    let bits = size * 8;
    format!("!DIBasicType(name: {name:?}, size: {bits}, encoding: DW_ATE_{encoding})")
}

pub fn derived(tag: &str, base: &str) -> String {
    format!("!DIDerivedType(tag: DW_TAG_{tag}, baseType: {base})")
}

pub fn pointer(pointee: &str) -> String {
    derived("pointer_type", pointee)
}

pub fn typedef(name: &str, base: &str) -> String {
    with(&derived("typedef", base), &format!("name: {name:?}"))
}

pub fn composite(tag: &str, name: &str, size: u64, elements: &[String]) -> String {
    let (bits, elements) = (size * 8, list(elements));
    let node = format!("!DICompositeType(tag: DW_TAG_{tag}, size: {bits}, elements: {elements})");
    if name.is_empty() {
        return node;
    }
    with(&node, &format!("name: {name:?}"))
}

pub fn structure(name: &str, size: u64, members: &[String]) -> String {
    composite("structure_type", name, size, members)
}

pub fn type_argument(of_type: &str) -> String {
    format!("!DITemplateTypeParameter(type: {of_type})")
}

pub fn value_argument(of_type: &str, value: &str) -> String {
    format!("!DITemplateValueParameter(type: {of_type}, value: {value})")
}

/// A HIP vector whose base class is aligned to its size.
pub fn vector(element: &str, length: u64, size: u64) -> String {
    let base = structure("HIP_vector_base<…>", size, &[]);
    let base = with(&base, &format!("align: {}", size * 8));
    let node = structure("HIP_vector_type<…>", size, &[derived("inheritance", &base)]);
    let length = value_argument(INT, &format!("i32 {length}"));
    let arguments = list(&[type_argument(element), length]);
    with(&node, &format!("templateParams: {arguments}"))
}
