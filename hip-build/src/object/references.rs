//! What refers to what in a unit's host objects.
//!
//! A node is a name that the linker resolves, or a piece of an object that it keeps or drops as a
//! whole: a section, or a group of them.

use std::collections::{HashMap, HashSet};

use super::elf::{self, Binding, Elf, Relocation, Section};
use super::host::HostObject;
use crate::base::mangling;

/// Part of the name of the host function that launches a kernel.
const DEVICE_STUB: &str = "__device_stub__";
/// A stub calls this once, also where it is inlined.
const IN_EVERY_LAUNCH: &str = "__hipPopCallConfiguration";
/// The initialiser of a function's `static` variable lies between calls to these.
const INITIALISER_START: &str = "__cxa_guard_acquire";
const INITIALISER_END: &str = "__cxa_guard_release";

pub type NodeId = usize;

#[derive(Default)]
pub struct Node<'a> {
    /// Empty for a piece.
    pub name: &'a str,
    pub role: Role,
    /// Some object defines it, and not weakly.
    pub is_strong: bool,
    users: Vec<Use>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// A piece, or a name that the unit does not define.
    #[default]
    Other,
    /// Defined, and meant for the whole program: an ordinary function or variable.
    Fixed,
    /// A copy changes only its address: a handle, a stub, an inline function or a constant.
    Copyable,
    /// An inline variable, an inline function's `static`, or the like. A program must have one.
    Variable { size: u64 },
}

#[derive(Clone, Copy)]
struct Use {
    user: NodeId,
    /// The user does more than call it or launch it.
    takes_address: bool,
}

pub struct References<'a> {
    pub nodes: Vec<Node<'a>>,
    by_name: HashMap<&'a str, NodeId>,
    /// By object, then by symbol: what a reference to that symbol leads to.
    targets: Vec<Vec<Option<NodeId>>>,
    /// The `static` variables whose function is gone, since it was inlined wherever it was called.
    statics_of_inlined: Vec<NodeId>,
}

impl<'a> References<'a> {
    pub fn of(objects: &'a [HostObject]) -> Self {
        let mut references = Self {
            nodes: Vec::new(),
            by_name: HashMap::new(),
            targets: Vec::new(),
            statics_of_inlined: Vec::new(),
        };
        let pieces: Vec<_> = objects.iter().map(|it| references.add_nodes(it)).collect();
        let mut handles = HashSet::new();
        for (object, targets) in objects.iter().zip(&references.targets) {
            handles.extend(object.handles.iter().filter_map(|it| targets[it.symbol]));
        }
        for (index, (object, pieces)) in objects.iter().zip(&pieces).enumerate() {
            references.add_relocations(index, &object.elf, pieces, &handles);
        }
        references.add_function_statics();
        references
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn of_symbol(&self, object: usize, symbol: usize) -> Option<NodeId> {
        self.targets[object][symbol]
    }

    /// Each `static` variable of an inlined function, with each piece that holds a copy of that
    /// function among other code.
    pub fn inlined_uses(&self) -> impl Iterator<Item = (&Node<'a>, NodeId)> {
        self.statics_of_inlined.iter().flat_map(|&id| {
            let variable = &self.nodes[id];
            variable.users.iter().map(move |edge| (variable, edge.user))
        })
    }

    /// The nodes that lead to `starts`, each with whether an address is taken on the way. The
    /// search goes on from a node only if `passes` says so.
    pub fn leading_to(
        &self,
        starts: &[NodeId],
        passes: impl Fn(&Node<'_>) -> bool,
    ) -> HashMap<NodeId, bool> {
        // Marked in full, so that no circle comes back to them.
        let mut found: HashMap<_, _> = starts.iter().map(|&start| (start, true)).collect();
        let mut pending: Vec<_> = starts.iter().map(|&start| (start, false)).collect();
        while let Some((node, is_taken)) = pending.pop() {
            for edge in &self.nodes[node].users {
                let is_taken = is_taken || edge.takes_address;
                if found.get(&edge.user).is_some_and(|&was| was || !is_taken) {
                    continue;
                }
                found.insert(edge.user, is_taken);
                if passes(&self.nodes[edge.user]) {
                    pending.push((edge.user, is_taken));
                }
            }
        }
        found
    }

    fn add_use(&mut self, used: NodeId, user: NodeId, takes_address: bool) {
        if used != user {
            self.nodes[used].users.push(Use {
                user,
                takes_address,
            });
        }
    }

    /// Returns the piece that each section is in.
    fn add_nodes(&mut self, object: &'a HostObject) -> Vec<NodeId> {
        let elf = &object.elf;
        let first = self.nodes.len();
        let mut pieces: Vec<NodeId> = (first..first + elf.sections.len()).collect();
        self.nodes.resize_with(first + pieces.len(), Node::default);
        for group in elf.groups() {
            for member in elf.group_members(group) {
                pieces[member] = first + group;
            }
        }
        let handles: HashSet<usize> = object.handles.iter().map(|it| it.symbol).collect();
        let mut targets = Vec::new();
        for (index, symbol) in elf.symbols.iter().enumerate() {
            if symbol.is_local() {
                targets.push(symbol.section.map(|section| pieces[section]));
                continue;
            }
            let name = symbol.name.as_str();
            let node = *self.by_name.entry(name).or_insert(self.nodes.len());
            if node == self.nodes.len() {
                self.nodes.push(Node {
                    name,
                    ..Node::default()
                });
            }
            targets.push(Some(node));
            let Some(section) = symbol.section else {
                continue;
            };
            let (piece, section) = (pieces[section], &elf.sections[section]);
            let is_strong = symbol.binding() == Binding::Global;
            let is_stub = section.has_flag(elf::EXECUTE) && name.contains(DEVICE_STUB);
            let role = if handles.contains(&index) || is_stub {
                Role::Copyable
            } else if is_strong || !section.has_flag(elf::IN_GROUP) {
                // The latter has `__attribute__((weak))`, and is there to be replaced.
                Role::Fixed
            } else if section.has_flag(elf::WRITE) && !section.is_relro() {
                Role::Variable { size: symbol.size }
            } else {
                Role::Copyable
            };
            if role != Role::Fixed && !handles.contains(&index) {
                self.add_use(piece, node, false);
            }
            // All names in a group get the same fate, in every object that has it.
            if role == Role::Copyable && !is_strong && section.has_flag(elf::IN_GROUP) {
                self.add_use(node, piece, false);
            }
            let node = &mut self.nodes[node];
            node.is_strong |= is_strong;
            if node.role != Role::Fixed {
                node.role = role;
            }
        }
        self.targets.push(targets);
        pieces
    }

    fn add_relocations(
        &mut self,
        object: usize,
        elf: &Elf,
        pieces: &[NodeId],
        handles: &HashSet<NodeId>,
    ) {
        for (relocations, target) in elf.relocation_sections() {
            let section = &elf.sections[target];
            if !section.is_code_or_data() {
                continue;
            }
            let relocations: Vec<Relocation> = elf.relocations(relocations).collect();
            let mut users = vec![(pieces[target], &relocations[..])];
            for (variable, initialiser) in initialisers(elf, &relocations) {
                users.extend(self.named(&variable).map(|node| (node, initialiser)));
            }
            for (user, relocations) in users {
                let mut used_handles = HashSet::new();
                let mut launches = 0;
                for relocation in relocations {
                    let symbol = &elf.symbols[relocation.symbol];
                    launches += usize::from(symbol.name == IN_EVERY_LAUNCH);
                    let Some(used) = self.targets[object][relocation.symbol] else {
                        continue;
                    };
                    if handles.contains(&used) {
                        used_handles.insert(used);
                    } else {
                        let to = symbol.section.map(|section| &elf.sections[section]);
                        let is_jump = relocation.is_call(elf.machine())
                            || is_jump_table(section)
                            || to.is_some_and(is_jump_table);
                        self.add_use(used, user, !is_jump);
                    }
                }
                let takes_address = used_handles.len() > launches;
                for used in used_handles {
                    self.add_use(used, user, takes_address);
                }
            }
        }
    }

    /// A function may put what it reaches in its `static` variables, which no relocation shows.
    fn add_function_statics(&mut self) {
        for variable in 0..self.nodes.len() {
            if matches!(self.nodes[variable].role, Role::Variable { .. }) {
                let names = mangling::possible_enclosing_functions(self.nodes[variable].name);
                let functions: Vec<_> = names.iter().filter_map(|it| self.named(it)).collect();
                if functions.is_empty() && !names.is_empty() {
                    self.statics_of_inlined.push(variable);
                }
                for function in functions {
                    self.add_use(function, variable, false);
                }
            }
        }
    }
}

/// Position-independent code has no other read-only data with relocations.
fn is_jump_table(section: &Section) -> bool {
    !section.has_flag(elf::WRITE | elf::EXECUTE)
}

/// Each `static` variable that this code initialises, with the relocations of its initialiser.
/// They are found even if the variable's function was inlined, and has no symbol.
fn initialisers<'r>(elf: &Elf, relocations: &'r [Relocation]) -> Vec<(String, &'r [Relocation])> {
    let mut found = Vec::new();
    let mut last_guarded = None;
    let mut open = Vec::new();
    for (index, relocation) in relocations.iter().enumerate() {
        let name = &elf.symbols[relocation.symbol].name;
        if name == INITIALISER_START {
            open.push((last_guarded.take(), index));
        } else if name == INITIALISER_END {
            if let Some((Some(variable), start)) = open.pop() {
                found.push((variable, &relocations[start..index]));
            }
        } else if mangling::is_guard(name) {
            last_guarded = mangling::guarded_static(name);
        }
    }
    found
}
