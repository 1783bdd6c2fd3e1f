//! A C++ type, and how a declaration spells it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    Void,
    /// A scalar or an enum.
    Scalar(String),
    /// A struct or a union, by its index among the converter's types.
    Record(usize, String),
    /// With whether what it points to is `const`.
    Pointer(Box<CType>, bool),
    Array(Box<CType>, u64),
    /// Its result and its parameters.
    Function(Box<CType>, Vec<CType>),
}

impl CType {
    /// Rust's primitive types, by their names in debug information.
    pub fn of_primitive(name: &str) -> Option<Self> {
        let spelling = match name {
            "i8" | "i16" | "i32" | "i64" => format!("int{}_t", &name[1..]),
            "u8" | "u16" | "u32" | "u64" => format!("uint{}_t", &name[1..]),
            "i128" => "__int128".into(),
            "u128" => "unsigned __int128".into(),
            "isize" => "ptrdiff_t".into(),
            "usize" => "size_t".into(),
            "f16" => "_Float16".into(),
            "f32" => "float".into(),
            "f64" => "double".into(),
            "bool" => "bool".into(),
            "char" => "char32_t".into(),
            _ => return None,
        };
        Some(Self::Scalar(spelling))
    }

    pub fn is_half(&self) -> bool {
        matches!(self, Self::Scalar(name) if name == "_Float16")
    }

    pub fn is_wide_integer(&self) -> bool {
        matches!(self, Self::Scalar(name) if name.ends_with("__int128"))
    }

    /// The type of an array's items, however many dimensions it has. Otherwise the type itself.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Array(item, _) => item.innermost(),
            other => other,
        }
    }

    /// `name` may be empty.
    pub fn declare(&self, name: &str) -> String {
        self.around(name, false).trim_end().to_owned()
    }

    fn around(&self, inner: &str, is_const: bool) -> String {
        let qualifier = if is_const { "const " } else { "" };
        // Brackets and parentheses bind more tightly than a star.
        let grouped = match inner.starts_with('*') {
            true => format!("({inner})"),
            false => inner.to_owned(),
        };
        match self {
            Self::Void => format!("{qualifier}void {inner}"),
            Self::Scalar(name) | Self::Record(_, name) => format!("{qualifier}{name} {inner}"),
            Self::Pointer(to, is_to_const) => {
                to.around(&format!("*{qualifier}{inner}"), *is_to_const)
            }
            Self::Array(item, count) => item.around(&format!("{grouped}[{count}]"), is_const),
            Self::Function(result, parameters) => {
                let parameters: Vec<String> = parameters.iter().map(|it| it.declare("")).collect();
                result.around(&format!("{grouped}({})", parameters.join(", ")), false)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CType::{Array, Function, Pointer, Void};
    use super::*;

    #[test]
    fn declarators_nest_as_in_c() {
        let float = || Box::new(CType::of_primitive("f32").unwrap());
        let to_const = || Box::new(Pointer(float(), true));
        for (of_type, expected) in [
            (Pointer(to_const(), false), "const float **x"),
            (
                Pointer(Box::new(Pointer(float(), false)), true),
                "float *const *x",
            ),
            (Array(to_const(), 2), "const float *x[2]"),
            (
                Pointer(Box::new(Array(float(), 2)), true),
                "const float (*x)[2]",
            ),
            (Array(Box::new(Array(float(), 2)), 3), "float x[3][2]"),
            (
                Pointer(Box::new(Function(Box::new(Void), vec![*float()])), true),
                "void (*x)(float)",
            ),
        ] {
            assert_eq!(of_type.declare("x"), expected);
        }
    }
}
