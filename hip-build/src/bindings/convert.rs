//! Converts C++ types to Rust types with the same layout.
//!
//! An `Err` describes a type that has no Rust equivalent, in words that can follow "it is".

use super::builtin::{self, POINTER_SIZE, VECTOR_FIELDS, Vector};
use super::ir::{Flag, Ir, Kind, Node, Tag};
use super::layout;
use super::names::{self, MAX_DEPTH};
use super::place::Place;
use super::types::{Definition, Field, Shape, Type, Types};

/// Converts the type that `reference` describes, and adds the structs and enums in it to `types`.
pub fn to_rust(ir: &Ir<'_>, reference: &str, types: &mut Types) -> Result<Type, String> {
    let mut converter = Converter {
        ir,
        types: Some(types),
    };
    converter.convert(reference, None, 0)
}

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

struct Converter<'a, 'b> {
    ir: &'b Ir<'a>,
    /// `None` in a dry run, which defines nothing and follows no pointer. It shows whether a struct
    /// can be bound at all, and gives its identity.
    types: Option<&'b mut Types>,
}

impl<'a> Converter<'a, '_> {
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
        let name = node.name();
        if let Some(builtin) = builtin::by_name(&name) {
            return Ok(builtin);
        }
        if node.kind == Kind::BasicType {
            return match builtin::primitive(&node) {
                Some(rust) => Ok(Type::scalar(rust, node.bytes("size"))),
                None => Err(format!("`{name}`")),
            };
        }
        match node.tag() {
            Tag::Typedef => {
                let inner = self.convert(node.base_type(), Some(&node), depth + 1)?;
                let align = node.bytes("align");
                if align != 0 && align != inner.align {
                    return Err(format!("`{name}`, a typedef with an alignment of its own"));
                }
                Ok(inner)
            }
            Tag::Const | Tag::Volatile | Tag::Restrict => {
                self.convert(node.base_type(), typedef, depth + 1)
            }
            Tag::Pointer | Tag::Reference | Tag::RvalueReference => {
                Ok(self.pointer(node.base_type(), depth))
            }
            Tag::Array if node.has_flag(Flag::Vector) => Err("a compiler's vector type".into()),
            Tag::Array => self.array(&node, depth),
            Tag::Struct | Tag::Enum => self.struct_or_enum(&node, typedef, depth),
            Tag::Union => Err("a union".into()),
            _ if node.tag_name().is_empty() => Err("a function or void".into()),
            _ => Err(format!("a {}", node.tag_name().replace('_', " "))),
        }
    }

    /// Converts the type of a member, an element or the like.
    fn inner(&mut self, reference: &'a str, depth: usize) -> Result<Type, String> {
        self.convert(reference, None, depth + 1)
    }

    fn pointer(&mut self, pointee: &'a str, depth: usize) -> Type {
        let rust = if self.types.is_none() {
            names::of_pointee(self.ir, pointee)
        } else {
            match self.inner(pointee, depth) {
                Ok(pointee) => pointee.rust,
                Err(_) => "::std::ffi::c_void".into(),
            }
        };
        if is_const(self.ir, pointee) {
            Type::scalar(format!("*const {rust}"), POINTER_SIZE)
        } else {
            Type::scalar(format!("*mut {rust}"), POINTER_SIZE)
        }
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

    fn struct_or_enum(
        &mut self,
        node: &Node<'a>,
        typedef: Option<&Node<'a>>,
        depth: usize,
    ) -> Result<Type, String> {
        let declaration = match typedef {
            Some(typedef) if node.field("name").is_empty() => typedef,
            _ => node,
        };
        let mut dry_run = Converter {
            ir: self.ir,
            types: None,
        };
        let (shape, align) = dry_run
            .shape(node, depth)
            .map_err(|reason| format!("`{}`, which has {reason}", declaration.name()))?;
        let (modules, name) = names::of_definition(self.ir, node, declaration);
        let definition = Definition {
            modules,
            name,
            shape,
            size: node.bytes("size"),
            align,
            place: Place::of(self.ir, declaration),
        };

        let Some(types) = &mut self.types else {
            return Ok(definition.as_type(definition.identity()));
        };
        if let Some(known) = types.find(&definition) {
            return Ok(definition.as_type(known.path()));
        }
        // It is added before its fields are really converted, since they may point back at it.
        let index = types.add(definition);
        let added = &types.definitions[index];
        let converted = added.as_type(added.path());
        let (shape, _) = self.shape(node, 0)?;
        if let Some(types) = &mut self.types {
            types.definitions[index].shape = shape;
        }
        Ok(converted)
    }

    /// Returns the shape and the alignment. An `Err` can follow "which has".
    fn shape(&mut self, node: &Node<'a>, depth: usize) -> Result<(Shape, u64), String> {
        if node.has_flag(Flag::ForwardDeclaration) {
            return Err("no definition here".into());
        }
        if node.tag() == Tag::Enum {
            return self.enum_shape(node, depth);
        }
        let (fields, requested_align) = match Vector::of(self.ir, node) {
            Some(vector) => (
                self.vector_fields(&vector, depth)?,
                builtin::vector_alignment(self.ir, node),
            ),
            None => self.struct_fields(node, depth)?,
        };
        let Some(layout) = layout::of_struct(&fields, node.bytes("size"), requested_align) else {
            return Err("a layout that #[repr(C)] does not give".into());
        };
        let is_packed = layout.is_packed;
        Ok((Shape::Struct { fields, is_packed }, layout.align))
    }

    fn enum_shape(&mut self, node: &Node<'a>, depth: usize) -> Result<(Shape, u64), String> {
        let integer = self.inner(node.base_type(), depth)?;
        let mut values = Vec::new();
        for enumerator in self.ir.elements(node) {
            let value = enumerator.field("value");
            let literal = if integer.rust == "bool" {
                (value != "0").to_string()
            } else {
                value.to_owned()
            };
            values.push((names::member(&enumerator.name()), literal));
        }
        let shape = Shape::Enum {
            integer: integer.rust,
            values,
        };
        Ok((shape, integer.align))
    }

    fn vector_fields(&mut self, vector: &Vector<'a>, depth: usize) -> Result<Vec<Field>, String> {
        let element = self.inner(vector.element, depth)?;
        let mut fields = Vec::new();
        for (index, &name) in VECTOR_FIELDS[..vector.length].iter().enumerate() {
            fields.push(Field {
                name: name.into(),
                offset: element.size.saturating_mul(index as u64),
                of_type: element.clone(),
                place: Place::default(),
            });
        }
        Ok(fields)
    }

    /// Returns the fields, and the largest `alignas` on them or on the struct.
    fn struct_fields(
        &mut self,
        node: &Node<'a>,
        depth: usize,
    ) -> Result<(Vec<Field>, u64), String> {
        if node.has_flag(Flag::PassByReference) {
            return Err("a copy constructor, destructor or virtual function".into());
        }
        let mut fields = Vec::new();
        let mut requested_align = node.bytes("align");
        for member in self.ir.elements(node) {
            if member.tag() == Tag::Inheritance {
                return Err("a base class".into());
            }
            if member.tag() != Tag::Member || member.has_flag(Flag::StaticMember) {
                continue;
            }
            if member.has_flag(Flag::BitField) {
                return Err("a bit field".into());
            }
            let mut name = member.name();
            if name.is_empty() {
                name = format!("field{}", fields.len());
            }
            requested_align = requested_align.max(member.bytes("align"));
            fields.push(Field {
                name: names::member(&name),
                offset: member.bytes("offset"),
                of_type: self.inner(member.base_type(), depth)?,
                place: Place::of(self.ir, &member),
            });
        }
        // An empty struct takes one byte in C++, and none in Rust.
        if fields.is_empty() {
            fields.push(Field {
                name: "unused".into(),
                offset: 0,
                of_type: Type::scalar("u8", 1),
                place: Place::default(),
            });
        }
        Ok((fields, requested_align))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::testing::*;

    fn converted(reference: &str) -> Result<Type, String> {
        to_rust(&Ir::default(), reference, &mut Types::default())
    }

    fn rust(reference: &str) -> String {
        converted(reference).unwrap().rust
    }

    fn definition(reference: &str) -> Definition {
        let mut types = Types::default();
        to_rust(&Ir::default(), reference, &mut types).unwrap();
        types.definitions.remove(0)
    }

    /// Each field's name, offset and type.
    fn fields(definition: &Definition) -> Vec<(&str, u64, &str)> {
        let Shape::Struct { fields, .. } = &definition.shape else {
            panic!("{} is not a struct", definition.name);
        };
        let fields = fields.iter();
        fields
            .map(|field| (&*field.name, field.offset, &*field.of_type.rust))
            .collect()
    }

    #[test]
    fn scalars_go_by_encoding_and_size_and_a_few_by_name() {
        let unsigned_long = basic("unsigned long", 8, "unsigned");
        for (reference, expected) in [
            (INT.into(), "i32"),
            (BOOL.into(), "bool"),
            (basic("double", 8, "float"), "f64"),
            (basic("char16_t", 2, "UTF"), "u16"),
            (basic("__int128", 16, "signed"), "i128"),
            (CHAR.into(), "::std::ffi::c_char"),
            (typedef("uint64_t", &unsigned_long), "u64"),
            (typedef("size_t", &unsigned_long), "usize"),
            (structure("__half", 2, &[]), "$Half"),
        ] {
            assert_eq!(rust(&reference), expected);
        }
    }

    #[test]
    fn pointers_keep_const_and_fall_back_to_c_void() {
        let constant = typedef("Fixed", &derived("const_type", INT));
        assert_eq!(rust(&pointer(&constant)), "*const i32");
        assert_eq!(rust(&pointer(&pointer(&constant))), "*mut *const i32");
        assert_eq!(rust(&derived("reference_type", FLOAT)), "*mut f32");
        assert_eq!(rust(&pointer("null")), "*mut ::std::ffi::c_void");
        let union = composite("union_type", "U", 4, &[]);
        assert_eq!(rust(&pointer(&union)), "*mut ::std::ffi::c_void");
    }

    #[test]
    fn an_arrays_first_dimension_is_the_outermost() {
        let grid = converted(&array(INT, &["2", "3"])).unwrap();
        assert_eq!(
            (&*grid.rust, grid.size, grid.align),
            ("[[i32; 3]; 2]", 24, 4)
        );
    }

    #[test]
    fn a_struct_is_plain_packed_or_aligned_as_its_offsets_say() {
        let with_int_at = |offset: u64| {
            let members = [member("type", CHAR, 0), member("", INT, offset)];
            structure("S", offset + 4, &members)
        };
        let is_packed = |it: &Definition| {
            matches!(
                it.shape,
                Shape::Struct {
                    is_packed: true,
                    ..
                }
            )
        };

        let plain = definition(&with_int_at(4));
        assert_eq!((plain.size, plain.align, is_packed(&plain)), (8, 4, false));
        let expected = [("r#type", 0, "::std::ffi::c_char"), ("field1", 4, "i32")];
        assert_eq!(fields(&plain), expected);

        let packed = definition(&with_int_at(1));
        assert_eq!(
            (packed.size, packed.align, is_packed(&packed)),
            (5, 1, true)
        );

        let wide = structure("Wide", 16, &[member("a", INT, 0)]);
        assert_eq!(definition(&with(&wide, "align: 128")).align, 16);
    }

    #[test]
    fn an_empty_struct_gets_a_byte_and_static_members_take_none() {
        let constant = with(&member("N", INT, 0), "flags: DIFlagStaticMember");
        let empty = definition(&structure("Empty", 1, &[constant]));
        assert_eq!(fields(&empty), [("unused", 0, "u8")]);
    }

    #[test]
    fn a_vector_has_named_fields_and_the_alignment_of_its_base() {
        let float2 = definition(&vector(FLOAT, 2, 8));
        assert_eq!((&*float2.name, float2.align), ("float2", 8));
        assert_eq!(fields(&float2), [("x", 0, "f32"), ("y", 4, "f32")]);
    }

    #[test]
    fn an_enum_keeps_its_integer_and_its_values() {
        let shape =
            |integer| definition(&enumeration("E", integer, &[("No", 0), ("self", 1)])).shape;
        let expected = |integer: &str, no: &str, yes: &str| Shape::Enum {
            integer: integer.into(),
            values: vec![("No".into(), no.into()), ("self_".into(), yes.into())],
        };
        assert_eq!(shape(INT), expected("i32", "0", "1"));
        assert_eq!(shape(BOOL), expected("bool", "false", "true"));
    }

    #[test]
    fn an_unnamed_struct_takes_the_name_of_its_typedef() {
        let unnamed = structure("", 4, &[member("a", INT, 0)]);
        assert_eq!(
            rust(&typedef("Outer", &typedef("Inner", &unnamed))),
            "$Inner"
        );
        assert_eq!(rust(&unnamed), "$Unnamed");
    }

    #[test]
    fn equal_structs_are_one_type_and_others_of_that_name_are_numbered() {
        let mut types = Types::default();
        let names = [INT, FLOAT, INT].map(|of_type| {
            let params = structure("Params", 4, &[member("a", of_type, 0)]);
            to_rust(&Ir::default(), &params, &mut types).unwrap().rust
        });
        assert_eq!(names, ["$Params", "$Params_2", "$Params"]);
        assert_eq!(types.definitions.len(), 2);
    }

    #[test]
    fn a_struct_may_point_to_itself_but_a_cycle_of_typedefs_is_refused() {
        let node = structure("Node", 8, &[member("next", &pointer("!1"), 0)]);
        let text = format!("!1 = {node}\n!2 = {}\n", typedef("Loop", "!2"));
        let ir = Ir::parse(&text);
        let mut types = Types::default();
        to_rust(&ir, "!1", &mut types).unwrap();
        assert_eq!(fields(&types.definitions[0]), [("next", 0, "*mut $Node")]);
        let error = to_rust(&ir, "!2", &mut types).unwrap_err();
        assert_eq!(error, "a type that nests too deeply");
    }

    #[test]
    fn each_refusal_gives_its_reason_and_defines_nothing() {
        let holding = |element: String| structure("S", 4, &[element]);
        let int = member("a", INT, 0);
        let plain = holding(int.clone());
        let huge = array(INT, &[&u64::MAX.to_string()]);
        for (reference, reason) in [
            (basic("long double", 8, "float"), "`long double`"),
            (composite("union_type", "U", 4, &[]), "a union"),
            (derived("ptr_to_member_type", INT), "a ptr to member type"),
            (array(INT, &["-1"]), "an array of unknown length"),
            (
                with(&array(INT, &["4"]), "flags: DIFlagVector"),
                "vector type",
            ),
            (
                with(&typedef("T", INT), "align: 64"),
                "an alignment of its own",
            ),
            (
                holding(with(&int, "flags: DIFlagBitField")),
                "`S`, which has a bit field",
            ),
            (holding(derived("inheritance", &plain)), "a base class"),
            (with(&plain, "flags: DIFlagFwdDecl"), "no definition here"),
            (
                with(&plain, "flags: DIFlagTypePassByReference"),
                "a copy constructor",
            ),
            (structure("S", 6, &[member("a", INT, 2)]), "a layout that"),
            (
                structure("S", 4, &[member("a", &huge, 0), int]),
                "a layout that",
            ),
        ] {
            let mut types = Types::default();
            let error = to_rust(&Ir::default(), &reference, &mut types).unwrap_err();
            assert!(error.contains(reason), "{error}");
            assert!(types.definitions.is_empty(), "{error}");
        }
    }
}
