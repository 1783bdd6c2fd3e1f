//! Makes a unit's product, a library or a module, from the outputs of its steps.

mod library;
pub mod module;
mod reference;
mod verify;

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::blob::{Blob, View};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::fsutil;
use crate::bindings::{self, Bindings};
use crate::cargo::directives::Directives;
use crate::config::Config;
use crate::config::export::Library;
use crate::config::package::Package;
use crate::config::settings::Output;
use crate::exec::Report;
use crate::graph::StepId;
use crate::object::bundle;
use crate::object::code_object::CodeObject;
use crate::object::host::HostObject;
use crate::plan::{Image, Plan};
use crate::toolchain::probe::CompilerProbe;
use crate::toolchain::{Toolchain, runtime};

pub struct Built<'a> {
    pub config: &'a Config,
    pub toolchain: &'a Toolchain,
    pub survey: &'a CompilerProbe,
    pub plan: &'a Plan,
    pub reports: &'a [Report],
    pub unit_dir: &'a Utf8Path,
    pub env: &'a Env,
}

/// One bundle, and its code objects in the order of the archs.
pub struct LoadedImage {
    pub code_objects: Vec<CodeObject>,
    bundle: Blob,
}

/// Returns the product's path.
pub fn make(
    built: &Built<'_>,
    directives: &mut Directives,
    warnings: &mut Vec<String>,
) -> Result<Utf8PathBuf> {
    let images = built
        .plan
        .images
        .iter()
        .map(|image| built.load(image))
        .collect::<Result<Vec<_>>>()?;
    let installed = runtime::version(built.toolchain);
    let newest = images
        .iter()
        .flat_map(|image| &image.code_objects)
        .map(|code| code.version)
        .max()
        .unwrap_or(0);
    if newest >= 6 && installed < runtime::LOADS_CODE_OBJECT_V6 {
        warnings.push(format!(
            "the device code has code object version {newest}, which the installed HIP runtime ({installed}) cannot load: \
             set `code-object-version = 5`, or run it with ROCm 6.3 or newer"
        ));
    }
    let product = match (built.config.output, &images[..]) {
        (Output::Module, [image]) => module::write(built, image, directives, warnings),
        _ => library::write(built, images, directives, warnings),
    }?;
    reference::save(built, &product)?;
    Ok(product)
}

pub fn write_rust(unit: &str, package: &Package, text: &str) -> Result<()> {
    fsutil::write_if_changed(&package.out_dir.join(format!("{unit}.rs")), text.as_bytes())
}

impl Built<'_> {
    fn runtime(&self, warnings: &mut Vec<String>) -> Library {
        if self.toolchain.lib_dir.is_none() {
            warnings.push(format!(
                "no HIP runtime (libamdhip64.so) for {} is in {}: install it, or tell the linker where it is",
                self.config.package.target, self.toolchain.root
            ));
        }
        Library {
            name: "amdhip64".into(),
            dir: self.toolchain.lib_dir.clone(),
        }
    }

    /// A module has no `objects`.
    fn bindings(
        &self,
        images: &[LoadedImage],
        objects: &[HostObject],
        warnings: &mut Vec<String>,
    ) -> Result<Bindings> {
        let config = self.config;
        let archs: Vec<_> = config
            .requested_archs
            .iter()
            .map(|arch| arch.id.clone())
            .collect();
        let mut input = bindings::Input {
            package: &config.package,
            unit: &config.name,
            output: config.output,
            archs: &archs,
            system_dirs: &self.survey.system_includes,
            images: Vec::new(),
        };
        for image in images {
            input.images.push(bindings::Image {
                code_objects: &image.code_objects,
                sources: Vec::new(),
            });
        }
        for index in 0..config.hip_sources().count() {
            let steps = self.plan.descriptions.iter().filter(|it| it.0 == index);
            let image = if config.rdc { 0 } else { index };
            input.images[image].sources.push(bindings::Source {
                descriptions: steps.map(|it| self.output(it.1)).collect(),
                host_object: objects.get(index),
            });
        }
        let mut bindings = bindings::generate(&input)?;
        warnings.append(&mut bindings.warnings);
        if let Some(snapshot) = &config.bindings_snapshot {
            let path = self.unit_dir.join("snapshot.rs");
            fsutil::write_if_changed(&path, bindings.snapshot.as_bytes())?;
            if !fsutil::read_text(&config.package.dir.join(&snapshot.value))
                .is_ok_and(|old| old.lines().eq(bindings.snapshot.lines()))
            {
                warnings.push(format!(
                    "the bindings snapshot is out of date: copy {path} to {}",
                    snapshot.value
                ));
            }
        }
        Ok(bindings)
    }

    pub fn output(&self, step: StepId) -> &Utf8Path {
        &self.plan.graph.steps[step].output
    }

    /// Reads a step's output as `what`.
    fn read<T>(
        &self,
        step: StepId,
        what: &str,
        parse: impl FnOnce(View) -> Option<T>,
    ) -> Result<T> {
        parse(View::open(self.output(step))?).ok_or_else(|| {
            Error::new(format!("`{}` did not produce {what}", self.plan.graph.steps[step].title()))
                .at(self.output(step))
                .help(
                    "check for a flag that changes what clang writes; only 64-bit little-endian targets are supported",
                )
        })
    }

    fn load(&self, image: &Image) -> Result<LoadedImage> {
        let read = |&step: &StepId| self.read(step, "an AMDGPU code object", CodeObject::read);
        let code_objects = image
            .code_objects
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()?;
        let bundle = match image.compressed {
            Some(step) => self.read(step, "a compressed bundle", |bytes| {
                bundle::is_compressed(&bytes).then(|| Blob::of(bytes))
            })?,
            None => {
                let archs = self
                    .config
                    .requested_archs
                    .iter()
                    .map(|arch| bundle::device_entry(&arch.id));
                bundle::write(
                    archs
                        .zip(code_objects.iter().map(|code| code.bytes.clone()))
                        .collect(),
                )
            }
        };
        Ok(LoadedImage {
            code_objects,
            bundle,
        })
    }
}
