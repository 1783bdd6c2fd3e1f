//! The compiler's outputs for one unit, and how they belong together.

use camino::Utf8PathBuf;

use super::prebuilt;
use crate::base::blob::{Blob, View};
use crate::base::error::{Error, Result};
use crate::config::package::Package;
use crate::config::settings::Output;
use crate::config::target_id::TargetId;
use crate::graph::{Graph, StepId};
use crate::object::bundle;
use crate::object::code_object::CodeObject;
use crate::object::host::HostObject;

/// A step's output.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub step: StepId,
    pub path: Utf8PathBuf,
    /// The step's title, for messages.
    title: String,
}

impl Artifact {
    pub fn of(graph: &Graph, step: StepId) -> Self {
        Self {
            step,
            path: graph.steps[step].output.clone(),
            title: graph.steps[step].title(),
        }
    }

    pub fn file_name(&self) -> &str {
        self.path.file_name().unwrap_or_default()
    }

    pub fn read_host_object(&self) -> Result<HostObject> {
        self.read("an ELF object", HostObject::read)
    }

    /// `what` names the kind of file that `parse` expects.
    fn read<T>(&self, what: &str, parse: impl FnOnce(View) -> Option<T>) -> Result<T> {
        parse(View::open(&self.path)?).ok_or_else(|| {
            let cure = "check for a flag that changes what clang writes; only 64-bit little-endian \
                        targets are supported";
            Error::new(format!("`{}` did not produce {what}", self.title))
                .at(&self.path)
                .help(cure)
        })
    }
}

#[derive(Debug)]
pub struct Parts {
    pub package: Package,
    /// The unit's name.
    pub name: String,
    pub output: Output,
    pub archs: Vec<TargetId>,
    pub images: Vec<Image>,
}

/// Some sources and the device code made from them, which becomes one bundle.
///
/// With RDC, and in one module, the unit has one. Otherwise each source has its own.
#[derive(Clone, Debug)]
pub struct Image {
    pub sources: Vec<Source>,
    /// In the order of the archs.
    pub code_objects: Vec<Artifact>,
    /// The code objects come from device links, which other units' code may have joined.
    pub is_linked: bool,
    /// The bundler's output, if the bundle is compressed.
    pub compressed: Option<Artifact>,
    /// With the new offload driver, the host code that registers what the sources' objects list.
    pub registration: Option<Artifact>,
    /// The host objects of the libraries that joined the links.
    pub prebuilt: Vec<prebuilt::Object>,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub label: String,
    /// A module's sources have none.
    pub host_object: Option<Artifact>,
    /// For bindings: a summary of its IR for each arch.
    pub descriptions: Vec<Artifact>,
}

impl Parts {
    /// The same unit, if it had only this image.
    pub fn with_only(&self, image: &Image) -> Self {
        Self {
            package: self.package.clone(),
            name: self.name.clone(),
            output: self.output,
            archs: self.archs.clone(),
            images: vec![image.clone()],
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.images.iter().flat_map(|image| &image.sources)
    }

    /// Those of the sources.
    pub fn host_objects(&self) -> impl Iterator<Item = &Artifact> {
        self.sources().flat_map(|source| &source.host_object)
    }

    pub fn code_objects(&self) -> impl Iterator<Item = &Artifact> {
        self.images.iter().flat_map(|image| &image.code_objects)
    }

    /// The file that the crate includes.
    pub fn rust_file(&self) -> Utf8PathBuf {
        rust_file(&self.package, &self.name)
    }
}

pub fn rust_file(package: &Package, unit: &str) -> Utf8PathBuf {
    package.out_dir.join(format!("{unit}.rs"))
}

impl Image {
    pub fn read_code_objects(&self) -> Result<Vec<CodeObject>> {
        let read = |code: &Artifact| code.read("an AMDGPU code object", CodeObject::read);
        self.code_objects.iter().map(read).collect()
    }

    /// A plain bundle is only a header in front of the code objects, so no tool is needed for it.
    pub fn bundle(&self, archs: &[TargetId], code_objects: &[CodeObject]) -> Result<Blob> {
        if let Some(compressed) = &self.compressed {
            return compressed.read("a compressed bundle", |bytes| {
                bundle::is_compressed(&bytes).then(|| Blob::of(bytes))
            });
        }
        let mut entries = Vec::new();
        for (arch, code) in archs.iter().zip(code_objects) {
            entries.push((bundle::device_entry(arch), code.bytes.clone()));
        }
        Ok(bundle::write(entries))
    }
}
