//! The kernels and variables that one source defines, with their Rust types.

use super::convert;
use super::ir::{Ir, Kind, Node};
use super::names;
use super::place::Place;
use super::types::{Type, Types};

/// clang gives the storage of a `__managed__` variable this suffix. Nothing else in the IR tells
/// it from a `__device__` one.
const MANAGED_SUFFIX: &str = ".managed";

/// A kernel or a device variable.
pub struct Item {
    /// Its name in the code object.
    pub symbol: String,
    pub modules: Vec<String>,
    pub name: String,
    /// Made from its parameters' types. It is added to the name if there are overloads.
    pub overload_suffix: String,
    pub signature: Result<Signature, Unbound>,
    pub place: Place,
    /// The image of the first source that defines it.
    pub image: usize,
    /// The sources that define it, counted through all images.
    pub sources: Vec<usize>,
}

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

/// Why an item has no binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unbound {
    /// A `const` variable, whose value kernels may have compiled in. It gets no warning.
    Constant,
    /// The reason, for a warning.
    Because(String),
}

impl Item {
    /// Its name with its modules, which no other bound item has.
    pub fn path(&self) -> String {
        let parts: Vec<&str> = self
            .modules
            .iter()
            .chain([&self.name])
            .map(String::as_str)
            .collect();
        parts.join("::")
    }

    /// Takes the binding away. If it has none, the earlier reason stays.
    pub fn unbind(&mut self, reason: &str) {
        if self.signature.is_ok() {
            self.signature = Err(Unbound::Because(reason.to_owned()));
        }
    }
}

/// `is_users` tells the project's declarations from those of the toolchain's libraries.
pub fn read(
    ir: &Ir<'_>,
    image: usize,
    source: usize,
    types: &mut Types,
    is_users: &dyn Fn(&Place) -> bool,
) -> Vec<Item> {
    let mut declarations = Vec::new();
    for (symbol, reference) in &ir.kernels {
        declarations.push((symbol, *reference));
    }
    for (symbol, expression) in &ir.variables {
        declarations.push((symbol, ir.node(expression).field("var")));
    }

    let mut items = Vec::new();
    for (symbol, reference) in declarations {
        let node = ir.node(reference);
        let place = Place::of(ir, &node);
        if !is_users(&place) || is_inside_function(ir, &node) {
            continue;
        }
        let parameter_types = parameter_types(ir, &node);
        let signature = if node.kind == Kind::Subprogram {
            kernel(ir, reference, &parameter_types, types)
        } else {
            variable(ir, symbol, &node, types)
        };
        let mut overload_suffix = String::new();
        for of_type in parameter_types {
            overload_suffix += "_";
            overload_suffix += &names::of_parameter_type(ir, of_type);
        }
        let (modules, name) = names::of_declaration(ir, &node);
        items.push(Item {
            symbol: symbol.clone(),
            modules,
            name,
            overload_suffix,
            signature,
            place,
            image,
            sources: vec![source],
        });
    }
    items
}

/// A function's `static` variables have no name outside it, so they get no binding.
fn is_inside_function(ir: &Ir<'_>, node: &Node<'_>) -> bool {
    let scope = ir.node(node.field("scope"));
    matches!(scope.kind, Kind::Subprogram | Kind::LexicalBlock)
}

/// A variable has none.
fn parameter_types<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Vec<&'a str> {
    let types = ir.list(ir.node(node.field("type")).field("types"));
    // The first is the return type.
    types.into_iter().skip(1).collect()
}

fn kernel(
    ir: &Ir<'_>,
    function: &str,
    parameter_types: &[&str],
    types: &mut Types,
) -> Result<Signature, Unbound> {
    let mut parameters = Vec::new();
    for (index, reference) in parameter_types.iter().enumerate() {
        let mut name = ir.parameter_name(function, index);
        if name.is_empty() {
            name = format!("arg{index}");
        }
        match convert::to_rust(ir, reference, types) {
            Ok(of_type) => parameters.push(Parameter { name, of_type }),
            Err(what) => {
                return Err(Unbound::Because(format!(
                    "its parameter `{name}` is {what}"
                )));
            }
        }
    }
    Ok(Signature::Kernel(parameters))
}

fn variable(
    ir: &Ir<'_>,
    symbol: &str,
    node: &Node<'_>,
    types: &mut Types,
) -> Result<Signature, Unbound> {
    if symbol.ends_with(MANAGED_SUFFIX) {
        return Err(Unbound::Because("it is `__managed__`".into()));
    }
    let reference = node.field("type");
    if convert::is_const(ir, reference) {
        return Err(Unbound::Constant);
    }
    match convert::to_rust(ir, reference, types) {
        Ok(of_type) => Ok(Signature::Variable(of_type)),
        Err(what) => Err(Unbound::Because(format!("it is {what}"))),
    }
}
