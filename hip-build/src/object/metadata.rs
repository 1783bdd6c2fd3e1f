//! The kernel metadata in a code object's notes, which is MessagePack.

use std::collections::HashMap;

const METADATA_NOTE: u32 = 32;
/// Real metadata is five deep.
const DEEPEST: usize = 16;

/// The offset and size of each parameter that a caller passes.
pub type Parameters = Vec<(u64, u64)>;

enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    /// A map is a list of keys and values in turn.
    List(Vec<Value<'a>>),
    Other,
}

impl<'a> Value<'a> {
    fn items(&self) -> &[Value<'a>] {
        if let Self::List(items) = self {
            items
        } else {
            &[]
        }
    }

    fn get(&self, key: &str) -> &Self {
        let pair = self
            .items()
            .chunks_exact(2)
            .find(|pair| pair[0].text() == Some(key));
        pair.map_or(&Self::Other, |pair| &pair[1])
    }

    fn text(&self) -> Option<&'a str> {
        if let Self::Text(bytes) = self {
            std::str::from_utf8(bytes).ok()
        } else {
            None
        }
    }

    fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self {
            Some(*number)
        } else {
            None
        }
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(count.try_into().ok()?)?;
        self.0 = rest;
        Some(taken)
    }

    fn big_endian(&mut self, size: u64) -> Option<u64> {
        Some(
            self.take(size)?
                .iter()
                .fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
        )
    }

    fn word(&mut self) -> Option<u32> {
        Some((self.big_endian(4)? as u32).swap_bytes())
    }

    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        let tag = self.big_endian(1).filter(|_| depth < DEEPEST)?;
        let count = match tag {
            0..=0x7f => return Some(Value::Number(tag)),
            0xcc..=0xcf => return self.big_endian(1 << (tag & 3)).map(Value::Number),
            0xa0..=0xbf => return self.take(tag & 31).map(Value::Text),
            0xd9..=0xdb => {
                return self
                    .big_endian(1 << (tag - 0xd9))
                    .and_then(|size| self.take(size))
                    .map(Value::Text);
            }
            0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => return Some(Value::Other),
            0xca | 0xcb | 0xd0..=0xd3 => return self.take(1 << (tag & 3)).map(|_| Value::Other),
            0x90..=0x9f => tag & 15,
            0x80..=0x8f => 2 * (tag & 15),
            0xdc | 0xdd => self.big_endian(2 << (tag & 1))?,
            0xde | 0xdf => 2 * self.big_endian(2 << (tag & 1))?,
            _ => return None,
        };
        (0..count)
            .map(|_| self.value(depth + 1))
            .collect::<Option<_>>()
            .map(Value::List)
    }
}

/// By kernel name. lld writes one note for each LTO partition.
pub fn kernels(notes: &[u8]) -> Option<HashMap<String, Parameters>> {
    let (mut reader, mut kernels) = (Reader(notes), HashMap::new());
    while !reader.0.is_empty() {
        let (name_size, size, kind) = (reader.word()?, reader.word()?, reader.word()?);
        reader.take(u64::from(name_size).next_multiple_of(4))?;
        let content = reader.take(u64::from(size).next_multiple_of(4))?;
        if kind != METADATA_NOTE {
            continue;
        }
        for kernel in Reader(content).value(0)?.get("amdhsa.kernels").items() {
            let is_passed = |entry: &&Value<'_>| {
                !entry
                    .get(".value_kind")
                    .text()
                    .unwrap_or("")
                    .starts_with("hidden_")
            };
            let place = |entry: &Value<'_>| {
                entry
                    .get(".offset")
                    .number()
                    .zip(entry.get(".size").number())
            };
            let parameters = kernel
                .get(".args")
                .items()
                .iter()
                .filter(is_passed)
                .map(place)
                .collect::<Option<_>>()?;
            kernels.insert(kernel.get(".name").text()?.to_owned(), parameters);
        }
    }
    Some(kernels)
}

#[cfg(test)]
mod tests {
    use rmpv::Value;

    use super::*;
    use crate::base::testing::{for_seeds, mutate};

    fn note(name: &str, parameters: &Parameters) -> Vec<u8> {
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
            kernels(&mutate(rng, &notes));
        });
    }

    #[test]
    fn refuses_deep_nesting_and_huge_lists() {
        assert!(Reader(&[0x91; 100_000]).value(0).is_none());
        assert!(
            Reader(&[0xdd, 0xff, 0xff, 0xff, 0xff, 1])
                .value(0)
                .is_none()
        );
    }
}
