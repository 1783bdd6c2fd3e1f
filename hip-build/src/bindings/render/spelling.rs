//! How the generated code writes a type, and how it names a kernel or a variable.

use crate::bindings::equality::Equality;
use crate::bindings::scopes::Names;
use crate::bindings::types::{Contents, Definition, Form, ROOT, Target, Type};
use crate::config::binding_options::BindingOptions;
use crate::config::settings::Output;

/// The character that [`ROOT`] uses, as an escape in a Rust string.
pub const ESCAPED_ROOT: &str = "\\x24";

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub output: Output,
    /// Starts each link name.
    pub prefix: &'a str,
    /// Starts each name in an error.
    pub scope: &'a str,
}

pub struct Context<'a> {
    pub equality: &'a Equality<'a>,
    pub names: &'a Names,
    pub options: &'a BindingOptions,
    pub lookup: Lookup<'a>,
}

impl<'a> Context<'a> {
    pub fn definition(&self, index: usize) -> &'a Definition {
        &self.equality.types.definitions[self.equality.first(index)]
    }

    pub fn spell(&self, of_type: &Type) -> String {
        match &of_type.form {
            Form::Fixed(rust) | Form::Mapped { rust, .. } => rust.clone(),
            Form::Array(element, length) => format!("[{}; {length}]", self.spell(element)),
            Form::Defined(index) => {
                let path = &self.names.definitions[&self.equality.first(*index)];
                format!("{ROOT}{}", path.joined())
            }
            Form::Pointer { is_const, target } => {
                let is_typed = |target: &Type| {
                    self.options.typed_pointers
                        || !target.contents.has_any(Contents::UNTYPED_TARGET)
                };
                let target = match &self.equality.types.targets[*target] {
                    Target::Known(target) if is_typed(target) => self.spell(target),
                    _ => "::core::ffi::c_void".into(),
                };
                format!("*{} {target}", if *is_const { "const" } else { "mut" })
            }
        }
    }
}
