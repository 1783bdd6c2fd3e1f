//! Finds the alignment of a struct or a union in the compiler's dump of layouts.
//!
//! The dump spells names its own way: it leaves out default arguments, names an enum's values, and
//! gives a specialisation as its author wrote it. So this rules out the records that cannot be the
//! one that is asked for, and answers only if the rest agree.

use std::collections::BTreeSet;

use super::debug_info::Ir;
use super::layouts::{self, Record};
use super::node::{Flag, Kind, Node, Tag};
use crate::base::mangling;

/// Real types nest a few levels.
const MAX_DEPTH: usize = 32;
const POINTER_ALIGN: u64 = 8;
/// A template argument that is spelled so is no other type, since no typedef can have that name.
const PLAIN_TYPES: &str = "bool,char,signed char,unsigned char,short,unsigned short,int,\
    unsigned int,long,unsigned long,long long,unsigned long long,float,double";

/// `declaration` is `node`, or the typedef that names it.
pub fn alignment_of<'a>(ir: &Ir<'a>, node: &Node<'a>, declaration: &Node<'a>) -> Option<u64> {
    find(ir, node, declaration, 0)
}

fn find<'a>(ir: &Ir<'a>, node: &Node<'a>, declaration: &Node<'a>, depth: usize) -> Option<u64> {
    let offsets = offsets(ir, node);
    let mut records = Vec::from_iter(ir.records.get(&node.number("size"))?);
    // Debug information leaves out bit fields that have no name.
    records.retain(|it| is_subsequence(&offsets, &it.offsets));
    if let Some(align) = agreed(&records) {
        return Some(align);
    }
    let name = own_name(declaration);
    // The dump shows an inline namespace only where the name would be ambiguous without it.
    let names = [false, true].map(|with_inline| ir.in_scopes_of(declaration, &name, with_inline));
    let names = names.each_ref().map(|name| layouts::words(name));
    let stem = stem(node);
    let is_kin = |record: &&Record<'_>| match (stem, record.words.split_last()) {
        ("", _) if record.words.ends_with(&["at", node.field("line")]) => true,
        // It may have the name of a typedef that was not described.
        ("", Some((_, scopes))) if name.is_empty() => {
            !mangling::is_unnamed_type(&node.text("identifier"))
                && names.iter().any(|it| it == scopes)
        }
        ("", _) => names.contains(&record.words),
        _ => split_arguments(&record.words).0.last() == Some(&stem),
    };
    if records.iter().any(is_kin) {
        records.retain(is_kin);
    }
    // The dump spells a scope the same way for all that is in it.
    let is_in_scope = |record: &&Record<'_>| {
        let (template, _) = split_arguments(&record.words);
        names.iter().any(|name| split_arguments(name).0 == template)
    };
    if !stem.is_empty() && records.iter().any(is_in_scope) {
        records.retain(is_in_scope);
    }
    let bounds = node.bytes("align")..=unpacked(ir, node, depth);
    let mut possible = records.clone();
    possible.retain(|it| bounds.contains(&it.align) || it.offsets.len() > offsets.len());
    if !name.is_empty() && possible.iter().any(|it| names.contains(&it.words)) {
        possible.retain(|it| names.contains(&it.words));
    } else if !stem.is_empty() {
        keep_instances(&mut possible, &names[0], &names);
    }
    agreed(&possible).or_else(|| {
        // Those that are aligned less may all be accounted for.
        let most = possible.iter().map(|it| it.align).max()?;
        let lesser = records.iter().filter(|it| it.align < most).count();
        (lesser <= lesser_twins(ir, node, most, depth)).then_some(most)
    })
}

fn agreed(records: &[&Record<'_>]) -> Option<u64> {
    let align = records.first()?.align;
    records.iter().all(|it| it.align == align).then_some(align)
}

/// As a template's argument, `typedef struct { … } T` is described without its typedef.
fn own_name(declaration: &Node<'_>) -> String {
    match declaration.name() {
        name if name.is_empty() => {
            mangling::plain_type_name(&declaration.text("identifier")).unwrap_or_default()
        }
        name => name,
    }
}

/// The name without its scopes and template arguments.
fn stem<'a>(node: &Node<'a>) -> &'a str {
    let name = node.field("name").trim_matches('"');
    name.split('<').next().unwrap_or_default()
}

fn offsets<'a>(ir: &Ir<'a>, node: &Node<'a>) -> Vec<u64> {
    let is_field = |it: &Node<'_>| it.tag() == Tag::Member && !it.has_flag(Flag::StaticMember);
    let fields = ir.elements(node).into_iter().filter(is_field);
    fields.map(|field| field.number("offset")).collect()
}

fn is_subsequence(part: &[u64], whole: &[u64]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|it| it == wanted))
}

/// The alignment that a record has unless it is packed, which can only lower it.
fn unpacked<'a>(ir: &Ir<'a>, record: &Node<'a>, depth: usize) -> u64 {
    let mut align = record.bytes("align").max(1);
    let mut held = BTreeSet::new();
    for member in ir.elements(record) {
        let is_part = matches!(member.tag(), Tag::Member | Tag::Inheritance);
        if is_part && !member.has_flag(Flag::StaticMember) {
            align = align.max(member.bytes("align"));
            held.insert(member.base_type());
        }
    }
    let of_held = held.into_iter().map(|it| at_most(ir, it, depth + 1));
    of_held.fold(align, u64::max)
}

/// No less than the alignment of a type.
fn at_most<'a>(ir: &Ir<'a>, reference: &'a str, depth: usize) -> u64 {
    let node = ir.node(reference);
    let of_size = node.bytes("size").next_power_of_two();
    let natural = match node.tag() {
        _ if depth > MAX_DEPTH || node.has_flag(Flag::ForwardDeclaration) => u64::MAX,
        Tag::Struct | Tag::Union => find(ir, &node, &node, depth).unwrap_or(of_size),
        Tag::Pointer | Tag::Reference | Tag::RvalueReference => POINTER_ALIGN,
        Tag::Array if node.has_flag(Flag::Vector) => of_size,
        Tag::Array | Tag::Typedef | Tag::Const | Tag::Volatile | Tag::Restrict => {
            at_most(ir, node.base_type(), depth + 1)
        }
        Tag::Enum => of_size,
        _ if node.kind == Kind::BasicType => of_size,
        _ => u64::MAX,
    };
    natural.max(node.bytes("align"))
}

/// How many other records have this one's definition, size and offsets, and are aligned less than
/// `align`. Each of them has a row of its own in the dump.
fn lesser_twins<'a>(ir: &Ir<'a>, node: &Node<'a>, align: u64, depth: usize) -> usize {
    let texts = ir.nodes.values();
    let composites = texts.filter(|text| text.contains("!DICompositeType("));
    let is_twin = |other: &Node<'a>| {
        (["tag", "size", "file", "line"].iter()).all(|it| other.field(it) == node.field(it))
            && stem(other) == stem(node)
            && offsets(ir, other) == offsets(ir, node)
            && unpacked(ir, other, depth) < align
    };
    composites.map(|it| Node::parse(it)).filter(is_twin).count()
}

/// Keeps the instances of a template that can be the one with this name, which `spellings` include.
fn keep_instances(records: &mut Vec<&Record<'_>>, name: &[&str], spellings: &[Vec<&str>]) {
    let (_, own) = split_arguments(name);
    records.retain(|record| {
        let mut pairs = split_arguments(&record.words).1.into_iter().zip(&own);
        pairs.all(|(its, own)| its == *own || !has_one_spelling(its, own))
    });
    let count = |record: &Record<'_>| split_arguments(&record.words).1.len();
    let is_start = |record: &Record<'_>| {
        let (template, arguments) = split_arguments(&record.words);
        let mut spellings = spellings.iter().map(|name| split_arguments(name));
        spellings.any(|own| own.0 == template && own.1.starts_with(&arguments))
    };
    // That is the one, unless a later argument is not the default, and so is written.
    let longest = records.iter().filter(|it| is_start(it)).map(|it| count(it));
    if let Some(written) = longest.max() {
        records.retain(|it| is_start(it) || count(it) > written);
    }
}

/// Whether the dump's argument `its` would be spelled as `own` is, if they meant the same.
fn has_one_spelling(its: &[&str], own: &[&str]) -> bool {
    let is_decimal = |words: &[&str]| match words {
        [word] => word.parse::<u64>().is_ok_and(|it| it.to_string() == *word),
        _ => false,
    };
    (is_decimal(its) && is_decimal(own)) || PLAIN_TYPES.split(',').any(|it| it == its.join(" "))
}

/// The words before the template arguments that end a name, and those of each argument.
fn split_arguments<'w, 'a>(words: &'w [&'a str]) -> (&'w [&'a str], Vec<&'w [&'a str]>) {
    let (mut arguments, mut depth, mut end) = (Vec::new(), 0, words.len().saturating_sub(1));
    for (at, word) in words.iter().enumerate().rev() {
        match (*word, depth) {
            (">", _) => depth += 1,
            (_, 0) => break,
            ("," | "<", 1) => {
                arguments.extend(Some(&words[at + 1..end]).filter(|it| !it.is_empty()));
                end = at;
                if *word == "<" {
                    arguments.reverse();
                    return (&words[..at], arguments);
                }
            }
            ("<", _) => depth -= 1,
            _ => {}
        }
    }
    (words, Vec::new())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};
    use crate::bindings::ir::layouts::tests::dumped;
    use crate::bindings::testing::{basic, derived, structure, with};

    #[test]
    fn records_of_one_outline_are_told_apart_or_refused() {
        let dump = [
            dumped("struct A<char, 8>", 1),
            dumped("struct A<double>", 8),
            dumped("struct A<Other>", 4),
            dumped("struct A<Other, 2>", 4),
            dumped("struct n::A<Other, Size>", 4),
            dumped("struct A<double *>", 2),
            dumped("struct (anonymous namespace)::B", 2),
            dumped("struct B::(unnamed at b.hip:7:3)", 4),
            dumped("struct Q<n::Fast>", 1),
            dumped("struct Q<n::Slow>", 2),
        ];
        let rows = layouts::rows(&dump.concat(), &BTreeSet::from(["64"]));
        let ir = Ir::parse(&rows);
        for (name, member_size, expected) in [
            ("A<char, 8UL, 3>", 8, Some(1)),
            ("A<double, 1UL>", 8, Some(8)),
            ("A<double *, 1UL>", 8, Some(2)),
            ("B", 8, Some(2)),
            ("", 8, Some(4)),
            ("Q<(n::Mode)0>", 1, Some(1)),
            ("Q<(n::Mode)1>", 2, None),
        ] {
            let member = derived("member", &basic("int", member_size, "signed"));
            let fields = "line: 7, identifier: \"_ZTSN1BUt_E\"";
            let text = with(&structure(name, 8, &[member]), fields);
            let node = Node::parse(&text);
            assert_eq!(alignment_of(&ir, &node, &node), expected, "{name}");
        }
    }

    #[test]
    fn any_name_can_be_split() {
        for_seeds(|rng| {
            let name = text(rng, "a<>, ");
            let words = layouts::words(&name);
            let (template, arguments) = split_arguments(&words);
            assert!(words.starts_with(template) && arguments.iter().all(|it| !it.is_empty()));
        });
    }
}
