//! Says how two objects differ. "Ours" is the build's, and "theirs" is the driver's.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::{Contents, Item, Reference, Target};
use super::metadata::Fields;
use super::report::{Finding, Kind, only_in};
use crate::inspect::code_object::demangle;

/// The most characters of a string or a value that are quoted.
const LONGEST_QUOTE: usize = 120;

pub fn code_objects(ours: &Contents, theirs: &Contents) -> Vec<Finding> {
    let kind = |item: &Item| match &item.name {
        Some(name) if name.ends_with(".kd") => Kind::Descriptor,
        _ if item.is_code => Kind::Code,
        _ => Kind::Data,
    };
    let mut findings = Pair { ours, theirs }.items(kind);
    for (name, our_fields) in &ours.metadata.kernels {
        let Some(their_fields) = theirs.metadata.kernels.get(name) else {
            continue;
        };
        let details = fields(our_fields, their_fields);
        findings.extend(
            details
                .into_iter()
                .map(|detail| Finding::new(Kind::Metadata, detail).about(name)),
        );
    }
    let lists_kernel =
        |contents: &Contents, name: &String| contents.metadata.kernels.contains_key(name);
    for name in ours
        .metadata
        .kernels
        .keys()
        .chain(theirs.metadata.kernels.keys())
    {
        if lists_kernel(ours, name) != lists_kernel(theirs, name) {
            findings
                .push(Finding::new(Kind::Metadata, only_in(lists_kernel(ours, name))).about(name));
        }
    }
    let general = fields(&ours.metadata.general, &theirs.metadata.general);
    findings.extend(
        general
            .into_iter()
            .map(|detail| Finding::new(Kind::Metadata, detail)),
    );
    findings
}

pub fn host_objects(ours: &Contents, theirs: &Contents) -> Vec<Finding> {
    let (our_names, their_names) = (ours.registered_names(), theirs.registered_names());
    let mut findings = Vec::new();
    for name in our_names.symmetric_difference(&their_names) {
        findings.push(
            Finding::new(Kind::RegisteredName, only_in(our_names.contains(name))).about(name),
        );
    }
    findings.extend(Pair { ours, theirs }.items(|item| {
        if item.name.is_some() {
            Kind::HostSymbol
        } else {
            Kind::HostData
        }
    }));
    let general = fields(&ours.metadata.general, &theirs.metadata.general);
    findings.extend(
        general
            .into_iter()
            .map(|detail| Finding::new(Kind::HostData, detail)),
    );
    findings
}

fn fields(ours: &Fields, theirs: &Fields) -> Vec<String> {
    let keys: BTreeSet<&String> = ours.keys().chain(theirs.keys()).collect();
    let value = |fields: &Fields, key: &str| {
        fields
            .get(key)
            .map_or("absent".into(), |value| shorten(value))
    };
    let differing = keys
        .into_iter()
        .filter(|key| ours.get(*key) != theirs.get(*key));
    differing
        .map(|key| contrast(key, &value(ours, key), &value(theirs, key)))
        .collect()
}

fn contrast(what: &str, ours: &str, theirs: &str) -> String {
    format!("{what} is {ours} in the build, and {theirs} from the driver")
}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

struct Pair<'a> {
    ours: &'a Contents,
    theirs: &'a Contents,
}

/// The items that have one name, or none, by their digests.
type Namesakes<'a> = BTreeMap<u64, Vec<&'a Item>>;

impl Pair<'_> {
    fn items(&self, kind: impl Fn(&Item) -> Kind) -> Vec<Finding> {
        let mut by_name: BTreeMap<Option<&str>, [Namesakes<'_>; 2]> = BTreeMap::new();
        for (side, contents) in [self.ours, self.theirs].into_iter().enumerate() {
            // Unnamed zeros cannot be told from padding. They still count where something refers to them.
            for item in contents
                .items
                .iter()
                .filter(|item| item.name.is_some() || !item.is_all_zeros())
            {
                let namesakes = &mut by_name.entry(item.name.as_deref()).or_default()[side];
                namesakes
                    .entry(contents.digest(item))
                    .or_default()
                    .push(item);
            }
        }

        let mut findings = Vec::new();
        for (name, [ours, theirs]) in &by_name {
            let (ours, theirs) = (unmatched(ours, theirs), unmatched(theirs, ours));
            let Some(name) = name else {
                for (items, is_ours) in [(ours, true), (theirs, false)] {
                    let detail =
                        |item: &Item| format!("{} is {}", describe(item), only_in(is_ours));
                    findings.extend(
                        items
                            .into_iter()
                            .map(|item| Finding::new(kind(item), detail(item))),
                    );
                }
                continue;
            };
            let mut report = |item: &Item, detail: String| {
                findings.push(Finding::new(kind(item), detail).about(name))
            };
            for (our_item, their_item) in ours.iter().zip(&theirs) {
                for detail in self.differences(our_item, their_item) {
                    report(our_item, detail);
                }
            }
            for item in ours
                .iter()
                .skip(theirs.len())
                .chain(theirs.iter().skip(ours.len()))
            {
                report(item, only_in(ours.len() > theirs.len()).into());
            }
        }
        findings
    }

    fn differences(&self, ours: &Item, theirs: &Item) -> Vec<String> {
        if ours.section != theirs.section {
            return vec![contrast("its section", &ours.section, &theirs.section)];
        }
        let attributes = |item: &Item| -> Fields {
            item.attributes
                .iter()
                .map(|(label, value)| (format!("its {label}"), value.clone()))
                .collect()
        };
        let mut details = fields(&attributes(ours), &attributes(theirs));
        if !self.registers_in_another_order(ours, theirs) {
            details.extend(self.first_difference_in_content(ours, theirs));
        }
        details
    }

    /// The runtime puts what is registered in a map, so the order has no effect.
    fn registers_in_another_order(&self, ours: &Item, theirs: &Item) -> bool {
        if !ours.is_registering_function() {
            return false;
        }
        let (mut our_calls, mut their_calls) = (
            self.ours.registrations(ours),
            self.theirs.registrations(theirs),
        );
        let is_same_order = our_calls == their_calls;
        our_calls.sort_unstable();
        their_calls.sort_unstable();
        !is_same_order && our_calls == their_calls
    }

    fn first_difference_in_content(&self, ours: &Item, theirs: &Item) -> Option<String> {
        if ours.size != theirs.size {
            return Some(contrast(
                "its size",
                &ours.size.to_string(),
                &theirs.size.to_string(),
            ));
        }
        if ours.bytes != theirs.bytes {
            let same = ours
                .bytes
                .iter()
                .zip(&theirs.bytes)
                .take_while(|(a, b)| a == b)
                .count();
            return Some(format!("its bytes differ, first at offset {same:#x}"));
        }
        let fields = |item: &Item| {
            item.references
                .iter()
                .map(|it| (it.offset, it.kind))
                .collect::<Vec<_>>()
        };
        if fields(ours) != fields(theirs) {
            return Some("it holds addresses at other offsets, or of other kinds".into());
        }
        let (a, b) = ours
            .references
            .iter()
            .zip(&theirs.references)
            .find(|(a, b)| !self.is_same_address(a, b))?;
        let what = format!("the address at offset {:#x}", a.offset);
        Some(contrast(
            &what,
            &describe_target(self.ours, a.target),
            &describe_target(self.theirs, b.target),
        ))
    }

    fn is_same_address(&self, ours: &Reference, theirs: &Reference) -> bool {
        if self.ours.key(ours.target) == self.theirs.key(theirs.target) {
            return true;
        }
        // The starts of two different items are never the same address, whatever follows them.
        let are_both_starts = ours.target.offset == 0 && theirs.target.offset == 0;
        match (ours.before, theirs.before) {
            (Some(a), Some(b)) if !are_both_starts => self.ours.key(a) == self.theirs.key(b),
            _ => false,
        }
    }
}

/// The items that `others` has no equal for.
fn unmatched<'a>(items: &Namesakes<'a>, others: &Namesakes<'_>) -> Vec<&'a Item> {
    let mut unmatched = Vec::new();
    for (digest, equals) in items {
        unmatched.extend(
            equals
                .iter()
                .skip(others.get(digest).map_or(0, Vec::len))
                .copied(),
        );
    }
    // Namesakes are paired in this order.
    unmatched.sort_by_key(|item| (item.size, &item.bytes));
    unmatched
}

fn describe(item: &Item) -> String {
    match (&item.name, item.text()) {
        (Some(name), _) => format!("`{}`", demangle(name)),
        (None, Some(text)) => format!("the string {:?}", shorten(text)),
        (None, None) => format!("an unnamed piece of {} (size {})", item.section, item.size),
    }
}

fn describe_target(contents: &Contents, target: Target) -> String {
    match target.item.map(|index| describe(&contents.items[index])) {
        Some(item) if target.offset == 0 => item,
        Some(item) => format!("{item}{:+}", target.offset),
        None => format!("{:#x}", target.offset),
    }
}
