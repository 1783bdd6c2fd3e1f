//! Converts the fields of a struct or a union. An `Err` can follow "which has".

use super::{Converter, bare};
use crate::bindings::builtin::{self, VECTOR_FIELDS, Vector};
use crate::bindings::ir::{Flag, Node, Tag, alignment_of};
use crate::bindings::layout::{self, Layout};
use crate::bindings::names::{self, MAX_DEPTH};
use crate::bindings::place::Place;
use crate::bindings::types::{Contents, Definition, Field, Form, Repr, Shape, Type, Types};

impl<'a> Converter<'a, '_> {
    pub(super) fn fill_record(
        &mut self,
        node: &Node<'a>,
        declaration: &Node<'a>,
        definition: &mut Definition,
        depth: usize,
    ) -> Result<(), String> {
        let is_union = node.tag() == Tag::Union;
        let mut contents = if is_union {
            Contents::UNION
        } else {
            Contents::NONE
        };
        let mut fields = Vec::new();
        if let Some(vector) = Vector::of(self.ir, node) {
            fields = vector_fields(&self.inner(vector.element, depth)?, vector.length);
        } else if let Some(name) = builtin::half_of_pair(self.ir, node) {
            let mut half = builtin::short_float(name).unwrap_or_else(Type::byte);
            if let Some(mapping) = self.mapping_named(name) {
                half = self.mapped_type(mapping, half);
            }
            fields = vector_fields(&half, 2);
            contents = Contents::RARE_LAYOUT;
        } else {
            self.add_fields(node, 0, &mut fields, &mut contents, depth)?;
        }
        // An empty struct takes one byte in C++, and none in Rust.
        if fields.is_empty() && definition.size > 0 {
            fields.push(generated_field("unused", 0, Type::byte()));
        }
        let Some(align) = alignment_of(self.ir, node, declaration) else {
            return Err("an alignment that the compiler did not tell apart from another's".into());
        };
        let layout = layout::of_record(&fields, is_union, definition.size, align)?;
        definition.contents = contents | contents_of(&fields, &layout, align, self.types);
        for &(index, offset, length) in layout.padding.iter().rev() {
            let padding = self.types.add(padding_of(length));
            definition.contents = definition.contents | padding.contents;
            fields.insert(index, generated_field("", offset, padding));
        }
        name_fields(&mut fields);
        let repr = layout.repr;
        definition.align = align;
        definition.shape = Shape::Record {
            is_union,
            repr,
            fields,
        };
        Ok(())
    }

    /// The fields of a base class become the struct's own, since C++ may put others in its padding.
    fn add_fields(
        &mut self,
        node: &Node<'a>,
        start: u64,
        fields: &mut Vec<Field>,
        contents: &mut Contents,
        depth: usize,
    ) -> Result<(), String> {
        if node.has_flag(Flag::PassByReference) || depth > MAX_DEPTH {
            return Err("a copy constructor, destructor or virtual function".into());
        }
        for member in self.ir.elements(node) {
            let offset = start.saturating_add(member.bytes("offset"));
            if member.tag() == Tag::Inheritance {
                let base = bare(self.ir, member.base_type());
                if member.has_flag(Flag::Virtual) || base.has_flag(Flag::ForwardDeclaration) {
                    return Err("a base class that is not plain".into());
                }
                *contents = *contents | Contents::BASE_CLASS;
                let element = match Vector::of(self.ir, &base) {
                    Some(vector) => Some((self.inner(vector.element, depth)?, vector.length)),
                    None => None,
                };
                let Some((element, length)) = element else {
                    self.add_fields(&base, offset, fields, contents, depth + 1)?;
                    continue;
                };
                for mut field in vector_fields(&element, length) {
                    field.offset = field.offset.saturating_add(offset);
                    fields.push(field);
                }
            } else if member.tag() == Tag::Member && !member.has_flag(Flag::StaticMember) {
                if member.has_flag(Flag::BitField) {
                    return Err("a bit field".into());
                }
                let mut name = member.name();
                if name.is_empty() {
                    name = format!("field{}", fields.len());
                }
                let of_type = self.inner(member.base_type(), depth)?;
                let place = Place::of(self.ir, &member);
                fields.push(Field {
                    name,
                    offset,
                    of_type,
                    place,
                });
            }
        }
        Ok(())
    }
}

fn generated_field(name: &str, offset: u64, of_type: Type) -> Field {
    Field {
        name: name.into(),
        offset,
        of_type,
        place: Place::default(),
    }
}

fn vector_fields(element: &Type, length: usize) -> Vec<Field> {
    let field = |(index, name): (u64, &&str)| {
        generated_field(name, element.size.saturating_mul(index), element.clone())
    };
    (0..).zip(&VECTOR_FIELDS[..length]).map(field).collect()
}

fn padding_of(length: u64) -> Definition {
    Definition {
        modules: Vec::new(),
        name: format!("Padding{length}"),
        shape: Shape::Padding,
        size: length,
        align: 1,
        contents: Type::byte().into_array(length).contents | Contents::RARE_LAYOUT,
        place: Place::default(),
    }
}

fn contents_of(fields: &[Field], layout: &Layout, align: u64, types: &Types) -> Contents {
    let is_record = |field: &Field| match field.of_type.innermost().form {
        Form::Defined(index) => matches!(types.definitions[index].shape, Shape::Record { .. }),
        _ => false,
    };
    let is_rare = layout.repr == Repr::Packed && (align > 1 || fields.iter().any(is_record));
    let own = [
        (is_rare, Contents::RARE_LAYOUT),
        (layout.repr == Repr::Aligned, Contents::REPR_ALIGN),
        (layout.has_gap, Contents::GAP),
    ];
    let own = own.into_iter().filter(|(is_so, _)| *is_so).map(|it| it.1);
    let held = fields.iter().map(|field| field.of_type.contents);
    own.chain(held).fold(Contents::NONE, Contents::and)
}

/// Makes the names valid and distinct. As in C++, a struct's own field goes before that of a base
/// class. Padding has no name so far, and takes what is left.
fn name_fields(fields: &mut [Field]) {
    let (mut padding, mut named): (Vec<_>, Vec<_>) =
        fields.iter_mut().partition(|field| field.name.is_empty());
    for (number, field) in padding.iter_mut().enumerate() {
        field.name = format!("padding{number}");
    }
    named.reverse();
    named.append(&mut padding);
    let names = names::distinct(named.iter().map(|field| field.name.clone()).collect());
    for (field, name) in named.into_iter().zip(names) {
        field.name = name;
    }
}
