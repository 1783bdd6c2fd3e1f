//! Where Rust puts fields and parameters, to be compared with where clang put them.

use super::types::{Field, Type};

pub struct StructLayout {
    pub is_packed: bool,
    pub align: u64,
}

/// Finds a `repr` that gives the fields their offsets and the struct its size. `requested_align`
/// is the largest `alignas` on the struct or its fields, or 0.
///
/// Debug information does not say that a struct is packed, or give its alignment. So a packed
/// struct that would have had no padding anyway is taken for a plain one.
pub fn of_struct(fields: &[Field], size: u64, requested_align: u64) -> Option<StructLayout> {
    let mut align = requested_align.max(1);
    for field in fields {
        align = align.max(field.of_type.align);
    }
    let plain = StructLayout {
        is_packed: false,
        align,
    };
    if plain.size_with(fields) == Some(size) {
        return Some(plain);
    }
    // Rust cannot pack a struct that has `repr(align)`, or that holds one which has.
    if requested_align > 1 || fields.iter().any(|field| field.of_type.is_struct) {
        return None;
    }
    let packed = StructLayout {
        is_packed: true,
        align: 1,
    };
    (packed.size_with(fields) == Some(size)).then_some(packed)
}

impl StructLayout {
    /// The struct's size, if this layout puts each field at its offset.
    fn size_with(&self, fields: &[Field]) -> Option<u64> {
        let mut end = 0u64;
        for field in fields {
            let align = if self.is_packed {
                1
            } else {
                field.of_type.align
            };
            if end.checked_next_multiple_of(align)? != field.offset {
                return None;
            }
            end = field.offset.checked_add(field.of_type.size)?;
        }
        end.checked_next_multiple_of(self.align)
    }
}

/// The offset and size of each of a kernel's parameters. Returns `None` if they overflow.
pub fn of_parameters<'a>(types: impl Iterator<Item = &'a Type>) -> Option<Vec<(u64, u64)>> {
    let mut layout = Vec::new();
    let mut end = 0u64;
    for of_type in types {
        let offset = end.checked_next_multiple_of(of_type.align)?;
        layout.push((offset, of_type.size));
        end = offset.checked_add(of_type.size)?;
    }
    Some(layout)
}
