//! The pragmas that are known to survive precompiling. One that opens a region must close it too.

use crate::base::search::is_word_byte;
use crate::protocol::step::Obstacle;

/// By their first words. These act on what follows at once, or leave a state that clang saves, or clang ignores them.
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

/// What a region is called, and the first words that open and close it.
const REGIONS: [(&str, &str, &str); 10] = [
    ("diagnostic", "GCC diagnostic push", "GCC diagnostic pop"),
    (
        "diagnostic",
        "clang diagnostic push",
        "clang diagnostic pop",
    ),
    ("visibility", "GCC visibility push", "GCC visibility pop"),
    (
        "host device",
        "clang force_cuda_host_device begin",
        "clang force_cuda_host_device end",
    ),
    ("attribute", "clang attribute push", "clang attribute pop"),
    ("pack", "pack push", "pack pop"),
    ("float control", "float_control push", "float_control pop"),
    ("options", "GCC push_options", "GCC pop_options"),
    ("optimize", "clang optimize off", "clang optimize on"),
    (
        "non-null",
        "clang assume_nonnull begin",
        "clang assume_nonnull end",
    ),
];

/// These change the open region of their kind, and nothing outside it.
const INSIDE_REGIONS: [(&str, &str); 5] = [
    ("pack", "pack"),
    ("float control", "float_control"),
    ("attribute", "clang attribute"),
    ("options", "GCC optimize"),
    ("options", "GCC target"),
];

#[derive(Default)]
pub struct Pragmas {
    /// The regions that are open, each with the obstacle that it is if it stays so.
    open: Vec<(&'static str, Obstacle)>,
}

impl Pragmas {
    /// `text` is what follows `#pragma`.
    pub fn see(&mut self, text: &str, place: &dyn Fn() -> String) -> Result<(), Obstacle> {
        let is_separator = |c: char| c.is_ascii() && !is_word_byte(c as u8);
        let words = text
            .split(is_separator)
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
            + " ";
        let starts_with = |start: &str| {
            words
                .strip_prefix(start)
                .is_some_and(|rest| rest.starts_with(' '))
        };
        let is_open = |kind: &str| self.open.iter().rposition(|(open, _)| *open == kind);

        if let Some((kind, _, closer)) = REGIONS.iter().find(|(_, opener, _)| starts_with(opener)) {
            let reason = format!("`#pragma {text}` stays in force after the header");
            self.open.push((
                kind,
                Obstacle::new(
                    place(),
                    reason,
                    format!("end it in the header, with `{closer}`"),
                ),
            ));
            return Ok(());
        }
        let closed = REGIONS
            .iter()
            .find(|(.., closer)| starts_with(closer))
            .and_then(|(kind, ..)| is_open(kind));
        if let Some(index) = closed {
            self.open.remove(index);
            return Ok(());
        }
        let is_inside = INSIDE_REGIONS
            .iter()
            .any(|(kind, start)| starts_with(start) && is_open(kind).is_some());
        if is_inside || SURVIVE.iter().any(|start| starts_with(start)) {
            return Ok(());
        }
        Err(Obstacle::new(
            place(),
            format!("`#pragma {text}` is not known to survive precompiling"),
            super::MOVE_IT_LATER,
        ))
    }

    pub fn finish(mut self) -> Result<(), Obstacle> {
        self.open
            .pop()
            .map_or(Ok(()), |(_, obstacle)| Err(obstacle))
    }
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
