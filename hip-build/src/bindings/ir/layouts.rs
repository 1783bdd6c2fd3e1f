//! The alignment of each struct and union. Debug information lacks it, and does not say what is
//! packed, so it comes from clang's `-fdump-record-layouts-simple`.
//!
//! That dump spells names its own way. So a record is found by its size and offsets, and by its
//! name only as far as that is needed to tell it from others.

use std::collections::{BTreeSet, HashMap};

use super::node::{Flag, Node, Tag};
use crate::base::search;

/// Starts a summary's line for one record: its size, alignment and offsets in bits, and its name.
pub const ROW: &str = "; layout ";
/// Words of a name that only one of the two spellings has.
const NOISE: [&str; 6] = ["struct", "class", "union", "enum", "anonymous", "namespace"];

/// The rows for the records in a dump that have one of these sizes, in bits.
pub fn rows(dump: &str, sizes: &BTreeSet<&str>) -> String {
    const START: &str = "\nType: ";
    let mut rows = BTreeSet::new();
    for at in search::positions(dump.as_bytes(), START) {
        let mut lines = dump[at + START.len()..].lines();
        let name = lines.next().unwrap_or_default();
        let mut value = |label: &str| lines.find_map(|line| line.strip_prefix(label));
        let (Some(size), Some(align), Some(offsets)) = (
            value("  Size:"),
            value("  Alignment:"),
            value("  FieldOffsets: "),
        ) else {
            continue;
        };
        if sizes.contains(size) {
            let offsets = offsets.replace([' ', '>'], "");
            rows.insert(format!(
                "{ROW}{size} {align} {offsets} {}\n",
                words(name).join(" ")
            ));
        }
    }
    rows.into_iter().collect()
}

#[derive(Default)]
pub struct Layouts<'a> {
    by_size: HashMap<u64, Vec<Record<'a>>>,
}

struct Record<'a> {
    align: u64,
    offsets: Vec<u64>,
    words: Vec<&'a str>,
}

impl<'a> Layouts<'a> {
    pub fn add_row(&mut self, row: &'a str) {
        let mut words = row.split(' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let (Some(size), Some(align), Some(offsets)) = (number(), number(), words.next()) else {
            return;
        };
        let offsets = offsets.split(['[', ',', ']']);
        self.by_size.entry(size).or_default().push(Record {
            align: align / u64::from(u8::BITS),
            offsets: offsets.filter_map(|it| it.parse().ok()).collect(),
            words: words.collect(),
        });
    }

    /// `None` if no record fits, or if several do that differ in alignment. `names` are its
    /// qualified name without inline namespaces, and with them.
    pub fn alignment(
        &self,
        node: &Node<'_>,
        elements: &[Node<'_>],
        names: [&str; 2],
    ) -> Option<u64> {
        let is_field = |it: &&Node<'_>| it.tag() == Tag::Member && !it.has_flag(Flag::StaticMember);
        let fields = elements.iter().filter(is_field);
        let offsets: Vec<u64> = fields.map(|field| field.number("offset")).collect();
        let mut records = Vec::from_iter(self.by_size.get(&node.number("size"))?);
        // Debug information leaves out bit fields that have no name.
        records.retain(|it| is_subsequence(&offsets, &it.offsets) && it.align.is_power_of_two());

        let names = names.map(words);
        let stem = node.field("name").trim_matches('"').split('<').next();
        let is_stem = |word: &&str| Some(*word) == stem;
        // The dump leaves out a template's default arguments.
        let is_instance = |dumped: &[&str], name: &[&str]| {
            let end = name.iter().position(is_stem);
            end.is_some_and(|end| dumped.starts_with(&name[..=end])) && is_subsequence(dumped, name)
        };
        let tests: [&dyn Fn(&Record<'_>) -> bool; 5] = [
            &|it| names.contains(&it.words),
            &|it| stem == Some("") && it.words.ends_with(&["at", node.field("line")]),
            &|it| names.iter().any(|name| is_instance(&it.words, name)),
            &|it| it.words.iter().any(is_stem),
            &|_| true,
        ];
        for test in tests {
            let mut fitting = records.iter().filter(|it| test(it));
            if let Some(first) = fitting.next() {
                return fitting
                    .all(|it| it.align == first.align)
                    .then_some(first.align);
            }
        }
        None
    }
}

fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|it| it == wanted))
}

/// The identifiers and numbers in a name, and each `*`. Of `(unnamed at a.hip:3:9)` it keeps
/// `at 3`, so that no path is in a summary.
fn words(mut name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some((before, place)) = name.split_once(" at ") {
        let end = place_end(place);
        add_words(before, &mut words);
        words.extend(["at", place[..end].rsplit(':').nth(1).unwrap_or_default()]);
        name = &place[end..];
    }
    add_words(name, &mut words);
    words
}

/// Where the `)` after `FILE:LINE:COLUMN` is. The file's name may have one too.
fn place_end(place: &str) -> usize {
    let ends_place = |at: &usize| {
        let before = place[..*at].trim_end_matches(|c: char| c.is_ascii_digit());
        before.len() < *at && before.ends_with(':')
    };
    let mut ends = place.match_indices(')').map(|(at, _)| at);
    ends.find(ends_place).unwrap_or(place.len())
}

fn add_words<'a>(text: &'a str, words: &mut Vec<&'a str>) {
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let (mut word, after) = search::split_word(rest);
        rest = if word.is_empty() { &rest[1..] } else { after };
        if first == '*' {
            word = "*";
        } else if first.is_ascii_digit() {
            word = word.trim_end_matches(['U', 'L']);
        }
        if !word.is_empty() && !NOISE.contains(&word) {
            words.push(word);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    fn dumped(name: &str, align: u64) -> String {
        format!(
            "\n*** Dumping AST Record Layout\nType: {name}\n\nLayout: <ASTRecordLayout\n  \
             Size:64\n  DataSize:64\n  Alignment:{}\n  BaseOffsets: []>\n  FieldOffsets: [0]>\n",
            align * 8
        )
    }

    #[test]
    fn records_of_one_outline_are_told_apart_by_name() {
        let dump = [
            dumped("struct n::A<char, 8>", 1),
            dumped("struct n::A<double, 1>", 8),
            dumped("struct (anonymous namespace)::B", 2),
            dumped("struct B::(unnamed at /a (1)/b.hip:7:3)", 4),
            dumped("Typedef", 1),
            dumped("struct Q<n::Fast>", 1),
            dumped("struct Q<n::Slow>", 2),
        ];
        let rows = rows(&dump.concat(), &BTreeSet::from(["64"]));
        assert!(!rows.contains("b.hip"), "{rows}");
        let mut layouts = Layouts::default();
        for row in rows.lines() {
            layouts.add_row(row.strip_prefix(ROW).unwrap());
        }
        for (fields, name, expected) in [
            (r#"name: "A<char, 8UL, 3>""#, "n::A<char, 8UL, 3>", Some(1)),
            (r#"name: "A<double, 1UL>""#, "n::A<double, 1UL>", Some(8)),
            (r#"name: "B""#, "B", Some(2)),
            ("line: 9", "Typedef", Some(1)),
            ("line: 7", "", Some(4)),
            (r#"name: "Q<(n::Mode)1>""#, "Q<(n::Mode)1>", None),
        ] {
            let node = format!("!DICompositeType(size: 64, {fields})");
            let found = layouts.alignment(&Node::parse(&node), &[], [name; 2]);
            assert_eq!(found, expected, "{name}");
        }
    }

    #[test]
    fn any_name_makes_one_row() {
        for_seeds(|rng| {
            let name = text(rng, "a1U<>(): at é*");
            let rows = rows(&dumped(&name, 8), &BTreeSet::from(["64"]));
            assert_eq!(rows.lines().count(), 1);
        });
    }
}
