//! Finds which descriptions are of one type. Two are if they agree in name and layout, and so does
//! all that they hold or point to, however far away.

use std::collections::HashMap;
use std::fmt::Write;

use super::types::{Definition, Form, Shape, Target, Type, Types};

pub struct Equality<'a> {
    pub types: &'a Types,
    /// For each definition, the first that equals it.
    firsts: Vec<usize>,
}

impl<'a> Equality<'a> {
    /// Types can point to each other in a circle. So it starts from all being equal, and splits
    /// them until no more differ.
    pub fn of(types: &'a Types) -> Self {
        let mut equality = Self {
            types,
            firsts: vec![0; types.definitions.len()],
        };
        let mut outlines = HashMap::new();
        let mut parts = Vec::new();
        for definition in &types.definitions {
            let mut used = Vec::new();
            let next = outlines.len();
            let outline = equality.outline(definition, &mut used);
            parts.push((*outlines.entry(outline).or_insert(next), used));
        }
        loop {
            let mut known = HashMap::new();
            let mut firsts = Vec::new();
            for (index, (outline, used)) in parts.iter().enumerate() {
                let used: Vec<usize> = used.iter().map(|&it| equality.first(it)).collect();
                firsts.push(*known.entry((outline, used)).or_insert(index));
            }
            if firsts == equality.firsts {
                return equality;
            }
            equality.firsts = firsts;
        }
    }

    /// The definition that stands for this one.
    pub fn first(&self, index: usize) -> usize {
        self.firsts[index]
    }

    pub fn are_same(&self, one: &Type, other: &Type) -> bool {
        let key = |of_type: &Type| {
            let (mut text, mut used) = (String::new(), Vec::new());
            self.write(of_type, &mut text, &mut used);
            (
                text,
                Vec::from_iter(used.into_iter().map(|it| self.first(it))),
            )
        };
        key(one) == key(other)
    }

    /// All about a definition but its place, which differs with the path by which a header was
    /// included, and the definitions that it uses, which go to `used`.
    fn outline(&self, definition: &Definition, used: &mut Vec<usize>) -> String {
        let Definition { modules, name, .. } = definition;
        let mut text = format!(
            "{modules:?} {name} {} {} ",
            definition.size, definition.align
        );
        match &definition.shape {
            Shape::Record { is_union, .. } => text += if *is_union { "union" } else { "struct" },
            Shape::Enum { integer, values } => _ = write!(text, "{:?} {values:?}", integer.form),
            Shape::Padding => {}
        }
        for field in definition.fields() {
            _ = write!(text, ", {} {} ", field.name, field.offset);
            self.write(&field.of_type, &mut text, used);
        }
        text
    }

    fn write(&self, of_type: &Type, text: &mut String, used: &mut Vec<usize>) {
        match &of_type.form {
            Form::Fixed(rust) => *text += rust,
            Form::Mapped { rust, name, own } => {
                let complete = self.types.by_mapped_name.get(name);
                let own = complete.filter(|_| own.align == 0).unwrap_or(own);
                _ = write!(text, "{rust} for {} {} ", own.size, own.align);
                self.write(own, text, used);
            }
            Form::Defined(index) => {
                text.push('#');
                used.push(*index);
            }
            Form::Array(element, length) => {
                _ = write!(text, "[{length}]");
                self.write(element, text, used);
            }
            Form::Pointer { is_const, target } => {
                *text += if *is_const { "*const " } else { "*mut " };
                let target = match &self.types.targets[*target] {
                    Target::Opaque => None,
                    Target::Incomplete(identifier) => self.types.by_identifier.get(identifier),
                    Target::Known(target) => Some(target),
                };
                if let Some(target) = target {
                    self.write(target, text, used);
                }
            }
        }
    }
}
