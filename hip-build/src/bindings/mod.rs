//! Generates typed Rust launchers. Signatures come from the compiler's debug information, and are
//! checked against every arch's code object.
//!
//! To bind another C++ type, edit `builtin` if it has a fixed Rust type, or `convert` if it is
//! made from other types.

mod builtin;
mod check;
mod collect;
mod convert;
mod docs;
mod input;
pub mod ir;
mod items;
mod layout;
mod names;
mod place;
mod render;
#[cfg(test)]
mod testing;
mod types;

use camino::Utf8PathBuf;

use self::check::Checker;
use self::docs::Comments;
pub use self::input::{Image, Input, Source};
use self::items::{Item, Unbound};
pub use self::names::module as module_name;
pub use self::render::Coverage;
use self::render::Lookup;
use self::types::Types;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::package::Package;
use crate::config::settings::Output;
use crate::object::symbol_name;

/// The start of every name that generated Rust links to.
const SYMBOL_PREFIX: &str = "hip_binding";

pub struct Bindings {
    /// The types, launchers and accessors. They need a module `hip_support` beside them.
    pub items: String,
    pub coverage: Coverage,
    output: Output,
    prefix: String,
    pub aliases: Vec<Alias>,
    pub warnings: Vec<String>,
    /// Every source or header that was opened, or tried, for its comments.
    pub files_read: Vec<Utf8PathBuf>,
}

impl Bindings {
    pub fn rust(&self) -> String {
        self.items.clone() + &render::support(self.output, &self.coverage)
    }

    /// The same without the archs, or the part of its link names that changes with the package's
    /// version. A snapshot is never linked.
    pub fn snapshot(&self) -> String {
        let support = render::support(self.output, &Coverage::default());
        self.items.replace(&self.prefix, SYMBOL_PREFIX) + &support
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
    let mut types = Types::default();
    let mut items = collect::items(input, &mut types)?;
    let checker = Checker::new(input);
    for item in &mut items {
        if let Err(reason) = checker.check(item) {
            item.unbind(&reason);
        }
    }
    collect::give_names(&mut items);

    let mut warnings = Vec::new();
    for item in &items {
        if let Err(Unbound::Because(reason)) = &item.signature {
            warnings.push(format!(
                "`{}` ({}:{}) has no Rust binding: {reason}",
                item.name, item.place.file, item.place.line
            ));
        } else if collect::has_several_copies(item, input) {
            warnings.push(format!(
                "several sources have their own copy of `{}` ({}:{}), and its Rust binding \
                 launches any one of them: if they can differ, define it in one source",
                item.name, item.place.file, item.place.line
            ));
        }
    }
    items.retain(|item| item.signature.is_ok());

    let prefix = symbol_prefix(input.package, input.unit);
    let mut comments = Comments::new(input.package);
    let scope = input
        .module
        .map_or(String::new(), |name| format!("{name}::"));
    let lookup = Lookup {
        output: input.output,
        prefix: &prefix,
        scope: &scope,
    };
    let rust = render::file(&items, &types, lookup, &mut comments);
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
        output: input.output,
        aliases: aliases(&items, &prefix),
        prefix,
        warnings,
        files_read: comments.files_read(),
    })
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
pub fn common_items(output: Output, coverage: &Coverage) -> String {
    render::HEADER.to_owned() + &render::support(output, coverage)
}
