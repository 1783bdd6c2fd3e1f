//! Says how two objects differ. "Ours" is the build's, and "theirs" is the driver's.

use std::collections::{BTreeMap, BTreeSet};

use super::contents::{Contents, DESCRIPTOR_SUFFIX, Item, Reference, Target};
use super::metadata::Fields;
use super::report::{Finding, Kind, ONLY_OURS, ONLY_THEIRS};
use crate::inspect::code_object::demangle;

/// The most characters of a string or a value that are quoted.
const MAX_QUOTE_LENGTH: usize = 120;

pub fn code_objects(ours: &Contents, theirs: &Contents) -> Vec<Finding> {
    let mut findings = Pair { ours, theirs }.items(|item| match &item.name {
        Some(name) if name.ends_with(DESCRIPTOR_SUFFIX) => Kind::Descriptor,
        _ if item.is_code => Kind::Code,
        _ => Kind::Data,
    });
    let our_kernels = &ours.metadata.kernels;
    let their_kernels = &theirs.metadata.kernels;
    for (name, our_fields) in our_kernels {
        let details = match their_kernels.get(name) {
            Some(their_fields) => differing_fields(our_fields, their_fields),
            None => vec![ONLY_OURS.into()],
        };
        for detail in details {
            findings.push(Finding::new(Kind::Metadata, detail).about(name));
        }
    }
    for name in their_kernels.keys() {
        if !our_kernels.contains_key(name) {
            findings.push(Finding::new(Kind::Metadata, ONLY_THEIRS).about(name));
        }
    }
    for detail in differing_fields(&ours.metadata.general, &theirs.metadata.general) {
        findings.push(Finding::new(Kind::Metadata, detail));
    }
    findings
}

pub fn host_objects(ours: &Contents, theirs: &Contents) -> Vec<Finding> {
    let our_names = ours.registered_names();
    let their_names = theirs.registered_names();
    let mut findings = Vec::new();
    for name in our_names.symmetric_difference(&their_names) {
        let side = if our_names.contains(name) {
            ONLY_OURS
        } else {
            ONLY_THEIRS
        };
        findings.push(Finding::new(Kind::RegisteredName, side).about(name));
    }
    findings.extend(Pair { ours, theirs }.items(|item| match item.name {
        Some(_) => Kind::HostSymbol,
        None => Kind::HostData,
    }));
    for detail in differing_fields(&ours.metadata.general, &theirs.metadata.general) {
        findings.push(Finding::new(Kind::HostData, detail));
    }
    findings
}

fn differing_fields(ours: &Fields, theirs: &Fields) -> Vec<String> {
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
    match text.char_indices().nth(MAX_QUOTE_LENGTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

struct Pair<'a> {
    ours: &'a Contents,
    theirs: &'a Contents,
}

/// Items with the same name, or with none, by their digests.
type ByDigest<'a> = BTreeMap<u64, Vec<&'a Item>>;

fn group_by_name(contents: &Contents) -> BTreeMap<Option<&str>, ByDigest<'_>> {
    let mut groups: BTreeMap<_, ByDigest<'_>> = BTreeMap::new();
    for item in &contents.items {
        // Unnamed zeros look like padding. They are still compared where something refers to them.
        if item.name.is_some() || !item.is_all_zeros() {
            let group = groups.entry(item.name.as_deref()).or_default();
            group.entry(contents.digest(item)).or_default().push(item);
        }
    }
    groups
}

impl Pair<'_> {
    fn items(&self, kind: impl Fn(&Item) -> Kind) -> Vec<Finding> {
        let our_groups = group_by_name(self.ours);
        let their_groups = group_by_name(self.theirs);
        let names: BTreeSet<_> = our_groups.keys().chain(their_groups.keys()).collect();
        let no_items = ByDigest::new();

        let mut findings = Vec::new();
        for name in names {
            let our_group = our_groups.get(name).unwrap_or(&no_items);
            let their_group = their_groups.get(name).unwrap_or(&no_items);
            let ours = unmatched(our_group, their_group);
            let theirs = unmatched(their_group, our_group);
            let sides = [(&ours, ONLY_OURS), (&theirs, ONLY_THEIRS)];
            let Some(name) = name else {
                for (items, side) in sides {
                    for item in items {
                        let detail = format!("{} is {side}", describe(item));
                        findings.push(Finding::new(kind(item), detail));
                    }
                }
                continue;
            };
            for (our_item, their_item) in ours.iter().zip(&theirs) {
                for detail in self.differences(our_item, their_item) {
                    findings.push(Finding::new(kind(our_item), detail).about(name));
                }
            }
            let paired = ours.len().min(theirs.len());
            for (items, side) in sides {
                for item in &items[paired..] {
                    findings.push(Finding::new(kind(item), side).about(name));
                }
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
        let mut details = differing_fields(&attributes(ours), &attributes(theirs));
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
        let mut our_calls = self.ours.registrations(ours);
        let mut their_calls = self.theirs.registrations(theirs);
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
        match (ours.from_next_item, theirs.from_next_item) {
            (Some(a), Some(b)) if !are_both_starts => self.ours.key(a) == self.theirs.key(b),
            _ => false,
        }
    }
}

/// The items that have no identical item in `others`.
fn unmatched<'a>(items: &ByDigest<'a>, others: &ByDigest<'_>) -> Vec<&'a Item> {
    let mut unmatched = Vec::new();
    for (digest, equals) in items {
        let matched = others.get(digest).map_or(0, Vec::len);
        unmatched.extend(equals.iter().skip(matched).copied());
    }
    // Items of the same name are paired in this order.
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
