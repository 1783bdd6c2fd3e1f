//! The kernels and variables that one source defines, with their Rust types.

use super::convert::{self, Converter};
use super::ir::{Code, Ir, Kind, LaunchBounds, Node};
use super::place::Place;
use super::types::Type;
use super::{names, probes};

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
    pub signature: Signature,
    /// Why it has no binding, if it has none.
    pub unbound: Option<Unbound>,
    /// A variable's type, or a kernel's parameters' up to the first that has no Rust type.
    pub types: Vec<Type>,
    pub place: Place,
    /// The image of the first source that defines it.
    pub image: usize,
    /// The sources that define it, counted through all images.
    pub sources: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Signature {
    Kernel {
        parameter_names: Vec<String>,
        bounds: LaunchBounds,
        code: Option<Code>,
    },
    Variable {
        is_managed: bool,
    },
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
        let unbound = || Unbound::Because(reason.to_owned());
        self.unbound.get_or_insert_with(unbound);
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self.signature, Signature::Kernel { .. })
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.signature, Signature::Variable { is_managed: true })
    }

    /// The symbol in the code object that has a variable's size.
    pub fn storage(&self) -> String {
        self.symbol.clone()
            + if self.is_managed() {
                MANAGED_SUFFIX
            } else {
                ""
            }
    }

    /// The same kernel or variable, declared by `node`, with no types so far.
    fn new(ir: &Ir<'_>, symbol: &str, node: &Node<'_>, signature: Signature) -> Self {
        let (modules, name) = names::of_declaration(ir, node);
        Self {
            symbol: symbol.to_owned(),
            modules,
            name,
            overload_suffix: String::new(),
            signature,
            unbound: None,
            types: Vec::new(),
            place: Place::of(ir, node),
            image: 0,
            sources: Vec::new(),
        }
    }
}

/// `is_users` tells the project's declarations from those of the toolchain's libraries.
pub fn read(converter: &mut Converter<'_, '_>, is_users: &dyn Fn(&Place) -> bool) -> Vec<Item> {
    let ir = converter.ir;
    let is_wanted = |node: &Node<'_>| {
        node.kind != Kind::Other && is_users(&Place::of(ir, node)) && !is_inside_function(ir, node)
    };
    let mut items = Vec::new();
    for declared in &ir.kernels {
        let node = ir.node(declared.node);
        if !is_wanted(&node) {
            continue;
        }
        // The first is the return type.
        let mut types = ir.list(ir.node(node.field("type")).field("types"));
        types.drain(..types.len().min(1));
        let name = |index: usize| match ir.parameter_name(declared.node, index) {
            name if name.is_empty() => format!("arg{index}"),
            name => name,
        };
        let signature = Signature::Kernel {
            parameter_names: (0..types.len()).map(name).collect(),
            bounds: ir.launch_bounds(declared),
            code: ir.code(&declared.symbol),
        };
        let mut item = Item::new(ir, &declared.symbol, &node, signature);
        for (index, reference) in types.into_iter().enumerate() {
            item.overload_suffix += &format!("_{}", names::of_parameter_type(ir, reference));
            if item.unbound.is_none() {
                match converter.type_of(reference) {
                    Ok(of_type) => item.types.push(of_type),
                    Err(what) => item.unbind(&format!("its parameter `{}` is {what}", name(index))),
                }
            }
        }
        items.push(item);
    }
    for declared in &ir.variables {
        let node = ir.node(ir.node(declared.node).field("var"));
        if !is_wanted(&node) || declared.symbol.starts_with(probes::PREFIX) {
            continue;
        }
        let managed = declared.symbol.strip_suffix(MANAGED_SUFFIX);
        let signature = Signature::Variable {
            is_managed: managed.is_some(),
        };
        let mut item = Item::new(ir, managed.unwrap_or(&declared.symbol), &node, signature);
        if convert::is_const(ir, node.field("type")) {
            item.unbound = Some(Unbound::Constant);
        } else {
            match converter.type_of(node.field("type")) {
                Ok(of_type) => item.types.push(of_type),
                Err(what) => item.unbind(&format!("it is {what}")),
            }
        }
        items.push(item);
    }
    items
}

/// The symbols of the kernels and variables that the compiler was told not to describe.
pub fn undescribed(ir: &Ir<'_>) -> Vec<String> {
    let is_pointer_to_managed = |symbol: &str| {
        let mut symbols = ir.variables.iter().map(|it| &it.symbol);
        symbols.any(|it| it.strip_suffix(MANAGED_SUFFIX) == Some(symbol))
    };
    let declared = ir.kernels.iter().chain(&ir.variables);
    let lacking = declared.filter(|it| it.is_undescribed() && !is_pointer_to_managed(&it.symbol));
    lacking.map(|it| it.symbol.clone()).collect()
}

/// A function's `static` variables have no name outside it, so they get no binding.
fn is_inside_function(ir: &Ir<'_>, node: &Node<'_>) -> bool {
    let scope = ir.node(node.field("scope"));
    matches!(scope.kind, Kind::Subprogram | Kind::LexicalBlock)
}
