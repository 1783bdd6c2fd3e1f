//! A unit's settings once they are resolved and checked. Every later layer reads these.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::archs::Arch;
use super::binding_options::BindingOptions;
use super::cache::CacheSettings;
use super::device_crates::DeviceCrates;
use super::export::Export;
use super::flags::Flag;
use super::overrides::Override;
use super::package::Package;
use super::settings::{Given, Origin, Output};
use super::sources::{Language, Source};

pub struct Config {
    pub name: String,
    pub package: Package,
    /// HIP, OpenMP and then host sources, each in the order given.
    pub sources: Vec<Source>,
    /// Files that compiles read though no tool reports them. Absolute and sorted.
    pub extra_inputs: Vec<Utf8PathBuf>,
    /// Where a new file could join the unit. A folder here may not exist yet.
    pub searched_dirs: BTreeSet<Utf8PathBuf>,
    /// Sorted. It includes optional archs that the compiler may not know.
    pub requested_archs: Vec<Arch>,
    /// Device code is compiled to bitcode and linked per arch.
    pub rdc: bool,
    pub output: Output,
    pub code_objects: bool,
    pub bindings: bool,
    pub bindings_snapshot: Option<Given>,
    pub binding_options: BindingOptions,
    /// Where compression was asked for, if it was.
    pub compress: Option<Origin>,
    pub precompile: bool,
    /// The headers that may be precompiled though they define functions, with links resolved.
    pub precompile_headers: Vec<Given<Utf8PathBuf>>,
    pub export: bool,
    /// Every unit whose device code joins the link, however deep, each once.
    pub imports: Vec<Given<Export>>,
    /// The include path for dependents.
    pub offered_include: Vec<Utf8PathBuf>,
    /// For every file, in the order clang gets them.
    pub flags: Vec<Flag>,
    pub overrides: Vec<Override>,
    /// The LLVM options that may have several values. Only the compiler knows, so this starts empty.
    pub llvm_lists: BTreeSet<String>,
    pub c_std: Option<Given>,
    /// Each is a name, perhaps after `static=` or `dylib=`.
    pub link_libs: Vec<Given>,
    pub link_search: Vec<Utf8PathBuf>,
    pub device_libs: Vec<Given<Utf8PathBuf>>,
    pub device_crates: Option<DeviceCrates>,
    /// The C++ library that `CXXSTDLIB` names, perhaps after a kind. Empty means none.
    pub cxx_library: Option<String>,
    pub arch_specific: Vec<Given>,
    /// Those of them that cannot be meant for another unit.
    pub expected_names: Vec<Given>,
    /// A program, with its arguments, that wraps compile steps.
    pub launcher: Vec<String>,
    /// Files of flags that were read.
    pub response_files: Vec<Utf8PathBuf>,
    /// `None` when the cache is off.
    pub cache: Option<CacheSettings>,
}

impl Config {
    pub fn hip_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources
            .iter()
            .filter(|source| source.language == Language::Hip)
    }

    pub fn openmp_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources
            .iter()
            .filter(|source| matches!(source.language, Language::OpenMpC | Language::OpenMpCxx))
    }

    /// Whether all of its HIP sources are linked into one code object for each arch.
    pub fn is_one_image(&self) -> bool {
        self.rdc && self.output != Output::Modules
    }

    /// Whether device code from elsewhere than its sources and imports joins its link.
    pub fn has_other_device_code(&self) -> bool {
        !self.device_libs.is_empty() || self.device_crates.is_some()
    }

    pub fn host_sources(&self) -> impl Iterator<Item = &Source> {
        let sources = self.sources.iter();
        sources.filter(|source| source.language.is_host())
    }

    /// The unit's flags, then those of every override.
    pub fn all_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .chain(self.overrides.iter().flat_map(|entry| &entry.flags))
    }
}
