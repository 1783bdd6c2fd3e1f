//! Rust types, and the structs, unions and enums that the generated file defines for them.

use std::collections::HashMap;
use std::ops::BitOr;

use super::place::Place;

/// In the text of a type, this stands for the path to the top of the generated file. That path
/// depends on the module in which the type is used.
pub const ROOT: &str = "$";

#[derive(Clone, Debug)]
pub struct Type {
    pub form: Form,
    pub size: u64,
    pub align: u64,
    pub contents: Contents,
}

#[derive(Clone, Debug)]
pub enum Form {
    /// A primitive, or a type that every file has, as it is written in Rust.
    Fixed(String),
    /// The user's own type, with the C++ name under which `bindings-types` has it.
    Mapped {
        rust: String,
        name: String,
        /// What it would be without that. Its alignment is 0 if it is incomplete.
        own: Box<Type>,
    },
    /// `target` is an index in [`Types::targets`].
    Pointer {
        is_const: bool,
        target: usize,
    },
    Array(Box<Type>, u64),
    /// An index in [`Types::definitions`].
    Defined(usize),
}

/// What a type is or holds by value, as a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents(u16);

impl Contents {
    pub const NONE: Self = Self(0);
    pub const FLOAT: Self = Self(1);
    /// The bits of a 16-bit float.
    pub const HALF: Self = Self(1 << 1);
    pub const BOOL: Self = Self(1 << 2);
    pub const POINTER: Self = Self(1 << 3);
    pub const UNION: Self = Self(1 << 4);
    pub const BASE_CLASS: Self = Self(1 << 5);
    /// Bytes that belong to no Rust field.
    pub const GAP: Self = Self(1 << 6);
    pub const LONG_ARRAY: Self = Self(1 << 7);
    pub const MAPPED: Self = Self(1 << 8);
    pub const REPR_ALIGN: Self = Self(1 << 9);
    /// A padding field, packing to more than a byte, a packed struct that holds a struct, or a pair
    /// of 16-bit floats.
    pub const RARE_LAYOUT: Self = Self(1 << 10);
    pub const ENUM: Self = Self(1 << 11);

    /// Users' code passes `c_void` for a pointer to these, unless it asks for the type.
    pub const UNTYPED_TARGET: Self = Self::UNION.and(Self::BASE_CLASS);
    /// Users' code relies on the names of all other types, so these take what names are left.
    pub const NAMED_LAST: Self = Self::UNTYPED_TARGET.and(Self::RARE_LAYOUT);

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Contents {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}

impl Type {
    /// A type whose alignment is its size.
    pub fn scalar(rust: impl Into<String>, size: u64, contents: Contents) -> Self {
        Self {
            form: Form::Fixed(rust.into()),
            size,
            align: size.max(1),
            contents,
        }
    }

    pub fn byte() -> Self {
        Self::scalar("u8", 1, Contents::NONE)
    }

    pub fn into_array(self, length: u64) -> Self {
        /// Some crates implement their traits for arrays up to this length.
        const LONGEST_SHORT_ARRAY: u64 = 32;
        let mut contents = self.contents;
        if length > LONGEST_SHORT_ARRAY {
            contents = contents | Contents::LONG_ARRAY;
        }
        Self {
            size: self.size.saturating_mul(length),
            align: self.align,
            contents,
            form: Form::Array(Box::new(self), length),
        }
    }

    /// The type without its array bounds.
    pub fn innermost(&self) -> &Self {
        match &self.form {
            Form::Array(element, _) => element.innermost(),
            _ => self,
        }
    }
}

/// What a pointer points to.
#[derive(Clone, Debug)]
pub enum Target {
    /// It has no Rust type.
    Opaque,
    /// It is only declared here. Another source may define it under this mangled name.
    Incomplete(String),
    Known(Type),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub of_type: Type,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    Plain,
    /// With `align`, or `packed`, of the type's alignment.
    Aligned,
    Packed,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Record {
        is_union: bool,
        repr: Repr,
        fields: Vec<Field>,
    },
    Enum {
        integer: Type,
        /// Each name, and its value as a Rust literal.
        values: Vec<(String, String)>,
    },
    /// Bytes that C++ leaves between two fields, and Rust would not.
    Padding,
}

pub struct Definition {
    /// These two are what it asks for. `scopes` decides what it gets.
    pub modules: Vec<String>,
    pub name: String,
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    pub contents: Contents,
    pub place: Place,
}

impl Definition {
    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Record { fields, .. } => fields,
            Shape::Enum { .. } | Shape::Padding => &[],
        }
    }
}

/// The types of a whole unit, once for each source and arch that describes them. `equality` finds
/// those that are the same.
#[derive(Default)]
pub struct Types {
    pub definitions: Vec<Definition>,
    pub targets: Vec<Target>,
    /// The first definition of each mangled name.
    pub by_identifier: HashMap<String, Type>,
    /// The first complete type of each name in `bindings-types`.
    pub by_mapped_name: HashMap<String, Type>,
}

impl Types {
    pub fn add(&mut self, definition: Definition) -> Type {
        let of_type = Type {
            form: Form::Defined(self.definitions.len()),
            size: definition.size,
            align: definition.align,
            contents: definition.contents,
        };
        self.definitions.push(definition);
        of_type
    }

    /// The type that is left without any arrays and pointers around it.
    pub fn core_of<'a>(&'a self, of_type: &'a Type) -> Option<&'a Type> {
        let inner = of_type.innermost();
        match inner.form {
            Form::Pointer { target, .. } => match &self.targets[target] {
                Target::Known(target) => self.core_of(target),
                Target::Opaque | Target::Incomplete(_) => None,
            },
            _ => Some(inner),
        }
    }
}
