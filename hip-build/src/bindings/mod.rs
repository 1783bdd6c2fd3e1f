//! Generates typed Rust launchers. Signatures come from the compiler's debug information, and are
//! checked against every arch's code object.
//!
//! `described` reads what each source and arch has, `equality` and `collect` find what is the same,
//! `scopes` names it, and `render` writes it.
//!
//! To bind another C++ type, edit `builtin` if it has a fixed Rust type, or `convert` if it is
//! made from other types.

pub mod archs;
mod builtin;
mod check;
mod collect;
mod constants;
mod convert;
mod derives;
mod described;
mod docs;
mod equality;
pub mod header;
mod input;
pub mod ir;
mod items;
mod layout;
mod markdown;
mod names;
mod place;
mod probes;
mod render;
mod scopes;
#[cfg(test)]
mod testing;
mod types;

use camino::Utf8PathBuf;

use self::check::Checker;
use self::constants::Constant;
pub use self::described::SAME_AS_FIRST_ARCH;
use self::docs::Comments;
use self::equality::Equality;
pub use self::input::{Image, Input, Source};
use self::items::{Item, Unbound};
pub use self::names::module as module_name;
pub use self::probes::Probes;
pub use self::render::Coverage;
use self::render::{Context, Lookup};
use self::scopes::Names;
use self::types::Form;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::binding_options::BindingOptions;
use crate::config::package::Package;
use crate::config::settings::{Given, Output};
use crate::object::symbol_name;

/// The start of every name that generated Rust links to.
const SYMBOL_PREFIX: &str = "hip_binding";

pub struct Bindings {
    /// The types, launchers and accessors. They need a module `hip_support` beside them.
    pub items: String,
    pub coverage: Coverage,
    pub found: Found,
    output: Output,
    derives: Vec<String>,
    prefix: String,
    pub aliases: Vec<Alias>,
    pub warnings: Vec<String>,
    /// Every source or header that was opened, or tried, for its comments.
    pub files_read: Vec<Utf8PathBuf>,
}

impl Bindings {
    pub fn rust(&self) -> String {
        self.items.clone() + &render::support(self.output, &self.coverage, &self.derives)
    }

    /// The same without the archs. A snapshot is never linked.
    pub fn snapshot(&self) -> String {
        let support = render::support(self.output, &Coverage::default(), &self.derives);
        without_version(&self.items, &self.prefix) + &support
    }
}

/// Generated Rust without the part of its link names that changes with the package's version.
pub fn without_version(rust: &str, prefix: &str) -> String {
    rust.replace(prefix, SYMBOL_PREFIX)
}

/// The names in the user's settings that meant something.
#[derive(Default)]
pub struct Found {
    pub constants: Vec<String>,
    pub types: Vec<String>,
}

impl Found {
    /// Fails for a constant that is not among these, and returns a warning for each such type.
    pub fn check(&self, options: &BindingOptions) -> Result<Vec<String>> {
        let mut wanted = options.constants.iter();
        if let Some(name) = wanted.find(|it| !self.constants.contains(&it.value)) {
            return Err(constants::missing(name));
        }
        let warning = |Given { value, origin }: &Given| {
            format!(
                "no binding uses a C++ type named `{value}` ({origin}): give its name with its \
                 namespaces, or remove it"
            )
        };
        let names = options.types.iter().map(|(name, _)| name);
        Ok(names
            .filter(|it| !self.types.contains(&it.value))
            .map(warning)
            .collect())
    }
}

/// A second name that a host symbol needs, because the generated Rust links to that name.
pub struct Alias {
    /// The source whose host object has `symbol`, counted through all images in order.
    pub source: usize,
    pub symbol: String,
    pub name: String,
}

pub fn generate(input: &Input<'_>) -> Result<Bindings> {
    let described = described::read(input)?;
    let equality = &Equality::of(&described.types);
    let mut constants: Vec<Constant> = Vec::new();
    for (name, readings) in input.options.constants.iter().zip(&described.constants) {
        constants.extend(constants::settle(name, readings, equality)?);
    }
    let mut items = collect::items(input, described.items, equality);
    let checker = Checker::new(input);
    for item in &mut items {
        if let Err(reason) = checker.check(item) {
            item.unbind(&reason);
        }
    }
    collect::give_names(&mut items);
    let mut warnings = warnings(&items, input);
    for (name, source) in &described.undescribed {
        warnings.push(format!(
            "`{name}` ({source}) has no Rust binding: the compiler gives no debug information for \
             it; remove its `nodebug` attribute"
        ));
    }

    let names = &Names::of(&items, &constants, equality);
    let prefix = symbol_prefix(input.package, input.unit);
    let scope = input
        .module
        .map_or(String::new(), |name| format!("{name}::"));
    let context = Context {
        equality,
        names,
        options: input.options,
        lookup: Lookup {
            output: input.output,
            prefix: &prefix,
            scope: &scope,
        },
    };
    let mut comments = Comments::new(input.package);
    let rust = render::file(&context, &items, &constants, &mut comments);
    let mut found = Found::default();
    found
        .constants
        .extend(constants.into_iter().map(|it| it.name));
    for of_type in names.mapped_types(&items, equality) {
        match &of_type.form {
            Form::Mapped { name, .. } if !found.types.contains(name) => {
                found.types.push(name.clone())
            }
            _ => {}
        }
    }

    items.retain(|item| item.unbound.is_none());
    let mut coverage = Coverage::default();
    coverage
        .archs
        .extend(input.archs.iter().map(ToString::to_string));
    for item in &items {
        for arch in checker.archs_without(item) {
            coverage
                .lacking
                .push((arch.to_string(), scope.clone() + &item.path()));
        }
    }
    Ok(Bindings {
        items: rust,
        coverage,
        found,
        output: input.output,
        derives: input.options.derives.clone(),
        aliases: aliases(&items, &prefix),
        prefix,
        warnings,
        files_read: comments.files_read(),
    })
}

fn warnings(items: &[Item], input: &Input<'_>) -> Vec<String> {
    let mut warnings = Vec::new();
    for item in items {
        let subject = format!("`{}` ({}:{})", item.name, item.place.file, item.place.line);
        match &item.unbound {
            Some(Unbound::Because(reason)) => {
                warnings.push(format!("{subject} has no Rust binding: {reason}"));
            }
            None if collect::has_copies_with_state(item, input) => warnings.push(format!(
                "several sources have their own copy of {subject} and of a variable that it uses, \
                 and its Rust binding launches any one of them: define it in one source"
            )),
            _ => {}
        }
    }
    warnings
}

/// The start of the name of each of a unit's aliases.
pub fn symbol_prefix(package: &Package, unit: &str) -> String {
    let id = Digest::of_list([package.name.as_str(), package.version.as_str(), unit]);
    format!("{SYMBOL_PREFIX}_{}", id.short())
}

fn aliases(items: &[Item], prefix: &str) -> Vec<Alias> {
    let mut aliases = Vec::new();
    for item in items {
        for &source in &item.sources {
            aliases.push(Alias {
                source,
                symbol: symbol_name::without_static_suffix(&item.symbol).to_owned(),
                name: render::link_name(prefix, item),
            });
        }
    }
    aliases
}

/// The items that every unit has, whatever its kernels.
pub fn common_items(output: Output, coverage: &Coverage, derives: &[String]) -> String {
    render::header() + &render::support(output, coverage, derives)
}
