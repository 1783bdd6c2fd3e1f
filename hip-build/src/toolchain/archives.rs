//! Reads a GNU `ar` archive that someone else made.

use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::blob::View;

pub const MAGIC: &[u8; 8] = b"!<arch>\n";
pub const THIN_MAGIC: &[u8; 8] = b"!<thin>\n";
const HEADER_SIZE: usize = 60;
const NAME_FIELD: std::ops::Range<usize> = 0..16;
const SIZE_FIELD: std::ops::Range<usize> = 48..58;
const INDEX_WORD_SIZE: usize = 4;

#[derive(Default)]
struct Tables {
    is_thin: bool,
    index: Vec<u8>,
    names: Vec<u8>,
}

/// The name and content of each member. `None` if `bytes` are not a whole archive.
pub fn members(bytes: &View) -> Option<Vec<(String, View)>> {
    let names = read_tables(&bytes[..]).filter(|it| !it.is_thin)?.names;
    let mut members = Vec::new();
    let mut at = MAGIC.len();
    while at < bytes.len() {
        let header = bytes.get(at..at + HEADER_SIZE)?;
        let start = at + HEADER_SIZE;
        let end = start.checked_add(size_in(header)?.try_into().ok()?)?;
        let content = bytes.part(start..end)?;
        at = end.next_multiple_of(2);
        let name = match header[NAME_FIELD].trim_ascii() {
            b"/" | b"//" | b"/SYM64/" => continue,
            [b'/', offset @ ..] => {
                let offset: usize = std::str::from_utf8(offset).ok()?.parse().ok()?;
                names.get(offset..)?.split(|&byte| byte == b'\n').next()?
            }
            short => short,
        };
        let name = String::from_utf8_lossy(name);
        members.push((name.trim_end_matches('/').to_owned(), content));
    }
    Some(members)
}

fn size_in(header: &[u8]) -> Option<u64> {
    let size = std::str::from_utf8(&header[SIZE_FIELD]).ok()?;
    size.trim().parse().ok()
}

/// The files that a thin archive stands for. Any other file has none.
pub fn thin_members(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    let tables = File::open(path).ok().and_then(read_tables);
    let Some(tables) = tables.filter(|tables| tables.is_thin) else {
        return Vec::new();
    };
    let names = String::from_utf8_lossy(&tables.names);
    let names = names.lines().filter_map(|line| line.strip_suffix('/'));
    names
        .map(|name| path.with_file_name("").join(name))
        .collect()
}

/// One symbol of each member that defines any. A linker that needs them takes all those members.
pub fn symbol_of_each_member(path: &Utf8Path) -> Vec<String> {
    let tables = File::open(path).ok().and_then(read_tables);
    first_symbols(&tables.unwrap_or_default().index).unwrap_or_default()
}

/// The index has a count, the offset of each symbol's member, and then the symbols.
fn first_symbols(index: &[u8]) -> Option<Vec<String>> {
    let (count, rest) = index.split_first_chunk::<INDEX_WORD_SIZE>()?;
    let length = (u32::from_be_bytes(*count) as usize).checked_mul(INDEX_WORD_SIZE)?;
    let (members, names) = rest.split_at_checked(length)?;
    let names = names.split(|&byte| byte == 0);
    let mut symbols: Vec<(&[u8], &[u8])> = members.chunks(INDEX_WORD_SIZE).zip(names).collect();
    // A weak symbol may be defined elsewhere too, and then takes nothing. The last is seldom one.
    symbols.reverse();
    symbols.dedup_by_key(|(member, _)| *member);
    let name = |(_, name): (&[u8], &[u8])| String::from_utf8_lossy(name).into_owned();
    Some(symbols.into_iter().rev().map(name).collect())
}

fn read_tables(mut file: impl Read) -> Option<Tables> {
    let mut magic = [0; MAGIC.len()];
    file.read_exact(&mut magic).ok()?;
    let mut tables = Tables {
        is_thin: &magic == THIN_MAGIC,
        ..Tables::default()
    };
    if !tables.is_thin && &magic != MAGIC {
        return None;
    }
    let mut header = [0; HEADER_SIZE];
    while file.read_exact(&mut header).is_ok() {
        let size = size_in(&header)?;
        let table = match header[NAME_FIELD].trim_ascii() {
            b"/" => &mut tables.index,
            b"//" => &mut tables.names,
            b"/SYM64/" => &mut Vec::new(),
            _ => break,
        };
        let padded = size.next_multiple_of(2);
        file.by_ref().take(padded).read_to_end(table).ok()?;
    }
    Some(tables)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fsutil;
    use crate::base::testing::{folder_with, for_seeds, mutate};

    fn archive() -> Vec<u8> {
        let index = b"\0\0\0\x03\0\0\0\x10\0\0\0\x10\0\0\0\x20a\0b\0c\0";
        let mut bytes = THIN_MAGIC.to_vec();
        for (name, table) in [
            ("/", &index[..]),
            ("//", b"x.o/\n../y z.o/\n\n"),
            ("/0", b""),
        ] {
            bytes.extend(format!("{name:48}{:<10}`\n", table.len()).bytes());
            bytes.extend(table);
        }
        bytes
    }

    #[test]
    fn both_tables_are_read() {
        let dir = folder_with(&[]);
        let path = dir.join("lib/a.a");
        fsutil::write(&path, &archive()).unwrap();
        let members = ["lib/x.o", "lib/../y z.o"].map(|name| dir.join(name));
        assert_eq!(thin_members(&path), members);
        assert_eq!(symbol_of_each_member(&path), ["b", "c"]);
    }

    #[test]
    fn members_have_short_or_long_names_and_one_cut_short_is_refused() {
        let mut bytes = MAGIC.to_vec();
        for (name, content) in [("//", "a long name.o/\n"), ("a.o/", "odd"), ("/0", "even")] {
            bytes.extend(format!("{name:48}{:<10}`\n{content}", content.len()).bytes());
            bytes.resize(bytes.len().next_multiple_of(2), b'\n');
        }
        let read = |bytes: &[u8]| {
            let members = members(&bytes.to_vec().into())?.into_iter();
            Some(Vec::from_iter(
                members.map(|(name, it)| (name, it.to_vec())),
            ))
        };
        let expected = [("a.o", "odd"), ("a long name.o", "even")];
        assert_eq!(
            read(&bytes).unwrap(),
            expected.map(|(a, b)| (a.into(), b.into()))
        );
        assert_eq!(read(&bytes[..bytes.len() - 1]), None);
        for_seeds(|rng| {
            let damaged = mutate(rng, &bytes);
            assert!(read(&damaged).unwrap_or_default().len() * HEADER_SIZE <= damaged.len());
        });
    }

    #[test]
    fn a_damaged_index_gives_no_more_symbols_than_it_has_room_for() {
        for_seeds(|rng| {
            let tables = read_tables(&mutate(rng, &archive())[..]).unwrap_or_default();
            let symbols = first_symbols(&tables.index).unwrap_or_default();
            assert!(symbols.len() * INDEX_WORD_SIZE <= tables.index.len());
        });
    }
}
