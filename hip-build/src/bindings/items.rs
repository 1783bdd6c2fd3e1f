//! The kernels and variables that one source defines, with their Rust types.

use super::docs::Place;
use super::ir::{Ir, Node};
use super::names;
use super::types::{self, Converter, Type, Types};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signature {
    Kernel(Vec<Parameter>),
    Variable(Type),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub of_type: Type,
}

pub struct Item {
    /// Its name in the code object.
    pub symbol: String,
    pub modules: Vec<String>,
    pub name: String,
    /// Tells it from its overloads.
    pub suffix: String,
    /// Or why it has none in Rust.
    pub signature: Result<Signature, String>,
    pub place: Place,
    /// The image of the first source that defines it.
    pub image: usize,
    /// The sources that define it, counted through all images.
    pub sources: Vec<usize>,
}

impl Item {
    /// Whether each source that has it has one of its own.
    pub fn is_internal(&self) -> bool {
        self.symbol.starts_with("_ZL") || self.symbol.contains("_GLOBAL__N")
    }
}

/// `is_users` tells the project's declarations from those of the toolchain's libraries.
pub fn read(
    ir: &Ir<'_>,
    image: usize,
    source: usize,
    types: &mut Types,
    is_users: impl Fn(&Place) -> bool,
) -> Vec<Item> {
    let kernels = ir
        .kernels
        .iter()
        .map(|(symbol, reference)| (symbol, *reference));
    let variables = ir
        .variables
        .iter()
        .map(|(symbol, reference)| (symbol, ir.node(reference).field("var")));
    let mut items = Vec::new();
    for (symbol, reference) in kernels.chain(variables) {
        let node = ir.node(reference);
        let place = Place::of(ir, &node);
        // A function's own statics have no name outside it.
        if !is_users(&place) || symbol.starts_with("_ZZ") {
            continue;
        }
        let parameters = ir
            .list(ir.node(node.field("type")).field("types"))
            .into_iter()
            .skip(1)
            .collect::<Vec<_>>();
        let mut converter = Converter {
            ir,
            types: Some(types),
        };
        let signature = match node.kind {
            "Subprogram" => kernel(&mut converter, reference, &parameters),
            _ => variable(&mut converter, symbol, &node),
        };
        let (modules, name) = names::of_declaration(ir, &node, 0);
        let suffix = parameters
            .iter()
            .map(|parameter| format!("_{}", names::of_type(ir, parameter, 0)))
            .collect();
        items.push(Item {
            symbol: symbol.clone(),
            modules,
            name,
            suffix,
            signature,
            place,
            image,
            sources: vec![source],
        });
    }
    items
}

fn kernel<'a>(
    converter: &mut Converter<'a, '_>,
    function: &'a str,
    types: &[&'a str],
) -> Result<Signature, String> {
    let mut parameters = Vec::new();
    for (index, reference) in types.iter().enumerate() {
        let name =
            Some(converter.ir.parameter_name(function, index)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("arg{index}"));
        let of_type = converter
            .convert(reference)
            .map_err(|what| format!("its parameter `{name}` is {what}"))?;
        parameters.push(Parameter { name, of_type });
    }
    Ok(Signature::Kernel(parameters))
}

fn variable<'a>(
    converter: &mut Converter<'a, '_>,
    symbol: &str,
    node: &Node<'a>,
) -> Result<Signature, String> {
    if symbol.ends_with(".managed") {
        return Err("it is `__managed__`".into());
    }
    if types::is_const(converter.ir, node.field("type")) {
        return Err(CONSTANT.into());
    }
    converter
        .convert(node.field("type"))
        .map(Signature::Variable)
        .map_err(|what| format!("it is {what}"))
}

/// Kernels may have its value compiled in. That is no surprise, so it gets no warning.
pub const CONSTANT: &str = "it is `const`";
