//! Reads the values of `bindings-constants`, and makes sure that each has only one.

use super::builtin;
use super::convert::{self, Converter};
use super::equality::Equality;
use super::ir::{Ir, Kind, Tag};
use super::probes;
use super::types::{Contents, Form, Type};
use crate::base::error::{Error, Result};
use crate::config::settings::Given;

#[derive(Clone)]
pub struct Value {
    pub of_type: Type,
    /// In Rust. For an enum, it is that of its integer.
    pub literal: String,
}

/// What one source gives a constant for one arch.
pub struct Reading {
    pub source: String,
    pub arch: String,
    /// `None` if the source lacks it. An `Err` says why it is not a number.
    pub value: Option<Result<Value, String>>,
}

pub struct Constant {
    /// As C++ code writes it.
    pub name: String,
    pub value: Value,
}

/// `number` is the constant's place in the list, and `summary` is the text of the converter's IR.
pub fn read(
    converter: &mut Converter<'_, '_>,
    summary: &str,
    number: usize,
) -> Option<Result<Value, String>> {
    if let Some(message) = probes::error_in(summary, number) {
        return Some(Err(format!("the compiler says: {message}")));
    }
    let ir = converter.ir;
    let [pointer, integer, real] = probes::variables(number)
        .map(|name| ir.variables.iter().find(|variable| variable.symbol == name));
    let pointer = ir.node(ir.node(ir.node(pointer?.node).field("var")).field("type"));
    let mut reference = pointer.base_type();
    let bare = convert::bare(ir, reference);
    if bare.name() == probes::MISSING {
        return None;
    }
    let mut number = bare.clone();
    if bare.tag() == Tag::Enum {
        number = convert::bare(ir, bare.base_type());
        // The constants of `enum { TILE = 16 }` are used as plain numbers.
        if bare.field("name").is_empty() && !is_typedef(ir, reference) {
            reference = bare.base_type();
        }
    }
    let refusal = || {
        let name = Some(bare.name()).filter(|name| !name.is_empty());
        format!(
            "its type is `{}`",
            name.unwrap_or(bare.tag_name().replace('_', " "))
        )
    };
    let of_type = match converter.builtin_type_of(reference) {
        Ok(it) if number.kind == Kind::BasicType && !it.contents.has_any(Contents::HALF) => it,
        _ => return Some(Err(refusal())),
    };
    let literal = match of_type.contents.has_any(Contents::FLOAT) {
        true => (real?.integer()).map(|bits| float_literal(bits as u64, &of_type)),
        false => (integer?.integer()).map(|value| builtin::integer_literal(&number, value)),
    };
    let value = literal.map(|literal| Value { of_type, literal });
    Some(value.ok_or_else(|| "its value is known only when the code is loaded".into()))
}

fn is_typedef(ir: &Ir<'_>, reference: &str) -> bool {
    let node = ir.node(reference);
    let unqualified = match node.tag() {
        Tag::Const => ir.node(node.base_type()),
        _ => node,
    };
    unqualified.tag() == Tag::Typedef
}

/// `bits` are those of a `double`, which holds any `float` exactly.
fn float_literal(bits: u64, of_type: &Type) -> String {
    let value = f64::from_bits(bits);
    match (of_type.size, value.is_finite()) {
        (4, true) => format!("{:?}", value as f32),
        (4, false) => format!("f32::from_bits({:#x})", (value as f32).to_bits()),
        (_, true) => format!("{value:?}"),
        (_, false) => format!("f64::from_bits({bits:#x})"),
    }
}

/// The one value of a constant, or `None` if no source has it.
pub fn settle(
    name: &Given,
    readings: &[Reading],
    equality: &Equality<'_>,
) -> Result<Option<Constant>> {
    let error = |text: &str| Error::new(format!("the constant `{}` {text}", name.value));
    let mut first: Option<(&Reading, &Value)> = None;
    for reading in readings {
        match &reading.value {
            Some(Err(why)) => {
                return Err(error("is not a number that is known at compile time")
                    .at(&name.origin)
                    .at(format_args!(
                        "in {} for {}, {why}",
                        reading.source, reading.arch
                    ))
                    .help(
                        "name a macro or a `constexpr` value: an integer, a `bool`, an enum, \
                           a `float` or a `double`",
                    ));
            }
            Some(Ok(value)) => _ = first.get_or_insert((reading, value)),
            None => {}
        }
    }
    let Some((first, value)) = first else {
        return Ok(None);
    };
    let has_it = |source: &str| {
        readings
            .iter()
            .any(|it| it.source == source && it.value.is_some())
    };
    let differs = |other: &&Reading| match &other.value {
        Some(Ok(it)) => {
            it.literal != value.literal || !equality.are_same(&it.of_type, &value.of_type)
        }
        _ => has_it(&other.source),
    };
    let mut others = readings.iter().filter(differs);
    let of_same_source = others.clone().find(|other| other.source == first.source);
    let Some(other) = of_same_source.or(others.next()) else {
        let (name, value) = (name.value.clone(), value.clone());
        return Ok(Some(Constant { name, value }));
    };
    let (between, cure) = match other.arch == first.arch {
        true => (
            "sources",
            "define it once, in a header, or give each its own name",
        ),
        false => (
            "archs",
            "give it one value, or have Rust ask the GPU at run time",
        ),
    };
    let describe = |reading: &Reading| {
        let value = match &reading.value {
            Some(Ok(Value { of_type, literal })) => match &of_type.form {
                Form::Fixed(rust) => format!("{literal} ({rust})"),
                _ => format!("{literal} (an enum)"),
            },
            _ => "not defined".into(),
        };
        format!("in {} for {}, it is {value}", reading.source, reading.arch)
    };
    let error = error(&format!("differs between {between}")).at(&name.origin);
    Err(error.at(describe(first)).at(describe(other)).help(cure))
}

/// For a constant that no source has.
pub fn missing(name: &Given) -> Error {
    Error::new(format!("no source defines the constant `{}`", name.value))
        .at(&name.origin)
        .help("give its name with its namespaces, as in `tune::BLOCK`")
        .help("it must be seen by device code at the end of a source, outside any function")
}
