//! The settings from the manifest and the builder, before they are checked. Each value keeps its
//! origin, for error messages.

use std::fmt;
use std::sync::Arc;

use super::language::List;

/// A setting may overrule one of a lower rank on purpose. Two of one rank should agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Manifest,
    /// A table for a profile or a feature. One that is applied later has a higher number.
    Table(usize),
    /// Each call of the builder has a higher number than those before it.
    Call(u64),
    /// A variable with a higher number wins.
    Variable(usize),
}

/// Where a setting was given: a line of Cargo.toml or build.rs, or a variable.
#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    place: Arc<str>,
    rank: Rank,
}

impl Origin {
    /// It has the lowest rank.
    pub fn new(place: impl fmt::Display) -> Self {
        Self::ranked(place, Rank::Manifest)
    }

    pub(crate) fn ranked(place: impl fmt::Display, rank: Rank) -> Self {
        let place = place.to_string().into();
        Self { place, rank }
    }

    pub(crate) fn rank(&self) -> Rank {
        self.rank
    }

    pub(crate) fn outranks(&self, other: &Self) -> bool {
        self.rank > other.rank
    }

    /// Whether it is the manifest or the builder. A variable serves every unit of a build.
    pub(crate) fn is_project(&self) -> bool {
        !matches!(self.rank, Rank::Variable(_))
    }

    /// Pairs a value with this origin.
    pub fn gives<T>(&self, value: T) -> Given<T> {
        Given {
            value,
            origin: self.clone(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

// Without the rank, whose numbers depend on what else the script has called.
impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.place, f)
    }
}

/// A value, and where it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Given<T = String> {
    pub value: T,
    pub origin: Origin,
}

/// What a unit becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A library of host code and embedded device code. It and the HIP runtime are linked into the
    /// crate.
    #[default]
    Static,
    /// Device code only, as bytes for `hipModuleLoadData`. Nothing is linked.
    Module,
    /// A module for each source, each in a Rust module that is named after the file.
    Modules,
}

/// How an RDC device link optimises across files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lto {
    /// All files as one module.
    #[default]
    Full,
    /// ThinLTO.
    Thin,
}

/// The settings that both a unit and an override have.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<Given>,
    /// The names of the macros that are taken away. `defines` has none of them.
    pub undefines: Vec<Given>,
    pub flags: Vec<Given>,
    pub device_flags: Vec<Given>,
    pub host_flags: Vec<Given>,
    pub mllvm: Vec<Given>,
    pub opt_level: Option<Given>,
}

impl Tuning {
    /// `definition` is `NAME` or `NAME=VALUE`.
    pub fn define(&mut self, definition: Given) {
        let name = macro_name(&definition.value);
        self.undefines.retain(|other| other.value != name);
        self.defines.push(definition);
    }

    pub fn undefine(&mut self, name: Given) {
        let plain = macro_name(&name.value);
        self.defines.retain(|it| macro_name(&it.value) != plain);
        self.undefines.push(name.origin.gives(plain.to_owned()));
    }

    /// The lists that hold words for clang's command line.
    pub fn flag_lists(&self) -> [&[Given]; 3] {
        [&self.flags, &self.device_flags, &self.host_flags]
    }
}

/// The name in `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`.
pub fn macro_name(definition: &str) -> &str {
    definition.split(['=', '(']).next().unwrap_or_default()
}

/// One `[[package.metadata.hip.override]]`. An empty `files` or `archs` means all of them.
#[derive(Clone, Debug)]
pub struct OverrideSettings {
    pub origin: Origin,
    pub files: Vec<Given>,
    pub archs: Vec<Given>,
    pub tuning: Tuning,
    /// The keys that were given an empty list.
    pub empty_lists: Vec<Given>,
}

impl OverrideSettings {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            files: Vec::new(),
            archs: Vec::new(),
            tuning: Tuning::default(),
            empty_lists: Vec::new(),
        }
    }
}

/// A unit's settings. Most fields are named for their keys, which docs/settings.md explains. `None`
/// means that the key was not given.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub name: Option<Given>,
    /// From `Build::file`. These are never read as patterns.
    pub files: Vec<Given>,
    /// From `sources` and `Build::glob`: files, folders or patterns.
    pub globs: Vec<Given>,
    /// The manifest was read and lists no sources, so the builder adds to the default ones.
    pub keep_default_sources: bool,
    pub exclude: Vec<Given>,
    pub host_sources: Vec<Given>,
    pub openmp_sources: Vec<Given>,
    /// The entries that the tables of other features and profiles add to a list of sources.
    pub dormant_sources: Vec<(List, Given)>,
    pub required_features: Vec<Given>,
    pub extra_inputs: Vec<Given>,
    pub archs: Vec<Given>,
    pub optional_archs: Vec<Given>,
    /// The archs that only other features and profiles build.
    pub dormant_archs: Vec<Given>,
    pub supported_archs: Vec<Given>,
    pub rdc: Option<Given<bool>>,
    pub output: Option<Given<Output>>,
    pub code_objects: Option<Given<bool>>,
    pub bindings: Option<Given<bool>>,
    pub bindings_snapshot: Option<Given>,
    pub bindings_constants: Vec<Given>,
    pub bindings_derive: Vec<Given>,
    /// Each C++ name with its Rust type.
    pub bindings_types: Vec<(Given, Given)>,
    pub bindings_typed_pointers: Option<Given<bool>>,
    pub include: Vec<Given>,
    pub include_from: Vec<Given>,
    pub force_include: Vec<Given>,
    pub tuning: Tuning,
    pub offload_linker: Vec<Given>,
    pub link_libs: Vec<Given>,
    pub link_search: Vec<Given>,
    pub device_libs: Vec<Given>,
    pub device_crates: Vec<Given>,
    pub std: Option<Given>,
    pub c_std: Option<Given>,
    pub debug: Option<Given<bool>>,
    pub lto: Option<Given<Lto>>,
    pub uniform_block: Option<Given<bool>>,
    pub wavefront_size: Option<Given<u32>>,
    pub code_object_version: Option<Given<u32>>,
    pub compress: Option<Given<bool>>,
    pub precompile: Option<Given<bool>>,
    /// From `precompile`, when it is a list.
    pub precompile_headers: Vec<Given>,
    pub export: Option<Given<bool>>,
    pub import: Vec<Given>,
    pub arch_specific: Vec<Given>,
    pub overrides: Vec<OverrideSettings>,
    /// The keys that were given an empty list.
    pub empty_lists: Vec<Given>,
    /// A warning for each thing on which the tables of two features disagree.
    pub disagreements: Vec<String>,
}

impl Settings {
    /// Where the list of sources was given as empty, if it was.
    pub fn empty_sources(&self) -> Option<&Origin> {
        let list = self.empty_lists.iter().find(|key| key.value == "sources")?;
        Some(&list.origin)
    }

    /// Whether device code from elsewhere than its sources and imports joins the unit's link.
    pub fn has_other_device_code(&self) -> bool {
        !self.device_libs.is_empty() || !self.device_crates.is_empty()
    }

    pub fn output(&self) -> Output {
        self.output
            .as_ref()
            .map_or(Output::Static, |output| output.value)
    }
}

/// The setting's origin, if it has the value `wanted`.
pub fn origin_if<T: PartialEq>(setting: &Option<Given<T>>, wanted: T) -> Option<&Origin> {
    setting
        .as_ref()
        .filter(|given| given.value == wanted)
        .map(|given| &given.origin)
}
