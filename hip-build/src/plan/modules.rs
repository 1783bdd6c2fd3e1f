//! Plans the built-in steps that make one module, or a module for each source.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::planner::Planner;
use super::products::{self, Planned, add_step, as_inputs};
use super::result::Product;
use crate::base::error::Result;
use crate::bindings;
use crate::config::sources::Source;
use crate::product::launchers::{Destination, GenerateBindings};
use crate::product::module::{ModuleFiles, WriteModule};
use crate::product::modules::{ListModules, Module};
use crate::product::parts::{Artifact, Parts};
use crate::protocol::step::Role;

pub fn one(planner: &mut Planner<'_>, parts: Arc<Parts>, verified: &Artifact) -> Planned {
    let (config, files) = (planner.config, unit_files(planner));
    let mut public_files = files.paths(&config.package.out_dir);
    public_files.push(parts.rust_file());
    if config.bindings {
        products::bindings(planner, &parts, files.rust(), verified);
    }
    let action = WriteModule {
        parts,
        files,
        writes_rust: !config.bindings,
    };
    let bundle = write_bundle(planner, action, None, verified);
    (Product::Module(bundle), public_files)
}

pub fn one_for_each_source(
    planner: &mut Planner<'_>,
    parts: &Parts,
    verified: &Artifact,
) -> Result<Planned> {
    let config = planner.config;
    let sources: Vec<&Source> = config.hip_sources().collect();
    let modules = Module::for_each(&sources, &unit_files(planner))?;
    let mut public_files = vec![parts.rust_file()];
    let (mut bundles, mut launchers) = (Vec::new(), Vec::new());
    for ((module, source), image) in modules.iter().zip(sources).zip(&parts.images) {
        let parts = Arc::new(parts.with_only(image));
        if config.bindings {
            launchers.push(generate_launchers(planner, &parts, module, source));
        }
        public_files.extend(module.files.paths(&config.package.out_dir));
        let action = WriteModule {
            parts,
            files: module.files.clone(),
            writes_rust: false,
        };
        bundles.push(write_bundle(planner, action, Some(source), verified));
    }
    let inputs = as_inputs(launchers.iter().chain([verified]));
    let action = Arc::new(ListModules {
        modules,
        archs: planner.archs().to_vec(),
        launchers: config.bindings.then_some(launchers),
        options: config.binding_options.clone(),
        snapshot: products::snapshot(planner),
        symbol_prefix: bindings::symbol_prefix(&config.package, &config.name),
    });
    let list = add_step(
        planner,
        (Role::Bindings, None),
        action,
        inputs,
        parts.rust_file(),
    );
    Ok((Product::Modules(list.path, bundles), public_files))
}

fn unit_files(planner: &Planner<'_>) -> ModuleFiles {
    ModuleFiles {
        stem: planner.config.name.clone(),
        archs: planner.archs().to_vec(),
        has_code_objects: planner.config.code_objects,
    }
}

fn generate_launchers(
    planner: &mut Planner<'_>,
    parts: &Arc<Parts>,
    module: &Module,
    source: &Source,
) -> Artifact {
    let action = GenerateBindings {
        parts: parts.clone(),
        system_dirs: planner.system_dirs(),
        options: planner.config.binding_options.clone(),
        destination: Destination::Module(module.name.clone()),
    };
    let inputs = as_inputs(action.inputs());
    let output = planner.output(Some(source), "launchers", "txt");
    let title = (Role::Bindings, Some(source.label.as_str()));
    add_step(planner, title, Arc::new(action), inputs, output)
}

fn write_bundle(
    planner: &mut Planner<'_>,
    action: WriteModule,
    source: Option<&Source>,
    verified: &Artifact,
) -> Utf8PathBuf {
    let bundle = planner.config.package.out_dir.join(action.files.bundle());
    let inputs = as_inputs(action.inputs().into_iter().chain([verified]));
    let title = (Role::Bundle, source.map(|it| it.label.as_str()));
    add_step(planner, title, Arc::new(action), inputs, bundle).path
}
