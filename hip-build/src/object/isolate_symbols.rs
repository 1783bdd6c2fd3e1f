//! Stops the linker from merging one unit's kernels with another's.
//!
//! The runtime knows a kernel by the address of its host handle. A template's handle is weak, so a
//! linker would merge two units' `fill<int>`, and both would launch the same body. So each handle
//! is isolated: it gets a name that only this unit has. So does every weak function or variable
//! that leads to a handle. The old name stays, as a weak alias for outside callers.
//!
//! Other weak symbols are left alone, because C++ promises one copy of an inline function's
//! statics.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::elf::{Binding, Elf};
use super::host::HostObject;
use crate::base::mangling;

/// Part of the name of the host function that launches a kernel.
const DEVICE_STUB: &str = "__device_stub__";
/// Symbols that start with this got their names from [`HostObject::bind_to_image`].
const HIP_PREFIX: &str = "__hip_";

/// The new name for each old one.
pub type Renames = BTreeMap<String, String>;

/// What the units that this one imports have renamed.
#[derive(Default)]
pub struct Inherited {
    /// From all of them. These apply to the symbols that this unit uses and does not define.
    pub used: Renames,
    /// From those that share this unit's image. These also apply to the weak symbols that this
    /// unit defines, since both definitions stand for the same device code.
    pub shared: Renames,
}

/// Renames the symbols, and returns the new names of those that this unit defines.
pub fn apply(
    objects: &mut [HostObject],
    id: &str,
    inherited: &Inherited,
    is_kernel: impl Fn(&str) -> bool,
) -> Renames {
    let isolated = symbols_to_isolate(objects, inherited, &is_kernel);
    let mut renames = Renames::new();
    for symbol in objects.iter().flat_map(|object| &object.elf.symbols) {
        let name = symbol.name.as_str();
        let is_exported = symbol.section.is_some() && !symbol.is_local();
        if !is_exported || !isolated.contains(name) || name.starts_with(HIP_PREFIX) {
            continue;
        }
        let new_name = match inherited.shared.get(name) {
            Some(shared) if symbol.binding() == Binding::Weak => shared.clone(),
            _ => isolated_name(name, id),
        };
        renames.insert(name.to_owned(), new_name);
    }
    for object in objects {
        rename(&mut object.elf, id, &renames, &inherited.used);
    }
    renames
}

fn isolated_name(name: &str, id: &str) -> String {
    format!("{name}.{id}")
}

fn rename(elf: &mut Elf, id: &str, own: &Renames, imported: &Renames) {
    let mut aliases = Vec::new();
    let mut is_renamed = vec![false; elf.symbols.len()];
    let mut holds_renamed = vec![false; elf.sections.len()];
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
            holds_renamed[section] = true;
            aliases.push(symbol.clone().with_binding(Binding::Weak));
        }
        symbol.rename(new_name.clone());
        is_renamed[index] = true;
    }
    // A group's signature is usually its main symbol, which is renamed by now. The groups of
    // constructors and destructors have a separate signature.
    for group in elf.groups() {
        let signature = elf.sections[group].info as usize;
        if !is_renamed[signature] && elf.group_members(group).any(|member| holds_renamed[member]) {
            let symbol = &mut elf.symbols[signature];
            symbol.rename(isolated_name(&symbol.name, id));
        }
    }
    elf.symbols.append(&mut aliases);
}

fn symbols_to_isolate<'a>(
    objects: &'a [HostObject],
    inherited: &'a Inherited,
    is_kernel: &dyn Fn(&str) -> bool,
) -> BTreeSet<&'a str> {
    let mut search = Search::new(objects);
    // Whatever uses an imported unit's isolated symbol must be isolated too.
    for name in inherited.used.keys() {
        search.isolate(name);
    }
    for (object, host) in objects.iter().enumerate() {
        for &index in &host.host_handles {
            let handle = &host.elf.symbols[index];
            if let Some(section) = handle.section {
                search.pending.push((object, section));
            }
            // An `extern "C"` kernel keeps its name, so that a second one is a link error, as for
            // any C function.
            let is_c_kernel = !mangling::is_mangled(&handle.name) && is_kernel(&handle.name);
            if handle.binding() == Binding::Global && !is_c_kernel {
                search.isolate(&handle.name);
            }
        }
    }
    while !search.pending.is_empty() {
        while let Some((object, section)) = search.pending.pop() {
            search.visit(object, section);
        }
        search.isolate_function_statics();
    }
    search.isolated
}

/// What refers to what, within one object.
struct References {
    /// For each symbol, the sections that refer to it.
    users: Vec<Vec<usize>>,
    /// For each section, the symbols in it.
    symbols: Vec<Vec<usize>>,
    /// For each section, its group. A linker keeps or drops a group as a whole.
    group: Vec<Option<usize>>,
}

impl References {
    fn of(elf: &Elf) -> Self {
        let mut references = Self {
            users: vec![Vec::new(); elf.symbols.len()],
            symbols: vec![Vec::new(); elf.sections.len()],
            group: vec![None; elf.sections.len()],
        };
        for (relocations, target) in elf.relocation_sections() {
            if elf.sections[target].is_code_or_data() {
                for relocation in elf.relocations(relocations) {
                    references.users[relocation.symbol].push(target);
                }
            }
        }
        for (index, symbol) in elf.symbols.iter().enumerate() {
            if let Some(section) = symbol.section {
                references.symbols[section].push(index);
            }
        }
        for group in elf.groups() {
            for member in elf.group_members(group) {
                references.group[member] = Some(group);
            }
        }
        references
    }
}

/// Follows references backwards, from the host handles to all that leads to one.
struct Search<'a> {
    objects: &'a [HostObject],
    /// For each object.
    references: Vec<References>,
    /// For each name that is not local, the objects that have it and its index in each.
    by_name: HashMap<&'a str, Vec<(usize, usize)>>,
    isolated: BTreeSet<&'a str>,
    /// By object, then by section.
    is_visited: Vec<Vec<bool>>,
    /// The sections that lead to a handle and are still to be visited, each after its object.
    pending: Vec<(usize, usize)>,
}

impl<'a> Search<'a> {
    fn new(objects: &'a [HostObject]) -> Self {
        let mut search = Self {
            objects,
            references: Vec::new(),
            by_name: HashMap::new(),
            isolated: BTreeSet::new(),
            is_visited: Vec::new(),
            pending: Vec::new(),
        };
        for (object, HostObject { elf, .. }) in objects.iter().enumerate() {
            search.references.push(References::of(elf));
            search.is_visited.push(vec![false; elf.sections.len()]);
            for (index, symbol) in elf.symbols.iter().enumerate() {
                if !symbol.is_local() {
                    let places = search.by_name.entry(&symbol.name).or_default();
                    places.push((object, index));
                }
            }
        }
        search
    }

    /// Marks `name` as isolated, and queues the sections that define or use it.
    fn isolate(&mut self, name: &'a str) {
        if !self.isolated.insert(name) {
            return;
        }
        for &(object, symbol) in self.by_name.get(name).into_iter().flatten() {
            for &user in &self.references[object].users[symbol] {
                self.pending.push((object, user));
            }
            if let Some(section) = self.objects[object].elf.symbols[symbol].section {
                self.pending.push((object, section));
            }
        }
    }

    fn visit(&mut self, object: usize, section: usize) {
        if self.is_visited[object][section] {
            return;
        }
        self.is_visited[object][section] = true;

        let elf = &self.objects[object].elf;
        if let Some(group) = self.references[object].group[section] {
            for member in elf.group_members(group) {
                self.pending.push((object, member));
            }
        }
        for index in self.references[object].symbols[section].clone() {
            let symbol = &elf.symbols[index];
            match symbol.binding() {
                // It needs no new name, but what uses it may.
                Binding::Local => {
                    for &user in &self.references[object].users[index] {
                        self.pending.push((object, user));
                    }
                }
                Binding::Weak => self.isolate(&symbol.name),
                Binding::Global if symbol.name.contains(DEVICE_STUB) => self.isolate(&symbol.name),
                // It is never merged: a second definition fails the link.
                Binding::Global => {}
            }
        }
    }

    /// An isolated function's `static` variables may get a kernel's address at run time, which no
    /// relocation shows. So they and their guards are isolated too.
    fn isolate_function_statics(&mut self) {
        let mut statics = Vec::new();
        for &name in self.by_name.keys() {
            let functions = mangling::possible_enclosing_functions(name);
            if functions.iter().any(|it| self.isolated.contains(&**it)) {
                statics.push(name);
            }
        }
        for name in statics {
            self.isolate(name);
        }
    }
}
