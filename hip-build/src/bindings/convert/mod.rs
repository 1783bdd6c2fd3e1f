//! Converts C++ types to Rust types with the same layout.
//!
//! An `Err` describes a type that has no Rust equivalent, in words that can follow "it is".

mod records;

use std::collections::HashMap;

use super::builtin::{self, POINTER_SIZE, Vector};
use super::ir::{Flag, Ir, Kind, Node, Tag, alignment_of};
use super::names::{self, MAX_DEPTH};
use super::place::Place;
use super::types::{Contents, Definition, Form, Shape, Target, Type, Types};
use crate::config::settings::Given;

/// Whether a type is `const` once typedefs and array bounds are taken off.
pub fn is_const(ir: &Ir<'_>, reference: &str) -> bool {
    let mut node = ir.node(reference);
    for _ in 0..MAX_DEPTH {
        match node.tag() {
            Tag::Const => return true,
            Tag::Typedef | Tag::Volatile | Tag::Array => node = ir.node(node.base_type()),
            _ => break,
        }
    }
    false
}

/// The type without its typedefs and qualifiers.
pub fn bare<'a>(ir: &Ir<'a>, reference: &'a str) -> Node<'a> {
    let mut node = ir.node(reference);
    for _ in 0..MAX_DEPTH {
        match node.tag() {
            Tag::Typedef | Tag::Const | Tag::Volatile => node = ir.node(node.base_type()),
            _ => break,
        }
    }
    node
}

/// Converts the types of one description.
pub struct Converter<'a, 'b> {
    pub ir: &'b Ir<'a>,
    types: &'b mut Types,
    /// The triple that the Rust code is for.
    target: &'b str,
    /// What `bindings-types` gives.
    mapped: &'b [(Given, String)],
    /// By the reference, and the name of the declaration.
    converted: HashMap<(&'a str, &'a str), Result<Type, String>>,
    /// Targets of pointers that are still to be converted: the index, the reference and the depth.
    /// They wait, since one may hold the very struct that points to it.
    pending: Vec<(usize, &'a str, usize)>,
}

impl<'a, 'b> Converter<'a, 'b> {
    pub fn new(
        ir: &'b Ir<'a>,
        types: &'b mut Types,
        target: &'b str,
        mapped: &'b [(Given, String)],
    ) -> Self {
        Self {
            ir,
            types,
            target,
            mapped,
            converted: HashMap::new(),
            pending: Vec::new(),
        }
    }

    /// Converts the type that `reference` describes, with all that it holds or points to.
    pub fn type_of(&mut self, reference: &'a str) -> Result<Type, String> {
        let converted = self.convert(reference, None, 0);
        while let Some((index, reference, depth)) = self.pending.pop() {
            let node = bare(self.ir, reference);
            self.types.targets[index] = match self.convert(reference, None, depth) {
                Ok(target) => Target::Known(target),
                Err(_) if node.has_flag(Flag::ForwardDeclaration) => {
                    Target::Incomplete(node.text("identifier"))
                }
                Err(_) => Target::Opaque,
            };
        }
        converted
    }

    /// The same, as if `bindings-types` were empty.
    pub fn builtin_type_of(&mut self, reference: &'a str) -> Result<Type, String> {
        self.unmapped(|converter| converter.convert(reference, None, 0))
    }

    fn unmapped<T>(&mut self, convert: impl FnOnce(&mut Self) -> T) -> T {
        let mapped = std::mem::take(&mut self.mapped);
        let converted = convert(self);
        self.mapped = mapped;
        converted
    }

    /// `typedef` is the nearest one around the type. An unnamed struct takes its name.
    fn convert(
        &mut self,
        reference: &'a str,
        typedef: Option<&Node<'a>>,
        depth: usize,
    ) -> Result<Type, String> {
        if depth > MAX_DEPTH {
            return Err("a type that nests too deeply".into());
        }
        let node = self.ir.node(reference);
        let own = self.convert_node(reference, &node, typedef, depth);
        let Some(mapping) = self.mapping_of(&node) else {
            return own;
        };
        match own {
            Ok(own) => Ok(self.mapped_type(mapping, own)),
            Err(what) => match self.outline(&node, None, depth) {
                Some(outline) => Ok(self.mapped_type(mapping, outline)),
                None => Err(what),
            },
        }
    }

    fn convert_node(
        &mut self,
        reference: &'a str,
        node: &Node<'a>,
        typedef: Option<&Node<'a>>,
        depth: usize,
    ) -> Result<Type, String> {
        let name = node.name();
        if node.kind == Kind::BasicType {
            return builtin::scalar(node, self.target).ok_or_else(|| format!("`{name}`"));
        }
        match node.tag() {
            Tag::Typedef => {
                let inner = self.convert(node.base_type(), Some(node), depth + 1)?;
                let align = node.bytes("align");
                if align != 0 && align != inner.align {
                    return Err(format!("`{name}`, a typedef with an alignment of its own"));
                }
                Ok(builtin::as_size(&name, inner))
            }
            Tag::Const | Tag::Volatile | Tag::Restrict => {
                self.convert(node.base_type(), typedef, depth + 1)
            }
            Tag::Pointer | Tag::Reference | Tag::RvalueReference => self.pointer(node, depth),
            Tag::Array if node.has_flag(Flag::Vector) => Err("a compiler's vector type".into()),
            Tag::Array => self.array(node, depth),
            Tag::Struct | Tag::Union | Tag::Enum => {
                match builtin::short_float_struct(self.ir, node) {
                    Some(float) => Ok(float),
                    None => self.defined(reference, node, declaration(node, typedef), depth),
                }
            }
            _ if node.tag_name().is_empty() => Err("a function or void".into()),
            _ => Err(format!("a {}", node.tag_name().replace('_', " "))),
        }
    }

    /// Converts the type of a member, an element or the like.
    fn inner(&mut self, reference: &'a str, depth: usize) -> Result<Type, String> {
        self.convert(reference, None, depth + 1)
    }

    fn mapping_of(&self, node: &Node<'a>) -> Option<&'b (Given, String)> {
        if self.mapped.is_empty() || node.field("name").is_empty() {
            return None;
        }
        let vector = Vector::of(self.ir, node).map(|vector| vector.name(self.ir));
        let mut names = vector.into_iter().chain([self.ir.qualified_name(node)]);
        names.find_map(|name| self.mapping_named(&name))
    }

    fn mapping_named(&self, name: &str) -> Option<&'b (Given, String)> {
        let name = name.replace(' ', "");
        let mut mappings = self.mapped.iter();
        mappings.find(|(key, _)| key.value.replace(' ', "") == name)
    }

    /// The user's type in place of `own`. It is taken to allow the same derives.
    fn mapped_type(&mut self, (name, rust): &(Given, String), own: Type) -> Type {
        let mut contents = own.contents.without(Contents::NAMED_LAST | Contents::HALF);
        if own.contents.has_any(Contents::HALF) {
            contents = contents | Contents::FLOAT;
        }
        if own.align != 0 {
            let first = self.types.by_mapped_name.entry(name.value.clone());
            first.or_insert_with(|| own.clone());
        }
        Type {
            size: own.size,
            align: own.align,
            contents: contents.without(Contents::BOOL) | Contents::MAPPED,
            form: Form::Mapped {
                rust: rust.clone(),
                name: name.value.clone(),
                own: Box::new(own),
            },
        }
    }

    /// Only the size and alignment of a type that has no Rust type. Both are 0 if it is incomplete.
    fn outline(&self, node: &Node<'a>, typedef: Option<&Node<'a>>, depth: usize) -> Option<Type> {
        let size = node.bytes("size");
        let inner = |typedef| self.outline(&self.ir.node(node.base_type()), typedef, depth + 1);
        let mut outline = Type::scalar("", size, Contents::NONE);
        match node.tag() {
            _ if depth > MAX_DEPTH => return None,
            _ if node.has_flag(Flag::ForwardDeclaration) => outline.align = 0,
            Tag::Typedef => outline = inner(Some(node))?,
            Tag::Const | Tag::Volatile | Tag::Restrict => outline = inner(typedef)?,
            Tag::Struct | Tag::Union => {
                outline.align = alignment_of(self.ir, node, declaration(node, typedef))?;
            }
            Tag::Array if !node.has_flag(Flag::Vector) => outline.align = inner(None)?.align,
            _ if size.is_power_of_two() => {}
            _ => return None,
        }
        if matches!(node.tag(), Tag::Typedef | Tag::Enum) && node.bytes("align") != 0 {
            outline.align = node.bytes("align");
        }
        Some(outline)
    }

    fn pointer(&mut self, node: &Node<'a>, depth: usize) -> Result<Type, String> {
        // An older clang gives a reference no size.
        if ![0, POINTER_SIZE].contains(&node.bytes("size")) {
            return Err("a 32-bit pointer into one of the GPU's own address spaces".into());
        }
        let target = self.types.targets.len();
        self.types.targets.push(Target::Opaque);
        // Each struct is converted once, so only a run of pointers needs a limit.
        let is_record = matches!(
            bare(self.ir, node.base_type()).tag(),
            Tag::Struct | Tag::Union
        );
        let depth = if is_record { 0 } else { depth + 1 };
        self.pending.push((target, node.base_type(), depth));
        let is_const = is_const(self.ir, node.base_type());
        Ok(Type {
            form: Form::Pointer { is_const, target },
            size: POINTER_SIZE,
            align: POINTER_SIZE,
            contents: Contents::POINTER,
        })
    }

    fn array(&mut self, node: &Node<'a>, depth: usize) -> Result<Type, String> {
        let mut array = self.inner(node.base_type(), depth)?;
        for dimension in self.ir.elements(node).iter().rev() {
            let Ok(length) = dimension.field("count").parse() else {
                return Err("an array of unknown length".into());
            };
            array = array.into_array(length);
        }
        Ok(array)
    }

    fn defined(
        &mut self,
        reference: &'a str,
        node: &Node<'a>,
        declaration: &Node<'a>,
        depth: usize,
    ) -> Result<Type, String> {
        let key = (reference, declaration.field("name"));
        if let Some(known) = self.converted.get(&key) {
            return known.clone();
        }
        let (modules, name) = names::of_definition(self.ir, node, declaration);
        let mut definition = Definition {
            modules,
            name,
            shape: Shape::Padding,
            size: node.bytes("size"),
            align: 1,
            contents: Contents::NONE,
            place: Place::of(self.ir, declaration),
        };
        let filled = if node.has_flag(Flag::ForwardDeclaration) {
            Err("no definition here".into())
        } else if node.tag() == Tag::Enum {
            self.fill_enum(node, &mut definition, depth)
        } else {
            self.fill_record(node, declaration, &mut definition, depth)
        };
        let converted = match (filled, declaration.name()) {
            (Ok(()), _) => Ok(self.types.add(definition)),
            (Err(reason), name) if name.is_empty() => Err(format!("a type that has {reason}")),
            (Err(reason), name) => Err(format!("`{name}`, which has {reason}")),
        };
        if let (Ok(of_type), false) = (&converted, node.field("identifier").is_empty()) {
            let first = self.types.by_identifier.entry(node.text("identifier"));
            first.or_insert_with(|| of_type.clone());
        }
        self.converted.insert(key, converted.clone());
        converted
    }

    fn fill_enum(
        &mut self,
        node: &Node<'a>,
        definition: &mut Definition,
        depth: usize,
    ) -> Result<(), String> {
        let integer = self.unmapped(|converter| converter.inner(node.base_type(), depth))?;
        if definition.size != integer.size || ![0, integer.align].contains(&node.bytes("align")) {
            return Err("a size or an alignment other than its integer's".into());
        }
        let bare = bare(self.ir, node.base_type());
        let enumerators = self.ir.elements(node);
        let names = names::distinct(enumerators.iter().map(Node::name).collect());
        let literals = enumerators.iter().map(|enumerator| {
            let text = enumerator.field("value");
            let value = text.parse().or(text.parse::<u128>().map(|it| it as i128));
            builtin::integer_literal(&bare, value.unwrap_or_default())
        });
        let values = names.into_iter().zip(literals).collect();
        (definition.align, definition.contents) =
            (integer.align, integer.contents | Contents::ENUM);
        definition.shape = Shape::Enum { integer, values };
        Ok(())
    }
}

/// The node that names a struct, a union or an enum.
fn declaration<'n, 'a>(node: &'n Node<'a>, typedef: Option<&'n Node<'a>>) -> &'n Node<'a> {
    match typedef {
        Some(typedef) if node.field("name").is_empty() => typedef,
        _ => node,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::equality::Equality;
    use crate::bindings::testing::*;

    fn converted(ir: &str, reference: &str, target: &str) -> Result<Type, String> {
        Converter::new(&Ir::parse(ir), &mut Types::default(), target, &[]).type_of(reference)
    }

    #[test]
    fn a_name_counts_only_with_its_size_and_sign() {
        let unsigned = |size| basic("unsigned", size, "unsigned");
        let plain_char = basic("char", 1, "signed_char");
        for (reference, target, expected) in [
            (typedef("size_t", &unsigned(8)), "", "usize"),
            (typedef("size_t", &unsigned(4)), "", "u32"),
            (typedef("ptrdiff_t", &unsigned(8)), "", "u64"),
            (typedef("__half", FLOAT), "", "f32"),
            (structure("__half", 2, &[]), "", "$Half"),
            (basic("_BitInt(32)", 4, "signed"), "", "i32"),
            (plain_char.clone(), "x86_64", "::core::ffi::c_char"),
            (plain_char, "aarch64", "i8"),
        ] {
            let form = converted("", &reference, target).unwrap().form;
            assert!(
                matches!(&form, Form::Fixed(it) if it == expected),
                "{form:?}"
            );
        }
    }

    #[test]
    fn each_refusal_gives_its_reason() {
        let holding = |element: String| structure("S", 4, &[element]);
        let plain = holding(derived("member", INT));
        let flagged = |node: &str, flag: &str| with(node, &format!("flags: DIFlag{flag}"));
        for (reference, reason) in [
            (basic("long double", 8, "float"), "`long double`"),
            (basic("_BitInt", 4, "signed"), "`_BitInt`"),
            (derived("ptr_to_member_type", INT), "a ptr to member type"),
            (flagged(&derived("array_type", INT), "Vector"), "vector"),
            (with(&typedef("T", INT), "align: 64"), "of its own"),
            (flagged(&plain, "FwdDecl"), "no definition here"),
            (flagged(&plain, "TypePassByReference"), "a copy constructor"),
            (
                holding(flagged(&derived("inheritance", &plain), "Virtual")),
                "not plain",
            ),
            (plain.clone(), "an alignment that the compiler did not tell"),
        ] {
            let error = converted("", &reference, "").unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn a_cycle_ends() {
        let text = format!("!1 = {}\n!2 = {}\n", typedef("Loop", "!1"), pointer("!2"));
        assert!(
            converted(&text, "!1", "")
                .unwrap_err()
                .contains("too deeply")
        );
        assert!(converted(&text, "!2", "").is_ok());
    }

    #[test]
    fn lists_are_one_type_unless_they_differ_at_the_far_end() {
        let mut types = Types::default();
        let [one, same, other] = [INT, INT, FLOAT].map(|value| {
            let link =
                |name: &str, to: &str| structure(name, 8, &[derived("member", &pointer(to))]);
            let last = structure("Last", 8, &[derived("member", &pointer(value))]);
            let text = format!(
                "; layout 64 64 [0] Any\n!1 = {}\n!2 = {}\n!3 = {}\n",
                link("First", "!2"),
                link("Middle", &last),
                link("Ring", "!3"),
            );
            let ir = Ir::parse(&text);
            let mut converter = Converter::new(&ir, &mut types, "", &[]);
            ["!1", "!3"].map(|reference| converter.type_of(reference).unwrap())
        });
        let equality = Equality::of(&types);
        assert!(equality.are_same(&one[0], &same[0]) && equality.are_same(&one[1], &other[1]));
        assert!(!equality.are_same(&one[0], &other[0]));
    }
}
