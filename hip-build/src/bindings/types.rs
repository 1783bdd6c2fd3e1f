//! C++ types as Rust types with the same layout. An `Err` says what has no such type.

use std::collections::HashMap;

use super::docs::Place;
use super::ir::{Ir, Node};
use super::names;

/// Stands for the path to the top of the generated file.
pub const ROOT: &str = "$";
const POINTER_SIZE: u64 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    pub rust: String,
    pub size: u64,
    pub align: u64,
    is_struct: bool,
}

impl Type {
    fn new(rust: impl Into<String>, size: u64) -> Self {
        Self {
            rust: rust.into(),
            size,
            align: size.max(1),
            is_struct: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub of_type: Type,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Struct {
        fields: Vec<Field>,
        is_packed: bool,
    },
    /// Its integer type, and its named values.
    Enum(String, Vec<(String, String)>),
}

pub struct Definition {
    pub modules: Vec<String>,
    pub name: String,
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    pub place: Place,
}

/// The structs and enums of a whole unit.
#[derive(Default)]
pub struct Types {
    pub definitions: Vec<Definition>,
    /// The Rust path for each name and content, so that a header's struct is one type whichever source included it.
    known: HashMap<String, String>,
}

pub fn scalar(node: &Node<'_>) -> Option<&'static str> {
    Some(
        match (
            node.field("encoding").trim_start_matches("DW_ATE_"),
            node.number("size"),
        ) {
            ("boolean", 8) => "bool",
            ("float", 32) => "f32",
            ("float", 64) if node.text("name") == "double" => "f64",
            ("signed" | "signed_char", bits) => {
                *["i8", "i16", "i32", "i64", "i128"].get(width_index(bits)?)?
            }
            ("unsigned" | "unsigned_char" | "UTF", bits) => {
                *["u8", "u16", "u32", "u64", "u128"].get(width_index(bits)?)?
            }
            _ => return None,
        },
    )
}

fn width_index(bits: u64) -> Option<usize> {
    [8, 16, 32, 64, 128].iter().position(|&width| width == bits)
}

/// The name by which users know an instance of HIP's vector template, such as `float4`.
pub fn vector_name(ir: &Ir<'_>, node: &Node<'_>) -> Option<String> {
    let (element, count) = vector_parts(ir, node)?;
    let element = ir
        .node(element)
        .text("name")
        .replace("unsigned ", "u")
        .replace("signed ", "")
        .replace(' ', "");
    Some(format!("{element}{count}"))
}

fn vector_parts<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Option<(&'a str, usize)> {
    let [element, count] = ir.list(node.field("templateParams"))[..] else {
        return None;
    };
    let count = ir
        .node(count)
        .field("value")
        .rsplit(' ')
        .next()?
        .parse()
        .ok()?;
    (node.text("name").starts_with("HIP_vector_type<") && count <= 4)
        .then(|| (ir.node(element).field("type"), count))
}

/// Whether a type is `const` once typedefs and array bounds are taken off.
pub fn is_const(ir: &Ir<'_>, reference: &str) -> bool {
    let inner = |node: &Node<'_>| ["typedef", "volatile_type", "array_type"].contains(&node.tag());
    let layers = std::iter::successors(Some(ir.node(reference)), |node| {
        inner(node).then(|| ir.node(node.field("baseType")))
    });
    layers
        .take(names::DEEPEST)
        .any(|node| node.tag() == "const_type")
}

/// Converts the types of one source.
pub struct Converter<'a, 'b> {
    pub ir: &'b Ir<'a>,
    /// Without it nothing is defined and no pointer is followed, which shows whether a type can be expressed at all.
    pub types: Option<&'b mut Types>,
}

impl<'a> Converter<'a, '_> {
    pub fn convert(&mut self, reference: &'a str) -> Result<Type, String> {
        self.within(reference, None, 0)
    }

    /// `alias` is the nearest typedef, which names an unnamed struct.
    fn within(
        &mut self,
        reference: &'a str,
        alias: Option<&Node<'a>>,
        depth: usize,
    ) -> Result<Type, String> {
        if depth > names::DEEPEST {
            return Err("a type that nests too deeply".into());
        }
        let node = self.ir.node(reference);
        let (name, size, base) = (
            node.text("name"),
            node.number("size") / 8,
            node.field("baseType"),
        );
        match (node.tag(), name.as_str()) {
            (_, "__half" | "_Float16" | "__fp16") => Ok(Type::new(format!("{ROOT}Half"), 2)),
            (_, "__hip_bfloat16" | "hip_bfloat16" | "__bf16") => {
                Ok(Type::new(format!("{ROOT}BFloat16"), 2))
            }
            (_, "size_t" | "uintptr_t") => Ok(Type::new("usize", POINTER_SIZE)),
            (_, "ssize_t" | "ptrdiff_t" | "intptr_t") => Ok(Type::new("isize", POINTER_SIZE)),
            (_, "char") => Ok(Type::new("::std::ffi::c_char", 1)),
            _ if node.kind == "BasicType" => scalar(&node)
                .map(|rust| Type::new(rust, size))
                .ok_or(format!("`{name}`")),
            ("typedef", _) => match self.within(base, Some(&node), depth + 1)? {
                inner if [0, inner.align * 8].contains(&node.number("align")) => Ok(inner),
                _ => Err(format!("`{name}`, a typedef with an alignment of its own")),
            },
            ("const_type" | "volatile_type" | "restrict_type", _) => {
                self.within(base, alias, depth + 1)
            }
            ("pointer_type" | "reference_type" | "rvalue_reference_type", _) => {
                Ok(self.pointer(base, depth))
            }
            ("array_type", _) if node.has_flag("Vector") => Err("a compiler's vector type".into()),
            ("array_type", _) => self.array(&node, depth),
            ("structure_type" | "class_type" | "enumeration_type", _) => {
                self.definition(&node, alias, depth)
            }
            ("union_type", _) => Err("a union".into()),
            (tag, _) => Err(format!(
                "a {}",
                if tag.is_empty() {
                    "function or void"
                } else {
                    tag
                }
                .replace('_', " ")
            )),
        }
    }

    fn pointer(&mut self, target: &'a str, depth: usize) -> Type {
        let rust = match self.types {
            Some(_) => self
                .within(target, None, depth + 1)
                .map_or("::std::ffi::c_void".into(), |target| target.rust),
            None => names::of_type(self.ir, target, 1),
        };
        Type::new(
            format!(
                "*{} {rust}",
                if is_const(self.ir, target) {
                    "const"
                } else {
                    "mut"
                }
            ),
            POINTER_SIZE,
        )
    }

    fn array(&mut self, node: &Node<'a>, depth: usize) -> Result<Type, String> {
        let mut array = self.within(node.field("baseType"), None, depth + 1)?;
        for range in self.ir.list(node.field("elements")).into_iter().rev() {
            let count: u64 = self
                .ir
                .node(range)
                .field("count")
                .parse()
                .map_err(|_| "an array of unknown length")?;
            (array.rust, array.size) = (
                format!("[{}; {count}]", array.rust),
                array.size.saturating_mul(count),
            );
        }
        Ok(array)
    }

    fn definition(
        &mut self,
        node: &Node<'a>,
        alias: Option<&Node<'a>>,
        depth: usize,
    ) -> Result<Type, String> {
        let named = alias
            .filter(|_| node.field("name").is_empty())
            .unwrap_or(node);
        let (modules, name) = names::of_declaration(self.ir, named, 0);
        let name = Some(vector_name(self.ir, node).unwrap_or(name)).filter(|name| !name.is_empty());
        let name = names::type_or_module(name.as_deref().unwrap_or("Unnamed"));
        let outline = Converter {
            ir: self.ir,
            types: None,
        }
        .shape(node, depth);
        let (outline, align) =
            outline.map_err(|reason| format!("`{}`, which has {reason}", named.text("name")))?;
        let (size, key) = (
            node.number("size") / 8,
            format!("{modules:?} {name} {align} {}", outline.identity()),
        );
        let is_struct = matches!(outline, Shape::Struct { .. });
        let called = |rust: String| Type {
            rust,
            size,
            align,
            is_struct,
        };
        let Some(types) = self.types.as_deref_mut() else {
            return Ok(called(key));
        };
        if let Some(rust) = types.known.get(&key) {
            return Ok(called(rust.clone()));
        }

        let is_free = |name: &String| {
            !types
                .definitions
                .iter()
                .any(|other| other.name == *name && other.modules == modules)
        };
        let numbered = (2..).map(|number| format!("{}_{number}", name.trim_start_matches("r#")));
        let name = std::iter::once(name.clone())
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        let rust = format!(
            "{ROOT}{}{name}",
            modules
                .iter()
                .map(|module| format!("{module}::"))
                .collect::<String>()
        );
        // It is known before its fields are converted, since they may point back at it.
        types.known.insert(key, rust.clone());
        let index = types.definitions.len();
        types.definitions.push(Definition {
            modules,
            name,
            shape: outline,
            size,
            align,
            place: Place::of(self.ir, named),
        });
        let (shape, _) = self.shape(node, 0)?;
        self.types
            .iter_mut()
            .for_each(|types| types.definitions[index].shape = shape.clone());
        Ok(called(rust))
    }

    /// Also gives the alignment.
    fn shape(&mut self, node: &Node<'a>, depth: usize) -> Result<(Shape, u64), String> {
        let size = node.number("size") / 8;
        if node.has_flag("FwdDecl") {
            return Err("no definition here".into());
        }
        if node.tag() == "enumeration_type" {
            let integer = self.within(node.field("baseType"), None, depth + 1)?;
            let enumerator = |reference: &'a str| {
                let node = self.ir.node(reference);
                let value = node.field("value");
                (
                    names::member(&node.text("name")),
                    if integer.rust == "bool" {
                        (value != "0").to_string()
                    } else {
                        value.into()
                    },
                )
            };
            let values = self
                .ir
                .list(node.field("elements"))
                .into_iter()
                .map(enumerator)
                .collect();
            return Ok((Shape::Enum(integer.rust, values), integer.align));
        }
        let (fields, least_align) = match vector_parts(self.ir, node) {
            Some((element, count)) => {
                let element = self.within(element, None, depth + 1)?;
                let field = |(index, name): (u64, &str)| Field {
                    name: name.into(),
                    offset: index * element.size,
                    of_type: element.clone(),
                    place: Place::default(),
                };
                (
                    (0..)
                        .zip(["x", "y", "z", "w"])
                        .take(count)
                        .map(field)
                        .collect(),
                    self.widest_align(node, 0),
                )
            }
            None => self.fields(node, depth)?,
        };
        let align = fields
            .iter()
            .map(|field| field.of_type.align)
            .fold(least_align.max(1), u64::max);
        let fits = |is_packed: bool| {
            let mut end = 0u64;
            let is_in_place = |field: &Field| {
                let expected =
                    end.next_multiple_of(if is_packed { 1 } else { field.of_type.align });
                end = expected + field.of_type.size;
                expected == field.offset
            };
            fields.iter().all(is_in_place)
                && end.next_multiple_of(if is_packed { 1 } else { align }) == size
        };
        // Rust cannot pack a struct that has, or holds one that has, an alignment of its own.
        let can_pack = least_align <= 1 && fields.iter().all(|field| !field.of_type.is_struct);
        match (fits(false), can_pack && fits(true)) {
            (false, false) => Err("a layout that #[repr(C)] does not give".into()),
            (is_plain, _) => Ok((
                Shape::Struct {
                    fields,
                    is_packed: !is_plain,
                },
                if is_plain { align } else { 1 },
            )),
        }
    }

    /// Also gives the alignment that the struct or a field asks for.
    fn fields(&mut self, node: &Node<'a>, depth: usize) -> Result<(Vec<Field>, u64), String> {
        if node.has_flag("TypePassByReference") {
            return Err("a copy constructor, destructor or virtual function".into());
        }
        let (mut fields, mut align) = (Vec::new(), node.number("align") / 8);
        for member in self
            .ir
            .list(node.field("elements"))
            .into_iter()
            .map(|reference| self.ir.node(reference))
        {
            match member.tag() {
                "inheritance" => return Err("a base class".into()),
                "member" if member.has_flag("BitField") => return Err("a bit field".into()),
                "member" if !member.has_flag("StaticMember") => {
                    let name = Some(member.text("name")).filter(|name| !name.is_empty());
                    align = align.max(member.number("align") / 8);
                    fields.push(Field {
                        name: name.map_or(format!("field{}", fields.len()), |name| {
                            names::member(&name)
                        }),
                        offset: member.number("offset") / 8,
                        of_type: self.within(member.field("baseType"), None, depth + 1)?,
                        place: Place::of(self.ir, &member),
                    });
                }
                _ => {}
            }
        }
        if fields.is_empty() {
            fields.push(Field {
                name: "unused".into(),
                offset: 0,
                of_type: Type::new("u8", 1),
                place: Place::default(),
            });
        }
        Ok((fields, align))
    }

    /// HIP's vectors get their alignment from an attribute or a vector member, in a base class, by version.
    fn widest_align(&self, node: &Node<'a>, depth: usize) -> u64 {
        let own = node.number(if node.has_flag("Vector") {
            "size"
        } else {
            "align"
        }) / 8;
        let inner = self
            .ir
            .list(node.field("elements"))
            .into_iter()
            .chain([node.field("baseType")]);
        let inner = inner
            .map(|reference| self.ir.node(reference))
            .filter(|inner| depth < 8 && inner.kind.ends_with("Type"));
        inner
            .map(|inner| self.widest_align(&inner, depth + 1))
            .fold(own, u64::max)
    }
}

impl Shape {
    /// All but the places, which differ with the way that a header was reached.
    fn identity(&self) -> String {
        match self {
            Self::Struct { fields, .. } => fields
                .iter()
                .map(|field| format!("({} {} {})", field.name, field.offset, field.of_type.rust))
                .collect(),
            Self::Enum(integer, values) => format!("{integer} {values:?}"),
        }
    }
}
