//! Builds one source as a package's unit would be built, for `cargo hip doctor`.

use camino::Utf8Path;

use crate::base::env::Env;
use crate::base::error::Result;
use crate::config::package::Package;
use crate::config::settings::{Origin, Output, Settings, origin_if};
use crate::config::{self, archs, manifest};
use crate::pipeline::Unit;
use crate::toolchain::gpus;

pub struct Trial {
    settings: Settings,
    /// Whether the package's own unit would link the HIP runtime.
    pub needs_runtime: bool,
}

impl Trial {
    pub const UNIT: &str = "trial";

    /// Keeps those of the manifest's settings that are not about its own sources or dependencies.
    pub fn new(manifest: Option<&Utf8Path>, source: &Utf8Path) -> Result<Self> {
        let own = manifest
            .map(|path| manifest::read(path, &Env::of_process()))
            .transpose()?
            .unwrap_or_default();
        let origin = Origin::new("doctor");
        let needs_runtime =
            own.output() == Output::Static || origin_if(&own.bindings, true).is_some();
        let mut overrides = own.overrides;
        overrides.retain(|entry| entry.files.is_empty());
        let settings = Settings {
            overrides,
            export: own.export,
            files: vec![origin.gives(source.to_string())],
            bindings: Some(origin.gives(true)),
            archs: own.archs,
            optional_archs: own.optional_archs,
            supported_archs: own.supported_archs,
            rdc: own.rdc,
            // The trial's program includes the bindings of one module.
            output: own.output.map(|given| match given.value {
                Output::Modules => given.origin.gives(Output::Module),
                _ => given,
            }),
            code_objects: own.code_objects,
            include: own.include,
            tuning: own.tuning,
            offload_linker: own.offload_linker,
            link_libs: own.link_libs,
            link_search: own.link_search,
            std: own.std,
            debug: own.debug,
            lto: own.lto,
            uniform_block: own.uniform_block,
            wavefront_size: own.wavefront_size,
            code_object_version: own.code_object_version,
            compress: own.compress,
            ..Settings::default()
        };
        Ok(Self {
            settings,
            needs_runtime,
        })
    }

    /// Returns true, and builds for `arch`, if nothing else names one.
    pub fn fall_back_to(&mut self, arch: &str, package_dir: &Utf8Path, env: &Env) -> bool {
        let named = config::resolve_archs(&self.settings, package_dir, env, &gpus::local);
        let is_needed = named.is_err_and(|error| archs::is_none_given(&error));
        if is_needed {
            let origin = Origin::new("doctor's default");
            self.settings.archs = vec![origin.gives(arch.to_owned())];
            self.settings.supported_archs.clear();
        }
        is_needed
    }

    /// Prints cargo's directives. `env` must be this process's, which the tools inherit.
    pub fn build(mut self, env: &Env) -> Result<()> {
        let origin = Origin::new("doctor");
        let cxx_library = Package::read(env)?.variable_as_cc_reads_it("CXXSTDLIB", env)?;
        if cxx_library.is_some_and(|name| name.is_empty()) {
            let define = origin.gives("NO_CXX_LIBRARY".to_owned());
            self.settings.tuning.define(define);
        }
        let name = origin.gives(Self::UNIT.to_owned());
        Unit::new(&name, env)?.build(Ok(&self.settings), false)
    }
}
