//! Keeps a unit's kernels its own.
//!
//! The runtime knows a kernel by the address of its host symbol. Those of templates are weak, so a linker would merge
//! two units' `fill<int>`, and both would launch one body. So each such symbol gets a name of the unit's own, and so
//! does every weak function or variable that leads to one. The old name stays as a weak alias for outside callers.
//! Other weak symbols are left alone: C++ promises one copy of an inline function's statics.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::elf::{self, Binding, Symbol};
use super::host::HostObject;

/// Old symbol names, and what each has become.
pub type Renames = BTreeMap<String, String>;

/// Who uses what, within one object.
struct Uses {
    /// For each symbol, the sections that refer to it.
    users: Vec<Vec<usize>>,
    /// For each section, the symbols in it.
    symbols: Vec<Vec<usize>>,
    /// For each section, the group that it lives and dies with.
    group: Vec<Option<usize>>,
}

impl Uses {
    fn of(object: &HostObject) -> Self {
        let elf = &object.elf;
        let mut uses = Self {
            users: vec![Vec::new(); elf.symbols.len()],
            symbols: vec![Vec::new(); elf.sections.len()],
            group: vec![None; elf.sections.len()],
        };
        for (relocations, target) in elf.relocation_sections() {
            if elf.sections[target].flags & elf::ALLOC != 0
                && elf.sections[target].name != ".eh_frame"
            {
                elf.relocations(relocations)
                    .for_each(|relocation| uses.users[relocation.symbol].push(target));
            }
        }
        for (index, symbol) in elf.symbols.iter().enumerate() {
            symbol
                .section
                .into_iter()
                .for_each(|section| uses.symbols[section].push(index));
        }
        for group in (0..elf.sections.len()).filter(|&index| elf.sections[index].kind == elf::GROUP)
        {
            elf.group_members(group)
                .for_each(|member| uses.group[member] = Some(group));
        }
        uses
    }
}

struct Search<'a> {
    objects: &'a [HostObject],
    uses: Vec<Uses>,
    by_name: HashMap<&'a str, Vec<(usize, usize)>>,
    private: BTreeSet<&'a str>,
    reached: Vec<Vec<bool>>,
    pending: Vec<(usize, usize)>,
}

impl<'a> Search<'a> {
    fn make_private(&mut self, name: &'a str) {
        if self.private.insert(name) {
            for &(object, index) in self.by_name.get(name).into_iter().flatten() {
                let sections = self.uses[object].users[index]
                    .iter()
                    .copied()
                    .chain(self.objects[object].elf.symbols[index].section);
                self.pending
                    .extend(sections.map(|section| (object, section)));
            }
        }
    }

    fn spread(&mut self) {
        while let Some((object, section)) = self.pending.pop() {
            if std::mem::replace(&mut self.reached[object][section], true) {
                continue;
            }
            let elf = &self.objects[object].elf;
            if let Some(group) = self.uses[object].group[section] {
                self.pending
                    .extend(elf.group_members(group).map(|member| (object, member)));
            }
            for index in self.uses[object].symbols[section].clone() {
                let symbol = &elf.symbols[index];
                match symbol.binding() {
                    Binding::Local => self.pending.extend(
                        self.uses[object].users[index]
                            .iter()
                            .map(|&user| (object, user)),
                    ),
                    Binding::Weak => self.make_private(&symbol.name),
                    Binding::Global if symbol.name.contains("__device_stub__") => {
                        self.make_private(&symbol.name)
                    }
                    // There is one of it in a program, or the link fails.
                    Binding::Global => {}
                }
            }
        }
    }

    /// A private function's statics and their guards, which may hold a kernel's address with no relocation to show it.
    fn statics_of_private_functions(&self) -> Vec<&'a str> {
        let belongs_to_private = |name: &&str| {
            let Some(rest) = name
                .strip_prefix("_ZZ")
                .or_else(|| name.strip_prefix("_ZGVZ"))
            else {
                return false;
            };
            rest.match_indices('E').any(|(end, _)| {
                self.private
                    .contains(format!("_Z{}", &rest[..end]).as_str())
            })
        };
        self.by_name
            .keys()
            .copied()
            .filter(belongs_to_private)
            .filter(|name| !self.private.contains(name))
            .collect()
    }
}

/// The symbols that must be private. `inherited` are those of imported units, whose users must be private too.
fn find<'a>(
    objects: &'a [HostObject],
    inherited: impl Iterator<Item = &'a str>,
    is_kernel: impl Fn(&str) -> bool,
) -> BTreeSet<&'a str> {
    let mut search = Search {
        objects,
        uses: objects.iter().map(Uses::of).collect(),
        by_name: HashMap::new(),
        private: BTreeSet::new(),
        reached: objects
            .iter()
            .map(|object| vec![false; object.elf.sections.len()])
            .collect(),
        pending: Vec::new(),
    };
    for (object, host) in objects.iter().enumerate() {
        for (index, symbol) in host
            .elf
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| symbol.binding() != Binding::Local)
        {
            search
                .by_name
                .entry(&symbol.name)
                .or_default()
                .push((object, index));
        }
    }
    inherited.for_each(|name| search.make_private(name));
    for (object, host) in objects.iter().enumerate() {
        for symbol in host
            .host_handles
            .iter()
            .map(|&index| &host.elf.symbols[index])
        {
            search
                .pending
                .extend(symbol.section.map(|section| (object, section)));
            // An `extern "C"` kernel keeps its name, so that a second one is a link error as for any C function.
            if symbol.binding() == Binding::Global
                && (symbol.name.starts_with("_Z") || !is_kernel(&symbol.name))
            {
                search.make_private(&symbol.name);
            }
        }
    }
    while !search.pending.is_empty() {
        search.spread();
        search
            .statics_of_private_functions()
            .into_iter()
            .for_each(|name| search.make_private(name));
    }
    search.private
}

/// What the units that this one imports have renamed.
#[derive(Default)]
pub struct Inherited {
    /// For what this unit uses and does not define.
    pub used: Renames,
    /// From units that share this one's image, where a weak symbol that both define is one thing.
    pub shared: Renames,
}

/// Renames the symbols, and returns the new names of those that this unit defines.
pub fn apply(
    objects: &mut [HostObject],
    id: &str,
    inherited: &Inherited,
    is_kernel: impl Fn(&str) -> bool,
) -> Renames {
    let private = find(
        objects,
        inherited.used.keys().map(String::as_str),
        is_kernel,
    );
    let symbols = objects.iter().flat_map(|object| &object.elf.symbols);
    let defined = symbols.filter(|symbol| {
        symbol.section.is_some()
            && symbol.binding() != Binding::Local
            && private.contains(symbol.name.as_str())
    });
    let new_name = |symbol: &Symbol| match inherited.shared.get(&symbol.name) {
        Some(shared) if symbol.binding() == Binding::Weak => shared.clone(),
        _ => format!("{}.{id}", symbol.name),
    };
    let is_ours_already = |symbol: &&Symbol| symbol.name.starts_with("__hip_");
    let renames: Renames = defined
        .filter(|symbol| !is_ours_already(symbol))
        .map(|symbol| (symbol.name.clone(), new_name(symbol)))
        .collect();

    for elf in objects.iter_mut().map(|object| &mut object.elf) {
        let mut aliases = Vec::new();
        let mut renamed = vec![false; elf.symbols.len()];
        let mut holds_private = vec![false; elf.sections.len()];
        for (index, symbol) in elf
            .symbols
            .iter_mut()
            .enumerate()
            .filter(|(_, symbol)| symbol.binding() != Binding::Local)
        {
            let Some(name) = renames.get(&symbol.name).or(inherited
                .used
                .get(&symbol.name)
                .filter(|_| symbol.is_undefined()))
            else {
                continue;
            };
            if let Some(section) = symbol.section {
                holds_private[section] = true;
                aliases.push(symbol.clone().with_binding(Binding::Weak));
            }
            symbol.rename(name.clone());
            renamed[index] = true;
        }
        // A group is usually named by its main symbol. Constructors' and destructors' groups have a name of their own.
        for group in (0..elf.sections.len()).filter(|&index| elf.sections[index].kind == elf::GROUP)
        {
            let signature = elf.sections[group].info as usize;
            if !renamed[signature] && elf.group_members(group).any(|member| holds_private[member]) {
                let name = format!("{}.{id}", elf.symbols[signature].name);
                elf.symbols[signature].rename(name);
            }
        }
        elf.symbols.append(&mut aliases);
    }
    renames
}
