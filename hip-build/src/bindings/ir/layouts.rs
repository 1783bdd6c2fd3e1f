//! Reads what clang prints for `-fdump-record-layouts-simple`. Debug information lacks the
//! alignment of structs and unions, and does not say what is packed.

use std::collections::BTreeSet;

use crate::base::search;

/// Starts a summary's line for one record: its size, alignment and offsets in bits, and its name.
pub const ROW: &str = "; layout ";
/// Words of a name that only one of the two spellings has.
const NOISE: [&str; 6] = ["struct", "class", "union", "enum", "anonymous", "namespace"];

/// The rows for the records in a dump that have one of these sizes, in bits.
pub fn rows(dump: &str, sizes: &BTreeSet<&str>) -> String {
    const START: &str = "\nType: ";
    let mut rows = Vec::new();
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
            rows.push(format!(
                "{ROW}{size} {align} {offsets} {}\n",
                words(name).join(" ")
            ));
        }
    }
    rows.sort_unstable();
    rows.concat()
}

/// What a row says.
pub struct Record<'a> {
    /// In bits, like the offsets.
    pub size: u64,
    /// In bytes.
    pub align: u64,
    pub offsets: Vec<u64>,
    pub words: Vec<&'a str>,
}

impl<'a> Record<'a> {
    pub fn read_row(row: &'a str) -> Option<Self> {
        let mut words = row.split(' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let (size, align) = (number()?, number()? / u64::from(u8::BITS));
        let offsets = words.next()?.split(['[', ',', ']']);
        align.is_power_of_two().then(|| Self {
            size,
            align,
            offsets: offsets.filter_map(|it| it.parse().ok()).collect(),
            words: words.collect(),
        })
    }
}

/// The identifiers and numbers in a name, and each of `*&-<,>`. Of `(unnamed at a.hip:3:9)` it
/// keeps `unnamed at 3`, so that no path is in a summary.
pub fn words(mut name: &str) -> Vec<&str> {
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
        let next = if word.is_empty() { &rest[1..] } else { after };
        if "*&-<,>".contains(first) {
            word = &rest[..1];
        } else if first.is_ascii_digit() {
            word = word.trim_end_matches(['U', 'L']);
        }
        rest = next;
        if !word.is_empty() && !NOISE.contains(&word) {
            words.push(word);
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::base::testing::{for_seeds, text};

    pub fn dumped(name: &str, align: u64) -> String {
        format!(
            "\n*** Dumping AST Record Layout\nType: {name}\n\nLayout: <ASTRecordLayout\n  \
             Size:64\n  DataSize:64\n  Alignment:{}\n  BaseOffsets: []>\n  FieldOffsets: [0]>\n",
            align * 8
        )
    }

    #[test]
    fn a_row_holds_no_path() {
        let dump = dumped("struct B::(unnamed at /a (1)/b.hip:7:3)", 4);
        let rows = rows(&dump, &BTreeSet::from(["64"]));
        assert_eq!(rows, format!("{ROW}64 32 [0] B unnamed at 7\n"));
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
