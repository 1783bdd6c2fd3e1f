//! What bindings are generated from.

use camino::{Utf8Path, Utf8PathBuf};

use crate::config::binding_options::BindingOptions;
use crate::config::package::Package;
use crate::config::settings::Output;
use crate::config::target_id::TargetId;
use crate::object::code_object::CodeObject;
use crate::object::host::HostObject;

pub struct Input<'a> {
    pub package: &'a Package,
    /// The unit's name.
    pub unit: &'a str,
    pub output: Output,
    /// The name of the Rust module, if this is one of several.
    pub module: Option<&'a String>,
    pub archs: &'a [TargetId],
    pub options: &'a BindingOptions,
    /// What is declared in these folders belongs to the toolchain, and gets no binding.
    pub system_dirs: &'a [Utf8PathBuf],
    pub images: Vec<Image<'a>>,
}

/// Some sources, and the device code linked from them.
pub struct Image<'a> {
    /// In the order of the archs.
    pub code_objects: &'a [CodeObject],
    pub sources: Vec<Source<'a>>,
}

pub struct Source<'a> {
    pub label: &'a str,
    /// For each arch, the file with the summary of its IR.
    pub descriptions: Vec<&'a Utf8Path>,
    /// A module's sources have none.
    pub host_object: Option<&'a HostObject>,
}

impl<'a> Input<'a> {
    /// All sources in order, each with the index of its image.
    pub(super) fn sources(&self) -> Vec<(usize, &Source<'a>)> {
        let mut sources = Vec::new();
        for (index, image) in self.images.iter().enumerate() {
            sources.extend(image.sources.iter().map(|source| (index, source)));
        }
        sources
    }
}
