//! The words that describe a step: its role, its target and its outcome.
//!
//! Each enum is written with `Display` and read with `From<&str>`. `Other` holds a word that a
//! later version wrote.

use std::fmt::{self, Display};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Finds out whether a header is safe to precompile.
    Check,
    Precompile,
    #[default]
    Compile,
    /// Turns the IR of Rust code into bitcode for the link.
    Assemble,
    Link,
    Bundle,
    /// Gives the types for bindings.
    Describe,
    /// A compile whose output hip-build reads, and does not link.
    Examine,
    /// Checks that the host code and every arch agree on the kernels and variables.
    Verify,
    Bindings,
    Archive,
    Other(String),
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Check => "check",
            Self::Precompile => "precompile",
            Self::Compile => "compile",
            Self::Assemble => "assemble",
            Self::Link => "link",
            Self::Bundle => "bundle",
            Self::Describe => "describe",
            Self::Examine => "examine",
            Self::Verify => "verify",
            Self::Bindings => "bindings",
            Self::Archive => "archive",
            Self::Other(word) => word,
        })
    }
}

impl From<&str> for Role {
    fn from(word: &str) -> Self {
        match word {
            "check" => Self::Check,
            "precompile" => Self::Precompile,
            "compile" => Self::Compile,
            "assemble" => Self::Assemble,
            "link" => Self::Link,
            "bundle" => Self::Bundle,
            "describe" => Self::Describe,
            "examine" => Self::Examine,
            "verify" => Self::Verify,
            "bindings" => Self::Bindings,
            "archive" => Self::Archive,
            _ => Self::Other(word.to_owned()),
        }
    }
}

/// The target that a step works for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Pass {
    #[default]
    Host,
    /// With its target ID.
    Device(String),
    /// The host pass, with the defines that are set for this arch alone.
    HostWithDefinesOf(String),
    /// An OpenMP source, whose host and device passes are one run of the driver.
    OpenMp,
    AllArchs,
    Other(String),
}

impl Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::HostWithDefinesOf(arch) => write!(f, "host with {arch}'s defines"),
            Self::OpenMp => f.write_str("openmp"),
            Self::AllArchs => f.write_str("all archs"),
            Self::Device(word) | Self::Other(word) => f.write_str(word),
        }
    }
}

impl From<&str> for Pass {
    fn from(text: &str) -> Self {
        let defines_of = text
            .strip_prefix("host with ")
            .and_then(|rest| rest.strip_suffix("'s defines"));
        if let Some(arch) = defines_of {
            return Self::HostWithDefinesOf(arch.to_owned());
        }
        match text {
            "host" => Self::Host,
            "openmp" => Self::OpenMp,
            "all archs" => Self::AllArchs,
            _ if text.starts_with("gfx") && !text.contains(' ') => Self::Device(text.to_owned()),
            _ => Self::Other(text.to_owned()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// A precompiled header that would save no time, or a step that did not start after a failure.
    #[default]
    Skipped,
    Fresh,
    Cached,
    Ran,
    /// A precompiled header that must not be used, whether that was found out now or before.
    Refused,
    Failed,
    Other(String),
}

impl Outcome {
    /// Whether the steps that wait for this one can go on.
    pub fn succeeded(&self) -> bool {
        matches!(self, Self::Fresh | Self::Cached | Self::Ran | Self::Refused)
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skipped => "skipped",
            Self::Fresh => "fresh",
            Self::Cached => "cached",
            Self::Ran => "ran",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Other(word) => word,
        })
    }
}

impl From<&str> for Outcome {
    fn from(word: &str) -> Self {
        match word {
            "skipped" => Self::Skipped,
            "fresh" => Self::Fresh,
            "cached" => Self::Cached,
            "ran" => Self::Ran,
            "refused" => Self::Refused,
            "failed" => Self::Failed,
            _ => Self::Other(word.to_owned()),
        }
    }
}

/// A step's name for the user, such as `compile kernels/a.hip [gfx90a]`.
pub fn title(role: &Role, subject: &str, pass: &Pass) -> String {
    format!("{role} {subject} [{pass}]")
}

/// Why headers are not precompiled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Obstacle {
    /// A file and line, or a setting.
    pub place: String,
    pub reason: String,
    pub cure: String,
}

impl Obstacle {
    pub fn new(
        place: impl Into<String>,
        reason: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        Self {
            place: place.into(),
            reason: reason.into(),
            cure: cure.into(),
        }
    }
}

impl Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}

/// The compiles that one obstacle slows down.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlowPath {
    pub obstacle: Obstacle,
    pub sources: Vec<String>,
    pub compiles: usize,
    /// An estimate of what the cure would save in each compile.
    pub saving_millis: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_released_word_is_known_and_keeps_its_spelling() {
        let roles = "check precompile compile link bundle describe examine verify bindings archive";
        for word in roles.split(' ') {
            let role = Role::from(word);
            assert!(!matches!(role, Role::Other(_)), "{word}");
            assert_eq!(role.to_string(), word);
        }
        for word in ["skipped", "fresh", "cached", "ran", "refused", "failed"] {
            let outcome = Outcome::from(word);
            assert!(!matches!(outcome, Outcome::Other(_)), "{word}");
            assert_eq!(outcome.to_string(), word);
        }
        for (text, pass) in [
            ("host", Pass::Host),
            ("gfx90a:xnack+", Pass::Device("gfx90a:xnack+".into())),
            (
                "host with gfx90a's defines",
                Pass::HostWithDefinesOf("gfx90a".into()),
            ),
            ("openmp", Pass::OpenMp),
            ("all archs", Pass::AllArchs),
        ] {
            assert_eq!(pass.to_string(), text);
            assert_eq!(Pass::from(text), pass);
        }
    }

    #[test]
    fn a_later_versions_words_are_kept() {
        let (role, pass) = (Role::from("sign"), Pass::from("spirv"));
        assert_eq!(pass, Pass::Other("spirv".into()));
        assert_eq!(title(&role, "a.hip", &pass), "sign a.hip [spirv]");
        assert!(!Outcome::from("postponed").succeeded());
    }
}
