//! The kernel metadata in a code object's notes.

use std::collections::HashMap;

use super::message_pack::Value;
use crate::base::digest::Digest;

/// `NT_AMDGPU_METADATA`, the kind of note whose content is MessagePack.
const METADATA_NOTE: u32 = 32;
/// A note's name and its content are each padded to a multiple of this.
const NOTE_ALIGNMENT: usize = 4;

/// The keys that hold a kernel's name. With RDC, a `static` one's differs in each source.
const NAME_KEYS: [&str; 2] = [".name", ".symbol"];

/// The offset and size of each parameter that a caller passes.
pub type Parameters = Vec<(u64, u64)>;

/// The parameters of each kernel, by its name.
pub fn kernels(notes: &[u8]) -> Option<HashMap<String, Parameters>> {
    for_each_kernel(notes, parameters)
}

/// A digest of what the notes say about each kernel, such as its launch bounds, by its name.
pub fn digests(notes: &[u8]) -> Option<HashMap<String, Digest>> {
    for_each_kernel(notes, |kernel| {
        let mut bytes = Vec::new();
        for pair in kernel.items().chunks_exact(2) {
            if !NAME_KEYS.contains(&pair[0].text()?) {
                pair[0].flatten(&mut bytes);
                pair[1].flatten(&mut bytes);
            }
        }
        Some(Digest::of(&bytes))
    })
}

/// lld writes one note for each LTO partition.
fn for_each_kernel<T>(
    mut notes: &[u8],
    read: fn(&Value<'_>) -> Option<T>,
) -> Option<HashMap<String, T>> {
    let mut kernels = HashMap::new();
    while !notes.is_empty() {
        let name_size = take_word(&mut notes)?;
        let content_size = take_word(&mut notes)?;
        let kind = take_word(&mut notes)?;
        take_padded(&mut notes, name_size)?;
        let content = take_padded(&mut notes, content_size)?;
        if kind != METADATA_NOTE {
            continue;
        }
        for kernel in Value::parse(content)?.get("amdhsa.kernels").items() {
            let name = kernel.get(".name").text()?;
            kernels.insert(name.to_owned(), read(kernel)?);
        }
    }
    Some(kernels)
}

fn parameters(kernel: &Value<'_>) -> Option<Parameters> {
    let mut parameters = Vec::new();
    for argument in kernel.get(".args").items() {
        // The runtime fills in the hidden ones.
        let kind = argument.get(".value_kind").text().unwrap_or_default();
        if kind.starts_with("hidden_") {
            continue;
        }
        let offset = argument.get(".offset").number()?;
        let size = argument.get(".size").number()?;
        parameters.push((offset, size));
    }
    Some(parameters)
}

fn take_word(bytes: &mut &[u8]) -> Option<u32> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u32::from_le_bytes(*word))
}

fn take_padded<'a>(bytes: &mut &'a [u8], size: u32) -> Option<&'a [u8]> {
    let padded_size = (size as usize).checked_next_multiple_of(NOTE_ALIGNMENT)?;
    let (taken, rest) = bytes.split_at_checked(padded_size)?;
    *bytes = rest;
    Some(taken)
}

#[cfg(test)]
pub(super) mod tests {
    use rmpv::Value;

    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    pub fn note(name: &str, parameters: &Parameters) -> Vec<u8> {
        let map = |pairs: Vec<(&str, Value)>| {
            Value::Map(pairs.into_iter().map(|(k, v)| (k.into(), v)).collect())
        };
        let entry = |kind: &str, (offset, size): (u64, u64)| {
            map(vec![
                (".offset", offset.into()),
                (".size", size.into()),
                (".value_kind", kind.into()),
            ])
        };
        let entries = parameters
            .iter()
            .map(|&place| entry("by_value", place))
            .chain([entry("hidden_none", (0, 8))]);
        let others = Value::Array(vec![
            Value::Nil,
            true.into(),
            (-300).into(),
            1.5f32.into(),
            2.5f64.into(),
        ]);
        let kernel = map(vec![
            (".other", others),
            (".args", Value::Array(entries.collect())),
            (".name", name.into()),
        ]);
        let mut content = Vec::new();
        rmpv::encode::write_value(
            &mut content,
            &map(vec![("amdhsa.kernels", Value::Array(vec![kernel]))]),
        )
        .unwrap();
        let mut bytes = [7, content.len() as u32, METADATA_NOTE]
            .map(u32::to_le_bytes)
            .concat();
        bytes.extend([b"AMDGPU\0\0", &content[..]].concat());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    #[test]
    fn reads_what_another_encoder_wrote_and_survives_damage() {
        for_seeds(|rng| {
            let parameters: Parameters = (0..rng.usize(..20))
                .map(|_| (rng.u64(..) >> rng.u32(..64), 4))
                .collect();
            let name = "k".repeat(rng.usize(1..300));
            let notes = [note(&name, &parameters), note("second", &Vec::new())].concat();
            assert_eq!(
                kernels(&notes),
                Some(HashMap::from([
                    (name, parameters),
                    ("second".into(), Vec::new())
                ]))
            );
            let damaged = mutate(rng, &notes);
            kernels(&damaged);
            digests(&damaged);
        });
    }
}
