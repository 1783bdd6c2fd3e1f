//! What a user asks of the generated Rust. Each value becomes part of C++ or Rust code, so only
//! names and paths are accepted.

use super::settings::{Given, Settings, origin_if};
use crate::base::error::{Error, Result};

/// What a Rust type may have beside names and digits, as in `[half::f16; 2]` or `Complex<f32>`.
const TYPE_PUNCTUATION: &str = "_:<>,[];* ";

#[derive(Clone, Debug, Default)]
pub struct BindingOptions {
    /// C++ names, each once, with no `::` in front.
    pub constants: Vec<Given>,
    /// Paths of derive macros.
    pub derives: Vec<String>,
    /// Each C++ name once, with its Rust type.
    pub types: Vec<(Given, String)>,
    pub typed_pointers: bool,
}

impl BindingOptions {
    pub fn of(settings: &Settings) -> Result<Self> {
        let mut options = Self {
            typed_pointers: origin_if(&settings.bindings_typed_pointers, true).is_some(),
            ..Self::default()
        };
        for given in &settings.bindings_constants {
            let name = given.value.trim().trim_start_matches("::");
            if !is_path(name) {
                let cure = "give a name such as `TILE` or `tune::BLOCK`; for an expression or a \
                            template's member, declare a `constexpr` value and name that";
                return Err(refusal(given, "the name of a constant", cure));
            }
            if !options.constants.iter().any(|known| known.value == name) {
                options.constants.push(given.origin.gives(name.to_owned()));
            }
        }
        for given in &settings.bindings_derive {
            if !is_path(given.value.trim().trim_start_matches("::")) {
                let cure = "give one in each entry, such as \"Default\" or \"bytemuck::Pod\"";
                return Err(refusal(given, "the path of a derive macro", cure));
            }
            options.derives.push(absolute(given)?);
        }
        for (name, rust) in &settings.bindings_types {
            if !is_type(rust.value.trim()) {
                let cure = "give a path such as \"half::f16\", which may name an alias of your own";
                return Err(refusal(rust, "a Rust type that can be used here", cure));
            }
            let plain = name.value.trim().trim_start_matches("::").to_owned();
            options.types.retain(|(earlier, _)| earlier.value != plain);
            let entry = (name.origin.gives(plain), absolute(rust)?);
            options.types.push(entry);
        }
        Ok(options)
    }
}

fn is_path(text: &str) -> bool {
    text.split("::").all(|name| {
        name.starts_with(|c: char| !c.is_numeric())
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

fn is_type(text: &str) -> bool {
    let count = |c: char| text.matches(c).count();
    let is_allowed = |c: char| c.is_alphanumeric() || TYPE_PUNCTUATION.contains(c);
    !text.is_empty()
        && text.chars().all(is_allowed)
        && count('<') == count('>')
        && count('[') == count(']')
        && count(';') == count('[')
}

/// Puts `::` before each crate's name, which a C++ namespace could otherwise hide.
fn absolute(given: &Given) -> Result<String> {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut text = String::new();
    for part in given.value.trim().split_inclusive(|c| !is_in_path(c)) {
        match part.split_once("::") {
            Some(("self" | "super", _)) => {
                let cure = "start it with `crate::`, since it is used in several modules";
                return Err(refusal(given, "a path from the top of a crate", cure));
            }
            Some(("" | "crate", _)) | None => {}
            Some(_) => text += "::",
        }
        text += part;
    }
    Ok(text)
}

fn refusal(given: &Given, wanted: &str, cure: &str) -> Error {
    let error = Error::new(format!("`{}` is not {wanted}", given.value));
    error.at(&given.origin).help(cure)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::settings::Origin;

    fn given(text: &str) -> Given {
        Origin::new("a test").gives(text.to_owned())
    }

    fn mapped(rust: &str) -> Result<String> {
        let mut settings = Settings::default();
        settings.bindings_types.push((given("T"), given("u8")));
        settings.bindings_types.push((given("::T"), given(rust)));
        let types = BindingOptions::of(&settings)?.types;
        assert_eq!(types.len(), 1);
        Ok(types[0].1.clone())
    }

    #[test]
    fn a_crates_name_is_made_absolute() {
        for (rust, expected) in [
            ("u16", "u16"),
            (" half::f16 ", "::half::f16"),
            ("crate::a::B", "crate::a::B"),
            ("[a::B<::c::D, e::F>; 2]", "[::a::B<::c::D, ::e::F>; 2]"),
        ] {
            assert_eq!(mapped(rust).unwrap(), expected);
        }
    }

    #[test]
    fn text_that_could_be_other_code_is_refused() {
        for rust in ["", "u8; fn f", "u8 }", "a<b", "super::A", "$A", "u8 // x"] {
            assert!(mapped(rust).is_err(), "{rust}");
        }
        for name in ["", "A + 1", "a::", "T<int>::N", "A\n#include <x>", "1a"] {
            let constants = Settings {
                bindings_constants: vec![given(name)],
                ..Settings::default()
            };
            let derives = Settings {
                bindings_derive: vec![given(name)],
                ..Settings::default()
            };
            assert!(BindingOptions::of(&constants).is_err(), "{name}");
            assert!(BindingOptions::of(&derives).is_err(), "{name}");
        }
    }
}
