//! The languages of sources, and which of them each list of sources has.

use camino::Utf8Path;

/// In any case. `.C` is C++ too, as it is for the compilers.
const CXX_EXTENSIONS: [&str; 5] = ["cc", "cp", "cpp", "cxx", "c++"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Hip,
    OpenMpC,
    OpenMpCxx,
    HostC,
    HostCxx,
}

impl Language {
    /// Whether it is plain C or C++, with no device pass.
    pub fn is_host(self) -> bool {
        matches!(self, Self::HostC | Self::HostCxx)
    }

    pub fn is_c(self) -> bool {
        matches!(self, Self::HostC | Self::OpenMpC)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hip => "HIP",
            Self::OpenMpC => "OpenMP C",
            Self::OpenMpCxx => "OpenMP C++",
            Self::HostC => "C",
            Self::HostCxx => "C++",
        }
    }
}

/// The key that an entry is under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Hip,
    OpenMp,
    Host,
}

impl List {
    pub fn key(self) -> &'static str {
        match self {
            Self::Hip => "sources",
            Self::OpenMp => "openmp-sources",
            Self::Host => "host-sources",
        }
    }

    pub fn language_of(self, path: &Utf8Path) -> Option<Language> {
        let extension = path.extension().unwrap_or_default();
        let is_cxx = || CXX_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str());
        match (self, extension) {
            (Self::Hip, _) => Some(Language::Hip),
            (Self::OpenMp, "c") => Some(Language::OpenMpC),
            (Self::OpenMp, _) => Some(Language::OpenMpCxx),
            (Self::Host, "c") => Some(Language::HostC),
            (Self::Host, _) => (extension == "C" || is_cxx()).then_some(Language::HostCxx),
        }
    }
}
