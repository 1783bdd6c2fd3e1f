//! Stops the linker from merging one unit's kernels with another's, unless they are the same.
//!
//! The runtime knows a kernel by the address of its host handle. A template's handle is weak, so a
//! linker would merge two units' `fill<int>`, and both would launch one body. So each handle gets a
//! suffix made from its device code, and so does every inline function or constant that leads to
//! one. Equal code gives equal names, which merge as C++ requires. The old name stays, as a weak
//! alias for outside callers.
//!
//! Variables keep their names, so that each has one copy. One that depends on which unit's kernel
//! it meets gives a [`Tie`].

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::elf::{Binding, Elf};
use super::fingerprint::Fingerprint;
use super::host::HostObject;
use super::references::{Node, NodeId, References, Role};
use super::tie::{Doubt, Tie};
use crate::base::digest::Digest;
use crate::base::mangling;

const POINTER_SIZE: u64 = 8;
/// Names that start with this are the compiler's, such as those of a profile's counters.
const RESERVED_PREFIX: &str = "__";
/// AddressSanitizer defines a strong symbol with this in front of each strong variable's name.
const ODR_INDICATOR_PREFIX: &str = "__odr_asan_gen_";

/// The new name for each old one.
pub type Renames = BTreeMap<String, String>;

/// What the units that this one imports have renamed.
#[derive(Default)]
pub struct Inherited {
    /// From all of them. These apply to the symbols that this unit uses and does not define.
    used: Renames,
    /// From those that share this unit's image. These also apply to the weak symbols that this
    /// unit defines, since both definitions stand for the same device code.
    shared: Renames,
}

impl Inherited {
    /// `renames` is an imported unit's [`Isolated::renames`]. It replaces those added before.
    pub fn add(&mut self, renames: &Renames, shares_image: bool) {
        for (old, new) in renames {
            if old != new {
                self.used.insert(old.clone(), new.clone());
            }
            if shares_image {
                self.shared.insert(old.clone(), new.clone());
            }
        }
    }
}

/// The fingerprint of what a handle stands for, by the index of its object and of its symbol. A
/// handle that is not listed keeps its name.
pub type Handles = BTreeMap<(usize, usize), Fingerprint>;

pub struct Isolated {
    /// For the symbols that this unit defines. Those that lead to a handle through a variable are
    /// listed under their own names, or an importer with hip-build 0.1.0 would rename its copies.
    pub renames: Renames,
    pub ties: Vec<Tie>,
}

pub fn apply(
    objects: &mut [HostObject],
    unit_id: &str,
    handles: &Handles,
    inherited: &Inherited,
) -> Isolated {
    let references = References::of(objects);
    let roots = roots(objects, &references, unit_id, handles, inherited);
    let mut reached: HashMap<NodeId, Vec<&Root>> = HashMap::new();
    // By the variable, the root's name, and whether only code around an inlined function shows it.
    let mut ties: BTreeMap<(&str, &str, bool), Vec<&Root>> = BTreeMap::new();
    let inlined_uses: Vec<_> = references.inlined_uses().collect();
    for (root, starts) in &roots {
        let passes = |node: &Node<'_>| matches!(node.role, Role::Other | Role::Copyable);
        let found = references.leading_to(starts, passes);
        // An import that shares the image has the ties of what it shares.
        let is_tied = |node: &Node<'_>, takes_address: bool| {
            root.ties(node, takes_address) && !inherited.shared.contains_key(node.name)
        };
        for (&id, &takes_address) in &found {
            let node = &references.nodes[id];
            if !node.name.is_empty() {
                reached.entry(id).or_default().push(root);
            }
            if is_tied(node, takes_address) {
                let key = (node.name, root.name.as_str(), false);
                ties.entry(key).or_default().push(root);
            }
        }
        for &(variable, user) in &inlined_uses {
            if found.get(&user).is_some_and(|&it| is_tied(variable, it)) {
                let key = (variable.name, root.name.as_str(), true);
                ties.entry(key).or_default().push(root);
            }
        }
    }

    let mut renames = Renames::new();
    for (id, node) in references.nodes.iter().enumerate() {
        let roots = reached.get(&id).map_or(&[][..], Vec::as_slice);
        if let Some(name) = new_name(node, roots, unit_id, inherited) {
            let indicator = format!("{ODR_INDICATOR_PREFIX}{}", node.name);
            if node.is_strong && references.named(&indicator).is_some() {
                renames.insert(indicator, format!("{ODR_INDICATOR_PREFIX}{name}"));
            }
            renames.insert(node.name.to_owned(), name);
        }
    }
    let mut listed = kept_names(&references, reached.keys().copied());
    listed.extend(renames.clone());
    let ties = ties
        .into_iter()
        .flat_map(|((variable, _, is_inlined), mut roots)| {
            roots.dedup();
            ties_to(variable, &roots, is_inlined)
        });
    let ties = ties.collect();
    for object in objects {
        rename(&mut object.elf, &renames, &inherited.used);
    }
    Isolated {
        renames: listed,
        ties,
    }
}

/// A kernel or a device variable that host code refers to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Root {
    name: String,
    /// Equal in two units if either one's may be used.
    version: String,
    /// If this differs too, the two are sure to be different.
    direct_version: String,
    has_state: bool,
    is_imported: bool,
}

impl Root {
    /// Whether `node`, which leads to this, is a variable that another version would make wrong.
    fn ties(&self, node: &Node<'_>, takes_address: bool) -> bool {
        let Role::Variable { size } = node.role else {
            return false;
        };
        if self.is_imported || mangling::is_guard(node.name) {
            return false;
        }
        // With state, even a flag can say that the device's copy has been set up.
        let depends = self.has_state || (takes_address && size >= POINTER_SIZE);
        depends && !node.name.starts_with(RESERVED_PREFIX)
    }
}

/// `roots` have one name.
fn ties_to(variable: &str, roots: &[&Root], is_inlined: bool) -> Vec<Tie> {
    let tie = |version: String, doubt: Option<Doubt>| Tie {
        variable: variable.to_owned(),
        target: roots[0].name.clone(),
        version,
        doubt,
    };
    let direct = Digest::of_list(roots.iter().map(|root| &root.direct_version)).short();
    if is_inlined {
        return vec![tie(direct, Some(Doubt::Inlined))];
    }
    let mut ties = vec![tie(direct, None)];
    if roots.iter().any(|root| root.version != root.direct_version) {
        ties.push(tie(suffix(roots), Some(Doubt::Constants)));
    }
    ties
}

/// Each root, with the nodes that stand for it.
fn roots(
    objects: &[HostObject],
    references: &References<'_>,
    unit_id: &str,
    handles: &Handles,
    inherited: &Inherited,
) -> BTreeMap<Root, Vec<NodeId>> {
    let mut roots: BTreeMap<Root, Vec<NodeId>> = BTreeMap::new();
    for (&(object, symbol), &fingerprint) in handles {
        let name = &objects[object].elf.symbols[symbol].name;
        let (direct, whole) = match fingerprint {
            Fingerprint::Code { direct, whole } => (Some(direct), whole),
            Fingerprint::Unknown | Fingerprint::HasState => (None, None),
        };
        let or_own = |digest: Option<Digest>| digest.map_or(unit_id.into(), |it| it.to_string());
        let root = Root {
            name: name.clone(),
            version: or_own(whole),
            direct_version: or_own(direct),
            has_state: fingerprint == Fingerprint::HasState,
            is_imported: objects[object].elf.symbols[symbol].binding() == Binding::Weak
                && inherited.shared.contains_key(name),
        };
        let nodes = roots.entry(root).or_default();
        nodes.extend(references.of_symbol(object, symbol));
    }
    for (old, new) in &inherited.used {
        let is_undefined = |&node: &NodeId| references.nodes[node].role == Role::Other;
        if let Some(node) = references.named(old).filter(is_undefined) {
            let root = Root {
                name: old.clone(),
                version: new.clone(),
                direct_version: new.clone(),
                has_state: false,
                is_imported: true,
            };
            roots.insert(root, vec![node]);
        }
    }
    roots
}

/// `roots` are those that `node` leads to. Returns `None` if it keeps its name.
fn new_name(
    node: &Node<'_>,
    roots: &[&Root],
    unit_id: &str,
    inherited: &Inherited,
) -> Option<String> {
    let name = node.name;
    if node.role == Role::Other {
        return None;
    }
    if let (Some(shared), false) = (inherited.shared.get(name), node.is_strong) {
        return (shared != name).then(|| shared.clone());
    }
    if node.role != Role::Copyable || roots.is_empty() {
        return None;
    }
    if node.is_strong {
        return Some(format!("{name}.{unit_id}"));
    }
    // An inline function that leads only to an import's kernels is the one that the import has.
    let theirs = inherited.used.get(name);
    let theirs = theirs.filter(|_| roots.iter().all(|root| root.is_imported));
    Some(theirs.map_or_else(|| format!("{name}.{}", suffix(roots)), String::clone))
}

fn suffix(roots: &[&Root]) -> String {
    Digest::of_list(roots.iter().flat_map(|root| [&root.name, &root.version])).short()
}

/// The variables among `reached`, and the weak symbols that lead to those, each as its own name.
fn kept_names(references: &References<'_>, reached: impl Iterator<Item = NodeId>) -> Renames {
    let is_variable = |&id: &NodeId| matches!(references.nodes[id].role, Role::Variable { .. });
    let variables: Vec<NodeId> = reached.filter(is_variable).collect();
    let mut names = BTreeSet::new();
    for id in references.leading_to(&variables, |_| true).into_keys() {
        let node = &references.nodes[id];
        if node.role != Role::Other && !node.is_strong {
            names.insert(node.name);
        }
    }
    let as_itself = |name: &str| (name.to_owned(), name.to_owned());
    names.into_iter().map(as_itself).collect()
}

fn rename(elf: &mut Elf, own: &Renames, imported: &Renames) {
    let mut aliases = Vec::new();
    let mut is_renamed = vec![false; elf.symbols.len()];
    // For each section that holds a renamed symbol, what was added to that symbol's name.
    let mut suffixes = vec![None; elf.sections.len()];
    for (index, symbol) in elf.symbols.iter_mut().enumerate() {
        if symbol.is_local() {
            continue;
        }
        let mut new_name = own.get(&symbol.name);
        if new_name.is_none() && symbol.is_undefined() {
            new_name = imported.get(&symbol.name);
        }
        let Some(new_name) = new_name else {
            continue;
        };
        if let Some(section) = symbol.section {
            suffixes[section] = new_name.strip_prefix(&symbol.name);
            aliases.push(symbol.clone().with_binding(Binding::Weak));
        }
        symbol.rename(new_name.clone());
        is_renamed[index] = true;
    }
    // A group's signature is usually its main symbol, which is renamed by now. The groups of
    // constructors and destructors have a separate signature.
    for group in elf.groups() {
        let signature = elf.sections[group].info as usize;
        let suffix = elf.group_members(group).find_map(|member| suffixes[member]);
        if let (Some(suffix), false) = (suffix, is_renamed[signature]) {
            let symbol = &mut elf.symbols[signature];
            symbol.rename(format!("{}{suffix}", symbol.name));
        }
    }
    elf.symbols.append(&mut aliases);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, mutate};
    use crate::object::host::tests::sample;
    use crate::object::registration::Handle;

    /// Takes the sample's symbol `second` for the handle of a device variable.
    fn isolate(bytes: Vec<u8>) -> Option<Renames> {
        let mut objects = [HostObject::read(bytes.into())?];
        let symbols = &objects[0].elf.symbols;
        let symbol = symbols.iter().position(|it| it.name == "second")?;
        let device_name = None;
        objects[0].handles.push(Handle {
            symbol,
            device_name,
        });
        let handles = Handles::from([((0, symbol), Fingerprint::HasState)]);
        let isolated = apply(&mut objects, "unit", &handles, &Inherited::default());
        Some(isolated.renames)
    }

    #[test]
    fn a_damaged_object_causes_no_panic() {
        let sample = sample();
        assert_eq!(isolate(sample.clone()).unwrap()["second"], "second.unit");
        for_seeds(|rng| {
            isolate(mutate(rng, &sample));
        });
    }
}
