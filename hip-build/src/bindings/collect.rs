//! Gathers a unit's kernels and variables from all its sources, and gives each a Rust name.

use std::collections::HashMap;

use super::input::{Input, Source};
use super::ir::Ir;
use super::items::{self, Item, Signature};
use super::names;
use super::place::Place;
use super::types::Types;
use crate::base::error::Result;
use crate::base::{fsutil, mangling};
use crate::object::symbol_name;

/// The part of a unit within which a symbol always means the same thing.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Source(usize),
    Image(usize),
    /// The sources that include the header with this file and line.
    Definition(String, u64),
    Unit,
}

/// Each kernel and variable once, however many sources and archs describe it.
pub fn items(input: &Input<'_>, types: &mut Types) -> Result<Vec<Item>> {
    let is_users = |place: &Place| {
        let path = place.path(input.package);
        !input.system_dirs.iter().any(|dir| path.starts_with(dir))
    };
    let mut all: Vec<Item> = Vec::new();
    let mut indices: HashMap<(String, Scope), usize> = HashMap::new();
    for (number, (image, source)) in input.sources().into_iter().enumerate() {
        for path in &source.descriptions {
            let text = fsutil::read_text(path)?;
            for item in items::read(&Ir::parse(&text), image, number, types, &is_users) {
                let mut scopes = vec![scope(&item, source, number)];
                if source.host_object.is_some() && copies_share_a_binding(&item) {
                    scopes.push(Scope::Definition(item.place.file.clone(), item.place.line));
                }
                let keys: Vec<_> = scopes
                    .into_iter()
                    .map(|it| (item.symbol.clone(), it))
                    .collect();
                let Some(&index) = keys.iter().find_map(|key| indices.get(key)) else {
                    indices.extend(keys.into_iter().map(|key| (key, all.len())));
                    all.push(item);
                    continue;
                };
                let first = &mut all[index];
                if !first.sources.contains(&number) {
                    first.sources.push(number);
                }
                if first.signature != item.signature {
                    first.unbind("its types differ between sources or archs");
                }
            }
        }
    }
    Ok(all)
}

/// Device code cannot tell which items have internal linkage: clang makes them all external there,
/// so that the runtime can find them. The host object has their real linkage.
fn scope(item: &Item, source: &Source<'_>, number: usize) -> Scope {
    let Some(host_object) = source.host_object else {
        // Where sources share an image, RDC has made their internal symbols differ.
        return Scope::Image(item.image);
    };
    if host_object.defines_locally(symbol_name::without_static_suffix(&item.symbol)) {
        Scope::Source(number)
    } else if let Ok(Signature::Variable(_)) = item.signature {
        // Each image has its own copy of a variable, even of an `inline` one.
        Scope::Image(item.image)
    } else {
        Scope::Unit
    }
}

/// Whether a header's kernel is bound once, even if each source has a copy of its own. Users' code
/// relies on that for a `static` kernel in a named namespace.
fn copies_share_a_binding(item: &Item) -> bool {
    matches!(item.signature, Ok(Signature::Kernel(_)))
        && !mangling::is_static_at_global_scope(&item.symbol)
        && !item.symbol.contains(mangling::ANONYMOUS_NAMESPACE)
}

/// Whether several of the item's sources each have their own copy of it.
pub fn has_several_copies(item: &Item, input: &Input<'_>) -> bool {
    if item.sources.len() < 2 {
        return false;
    }
    let sources = input.sources();
    let objects = item
        .sources
        .iter()
        .filter_map(|&index| sources[index].1.host_object);
    objects
        .filter(|it| it.defines_locally(&item.symbol))
        .count()
        > 1
}

/// Gives the items their final names, and sorts them by those. Overloads are told apart by their
/// parameters. Items that still share a name lose their bindings, since either could be the wrong
/// one.
pub fn give_names(items: &mut [Item]) {
    for index in sharing_a_name(items) {
        let item = &mut items[index];
        item.name += &item.overload_suffix;
    }
    for item in items.iter_mut() {
        item.name = names::value(&item.name);
    }
    for index in sharing_a_name(items) {
        items[index].unbind("another kernel or variable would have the same Rust name");
    }
    items.sort_by(|a, b| full_name(a).cmp(&full_name(b)));
}

fn full_name(item: &Item) -> (&[String], &str) {
    (&item.modules, &item.name)
}

/// The indices of the items whose name another item has too.
fn sharing_a_name(items: &[Item]) -> Vec<usize> {
    let mut counts: HashMap<_, usize> = HashMap::new();
    for item in items {
        *counts.entry(full_name(item)).or_default() += 1;
    }
    (0..items.len())
        .filter(|&index| counts[&full_name(&items[index])] > 1)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_overloads_get_a_suffix_and_equal_names_lose_their_bindings() {
        let kernel = |(name, suffix): (&str, &str)| Item {
            symbol: String::new(),
            modules: Vec::new(),
            name: name.into(),
            overload_suffix: suffix.into(),
            signature: Ok(Signature::Kernel(Vec::new())),
            place: Place::default(),
            image: 0,
            sources: vec![0],
        };
        let overloads = [
            ("put", "_i32"),
            ("put", "_f32"),
            ("put_i32", ""),
            ("fn", "_u8"),
        ];
        let mut items = overloads.map(kernel);
        give_names(&mut items);
        assert_eq!(
            items.each_ref().map(|it| (&*it.name, it.signature.is_ok())),
            [
                ("put_f32", true),
                ("put_i32", false),
                ("put_i32", false),
                ("r#fn", true)
            ]
        );
    }
}
