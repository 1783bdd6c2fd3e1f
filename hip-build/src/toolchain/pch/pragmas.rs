//! The pragmas that are known to survive precompiling. A region that a pragma opens must also be
//! closed within the precompiled headers.
//!
//! The tables name each pragma by its first words, without punctuation.

use crate::base::search::is_word_byte;
use crate::protocol::step::Obstacle;

/// Each of these acts only on the code right after it, or leaves a state that a precompiled header
/// keeps, or is ignored by clang.
const SURVIVE: [&str; 22] = [
    "unroll",
    "nounroll",
    "unroll_and_jam",
    "nounroll_and_jam",
    "clang loop",
    "GCC unroll",
    "GCC nounroll",
    "GCC ivdep",
    "GCC diagnostic",
    "clang diagnostic",
    "GCC warning",
    "message",
    "warning",
    "clang fp",
    "STDC",
    "weak",
    "region",
    "endregion",
    "mark",
    "nv_exec_check_disable",
    "nv_diag_suppress",
    "nv_diag_default",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Region {
    Diagnostic,
    Visibility,
    HostDevice,
    Attribute,
    Pack,
    FloatControl,
    Options,
    Optimize,
    NonNull,
}

/// Each region, with the pragmas that open and close it.
const REGIONS: [(Region, &str, &str); 10] = [
    (
        Region::Diagnostic,
        "GCC diagnostic push",
        "GCC diagnostic pop",
    ),
    (
        Region::Diagnostic,
        "clang diagnostic push",
        "clang diagnostic pop",
    ),
    (
        Region::Visibility,
        "GCC visibility push",
        "GCC visibility pop",
    ),
    (
        Region::HostDevice,
        "clang force_cuda_host_device begin",
        "clang force_cuda_host_device end",
    ),
    (
        Region::Attribute,
        "clang attribute push",
        "clang attribute pop",
    ),
    (Region::Pack, "pack push", "pack pop"),
    (
        Region::FloatControl,
        "float_control push",
        "float_control pop",
    ),
    (Region::Options, "GCC push_options", "GCC pop_options"),
    (Region::Optimize, "clang optimize off", "clang optimize on"),
    (
        Region::NonNull,
        "clang assume_nonnull begin",
        "clang assume_nonnull end",
    ),
];

/// Inside its region, each of these has no effect past the region's end.
const SAFE_INSIDE: [(Region, &str); 5] = [
    (Region::Pack, "pack"),
    (Region::FloatControl, "float_control"),
    (Region::Attribute, "clang attribute"),
    (Region::Options, "GCC optimize"),
    (Region::Options, "GCC target"),
];

#[derive(Default)]
pub struct Pragmas {
    /// The open regions, each with the obstacle to report if it is never closed.
    open: Vec<(Region, Obstacle)>,
}

impl Pragmas {
    /// `text` is what follows `#pragma`.
    pub fn see(&mut self, text: &str, place: &dyn Fn() -> String) -> Result<(), Obstacle> {
        let words = words(text);
        let is = |pragma: &str| {
            let rest = words.strip_prefix(pragma);
            rest.is_some_and(|rest| rest.starts_with(' '))
        };
        for (region, opener, closer) in REGIONS {
            if is(opener) {
                let reason = format!("`#pragma {text}` stays in force after the header");
                let cure = format!("end it in the header, with `{closer}`");
                self.open
                    .push((region, Obstacle::new(place(), reason, cure)));
                return Ok(());
            }
            if is(closer) {
                if let Some(index) = self.innermost(region) {
                    self.open.remove(index);
                    return Ok(());
                }
            }
        }
        let is_safe_here = SAFE_INSIDE
            .into_iter()
            .any(|(region, pragma)| is(pragma) && self.innermost(region).is_some());
        if is_safe_here || SURVIVE.into_iter().any(is) {
            return Ok(());
        }
        let reason = format!("`#pragma {text}` is not known to survive precompiling");
        Err(Obstacle::new(place(), reason, super::MOVE_IT_LATER))
    }

    /// The index in `open` of the last region of this kind.
    fn innermost(&self, region: Region) -> Option<usize> {
        self.open.iter().rposition(|(open, _)| *open == region)
    }

    /// Fails if a region is still open.
    pub fn finish(mut self) -> Result<(), Obstacle> {
        match self.open.pop() {
            Some((_, obstacle)) => Err(obstacle),
            None => Ok(()),
        }
    }
}

/// The words of a pragma, each with one space after it.
fn words(text: &str) -> String {
    let mut words = String::new();
    for word in text.split(|c: char| c.is_ascii() && !is_word_byte(c as u8)) {
        if !word.is_empty() {
            words += word;
            words += " ";
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of the pragma that rules the list out.
    fn culprit(list: &[&str]) -> Option<String> {
        let mut pragmas = Pragmas::default();
        let seen = list
            .iter()
            .enumerate()
            .try_for_each(|(index, text)| pragmas.see(text, &|| index.to_string()));
        seen.and_then(|()| pragmas.finish())
            .err()
            .map(|obstacle| obstacle.place)
    }

    #[test]
    fn only_known_pragmas_and_closed_regions_pass() {
        assert_eq!(
            culprit(&[
                "unroll(4)",
                "GCC diagnostic push",
                "clang diagnostic pop",
                "STDC FP_CONTRACT ON"
            ]),
            None
        );
        assert_eq!(culprit(&["pack(push, 1)", "pack(2)", "pack( pop )"]), None);
        assert_eq!(
            culprit(&["unroll", "GCC visibility push(hidden)"]).unwrap(),
            "1"
        );
        assert_eq!(
            culprit(&[
                "pack(push)",
                "GCC visibility push(hidden)",
                "GCC visibility pop"
            ])
            .unwrap(),
            "0"
        );
        for unknown in [
            "clang section text=\".a\"",
            "redefine_extname a b",
            "pack(1)",
            "GCC visibility pop",
            "unrolled",
        ] {
            assert_eq!(culprit(&[unknown]).unwrap(), "0", "{unknown}");
        }
    }
}
