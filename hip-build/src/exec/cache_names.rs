//! Tells the cache's own files from others in its folders, by the names that any release gives.

/// What follows the digest in the name of a file that is used in place.
const IN_PLACE_EXTENSIONS: [&str; 4] = ["pch", "h", "macros", "check"];
/// That of a scratch file for a name with no extension.
const SCRATCH_EXTENSION: &str = "tmp";
const DIGEST_LENGTH: usize = 32;

pub fn is_digest(name: &str) -> bool {
    name.len() == DIGEST_LENGTH && name.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn is_in_place_output(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, extension)| {
        is_digest(stem) && IN_PLACE_EXTENSIONS.contains(&extension)
    })
}

/// Whether `fsutil::scratch_beside` gave the name for one of those. A tool may have added to its
/// stem or its end.
pub fn is_scratch(name: &str) -> bool {
    let Some((stem, rest)) = name.split_once('.') else {
        return false;
    };
    let parts: Vec<&str> = stem.split('-').collect();
    let ["tmp", process, nanos, count, ..] = parts[..] else {
        return false;
    };
    let extension = rest.split(['.', '-']).next().unwrap_or_default();
    [process, nanos, count]
        .iter()
        .all(|it| it.parse::<u64>().is_ok())
        && (extension == SCRATCH_EXTENSION || IN_PLACE_EXTENSIONS.contains(&extension))
}
