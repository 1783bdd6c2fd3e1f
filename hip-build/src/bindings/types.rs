//! Rust types, and the structs and enums that the generated file defines for them.

use std::collections::HashMap;

use super::place::Place;

/// In the text of a type, this stands for the path to the top of the generated file. That path
/// depends on the module in which the type is used.
pub const ROOT: &str = "$";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// As it is written in Rust.
    pub rust: String,
    pub size: u64,
    pub align: u64,
    /// It is a generated struct, or an array of them.
    pub is_struct: bool,
}

impl Type {
    /// A type whose alignment is its size.
    pub fn scalar(rust: impl Into<String>, size: u64) -> Self {
        Self {
            rust: rust.into(),
            size,
            align: size.max(1),
            is_struct: false,
        }
    }

    pub fn into_array(self, length: u64) -> Self {
        Self {
            rust: format!("[{}; {length}]", self.rust),
            size: self.size.saturating_mul(length),
            ..self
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
    Enum {
        integer: String,
        /// Each name, and its value as a Rust literal.
        values: Vec<(String, String)>,
    },
}

pub struct Definition {
    pub modules: Vec<String>,
    pub name: String,
    pub shape: Shape,
    pub size: u64,
    pub align: u64,
    pub place: Place,
}

impl Definition {
    /// Its path from [`ROOT`].
    pub fn path(&self) -> String {
        let mut path = ROOT.to_owned();
        for module in &self.modules {
            path += module;
            path += "::";
        }
        path + &self.name
    }

    /// Equal for two descriptions of one C++ type. It leaves out the places, which differ with the
    /// path by which a header was included.
    pub fn identity(&self) -> String {
        let mut identity = format!("{:?} {} {} ", self.modules, self.name, self.align);
        match &self.shape {
            Shape::Struct { fields, .. } => {
                for field in fields {
                    identity +=
                        &format!("({} {} {})", field.name, field.offset, field.of_type.rust);
                }
            }
            Shape::Enum { integer, values } => identity += &format!("{integer} {values:?}"),
        }
        identity
    }

    pub fn as_type(&self, rust: String) -> Type {
        Type {
            rust,
            size: self.size,
            align: self.align,
            is_struct: matches!(self.shape, Shape::Struct { .. }),
        }
    }
}

/// The structs and enums of a whole unit. A header's struct is one type, whichever sources
/// include it.
#[derive(Default)]
pub struct Types {
    pub definitions: Vec<Definition>,
    /// The index in `definitions` for each [`Definition::identity`].
    by_identity: HashMap<String, usize>,
}

impl Types {
    pub fn find(&self, definition: &Definition) -> Option<&Definition> {
        let index = *self.by_identity.get(&definition.identity())?;
        Some(&self.definitions[index])
    }

    /// Returns the new definition's index. If its name is taken, it gets a number after the name.
    pub fn add(&mut self, mut definition: Definition) -> usize {
        let index = self.definitions.len();
        self.by_identity.insert(definition.identity(), index);
        let stem = definition.name.trim_start_matches("r#").to_owned();
        let mut number = 1;
        while self.has_name_of(&definition) {
            number += 1;
            definition.name = format!("{stem}_{number}");
        }
        self.definitions.push(definition);
        index
    }

    fn has_name_of(&self, definition: &Definition) -> bool {
        self.definitions
            .iter()
            .any(|other| other.name == definition.name && other.modules == definition.modules)
    }
}
