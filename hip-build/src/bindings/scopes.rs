//! Gives everything in the file a name that nothing else in its Rust module has.
//!
//! Who asks first keeps the name. The order is part of what users' code relies on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::constants::Constant;
use super::equality::Equality;
use super::items::Item;
use super::names;
use super::types::{Contents, Form, Shape, Target, Type};

/// The private module that holds all that is generated from C++.
pub const INNER_MODULE: &str = "hip_generated";
const HANDLES_MODULE: &str = "handles";
/// With `use kernels::*`, an item of one of these names would make `use std::…` ambiguous.
const CRATES: [&str; 2] = ["std", "core"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path {
    pub modules: Vec<String>,
    pub name: String,
}

impl Path {
    pub fn joined(&self) -> String {
        let parts = self.modules.iter().chain([&self.name]);
        Vec::from_iter(parts.map(String::as_str)).join("::")
    }
}

pub struct ConstantPath {
    pub path: Path,
    /// The type in `path.modules` that it belongs to, if any.
    pub owner: Option<String>,
}

#[derive(Default)]
pub struct Names {
    /// Each definition that the file has, by its index, in the order in which they were met.
    pub order: Vec<usize>,
    pub definitions: HashMap<usize, Path>,
    /// By the index among the items. Only a bound one has a name.
    pub items: BTreeMap<usize, Path>,
    /// `None` for one that its enum already has.
    pub constants: Vec<Option<ConstantPath>>,
    pub handles_module: String,
    /// The names at the top that no `use other::*` beside the file may make ambiguous.
    pub prevailing: BTreeSet<String>,
    /// By the names that the namespaces ask for.
    modules: HashMap<Vec<String>, Vec<String>>,
    /// Rust has one set of names for types and modules, and one for values.
    taken_by_types: HashSet<Path>,
    taken_by_values: HashSet<Path>,
    /// The values that no parameter can be named after.
    patterns: HashSet<Path>,
}

impl Names {
    pub fn of(items: &[Item], constants: &[Constant], equality: &Equality<'_>) -> Self {
        let mut names = Self::default();
        for name in CRATES.into_iter().chain([INNER_MODULE]) {
            names.taken_by_types.insert(path(&[], name));
        }
        let is_early = |of_type: &&Type| !of_type.contents.has_any(Contents::NAMED_LAST);
        let mut roots = Vec::new();
        let (mut early, mut late) = (Vec::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            let count = item.types.iter().take_while(is_early).count();
            if !item.is_managed() {
                roots.extend(&item.types[..count]);
            }
            match count == item.types.len() && !item.is_managed() {
                _ if item.unbound.is_some() => {}
                true => early.push(index),
                false => late.push(index),
            }
        }
        names.add(&roots, Contents::NAMED_LAST, items, &early, equality);
        names.prevailing = names.at_top();

        let mut roots: Vec<&Type> = items.iter().flat_map(|item| &item.types).collect();
        roots.extend(constants.iter().map(|constant| &constant.value.of_type));
        names.add(&roots, Contents::NONE, items, &late, equality);
        for constant in constants {
            let path = names.constant(&constant.name, equality);
            names.constants.push(path);
        }
        names.handles_module = claim(&mut names.taken_by_types, &[], HANDLES_MODULE).name;
        names
    }

    /// Whether a parameter in this module would be taken for a constant or a tuple struct.
    pub fn is_pattern(&self, modules: &[String], name: &str) -> bool {
        self.patterns.contains(&path(modules, name))
    }

    /// Each use that the file makes of one of the user's own types.
    pub fn mapped_types<'a>(&self, items: &'a [Item], equality: &Equality<'a>) -> Vec<&'a Type> {
        let types = equality.types;
        let of_items = self.items.keys().flat_map(|&index| &items[index].types);
        let fields = self
            .order
            .iter()
            .flat_map(|&it| types.definitions[it].fields());
        let all = of_items.chain(fields.map(|field| &field.of_type));
        let cores = all.filter_map(|of_type| types.core_of(of_type));
        cores
            .filter(|it| matches!(it.form, Form::Mapped { .. }))
            .collect()
    }

    fn at_top(&self) -> BTreeSet<String> {
        let paths = self.definitions.values().chain(self.items.values());
        paths
            .map(|it| it.modules.first().unwrap_or(&it.name).clone())
            .collect()
    }

    /// Names some of the items, and the types that `roots` lead to other than through `avoided`.
    fn add(
        &mut self,
        roots: &[&Type],
        avoided: Contents,
        items: &[Item],
        chosen: &[usize],
        equality: &Equality<'_>,
    ) {
        let definitions = &equality.types.definitions;
        let mut found = reached(roots, avoided, equality);
        found.retain(|index| !self.definitions.contains_key(index));
        let of_items = chosen.iter().map(|&index| &items[index].modules);
        for modules in of_items.chain(found.iter().map(|&index| &definitions[index].modules)) {
            self.module(modules);
        }
        for index in found {
            let definition = &definitions[index];
            let modules = self.module(&definition.modules);
            let is_tuple = !matches!(definition.shape, Shape::Record { .. });
            let named = self.type_name(&modules, &definition.name, is_tuple);
            self.definitions.insert(index, named);
            self.order.push(index);
        }
        // One that must change its name should not take that of another.
        let mut wanted = Vec::new();
        for &index in chosen {
            let wanted_path = path(&self.module(&items[index].modules), &items[index].name);
            wanted.push((
                self.taken_by_values.contains(&wanted_path),
                wanted_path,
                index,
            ));
        }
        wanted.sort();
        for (_, Path { modules, name }, index) in wanted {
            let named = claim(&mut self.taken_by_values, &modules, &name);
            self.items.insert(index, named);
        }
    }

    fn module(&mut self, wanted: &[String]) -> Vec<String> {
        let Some((last, outer)) = wanted.split_last() else {
            return Vec::new();
        };
        if let Some(given) = self.modules.get(wanted) {
            return given.clone();
        }
        let mut given = self.module(outer);
        given.push(claim(&mut self.taken_by_types, &given, last).name);
        self.modules.insert(wanted.to_vec(), given.clone());
        given
    }

    /// A name that is taken gets a number.
    fn type_name(&mut self, modules: &[String], wanted: &str, is_tuple: bool) -> Path {
        let mut named = path(modules, wanted);
        for number in 2.. {
            let hides_value = is_tuple && self.taken_by_values.contains(&named);
            if !hides_value && self.taken_by_types.insert(named.clone()) {
                break;
            }
            named.name = format!("{}_{number}", wanted.trim_start_matches("r#"));
        }
        if is_tuple {
            self.taken_by_values.insert(named.clone());
            self.patterns.insert(named.clone());
        }
        named
    }

    fn constant(&mut self, qualified: &str, equality: &Equality<'_>) -> Option<ConstantPath> {
        let mut scopes: Vec<&str> = qualified.split("::").collect();
        let name = scopes.pop().unwrap_or_default();
        let modules = Vec::from_iter(scopes.iter().map(|it| names::type_or_module(it)));
        for split in 0..scopes.len() {
            let class = names::type_or_module(&scopes[split..].join("_"));
            let mut definitions = self
                .order
                .iter()
                .map(|&it| (it, &equality.types.definitions[it]));
            let Some((index, owner)) =
                definitions.find(|(_, it)| it.modules == modules[..split] && it.name == class)
            else {
                continue;
            };
            let name = names::member(name);
            if let Shape::Enum { values, .. } = &owner.shape {
                if values.iter().any(|(own, _)| *own == name) {
                    return None;
                }
            }
            let Path {
                modules,
                name: owner,
            } = self.definitions[&index].clone();
            let inside = [&modules[..], std::slice::from_ref(&owner)].concat();
            let name = claim(&mut self.taken_by_values, &inside, &name).name;
            let (path, owner) = (Path { modules, name }, Some(owner));
            return Some(ConstantPath { path, owner });
        }
        let modules = self.module(&modules);
        let path = claim(&mut self.taken_by_values, &modules, &names::value(name));
        self.patterns.insert(path.clone());
        Some(ConstantPath { path, owner: None })
    }
}

fn path(modules: &[String], name: &str) -> Path {
    Path {
        modules: modules.to_vec(),
        name: name.to_owned(),
    }
}

fn claim(taken: &mut HashSet<Path>, modules: &[String], wanted: &str) -> Path {
    let name = names::unused(wanted.to_owned(), |name| {
        taken.contains(&path(modules, name))
    });
    taken.insert(path(modules, &name));
    Path {
        modules: modules.to_vec(),
        name,
    }
}

/// The definitions that `roots` hold or point to, each before those of its own fields.
fn reached(roots: &[&Type], avoided: Contents, equality: &Equality<'_>) -> Vec<usize> {
    let types = equality.types;
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<&Type> = roots.iter().rev().copied().collect();
    while let Some(of_type) = pending.pop() {
        match of_type.innermost().form {
            _ if of_type.contents.has_any(avoided) => {}
            Form::Pointer { target, .. } => {
                if let Target::Known(target) = &types.targets[target] {
                    pending.push(target);
                }
            }
            Form::Defined(index) if seen.insert(equality.first(index)) => {
                let index = equality.first(index);
                found.push(index);
                let fields = types.definitions[index].fields().iter().rev();
                pending.extend(fields.map(|field| &field.of_type));
            }
            _ => {}
        }
    }
    found
}
