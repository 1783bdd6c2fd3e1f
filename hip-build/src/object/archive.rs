//! A GNU `ar` archive with its symbol index. It holds no times or owners, so equal members give
//! equal bytes.

use super::elf::Elf;
use crate::base::blob::Blob;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
/// Each member starts at an even offset.
const ALIGNMENT: usize = 2;
/// The index has a big-endian word for the number of symbols, and one for each symbol's member.
const INDEX_WORD_SIZE: usize = 4;
const INDEX_MEMBER: &str = "/";
const NAMES_MEMBER: &str = "//";
/// Ends each name in the table of names.
const NAME_END: &str = "/\n";

pub struct Member {
    pub name: String,
    pub bytes: Blob,
    /// The symbols that it defines for other objects.
    symbols: Vec<String>,
}

impl Member {
    pub fn new(name: String, elf: Elf) -> Self {
        let mut symbols = Vec::new();
        for symbol in &elf.symbols {
            if !symbol.is_local() && !symbol.is_undefined() {
                symbols.push(symbol.name.clone());
            }
        }
        Self {
            name,
            symbols,
            bytes: elf.into_blob(),
        }
    }
}

/// Returns `None` if the archive would pass the 4 GiB that the index can address.
pub fn write(members: &[Member]) -> Option<Blob> {
    let names = name_table(members);
    let index = symbol_index(members, stored_size(names.len()))?;

    let mut archive = Blob::of(MAGIC.to_vec());
    append(&mut archive, INDEX_MEMBER, &Blob::of(index));
    append(&mut archive, NAMES_MEMBER, &Blob::of(names));
    let mut name_offset = 0;
    for member in members {
        append(&mut archive, &format!("/{name_offset}"), &member.bytes);
        name_offset += member.name.len() + NAME_END.len();
    }
    Some(archive)
}

fn name_table(members: &[Member]) -> Vec<u8> {
    let mut table = Vec::new();
    for member in members {
        table.extend_from_slice(member.name.as_bytes());
        table.extend_from_slice(NAME_END.as_bytes());
    }
    // binutils expects this table and the index to include their padding.
    table.resize(table.len().next_multiple_of(ALIGNMENT), b'\n');
    table
}

/// `gap` is the number of bytes between the index and the first of `members`.
fn symbol_index(members: &[Member], gap: usize) -> Option<Vec<u8>> {
    let mut names = Vec::new();
    let mut count = 0;
    for symbol in members.iter().flat_map(|member| &member.symbols) {
        names.extend_from_slice(symbol.as_bytes());
        names.push(0);
        count += 1;
    }
    names.resize(names.len().next_multiple_of(ALIGNMENT), 0);
    let size = INDEX_WORD_SIZE * (1 + count) + names.len();

    let word = |number: usize| u32::try_from(number).ok().map(u32::to_be_bytes);
    let mut index = word(count)?.to_vec();
    let mut offset = MAGIC.len() + stored_size(size) + gap;
    for member in members {
        index.extend_from_slice(&word(offset)?.repeat(member.symbols.len()));
        offset += stored_size(member.bytes.size());
    }
    index.extend_from_slice(&names);
    Some(index)
}

/// The room that a member takes, with its header and padding.
fn stored_size(size: usize) -> usize {
    HEADER_SIZE + size.next_multiple_of(ALIGNMENT)
}

fn append(archive: &mut Blob, name: &str, content: &Blob) {
    let (time, user, group, mode) = (0, 0, 0, 0o644);
    let size = content.size();
    let header = format!("{name:<16}{time:<12}{user:<6}{group:<6}{mode:<8o}{size:<10}`\n");
    archive.push(header.into_bytes());
    archive.append(content);
    archive.pad_to_multiple_of(ALIGNMENT, b'\n');
}
