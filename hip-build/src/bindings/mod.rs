//! Generates typed Rust launchers. Signatures come from the compiler's debug information, and are
//! checked against every arch's code object.

mod check;
mod docs;
mod input;
pub mod ir;
mod items;
mod names;
mod render;
mod types;

use std::collections::HashMap;

use camino::Utf8PathBuf;

use self::check::Checker;
use self::docs::Comments;
pub use self::input::{Image, Input, Source};
use self::ir::Ir;
use self::items::{Item, Signature};
use self::types::Types;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::fsutil;
use crate::config::package::Package;
use crate::config::settings::{Given, Output};
use crate::object::symbol_name;

/// The start of every name that generated Rust links to.
const SYMBOL_PREFIX: &str = "hip_binding";

pub struct Bindings {
    pub rust: String,
    /// `rust` without the part of its link names that changes with the package's version. A
    /// snapshot is never linked.
    pub snapshot: String,
    pub aliases: Vec<Alias>,
    pub warnings: Vec<String>,
    /// Every source or header that was opened, or tried, for its comments.
    #[allow(dead_code)]
    pub files_read: Vec<Utf8PathBuf>,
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
    let mut items = collect(input, &mut types)?;
    let checker = Checker::new(input);
    for item in &mut items {
        let Ok(signature) = &item.signature else {
            continue;
        };
        if let Err(reason) = checker.check(item, signature) {
            item.signature = Err(reason);
        }
    }
    give_names(&mut items);

    let mut warnings = Vec::new();
    for item in &items {
        match &item.signature {
            Err(reason) if reason != items::CONSTANT => warnings.push(format!(
                "`{}` ({}:{}) has no Rust binding: {reason}",
                item.name, item.place.file, item.place.line
            )),
            _ => {}
        }
    }
    items.retain(|item| item.signature.is_ok());

    let prefix = symbol_prefix(input.package, input.unit);
    let mut comments = Comments::new(input.package);
    let rust = render::file(&items, &types, input.output, &prefix, &mut comments);
    Ok(Bindings {
        snapshot: rust.replace(&prefix, SYMBOL_PREFIX),
        rust,
        aliases: aliases(&items, &prefix),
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

/// For a build that compiles nothing: the snapshot, or else only the items that every unit has.
pub fn without_compiler(
    snapshot: Option<&Given>,
    output: Output,
    package: &Package,
) -> Result<String> {
    match snapshot {
        Some(path) => fsutil::read_text(&package.dir.join(&path.value)).map_err(|error| {
            error
                .at(&path.origin)
                .help("build once with a HIP toolchain, which says where to copy the snapshot from")
        }),
        None => Ok(render::file(
            &[],
            &Types::default(),
            output,
            "",
            &mut Comments::new(package),
        )),
    }
}

/// Each kernel and variable once, however many sources and archs describe it.
fn collect(input: &Input<'_>, types: &mut Types) -> Result<Vec<Item>> {
    let is_users = |place: &docs::Place| {
        let path = place.path(input.package);
        !input.system_dirs.iter().any(|dir| path.starts_with(dir))
    };
    let mut items: Vec<Item> = Vec::new();
    let mut known: HashMap<(String, Owner), usize> = HashMap::new();
    let mut source = 0;
    for (image, Image { sources, .. }) in input.images.iter().enumerate() {
        for Source { descriptions, .. } in sources {
            for path in descriptions {
                let text = fsutil::read_text(path)?;
                for item in items::read(&Ir::parse(&text), image, source, types, is_users) {
                    let owner = if item.is_internal() {
                        Owner::Source(source)
                    } else if matches!(item.signature, Ok(Signature::Variable(_))) {
                        Owner::Image(image)
                    } else {
                        Owner::Unit
                    };
                    let key = (item.symbol.clone(), owner);
                    let index = *known.entry(key).or_insert(items.len());
                    let Some(first) = items.get_mut(index) else {
                        items.push(item);
                        continue;
                    };
                    if !first.sources.contains(&source) {
                        first.sources.push(source);
                    }
                    if first.signature.is_ok() && first.signature != item.signature {
                        first.signature = Err("its types differ between sources or archs".into());
                    }
                }
            }
            source += 1;
        }
    }
    Ok(items)
}

/// Within what a symbol means one thing.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Source(usize),
    /// Each image has its own copy of a variable, whatever C++ says.
    Image(usize),
    Unit,
}

/// Overloads are told apart by their parameters. What still has one name is left out, since either choice may be wrong.
fn give_names(items: &mut [Item]) {
    let shared = |items: &[Item]| {
        let mut counts: HashMap<(&[String], &str), usize> = HashMap::new();
        items
            .iter()
            .for_each(|item| *counts.entry((&item.modules, &item.name)).or_default() += 1);
        items
            .iter()
            .map(|item| counts[&(&item.modules[..], &item.name[..])] > 1)
            .collect::<Vec<bool>>()
    };
    for (is_shared, item) in shared(items).into_iter().zip(items.iter_mut()) {
        item.name = names::value(&format!(
            "{}{}",
            item.name,
            if is_shared { &item.suffix } else { "" }
        ));
    }
    for (is_shared, item) in shared(items).into_iter().zip(items.iter_mut()) {
        if is_shared && item.signature.is_ok() {
            item.signature = Err("another kernel or variable would have the same Rust name".into());
        }
    }
    items.sort_by(|a, b| (&a.modules, &a.name).cmp(&(&b.modules, &b.name)));
}
