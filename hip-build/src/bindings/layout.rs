//! Finds the `repr` and the padding with which Rust lays a struct or a union out as clang did.

use super::types::{Contents, Field, Repr};

pub struct Layout {
    pub repr: Repr,
    /// The bytes that Rust would not leave out by itself, in order: the index of the field that
    /// follows them, their offset and their length.
    pub padding: Vec<(usize, u64, u64)>,
    /// Some bytes are neither a field's nor that padding.
    pub has_gap: bool,
}

/// `size` and `align` are clang's. An `Err` can follow "which has".
pub fn of_record(
    fields: &[Field],
    is_union: bool,
    size: u64,
    align: u64,
) -> Result<Layout, String> {
    let natural = fields.iter().map(|it| it.of_type.align).max().unwrap_or(1);
    let repr = match align.cmp(&natural) {
        std::cmp::Ordering::Less => Repr::Packed,
        std::cmp::Ordering::Equal => Repr::Plain,
        std::cmp::Ordering::Greater => Repr::Aligned,
    };
    let mut layout = Layout {
        repr,
        padding: Vec::new(),
        has_gap: false,
    };
    let mut end = 0u64;
    for (
        index,
        Field {
            name,
            offset,
            of_type,
            ..
        },
    ) in fields.iter().enumerate()
    {
        if repr == Repr::Packed && of_type.contents.has_any(Contents::REPR_ALIGN) {
            return Err(format!(
                "packing around `{name}`, whose own alignment Rust cannot lower"
            ));
        }
        let field_align = of_type.align.min(align);
        if offset % field_align != 0 {
            return Err(format!(
                "`{name}` packed more tightly than the whole, which Rust cannot do"
            ));
        }
        if is_union {
            layout.has_gap |= of_type.size < size;
            end = end.max(of_type.size);
        } else {
            layout.advance(index, end, *offset, field_align)?;
            end = offset.saturating_add(of_type.size);
        }
    }
    layout.advance(fields.len(), end, size, align)?;
    if size % align != 0 || (is_union && !layout.padding.is_empty()) {
        return Err("a size that #[repr(C)] does not give".into());
    }
    Ok(layout)
}

impl Layout {
    fn advance(&mut self, index: usize, from: u64, to: u64, align: u64) -> Result<(), String> {
        match to.checked_sub(from) {
            None => return Err("fields that overlap".into()),
            Some(length) if length >= align => self.padding.push((index, from, length)),
            Some(length) => self.has_gap |= length > 0,
        }
        Ok(())
    }
}
