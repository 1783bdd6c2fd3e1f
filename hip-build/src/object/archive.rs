//! A GNU `ar` archive with its symbol index. It holds no times or owners, so equal members give equal bytes.

use super::elf::{Binding, Elf};
use crate::base::blob::Blob;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;

pub struct Member {
    pub name: String,
    pub bytes: Blob,
    symbols: Vec<String>,
}

impl Member {
    pub fn new(name: String, elf: Elf) -> Self {
        let defined = elf
            .symbols
            .iter()
            .filter(|symbol| symbol.binding() != Binding::Local && !symbol.is_undefined());
        Self {
            name,
            symbols: defined.map(|symbol| symbol.name.clone()).collect(),
            bytes: elf.into_blob(),
        }
    }
}

/// `None` if it would pass the 4 GiB that the index can address.
pub fn write(members: &[Member]) -> Option<Blob> {
    let stored_size = |size: usize| HEADER_SIZE + size.next_multiple_of(2);
    // binutils expects these two tables to have their padding inside.
    let mut long_names: String = members
        .iter()
        .map(|member| format!("{}/\n", member.name))
        .collect();
    long_names += &"\n".repeat(long_names.len() % 2);
    let symbols = || members.iter().flat_map(|member| &member.symbols);
    let index_size = 4 + symbols().map(|symbol| 4 + symbol.len() + 1).sum::<usize>();

    let mut index = u32::try_from(symbols().count())
        .ok()?
        .to_be_bytes()
        .to_vec();
    let mut offset = MAGIC.len() + stored_size(index_size) + stored_size(long_names.len());
    for member in members {
        index.extend_from_slice(
            &u32::try_from(offset)
                .ok()?
                .to_be_bytes()
                .repeat(member.symbols.len()),
        );
        offset += stored_size(member.bytes.size());
    }
    for symbol in symbols() {
        index.extend_from_slice(symbol.as_bytes());
        index.push(0);
    }

    index.resize(index_size.next_multiple_of(2), 0);

    let mut archive = Blob::of(MAGIC.to_vec());
    let mut append = |name: &str, bytes: &Blob| {
        archive.push(
            format!(
                "{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n",
                0,
                0,
                0,
                644,
                bytes.size()
            )
            .into_bytes(),
        );
        archive.append(bytes);
        archive.pad_to_multiple_of(2, b'\n');
    };
    append("/", &Blob::of(index));
    append("//", &Blob::of(long_names.into_bytes()));
    let mut name_at = 0;
    for member in members {
        append(&format!("/{name_at}"), &member.bytes);
        name_at += member.name.len() + 2;
    }
    Some(archive)
}
