//! Gathers a unit's kernels and variables from all its sources, and gives each a Rust name.

use std::collections::{BTreeMap, HashMap};

use camino::Utf8PathBuf;

use super::equality::Equality;
use super::input::{Input, Source};
use super::ir::Code;
use super::items::{Item, Signature};
use super::names;
use crate::base::digest::Digest;
use crate::base::fsutil;
use crate::base::mangling;
use crate::object::symbol_name;

/// The part of a unit within which a symbol always means the same thing.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Source(usize),
    Image(usize),
    /// The sources that include the header with this file and line.
    Definition(Utf8PathBuf, u64),
    Unit,
}

/// Each kernel and variable once, however many sources and archs describe it. `described` has the
/// index of each one's arch.
pub fn items(
    input: &Input<'_>,
    described: Vec<(usize, Item)>,
    equality: &Equality<'_>,
) -> Vec<Item> {
    let sources = input.sources();
    let mut all: Vec<Item> = Vec::new();
    let mut indices: HashMap<(String, Scope), usize> = HashMap::new();
    // For each item and source, the code of each arch that was described.
    let mut copies: BTreeMap<usize, BTreeMap<usize, BTreeMap<usize, Code>>> = BTreeMap::new();
    for (arch, item) in described {
        let number = item.sources[0];
        let (_, source) = sources[number];
        let mut scopes = vec![scope(&item, source, number)];
        if source.host_object.is_some() && copies_share_a_binding(&item) {
            // Sources may reach one header by different paths.
            let header = fsutil::canonical(&item.place.path(input.package));
            scopes.push(Scope::Definition(header, item.place.line));
        }
        let keys = Vec::from_iter(scopes.into_iter().map(|it| (item.symbol.clone(), it)));
        let known = keys.iter().find_map(|key| indices.get(key)).copied();
        let index = known.unwrap_or(all.len());
        if let Signature::Kernel {
            code: Some(code), ..
        } = item.signature
        {
            let of_source = copies.entry(index).or_default().entry(number).or_default();
            of_source.insert(arch, code);
        }
        for key in keys {
            indices.entry(key).or_insert(index);
        }
        match known {
            Some(index) => merge(&mut all[index], &item, equality),
            None => all.push(item),
        }
    }
    for (index, copies) in copies {
        if have_other_code(&copies, input.archs.len()) {
            all[index].unbind("several sources define it, each with other code");
        }
    }
    all
}

fn merge(first: &mut Item, other: &Item, equality: &Equality<'_>) {
    if !first.sources.contains(&other.sources[0]) {
        first.sources.push(other.sources[0]);
    }
    let mut pairs = first.types.iter().zip(&other.types);
    if first.types.len() != other.types.len()
        || first.unbound.is_none() != other.unbound.is_none()
        || first.is_managed() != other.is_managed()
        || !pairs.all(|(one, other)| equality.are_same(one, other))
    {
        first.unbind("its types differ between sources or archs");
        // Any one of them would be wrong somewhere.
        first.types.clear();
    }
    if let (Signature::Kernel { bounds, .. }, Signature::Kernel { bounds: other, .. }) =
        (&mut first.signature, &other.signature)
    {
        bounds.max_threads = bounds.max_threads.min(other.max_threads);
        bounds.min_waves_per_eu = bounds.min_waves_per_eu.min(other.min_waves_per_eu);
    }
}

/// Whether two sources' copies of a kernel differ for some arch. A source that has no code of its
/// own for an arch has the first arch's there.
fn have_other_code(copies: &BTreeMap<usize, BTreeMap<usize, Code>>, archs: usize) -> bool {
    (0..archs).any(|arch| {
        let codes = copies
            .values()
            .filter_map(|it| it.get(&arch).or(it.get(&0)));
        let are_whole = codes.clone().all(|code| code.whole.is_some());
        !are_equal(codes.clone().filter_map(|code| code.whole))
            || !(are_whole || are_equal(codes.map(|code| code.private)))
    })
}

fn are_equal(mut digests: impl Iterator<Item = Digest>) -> bool {
    let first = digests.next();
    digests.all(|it| Some(it) == first)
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
    } else if !item.is_kernel() {
        // Each image has its own copy of a variable, even of an `inline` one.
        Scope::Image(item.image)
    } else {
        Scope::Unit
    }
}

/// Whether a header's kernel is bound once, even if each source has a copy of its own. Users' code
/// relies on that for a `static` kernel in a named namespace.
fn copies_share_a_binding(item: &Item) -> bool {
    item.is_kernel()
        && !mangling::is_static_at_global_scope(&item.symbol)
        && !item.symbol.contains(mangling::ANONYMOUS_NAMESPACE)
}

/// Whether several sources each have their own copy of a kernel, and of variables that it uses.
pub fn has_copies_with_state(item: &Item, input: &Input<'_>) -> bool {
    let has_state =
        matches!(&item.signature, Signature::Kernel { code: Some(it), .. } if it.has_state);
    if !has_state || item.sources.len() < 2 {
        return false;
    }
    let sources = input.sources();
    item.sources.iter().any(|&it| sources[it].0 != item.image)
}

/// Overloads are told apart by their parameters. Items that still share a name lose their bindings,
/// since either could be the wrong one.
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
    use crate::bindings::place::Place;

    #[test]
    fn only_overloads_get_a_suffix_and_equal_names_lose_their_bindings() {
        let kernel = |(name, suffix): (&str, &str)| Item {
            symbol: String::new(),
            modules: Vec::new(),
            name: name.into(),
            overload_suffix: suffix.into(),
            signature: Signature::Variable { is_managed: false },
            unbound: None,
            types: Vec::new(),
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
            items.each_ref().map(|it| (&*it.name, it.unbound.is_none())),
            [
                ("put_i32", false),
                ("put_f32", true),
                ("put_i32", false),
                ("r#fn", true)
            ]
        );
    }
}
