//! Rust names for C++ declarations. Users' code depends on these rules, which docs/bindings.md
//! gives.

use std::collections::HashSet;

use super::builtin::{self, Vector};
use super::ir::{Ir, Kind, Node, Tag};

/// Usable with `r#` in front.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub \
    ref return static struct trait true try type typeof unsafe unsized use virtual where while \
    yield";
/// Not usable even with `r#`.
const RESERVED: &str = "_ crate self Self super";
/// What the generated code itself defines or relies on.
const TAKEN: &str = "Launch LaunchError Dim3 Extent Variable Half BFloat16 hip_support HIP_SYMBOL \
    BUNDLE ARCHS CODE_OBJECTS Some None Ok Err";
const PRIMITIVES: &str = "bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64";

/// Real types nest a few levels. The limit stops a cycle in damaged input.
pub const MAX_DEPTH: usize = 64;

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

pub fn is_primitive(rust: &str) -> bool {
    is_in(PRIMITIVES, rust)
}

/// For a field, or an enum's constant.
pub fn member(name: &str) -> String {
    // clang takes a number such as `²` in a name, and Rust does not.
    let name = name.replace(|c: char| !c.is_alphabetic() && !c.is_ascii_digit(), "_");
    if is_in(KEYWORDS, &name) {
        format!("r#{name}")
    } else if is_in(RESERVED, &name) {
        format!("{name}_")
    } else {
        name
    }
}

/// Adds `_` to the name until it is not taken.
pub fn unused(mut name: String, is_taken: impl Fn(&str) -> bool) -> String {
    while is_taken(&name) {
        name = format!("{}_", name.trim_start_matches("r#"));
    }
    name
}

/// [`member`] for each of a type's members, made distinct. One that needs no change keeps its name,
/// and else the earlier one does.
pub fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let keeps = |name: &String| member(name) == *name && taken.insert(name.clone());
    let is_kept: Vec<bool> = names.iter().map(keeps).collect();
    for (name, _) in names
        .iter_mut()
        .zip(is_kept)
        .filter(|(_, is_kept)| !is_kept)
    {
        *name = unused(member(name), |name| taken.contains(name));
        taken.insert(name.clone());
    }
    names
}

/// For a function or a parameter. Neither may hide an item that the generated code uses.
pub fn value(name: &str) -> String {
    if is_in(TAKEN, name) {
        format!("{name}_")
    } else {
        member(name)
    }
}

/// For the module of a source with this stem.
pub fn module(stem: &str) -> String {
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else {
        type_or_module(&name)
    }
}

pub fn type_or_module(name: &str) -> String {
    if is_in(PRIMITIVES, name) {
        format!("{name}_")
    } else {
        value(name)
    }
}

/// The modules and the Rust name for a struct or an enum. `declaration` is `node`, or the typedef
/// that names it.
pub fn of_definition(
    ir: &Ir<'_>,
    node: &Node<'_>,
    declaration: &Node<'_>,
) -> (Vec<String>, String) {
    let (modules, mut name) = of_declaration(ir, declaration);
    if let Some(vector) = Vector::of(ir, node) {
        name = vector.name(ir);
    }
    if name.is_empty() {
        name = "Unnamed".into();
    }
    (modules, type_or_module(&name))
}

/// The modules for the namespaces around a declaration, and its name. The name includes the
/// classes around it and its template arguments, and is not yet a valid identifier.
pub fn of_declaration(ir: &Ir<'_>, node: &Node<'_>) -> (Vec<String>, String) {
    declaration_name(ir, node, 0)
}

/// A parameter's type as a part of a name, such as `ptr_f32`. A `const` on the parameter itself is
/// left out, since it does not tell overloads apart.
pub fn of_parameter_type(ir: &Ir<'_>, reference: &str) -> String {
    type_name(ir, reference, 0)
}

fn declaration_name(ir: &Ir<'_>, node: &Node<'_>, depth: usize) -> (Vec<String>, String) {
    let mut name = node.name();
    if let Some(arguments_start) = name.find('<') {
        name.truncate(arguments_start);
    }
    name += &template_arguments(ir, node.field("templateParams"), depth + 1);
    if depth >= MAX_DEPTH {
        return (Vec::new(), name);
    }
    let scope = ir.node(node.field("scope"));
    match scope.kind {
        Kind::CompositeType => {
            let (modules, class) = declaration_name(ir, &scope, depth + 1);
            (modules, format!("{class}_{name}"))
        }
        Kind::Namespace => {
            let (mut modules, namespace) = declaration_name(ir, &scope, depth + 1);
            // C++ code does not name an anonymous or inline namespace either.
            let is_inline = !scope.field("exportSymbols").is_empty();
            if !namespace.is_empty() && !is_inline {
                modules.push(type_or_module(&namespace));
            }
            (modules, name)
        }
        _ => (Vec::new(), name),
    }
}

/// Each argument in the list, with `_` before it.
fn template_arguments(ir: &Ir<'_>, list: &str, depth: usize) -> String {
    let mut text = String::new();
    if depth > MAX_DEPTH {
        return text;
    }
    for reference in ir.list(list) {
        let argument = ir.node(reference);
        if argument.tag() == Tag::ParameterPack {
            text += &template_arguments(ir, argument.field("value"), depth + 1);
        } else {
            text += "_";
            text += &template_argument(ir, &argument, depth);
        }
    }
    text
}

fn template_argument(ir: &Ir<'_>, argument: &Node<'_>, depth: usize) -> String {
    let of_type = type_name(ir, argument.field("type"), depth);
    let value = argument.template_value();
    if argument.kind == Kind::TemplateTypeParameter {
        of_type
    } else if of_type == "bool" {
        // By version, LLVM writes a bool as `i8 0` or as `i1 false`.
        (value != "0" && value != "false").to_string()
    } else {
        let value = value.replace('-', "neg");
        value.trim_matches(['!', '"', '@']).to_owned()
    }
}

fn type_name(ir: &Ir<'_>, reference: &str, depth: usize) -> String {
    if depth >= MAX_DEPTH {
        return "void".into();
    }
    let node = ir.node(reference);
    let inner = || type_name(ir, node.base_type(), depth + 1);
    match (node.kind, node.tag()) {
        (Kind::BasicType, _) => builtin::primitive(&node).unwrap_or_else(|| node.name()),
        (_, Tag::Pointer | Tag::Reference) => format!("ptr_{}", inner()),
        (_, Tag::Const) if depth > 0 => format!("const_{}", inner()),
        (_, Tag::Typedef) => match inner() {
            // The typedef names an unnamed struct.
            name if name.is_empty() => node.name(),
            name => name,
        },
        (Kind::DerivedType, _) | (_, Tag::Array) => inner(),
        (Kind::CompositeType, _) => match Vector::of(ir, &node) {
            Some(vector) => vector.name(ir),
            None => declaration_name(ir, &node, depth).1,
        },
        _ => "void".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::testing::{
        BOOL, FLOAT, INT, basic, derived, list, pointer, structure, type_argument, typedef,
        value_argument, vector, with,
    };

    fn path(declaration: &str) -> String {
        let ir = Ir::default();
        let (mut parts, name) = of_declaration(&ir, &ir.node(declaration));
        parts.push(name);
        parts.join("::")
    }

    #[test]
    fn each_kind_of_name_avoids_only_what_it_could_clash_with() {
        let names = ["plain", "a$b", "match", "self", "Launch", "u8"];
        let fields = ["plain", "a_b", "r#match", "self_", "Launch", "u8"];
        let values = ["plain", "a_b", "r#match", "self_", "Launch_", "u8"];
        let types = ["plain", "a_b", "r#match", "self_", "Launch_", "u8_"];
        assert_eq!(names.map(member), fields);
        assert_eq!(names.map(value), values);
        assert_eq!(names.map(type_or_module), types);
    }

    #[test]
    fn members_that_would_share_a_name_do_not() {
        let names = ["self", "self_", "a$", "a²", "fn", "x", "x"].map(String::from);
        let expected = ["self__", "self_", "a_", "a__", "r#fn", "x", "x_"];
        assert_eq!(distinct(names.into()), expected);
    }

    #[test]
    fn namespaces_become_modules_and_classes_become_prefixes() {
        let outer = r#"!DINamespace(name: "mod", scope: null)"#;
        let inline = format!(r#"!DINamespace(name: "v1", scope: {outer}, exportSymbols: true)"#);
        let anonymous = format!("!DINamespace(scope: {inline})");
        let class = with(&structure("Outer", 1, &[]), &format!("scope: {anonymous}"));
        let nested = with(&structure("Inner", 1, &[]), &format!("scope: {class}"));
        assert_eq!(path(&nested), "r#mod::Outer_Inner");
    }

    #[test]
    fn template_arguments_are_spelled_out() {
        let pack = format!(
            "!DITemplateValueParameter(tag: DW_TAG_GNU_template_parameter_pack, value: {})",
            list(&[type_argument(FLOAT), type_argument(&pointer(INT))])
        );
        let arguments = list(&[
            type_argument(INT),
            value_argument(INT, "i32 -4"),
            value_argument(BOOL, "i8 1"),
            value_argument(BOOL, "i1 false"),
            pack,
        ]);
        let kernel = format!(r#"!DISubprogram(name: "fill<…>", templateParams: {arguments})"#);
        assert_eq!(path(&kernel), "fill_i32_neg4_true_false_f32_ptr_i32");
    }

    #[test]
    fn a_parameters_type_tells_overloads_apart() {
        let constant = derived("const_type", &structure("Pair", 8, &[]));
        let unsigned = basic("unsigned int", 4, "unsigned");
        for (reference, expected) in [
            (constant.clone(), "Pair"),
            (pointer(&constant), "ptr_const_Pair"),
            (pointer("null"), "ptr_void"),
            (typedef("Index", INT), "i32"),
            (typedef("Named", &structure("", 1, &[])), "Named"),
            (vector(&unsigned, 4, 16), "uint4"),
        ] {
            assert_eq!(of_parameter_type(&Ir::default(), &reference), expected);
        }
    }

    #[test]
    fn a_cycle_ends() {
        let text = format!(
            "!1 = {}\n!2 = !DINamespace(name: \"n\", scope: !2)",
            pointer("!1")
        );
        let ir = Ir::parse(&text);
        assert_eq!(
            of_parameter_type(&ir, "!1"),
            "ptr_".repeat(MAX_DEPTH) + "void"
        );
        assert_eq!(of_declaration(&ir, &ir.node("!2")).0.len(), MAX_DEPTH);
    }
}
