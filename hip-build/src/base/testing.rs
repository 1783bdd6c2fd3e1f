//! Helpers for unit tests: temporary folders, and seeded generators for property tests.

use camino::Utf8Path;
use fastrand::Rng;

/// A folder that is removed when this is dropped.
pub struct Folder(tempfile::TempDir);

impl std::ops::Deref for Folder {
    type Target = Utf8Path;

    fn deref(&self) -> &Utf8Path {
        Utf8Path::from_path(self.0.path()).unwrap()
    }
}

/// A new folder that holds these files, each empty.
pub fn folder_with(files: &[&str]) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    for file in files {
        let path = folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    folder
}

/// Checks a property with many generators, and names the seed of one that fails.
pub fn for_seeds(mut property: impl FnMut(&mut Rng)) {
    for seed in 0..1000 {
        let run = std::panic::AssertUnwindSafe(|| property(&mut Rng::with_seed(seed)));
        assert!(
            std::panic::catch_unwind(run).is_ok(),
            "failed with seed {seed}"
        );
    }
}

/// A short string, possibly empty, of the characters in `alphabet`.
pub fn text(rng: &mut Rng, alphabet: &str) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(0..12))
        .map(|_| alphabet[rng.usize(..alphabet.len())])
        .collect()
}

/// Overwrites a few bytes, and sometimes cuts off the end.
pub fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..bytes.len());
        bytes[at] = if rng.bool() { rng.u8(..) } else { 0xff };
    }
    if rng.u8(..4) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}
