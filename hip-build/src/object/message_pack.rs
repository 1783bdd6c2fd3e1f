//! Reads as much of MessagePack as kernel metadata needs.

/// Real metadata nests five levels deep. The limit protects the stack from damaged input.
const MAX_DEPTH: usize = 16;

pub enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    /// An array, or a map as its keys and values in turn.
    List(Vec<Value<'a>>),
    /// Nil, a boolean, a float or a signed integer.
    Other,
}

impl<'a> Value<'a> {
    /// Reads the value that `bytes` start with.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        Reader(bytes).value(0)
    }

    /// Empty if this is not a list.
    pub fn items(&self) -> &[Value<'a>] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Returns `Other` if this is not a map, or lacks the key.
    pub fn get(&self, key: &str) -> &Self {
        for pair in self.items().chunks_exact(2) {
            if pair[0].text() == Some(key) {
                return &pair[1];
            }
        }
        &Self::Other
    }

    pub fn text(&self) -> Option<&'a str> {
        match self {
            Self::Text(bytes) => std::str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// Appends bytes that differ for values that differ.
    pub fn flatten(&self, bytes: &mut Vec<u8>) {
        let (tag, number) = match self {
            Self::Number(number) => (0, *number),
            Self::Text(text) => (1, text.len() as u64),
            Self::List(items) => (2, items.len() as u64),
            Self::Other => (3, 0),
        };
        bytes.push(tag);
        bytes.extend_from_slice(&number.to_le_bytes());
        match self {
            Self::Text(text) => bytes.extend_from_slice(text),
            Self::List(items) => items.iter().for_each(|item| item.flatten(bytes)),
            _ => {}
        }
    }

    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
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
        let mut number = 0;
        for &byte in self.take(size)? {
            number = (number << 8) | u64::from(byte);
        }
        Some(number)
    }

    /// The comments give the specification's names for the formats. Within a family of formats,
    /// each tag doubles the size of the number that follows it.
    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        if depth >= MAX_DEPTH {
            return None;
        }
        let tag = self.big_endian(1)?;
        match tag {
            // positive fixint, uint 8 to 64
            0x00..=0x7f => Some(Value::Number(tag)),
            0xcc..=0xcf => self.big_endian(1 << (tag - 0xcc)).map(Value::Number),
            // fixstr, str 8 to 32
            0xa0..=0xbf => self.take(tag - 0xa0).map(Value::Text),
            0xd9..=0xdb => {
                let length = self.big_endian(1 << (tag - 0xd9))?;
                self.take(length).map(Value::Text)
            }
            // fixarray, array 16 and 32
            0x90..=0x9f => self.list(tag - 0x90, depth),
            0xdc..=0xdd => {
                let count = self.big_endian(2 << (tag - 0xdc))?;
                self.list(count, depth)
            }
            // fixmap, map 16 and 32
            0x80..=0x8f => self.list(2 * (tag - 0x80), depth),
            0xde..=0xdf => {
                let pairs = self.big_endian(2 << (tag - 0xde))?;
                self.list(2 * pairs, depth)
            }
            // nil, false, true, negative fixint
            0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => Some(Value::Other),
            // float 32 and 64, int 8 to 64
            0xca..=0xcb => self.take(4 << (tag - 0xca)).map(|_| Value::Other),
            0xd0..=0xd3 => self.take(1 << (tag - 0xd0)).map(|_| Value::Other),
            _ => None,
        }
    }

    fn list(&mut self, count: u64, depth: usize) -> Option<Value<'a>> {
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(self.value(depth + 1)?);
        }
        Some(Value::List(items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_deep_nesting_and_huge_lists() {
        assert!(Value::parse(&[0x91; 100_000]).is_none());
        assert!(Value::parse(&[0xdd, 0xff, 0xff, 0xff, 0xff, 1]).is_none());
    }
}
