//! Contents that can be too large to hold in memory, such as a code object with a big array.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{Deref, Range};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::error::{IoContext, Result};
use crate::base::{fsutil, os};

/// How many bytes are copied or compared at a time.
const CHUNK: usize = 256 << 10;

/// Bytes to parse, from memory or from a mapped file. Only the pages of a file that are read take
/// memory.
#[derive(Clone)]
pub struct View {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Memory(Vec<u8>),
    File(Utf8PathBuf, os::Mapping),
}

impl View {
    /// Maps a file, which must never be changed in place. hip-build replaces its files by rename.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        let mapping = File::open(path)
            .and_then(|file| os::Mapping::of(&file))
            .cannot("read", path)?;
        Ok(Self {
            range: 0..mapping.len(),
            storage: Arc::new(Storage::File(path.to_owned(), mapping)),
        })
    }

    /// Returns `None` if the range is out of bounds.
    pub fn part(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        Some(Self {
            storage: self.storage.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
        })
    }

    /// Reads from the file and not from its mapping, whose pages would stay resident.
    fn for_each_chunk(&self, visit: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let Storage::File(path, _) = &*self.storage else {
            return visit(self);
        };
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.range.start as u64))?;
        let mut buffer = vec![0; CHUNK.min(self.len())];
        for start in self.range.clone().step_by(CHUNK) {
            let chunk = &mut buffer[..CHUNK.min(self.range.end - start)];
            file.read_exact(chunk)?;
            visit(chunk)?;
        }
        Ok(())
    }
}

impl From<Vec<u8>> for View {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            range: 0..bytes.len(),
            storage: Arc::new(Storage::Memory(bytes)),
        }
    }
}

impl Deref for View {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Memory(bytes) => &bytes[self.range.clone()],
            Storage::File(_, mapping) => &mapping[self.range.clone()],
        }
    }
}

/// Bytes to write, held as a list of views so that nothing is copied until then.
#[derive(Clone, Default)]
pub struct Blob {
    parts: Vec<View>,
    size: usize,
}

impl Blob {
    pub fn of(part: impl Into<View>) -> Self {
        let mut blob = Self::default();
        blob.push(part);
        blob
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push(&mut self, part: impl Into<View>) {
        let part = part.into();
        self.size += part.len();
        self.parts.push(part);
    }

    pub fn append(&mut self, other: &Self) {
        self.size += other.size;
        self.parts.extend_from_slice(&other.parts);
    }

    /// The first part must be at least as long as `bytes`.
    pub fn overwrite_start(&mut self, bytes: &[u8]) {
        self.parts[0].range.start += bytes.len();
        self.parts.insert(0, bytes.to_vec().into());
    }

    pub fn pad_to_multiple_of(&mut self, alignment: usize, filler: u8) {
        let padding = self.size.next_multiple_of(alignment) - self.size;
        self.push(vec![filler; padding]);
    }

    fn for_each_chunk(&self, visit: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        self.parts
            .iter()
            .try_for_each(|part| part.for_each_chunk(visit))
    }

    /// Leaves an equal file alone, since a new time makes cargo rebuild whatever reads it.
    pub fn write_if_changed(&self, path: &Utf8Path) -> Result<()> {
        if self.compare_with(path).is_ok() {
            return Ok(());
        }
        fsutil::replace(path, &mut |file| {
            self.for_each_chunk(&mut |chunk| file.write_all(chunk))
        })
    }

    /// Fails if the file has other contents.
    fn compare_with(&self, path: &Utf8Path) -> io::Result<()> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() != self.size as u64 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut buffer = vec![0; CHUNK];
        self.for_each_chunk(&mut |bytes| {
            for chunk in bytes.chunks(CHUNK) {
                file.read_exact(&mut buffer[..chunk.len()])?;
                if buffer[..chunk.len()] != *chunk {
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
            Ok(())
        })
    }

    #[cfg(any(test, fuzzing))]
    pub fn to_vec(&self) -> Vec<u8> {
        self.parts
            .iter()
            .flat_map(|part| part.iter().copied())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::folder_with;

    #[test]
    fn parts_of_files_are_written_in_order_and_only_when_they_differ() {
        let dir = folder_with(&[]);
        let [input, output] = ["in", "out"].map(|name| dir.join(name));
        let bytes: Vec<u8> = (0..2 * CHUNK + 7)
            .map(|index| (index % 251) as u8)
            .collect();
        std::fs::write(&input, &bytes).unwrap();
        let write = |last: u8| {
            let mut blob = Blob::of(View::open(&input).unwrap().part(3..bytes.len()).unwrap());
            blob.push(vec![last]);
            blob.write_if_changed(&output).unwrap();
            assert!(std::fs::read(&output).unwrap() == [&bytes[3..], &[last]].concat());
            std::os::unix::fs::MetadataExt::ino(&output.metadata().unwrap())
        };
        let first = write(1);
        assert_eq!(write(1), first);
        assert_ne!(write(2), first);
    }
}
