//! Writes the structs, unions and enums.

use std::collections::BTreeSet;

use super::spelling::{Context, ESCAPED_ROOT};
use crate::bindings::derives;
use crate::bindings::docs::Comments;
use crate::bindings::items::Item;
use crate::bindings::types::{Contents, Definition, Field, Form, ROOT, Repr, Shape, Type};

const DEFAULT: &str = "Default";
/// Two values that differ only in their padding are equal. `@` is the type.
const PADDING_IMPLS: &str = "\
impl ::core::cmp::PartialEq for @ { fn eq(&self, _: &Self) -> bool { true } }
impl ::core::cmp::Eq for @ {}
impl ::core::cmp::PartialOrd for @ {
    fn partial_cmp(&self, _: &Self) -> ::core::option::Option<::core::cmp::Ordering> {
        ::core::option::Option::Some(::core::cmp::Ordering::Equal)
    }
}
impl ::core::cmp::Ord for @ {
    fn cmp(&self, _: &Self) -> ::core::cmp::Ordering { ::core::cmp::Ordering::Equal }
}
impl ::core::hash::Hash for @ { fn hash<H: ::core::hash::Hasher>(&self, _: &mut H) {} }
";
const COMPARISONS: [&str; 5] = ["PartialEq", "Eq", "PartialOrd", "Ord", "Hash"];

pub fn attribute_for(derives: &[String]) -> String {
    format!("#[derive({})]\n", derives.join(", "))
}

pub fn code(context: &Context<'_>, index: usize, comments: &mut Comments<'_>) -> String {
    let (definition, name) = (
        context.definition(index),
        &context.names.definitions[&index].name,
    );
    let own: &[&str] = match definition.shape {
        Shape::Record { is_union: true, .. } => &["Clone", "Copy"],
        Shape::Record { .. } => &["Clone", "Copy", "Debug", "PartialEq"],
        Shape::Enum { .. } => &["Clone", "Copy", "Debug", "PartialEq", "Eq", "Hash"],
        Shape::Padding => &["Clone", "Copy", "Debug", DEFAULT],
    };
    let mut derives = derives::for_type(own, &context.options.derives, definition.contents);
    // Rust derives no `Default` for a pointer, a long array or a union.
    let has_default = derives.iter().any(|it| it == DEFAULT)
        || (has_padding(context, definition) && !definition.contents.has_any(Contents::MAPPED));
    derives.retain(|it| it != DEFAULT);
    let mut code = match &definition.shape {
        Shape::Enum { integer, values } => {
            enum_code(name, &context.spell(integer), values, &derives)
        }
        Shape::Padding => padding_code(name, definition.size, derives),
        &Shape::Record { is_union, repr, .. } => {
            let body = fields_code(context, definition, comments);
            record_code(name, is_union, (repr, definition.align), &body, derives)
        }
    };
    if has_default {
        code += &default_code(context, name, definition);
    }
    code + &layout_assertions(name, definition)
}

fn has_padding(context: &Context<'_>, definition: &Definition) -> bool {
    definition
        .fields()
        .iter()
        .any(|field| match field.of_type.form {
            Form::Defined(index) => matches!(context.definition(index).shape, Shape::Padding),
            _ => false,
        })
}

/// A struct with constants, since a C++ enum can hold values that it does not name and a Rust enum
/// cannot.
fn enum_code(name: &str, integer: &str, values: &[(String, String)], derives: &[String]) -> String {
    let mut constants = String::new();
    for (name, value) in values {
        constants += &format!("    pub const {name}: Self = Self({value});\n");
    }
    format!(
        "#[repr(transparent)]\n{}pub struct {name}(pub {integer});\n\n\
         impl {name} {{\n{constants}}}\n",
        attribute_for(derives)
    )
}

fn padding_code(name: &str, length: u64, mut derives: Vec<String>) -> String {
    derives.retain(|it| !COMPARISONS.contains(&it.as_str()));
    format!(
        "/// Bytes that C++ leaves unused. All values are equal.\n\
         #[repr(transparent)]\n{}pub struct {name}(pub [u8; {length}]);\n\n{}",
        attribute_for(&derives),
        PADDING_IMPLS.replace('@', name)
    )
}

fn record_code(
    name: &str,
    is_union: bool,
    (repr, align): (Repr, u64),
    body: &str,
    mut derives: Vec<String>,
) -> String {
    let repr = match repr {
        Repr::Plain => "C".to_owned(),
        Repr::Aligned => format!("C, align({align})"),
        Repr::Packed if align == 1 => "C, packed".to_owned(),
        Repr::Packed => format!("C, packed({align})"),
    };
    let (mut keyword, mut debug) = ("struct", String::new());
    if is_union {
        derives.retain(|it| it != "Debug");
        keyword = "union";
        debug = format!(
            "\nimpl ::core::fmt::Debug for {name} {{\n    \
             fn fmt(&self, hip_out: &mut ::core::fmt::Formatter<'_>) \
             -> ::core::fmt::Result {{\n        \
             hip_out.debug_struct({name:?}).finish_non_exhaustive()\n    }}\n}}\n"
        );
    }
    let derives = attribute_for(&derives);
    format!("#[repr({repr})]\n{derives}pub {keyword} {name} {{\n{body}}}\n{debug}")
}

fn fields_code(
    context: &Context<'_>,
    definition: &Definition,
    comments: &mut Comments<'_>,
) -> String {
    let mut body = String::new();
    let mut above = &definition.place;
    for field in definition.fields() {
        // The comment above a line belongs to the first thing on it.
        if field.place != *above {
            body += &comments
                .attributes(&field.place)
                .replace(ROOT, ESCAPED_ROOT);
        }
        above = &field.place;
        body += &format!(
            "    pub {}: {},\n",
            field.name,
            context.spell(&field.of_type)
        );
    }
    body
}

/// All zeros, except that a user's type says for itself what its default is.
fn default_code(context: &Context<'_>, name: &str, definition: &Definition) -> String {
    let is_struct = matches!(
        definition.shape,
        Shape::Record {
            is_union: false,
            ..
        }
    );
    let mut value = "unsafe { ::core::mem::zeroed() }".to_owned();
    if is_struct && definition.contents.has_any(Contents::MAPPED) {
        let field =
            |field: &Field| format!("{}: {}", field.name, default_of(context, &field.of_type));
        let fields: Vec<String> = definition.fields().iter().map(field).collect();
        value = format!("Self {{ {} }}", fields.join(", "));
    }
    format!(
        "\nimpl ::core::default::Default for {name} {{\n    \
         fn default() -> Self {{ {value} }}\n}}\n"
    )
}

fn default_of(context: &Context<'_>, of_type: &Type) -> String {
    match &of_type.form {
        _ if !of_type.contents.has_any(Contents::MAPPED) => {
            "unsafe { ::core::mem::zeroed() }".into()
        }
        Form::Array(element, length) => format!("[{}; {length}]", default_of(context, element)),
        _ => format!(
            "<{} as ::core::default::Default>::default()",
            context.spell(of_type)
        ),
    }
}

/// Has rustc confirm clang's numbers.
fn layout_assertions(name: &str, definition: &Definition) -> String {
    let assertion = |fact: String| format!("    ::core::assert!(::core::mem::{fact});\n");
    let mut body = assertion(format!("size_of::<{name}>() == {}", definition.size));
    body += &assertion(format!("align_of::<{name}>() == {}", definition.align));
    for Field {
        name: field,
        offset,
        ..
    } in definition.fields()
    {
        body += &assertion(format!("offset_of!({name}, {field}) == {offset}"));
    }
    format!("\nconst _: () = {{\n{body}}};\n")
}

/// The same for each of the user's types that stands for a complete C++ type.
pub fn mapped_assertions(context: &Context<'_>, items: &[Item]) -> String {
    let mut assertions = BTreeSet::new();
    for of_type in context.names.mapped_types(items, context.equality) {
        let (Form::Mapped { rust, name, .. }, &Type { size, align, .. }) = (&of_type.form, of_type)
        else {
            continue;
        };
        if align == 0 {
            continue;
        }
        let message = format!(
            "bindings-types: `{rust}` must have the layout of `{name}`, which is size {size} and \
             alignment {align}"
        );
        let message = format!("{message:?}").replace(ROOT, ESCAPED_ROOT);
        assertions.insert(format!(
            "const _: () = ::core::assert!(\n    \
             ::core::mem::size_of::<{rust}>() == {size} && \
             ::core::mem::align_of::<{rust}>() == {align},\n    \
             \"{{}}\", {message}\n);\n"
        ));
    }
    assertions.into_iter().collect()
}
