//! Writes each kernel's launcher and handle, and each variable's accessor.

use std::collections::{BTreeSet, HashSet};

use super::spelling::{Context, ESCAPED_ROOT, Lookup};
use crate::base::digest::Digest;
use crate::bindings::items::{Item, Signature};
use crate::bindings::names;
use crate::bindings::scopes::Path;
use crate::bindings::types::{Contents, Form, ROOT, Shape, Type};
use crate::config::settings::Output;

/// The first parameter of every launcher.
const LAUNCH: &str = "launch";
/// The type of a handle, which is in the handles' module.
const HANDLE: &str = "Kernel";
/// The bytes in `hip_support::Loaded`.
const LOADED_SIZE: usize = 2048;

/// The symbol that a library's binding links to.
pub fn link_name(prefix: &str, item: &Item) -> String {
    let path = item.modules.iter().chain([&item.name]);
    format!("{prefix}_{}", Digest::of_list(path).short())
}

/// The code by which a function tells the runtime which kernel or variable it means.
struct SymbolCode {
    /// Whole lines that `arguments` need before them.
    declarations: String,
    /// The symbol, then its guard.
    arguments: String,
}

impl SymbolCode {
    fn new(item: &Item, lookup: Lookup<'_>) -> Self {
        let name = lookup.scope.to_owned() + &item.path();
        let guard = format!("{ROOT}hip_support::Guard");
        let mut declarations = format!("    static GUARD: {guard} = {guard}::new({name:?});\n");
        let symbol = match lookup.output {
            Output::Static => {
                declarations += &format!(
                    "    unsafe extern \"C\" {{\n        #[link_name = \"{}\"]\n        \
                     static HIP_SYMBOL: u8;\n    }}\n",
                    link_name(lookup.prefix, item)
                );
                "&raw const HIP_SYMBOL".to_owned()
            }
            Output::Module | Output::Modules => {
                let name = item.symbol.as_bytes().escape_ascii().to_string();
                format!(
                    "&{ROOT}HIP_SYMBOL, b\"{}\\0\"",
                    name.replace(ROOT, ESCAPED_ROOT)
                )
            }
        };
        Self {
            declarations,
            arguments: format!("{ROOT}hip_support::Symbol({symbol}), &GUARD"),
        }
    }
}

/// For a module, the static that says where it is loaded.
///
/// A program may include the file more than once, and each copy must see the same variables. So the
/// table is a common symbol, of which the linker keeps one.
pub fn module_table(lookup: Lookup<'_>) -> String {
    if lookup.output == Output::Static {
        return String::new();
    }
    let symbol = format!(
        "{}_{}",
        lookup.prefix,
        Digest::of(lookup.scope.as_bytes()).short()
    );
    let has_assembly = "any(target_arch = \"x86_64\", target_arch = \"aarch64\")";
    format!(
        "#[cfg({has_assembly})]\n\
         ::core::arch::global_asm!(\".comm {symbol}, {LOADED_SIZE}, 8\");\n\n\
         static HIP_SYMBOL: hip_support::Module = {{\n    \
         #[cfg({has_assembly})]\n    \
         unsafe extern \"C\" {{\n        #[link_name = \"{symbol}\"]\n        \
         static LOADED: hip_support::Loaded;\n    }}\n    \
         #[cfg(not({has_assembly}))]\n    \
         static LOADED: hip_support::Loaded = unsafe {{ ::core::mem::zeroed() }};\n    \
         ::core::assert!(::core::mem::size_of::<hip_support::Loaded>() == {LOADED_SIZE});\n    \
         hip_support::Module(&super::BUNDLE, &raw const LOADED)\n}};\n"
    )
}

/// The modules that a kernel's handle is in.
fn handle_modules(context: &Context<'_>, path: &Path) -> Vec<String> {
    let mut modules = vec![context.names.handles_module.clone()];
    modules.extend(path.modules.iter().cloned());
    // Any other name that starts the same way moves along, so that none is taken twice.
    if let Some(first) = modules
        .get_mut(1)
        .filter(|it| it.trim_end_matches('_') == HANDLE)
    {
        first.push('_');
    }
    modules
}

/// Returns the modules for the code too.
pub fn handle(context: &Context<'_>, item: &Item, path: &Path) -> (Vec<String>, String) {
    let bounds = match &item.signature {
        Signature::Kernel { bounds, .. } => *bounds,
        Signature::Variable { .. } => Default::default(),
    };
    let SymbolCode {
        declarations,
        arguments,
    } = SymbolCode::new(item, context.lookup);
    let code = format!(
        "/// The handle of the kernel `{}`.\n\
         pub const fn {}() -> {ROOT}hip_support::{HANDLE} {{\n{declarations}    \
         unsafe {{ {ROOT}hip_support::kernel({arguments}, {}, {}) }}\n}}\n",
        path.joined(),
        path.name,
        bounds.max_threads,
        bounds.min_waves_per_eu.unwrap_or(0),
    );
    (handle_modules(context, path), code)
}

pub fn launcher(context: &Context<'_>, item: &Item, path: &Path) -> String {
    let wanted: &[String] = match &item.signature {
        Signature::Kernel {
            parameter_names, ..
        } => parameter_names,
        Signature::Variable { .. } => &[],
    };
    let mut taken = HashSet::new();
    let mut parameter = |wanted: &str| {
        let is_taken = |it: &str| taken.contains(it) || context.names.is_pattern(&path.modules, it);
        let name = names::unused(names::value(wanted), is_taken);
        taken.insert(name.clone());
        name
    };
    let launch = parameter(LAUNCH);
    let mut declared = vec![format!("{launch}: {ROOT}Launch")];
    let mut passed = Vec::new();
    for (wanted, of_type) in wanted.iter().zip(&item.types) {
        let name = parameter(wanted);
        declared.push(format!("{name}: {}", context.spell(of_type)));
        passed.push(format!("(&raw const {name}).cast()"));
    }
    let (name, declared, passed) = (&path.name, declared.join(", "), passed.join(", "));
    let handle = format!(
        "{ROOT}{}::{name}()",
        handle_modules(context, path).join("::")
    );
    format!(
        "///\n/// # Safety\n///\n\
         /// The kernel must be safe to run with these arguments, until it has finished.\n\
         pub unsafe fn {name}({declared}) -> ::core::result::Result<(), {ROOT}LaunchError> {{\n    \
         unsafe {{ {ROOT}hip_support::launch({handle}, {launch}, &[{passed}]) }}\n}}\n"
    )
}

pub fn accessor(context: &Context<'_>, item: &Item, path: &Path) -> String {
    let SymbolCode {
        declarations,
        arguments,
    } = SymbolCode::new(item, context.lookup);
    let Some(of_type) = item.types.first() else {
        return String::new();
    };
    // An array is also read in parts.
    let element = match &of_type.form {
        Form::Array(element, _) => element,
        _ => of_type,
    };
    let mut conditions = BTreeSet::new();
    add_conditions(context, element, &mut conditions);
    let takes_any_bits = match conditions.is_empty() || conditions.contains("false") {
        true => conditions.is_empty().to_string(),
        false => Vec::from_iter(conditions).join(" && "),
    };
    format!(
        "pub fn {}() -> {ROOT}Variable<{}> {{\n{declarations}    \
         static STORED: {ROOT}hip_support::Stored = {ROOT}hip_support::Stored {{\n        \
         is_managed: {},\n        takes_any_bits: {takes_any_bits},\n        \
         element_size: {},\n        bools: &[{}],\n    }};\n    \
         unsafe {{ {ROOT}hip_support::variable({arguments}, &STORED) }}\n}}\n",
        path.name,
        context.spell(of_type),
        item.is_managed(),
        element.size,
        bools(context, element, 0),
    )
}

/// The fields that safe code can read: a struct's, and not a union's.
fn readable_fields<'a>(context: &Context<'a>, of_type: &Type) -> Vec<(u64, &'a Type)> {
    let Form::Defined(index) = of_type.form else {
        return Vec::new();
    };
    match &context.definition(index).shape {
        Shape::Record { is_union: true, .. } | Shape::Padding => Vec::new(),
        Shape::Record { fields, .. } => fields.iter().map(|it| (it.offset, &it.of_type)).collect(),
        Shape::Enum { integer, .. } => vec![(0, integer)],
    }
}

/// What must hold of the user's types in this one, if any bits are to be a value of it.
fn add_conditions(context: &Context<'_>, of_type: &Type, conditions: &mut BTreeSet<String>) {
    if let Form::Mapped { rust, own, .. } = &of_type.innermost().form {
        // Nothing shows the gaps of a Rust enum that has its integer's least and greatest values.
        let may_have_gaps = own.contents.has_any(Contents::ENUM) && !names::is_primitive(rust);
        conditions.insert(match may_have_gaps {
            true => "false".into(),
            false => format!("{ROOT}hip_support::takes_any_bits::<{rust}>()"),
        });
    } else if of_type.contents.has_any(Contents::MAPPED) {
        for (_, field) in readable_fields(context, of_type.innermost()) {
            add_conditions(context, field, conditions);
        }
    }
}

/// A `hip_support::Bools` for each place where the type has a `bool`, each with a comma after it.
fn bools(context: &Context<'_>, of_type: &Type, offset: u64) -> String {
    if !of_type.contents.has_any(Contents::BOOL) {
        return String::new();
    }
    let entry = |count: u64, stride: u64, inner: &str| {
        format!("{ROOT}hip_support::Bools({offset}, {count}, {stride}, &[{inner}]), ")
    };
    match &of_type.form {
        Form::Fixed(_) => entry(1, 1, ""),
        Form::Array(element, length) => match bools(context, element, 0) {
            inner if inner.is_empty() => inner,
            inner => entry(*length, element.size, &inner),
        },
        _ => (readable_fields(context, of_type).into_iter())
            .map(|(own, field)| bools(context, field, offset + own))
            .collect(),
    }
}
