//! Where the cache of results is, and how large it may grow.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::protocol::layout;

const DEFAULT_LIMIT: u64 = 5 << 30;
const SIZE_UNITS: [(char, u64); 4] = [
    ('K', 1 << 10),
    ('M', 1 << 20),
    ('G', 1 << 30),
    ('T', 1 << 40),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheSettings {
    pub root: Utf8PathBuf,
    /// In bytes.
    pub limit: u64,
}

impl CacheSettings {
    /// `None` means that the cache is off. `default_parent` holds it unless a variable names
    /// another place.
    pub fn locate(env: &Env, default_parent: &Utf8Path) -> Result<Option<Self>> {
        let root = match env.undeclared("HIP_BUILD_CACHE")? {
            None => default_parent.join(layout::CACHE_DIR),
            Some(value) if is_off(&value) => return Ok(None),
            Some(value) if Utf8Path::new(&value).is_relative() => {
                return Err(Error::new(format!(
                    "HIP_BUILD_CACHE is `{value}`, and each build script would look for that in \
                     its own package"
                ))
                .help("give an absolute path, or `off`"));
            }
            Some(value) => value.into(),
        };
        let limit = match env.undeclared("HIP_BUILD_CACHE_SIZE")? {
            None => DEFAULT_LIMIT,
            Some(text) => parse_size(&text).ok_or_else(|| {
                Error::new(format!("HIP_BUILD_CACHE_SIZE is `{text}`"))
                    .help("write a size such as 500M or 20G")
            })?,
        };
        Ok(Some(Self { root, limit }))
    }
}

fn is_off(value: &str) -> bool {
    matches!(value.to_ascii_lowercase().as_str(), "off" | "0" | "false")
}

/// Reads `512`, `1.5k`, `500 MB` or `2GiB`. Every unit is a power of 1024.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let (number, unit) = SIZE_UNITS
        .iter()
        .find_map(|&(letter, unit)| Some((text.strip_suffix(letter)?, unit)))
        .unwrap_or((text, 1));
    let number: f64 = number.trim().parse().ok()?;
    (number >= 0.0).then_some((number * unit as f64) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(variables: &[(&str, &str)]) -> Result<Option<CacheSettings>> {
        let env = Env::from_pairs(variables.iter().copied());
        CacheSettings::locate(&env, Utf8Path::new("/target"))
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        assert_eq!(
            ["512", "1.5k", "500 MB", "2GiB"].map(|text| parse_size(text).unwrap()),
            [512, 1536, 500 << 20, 2 << 30]
        );
        assert_eq!(["", "G", "-1G", "lots"].map(parse_size), [None; 4]);
    }

    #[test]
    fn variables_move_the_cache_limit_it_or_turn_it_off() {
        let cache = locate(&[]).unwrap().unwrap();
        assert_eq!(cache.root, "/target/hip-cache");
        assert_eq!(cache.limit, DEFAULT_LIMIT);

        let variables = [("HIP_BUILD_CACHE", "/c"), ("HIP_BUILD_CACHE_SIZE", "1k")];
        let cache = locate(&variables).unwrap().unwrap();
        assert_eq!((cache.root.as_str(), cache.limit), ("/c", 1024));

        assert_eq!(locate(&[("HIP_BUILD_CACHE", "OFF")]).unwrap(), None);
        assert!(locate(&[("HIP_BUILD_CACHE", "relative")]).is_err());
        assert!(locate(&[("HIP_BUILD_CACHE_SIZE", "lots")]).is_err());
    }
}
