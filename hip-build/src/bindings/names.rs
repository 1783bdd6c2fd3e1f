//! Rust names for C++ things. docs/bindings.md gives the rules, which users' code depends on.

use super::ir::{Ir, Node};

/// Usable with `r#` in front.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
    typeof unsafe unsized use virtual where while yield";
const NEVER_USABLE: &str = "_ crate self Self super";
/// What the generated code itself defines or relies on.
const TAKEN: &str = "Launch LaunchError Dim3 Extent Variable Half BFloat16 hip_support HIP_SYMBOL BUNDLE ARCHS \
    CODE_OBJECTS Some None Ok Err";
const PRIMITIVES: &str = "bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64";
/// Real names nest a few levels. The bound stops a cycle in damaged input.
pub const DEEPEST: usize = 64;

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

/// For a field, a constant or a parameter.
pub fn member(name: &str) -> String {
    let name: String = name
        .chars()
        .map(|c| if c.is_alphanumeric() { c } else { '_' })
        .collect();
    match () {
        () if is_in(KEYWORDS, &name) => format!("r#{name}"),
        () if is_in(NEVER_USABLE, &name) => format!("{name}_"),
        () => name,
    }
}

/// For a function, or for a parameter, which must not hide an item.
pub fn value(name: &str) -> String {
    if is_in(TAKEN, name) {
        format!("{name}_")
    } else {
        member(name)
    }
}

pub fn type_or_module(name: &str) -> String {
    if is_in(PRIMITIVES, name) {
        format!("{name}_")
    } else {
        value(name)
    }
}

/// The namespaces around a declaration, and its name with those of the classes around it and its template arguments.
pub fn of_declaration(ir: &Ir<'_>, node: &Node<'_>, depth: usize) -> (Vec<String>, String) {
    let own = node.text("name");
    let mut name = own.split('<').next().unwrap_or_default().to_owned();
    let arguments = ir.list(node.field("templateParams"));
    arguments
        .iter()
        .for_each(|argument| name += &template_argument(ir, argument, depth + 1));
    let scope = Some(ir.node(node.field("scope")))
        .filter(|_| depth < DEEPEST)
        .unwrap_or_default();
    if !["Namespace", "CompositeType"].contains(&scope.kind) {
        return (Vec::new(), name);
    }
    let (mut modules, outer) = of_declaration(ir, &scope, depth + 1);
    if scope.kind == "CompositeType" {
        return (modules, format!("{outer}_{name}"));
    }
    // An anonymous or inline namespace is not written in C++ either.
    modules.extend(
        (!outer.is_empty() && scope.field("exportSymbols").is_empty())
            .then(|| type_or_module(&outer)),
    );
    (modules, name)
}

fn template_argument(ir: &Ir<'_>, reference: &str, depth: usize) -> String {
    let node = ir.node(reference);
    let value = node.field("value").rsplit(' ').next().unwrap_or_default();
    match node.tag() {
        _ if depth > DEEPEST => String::new(),
        _ if node.kind == "TemplateTypeParameter" => {
            format!("_{}", of_type(ir, node.field("type"), depth))
        }
        "GNU_template_parameter_pack" => ir
            .list(value)
            .iter()
            .map(|item| template_argument(ir, item, depth + 1))
            .collect(),
        // LLVM versions differ in how wide they write a bool.
        _ if of_type(ir, node.field("type"), depth) == "bool" => {
            format!("_{}", !["0", "false"].contains(&value))
        }
        _ => format!(
            "_{}",
            value.replace('-', "neg").trim_matches(['!', '"', '@'])
        ),
    }
}

/// A type as a part of a name, such as `ptr_f32`.
pub fn of_type(ir: &Ir<'_>, reference: &str, depth: usize) -> String {
    let node = Some(ir.node(reference))
        .filter(|_| depth < DEEPEST)
        .unwrap_or_default();
    let inner = || of_type(ir, node.field("baseType"), depth + 1);
    match (node.kind, node.tag()) {
        ("BasicType", _) => super::types::scalar(&node).map_or(node.text("name"), str::to_owned),
        (_, "pointer_type" | "reference_type") => format!("ptr_{}", inner()),
        (_, "const_type") if depth > 0 => format!("const_{}", inner()),
        (_, "typedef")
            if ir.node(node.field("baseType")).field("name").is_empty() && inner().is_empty() =>
        {
            node.text("name")
        }
        ("DerivedType", _) | (_, "array_type") => inner(),
        ("CompositeType", _) => super::types::vector_name(ir, &node)
            .unwrap_or_else(|| of_declaration(ir, &node, depth).1),
        _ => "void".into(),
    }
}
