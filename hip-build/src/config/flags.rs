//! What a compiler flag means, and which passes it is for. `toolchain::flags` spells it for clang.

use super::settings::{Origin, macro_name};
use super::target_id::TargetId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Both,
    Host,
    Device,
    /// The device passes of the archs that match a pattern.
    Arch(String),
}

/// The compiler's lists of include folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SearchList {
    /// For `#include "…"` only.
    Quoted,
    Ordinary,
    System,
    AfterSystem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WavefrontSize {
    Lanes32,
    Lanes64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// `NAME` or `NAME=VALUE`.
    Define(String),
    SearchDir(SearchList, String),
    /// A header that is read before each source.
    ForceInclude(String),
    Standard(String),
    OptLevel(String),
    DebugInfo,
    /// With its mode, such as `thin`, if one is given.
    DeviceLto(Option<String>),
    NoUniformBlock,
    WavefrontSize(WavefrontSize),
    CodeObjectVersion(String),
    /// The host's triple.
    Target(String),
    /// Any other option for the compiler, as the user wrote it, with its value if that is a word of
    /// its own.
    Other(Vec<String>),
    /// An LLVM option for the compile and the device link.
    Llvm(String),
    /// An option for the device linker.
    Linker(String),
    /// An LLVM option for the device link alone.
    LinkerLlvm(String),
}

#[derive(Clone, Debug)]
pub struct Flag {
    pub kind: Kind,
    pub scope: Scope,
    pub origin: Origin,
    /// The value is a word of its own, as in `-I dir`. The flag is shown and passed on that way.
    pub has_separate_value: bool,
}

impl Flag {
    pub fn new(kind: Kind, scope: Scope, origin: &Origin) -> Self {
        Self {
            has_separate_value: matches!(kind, Kind::ForceInclude(_)),
            kind,
            scope,
            origin: origin.clone(),
        }
    }

    /// `None` is the host pass.
    pub fn reaches(&self, arch: Option<&TargetId>) -> bool {
        match (&self.scope, arch) {
            (Scope::Both, _) | (Scope::Host, None) | (Scope::Device, Some(_)) => true,
            (Scope::Arch(pattern), Some(arch)) => arch.matches(pattern),
            _ => false,
        }
    }

    /// Whether a compile takes it, as opposed to a device link only.
    pub fn is_for_compile(&self) -> bool {
        !matches!(self.kind, Kind::Linker(_) | Kind::LinkerLlvm(_))
    }

    /// Whether it is one of the compiler's own options, and not LLVM's or the linker's.
    pub fn is_compiler_option(&self) -> bool {
        self.is_for_compile() && self.llvm_option().is_none()
    }

    pub fn llvm_option(&self) -> Option<&str> {
        match &self.kind {
            Kind::Llvm(option) | Kind::LinkerLlvm(option) => Some(option),
            _ => None,
        }
    }

    pub fn linker_option(&self) -> Option<&str> {
        match &self.kind {
            Kind::Linker(option) => Some(option),
            _ => None,
        }
    }

    /// `NAME` or `NAME=VALUE`, if it defines a macro.
    pub fn definition(&self) -> Option<&str> {
        match &self.kind {
            Kind::Define(definition) => Some(definition),
            _ => None,
        }
    }

    pub fn define_name(&self) -> Option<&str> {
        self.definition().map(macro_name)
    }

    /// The words of a [`Kind::Other`]. Any other flag has none.
    pub fn other_words(&self) -> &[String] {
        match &self.kind {
            Kind::Other(words) => words,
            _ => &[],
        }
    }

    /// The value of a [`Kind::Other`] that is this option, whether joined to it or separate.
    pub fn other_value(&self, option: &str) -> Option<&str> {
        match self.other_words() {
            [name, value] if name == option => Some(value),
            [word] => word.strip_prefix(option),
            _ => None,
        }
    }
}
