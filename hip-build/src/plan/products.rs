//! Plans the built-in steps: verifying, generating bindings, and making the library.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::image::PlannedImage;
use super::planner::{Planner, built_in};
use super::result::Product;
use crate::base::digest::Digest;
use crate::config::export::{ArchCode, Export};
use crate::config::flags::Flag;
use crate::graph::action::Action;
use crate::graph::command::Value;
use crate::graph::{Step, StepId};
use crate::product::builtins::Builtins;
use crate::product::export::Exporter;
use crate::product::launchers::{Destination, GenerateBindings, Snapshot};
use crate::product::library::Archive;
use crate::product::parts::{Artifact, Image, Parts, Source};
use crate::product::verify::{ArchSpecific, HostCheck, Verify};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::flags;

/// A unit's product, and the files that it has directly in `OUT_DIR`.
pub type Planned = (Product, Vec<Utf8PathBuf>);

fn parts_of(planner: &Planner<'_>, image: &PlannedImage<'_>) -> Image {
    let artifact = |step: StepId| planner.artifact(step);
    let mut sources = Vec::new();
    for compiled in &image.sources {
        sources.push(Source {
            label: compiled.source.label.clone(),
            host_object: compiled.host.map(artifact),
            descriptions: artifacts(planner, &compiled.descriptions),
        });
    }
    Image {
        sources,
        code_objects: artifacts(planner, &image.code_objects),
        is_linked: !image.links.is_empty(),
        compressed: image.compressed.map(artifact),
        registration: image.registration.map(artifact),
        prebuilt: planner.prebuilt.objects.clone(),
    }
}

fn artifacts(planner: &Planner<'_>, steps: &[StepId]) -> Vec<Artifact> {
    steps.iter().map(|&step| planner.artifact(step)).collect()
}

pub fn as_inputs<'a>(artifacts: impl IntoIterator<Item = &'a Artifact>) -> Vec<Value> {
    let input = |artifact: &Artifact| Value::OutputOf(artifact.step, artifact.path.clone());
    artifacts.into_iter().map(input).collect()
}

/// Its subject is `source`, or else the unit.
pub fn add_step(
    planner: &mut Planner<'_>,
    (role, source): (Role, Option<&str>),
    action: Arc<dyn Action>,
    inputs: Vec<Value>,
    output: Utf8PathBuf,
) -> Artifact {
    let program = planner.capabilities.script_identity;
    let id = planner.graph.add(Step {
        role,
        subject: planner.subject(source),
        pass: Pass::AllArchs,
        ..built_in(program, action, inputs, output)
    });
    planner.artifact(id)
}

fn imports(planner: &Planner<'_>) -> Vec<Export> {
    let imports = planner.config.imports.iter();
    imports.map(|import| import.value.clone()).collect()
}

/// Returns what the compiler makes, and the output of the step that checks it.
pub fn verify(planner: &mut Planner<'_>, images: &[PlannedImage<'_>]) -> (Arc<Parts>, Artifact) {
    let config = planner.config;
    let parts = Arc::new(Parts {
        package: config.package.clone(),
        name: config.name.clone(),
        output: config.output,
        archs: planner.archs().to_vec(),
        images: images.iter().map(|it| parts_of(planner, it)).collect(),
    });
    let mut host_checks = Vec::new();
    for compiled in images.iter().flat_map(|image| &image.sources) {
        let Some(host) = compiled.host else { continue };
        for (again, defines) in &compiled.host_variants {
            host_checks.push(HostCheck {
                source: compiled.source.label.clone(),
                object: planner.artifact(host),
                again: planner.artifact(*again),
                defines: describe_defines(defines),
            });
        }
    }
    let mut absorbed = imports(planner);
    absorbed.retain(|import| import.has_state);
    let action = Verify {
        parts: parts.clone(),
        arch_specific: ArchSpecific(planner.config.arch_specific.clone()),
        expected_names: planner.config.expected_names.clone(),
        absorbed,
        host_checks,
        has_bindings: config.bindings,
        runtime_version: planner.capabilities.runtime_version,
    };
    let inputs = as_inputs(action.inputs());
    let output = planner.output(None, "verify", "txt");
    let verified = add_step(
        planner,
        (Role::Verify, None),
        Arc::new(action),
        inputs,
        output,
    );
    (parts, verified)
}

fn describe_defines(defines: &[Flag]) -> String {
    let describe = |flag: &Flag| format!("`{}` ({})", flags::words(flag).concat(), flag.origin);
    let described: Vec<String> = defines.iter().map(describe).collect();
    described.join(", ")
}

/// `preamble` starts the Rust file.
pub fn bindings(
    planner: &mut Planner<'_>,
    parts: &Arc<Parts>,
    preamble: String,
    verified: &Artifact,
) -> Artifact {
    let snapshot = snapshot(planner);
    let action = GenerateBindings {
        parts: parts.clone(),
        system_dirs: planner.system_dirs(),
        options: planner.config.binding_options.clone(),
        destination: Destination::File { preamble, snapshot },
    };
    let inputs = as_inputs(action.inputs().into_iter().chain([verified]));
    let output = planner.output(None, "aliases", "txt");
    add_step(
        planner,
        (Role::Bindings, None),
        Arc::new(action),
        inputs,
        output,
    )
}

pub fn snapshot(planner: &Planner<'_>) -> Option<Snapshot> {
    let given = planner.config.bindings_snapshot.as_ref()?;
    Some(Snapshot {
        name: given.value.clone(),
        kept: planner.config.package.dir.join(&given.value),
        latest: planner.in_unit_dir("snapshot.rs"),
    })
}

pub fn library(
    planner: &mut Planner<'_>,
    parts: Arc<Parts>,
    images: &[PlannedImage<'_>],
    (openmp_object, plain_objects): (Option<StepId>, &[StepId]),
    verified: &Artifact,
) -> Planned {
    let config = planner.config;
    let (mut aliases, mut public_files) = (None, Vec::new());
    if config.bindings {
        public_files.push(parts.rust_file());
        aliases = Some(bindings(planner, &parts, String::new(), verified));
    }
    // rustc unpacks the archives of all crates into one folder, so each needs a name of its own.
    let unique = Digest::of(config.package.out_dir.as_str().as_bytes()).short();
    let path = planner.in_unit_dir("lib");
    let path = path.join(format!("lib{}-{unique}.a", config.name));
    let archive = Arc::new(Archive {
        parts,
        path: path.clone(),
        ties_file: planner.in_unit_dir("ties"),
        openmp_object: openmp_object.map(|step| planner.artifact(step)),
        plain_objects: artifacts(planner, plain_objects),
        aliases,
        imports: imports(planner),
        exporter: config.export.then(|| exporter(planner, images)),
        builtins: Builtins {
            compiler: planner.host_c_compiler(),
            source: planner.in_unit_dir("builtins.c"),
        },
    });
    let mut inputs = as_inputs(archive.inputs().into_iter().chain([verified]));
    for import in &archive.imports {
        inputs.extend(import.objects.iter().cloned().map(Value::Input));
    }
    inputs.extend(archive.prebuilt().map(|it| Value::Input(it.path.clone())));
    add_step(
        planner,
        (Role::Archive, None),
        archive.clone(),
        inputs,
        path,
    );
    (Product::Library(archive), public_files)
}

fn exporter(planner: &Planner<'_>, images: &[PlannedImage<'_>]) -> Exporter {
    let config = planner.config;
    let mut exporter = Exporter {
        planned: Export {
            package: config.package.name.clone(),
            include: config.offered_include.clone(),
            libraries: planner.capabilities.libraries.clone(),
            ..Export::default()
        },
        bitcode: Vec::new(),
        disassemblies: Vec::new(),
        arch_specific: ArchSpecific(config.arch_specific.clone()),
        dir: planner.in_unit_dir("export"),
        file: planner.in_unit_dir("exports"),
    };
    let links = images.iter().flat_map(|image| &image.links);
    for (arch, link) in planner.archs().iter().zip(links) {
        let bitcode = artifacts(planner, &link.bitcode);
        let mut code = ArchCode::default();
        code.bitcode
            .extend(bitcode.iter().map(|it| it.path.clone()));
        code.bitcode
            .extend_from_slice(planner.prebuilt_bitcode(arch));
        for flag in &link.llvm_options {
            let option = flag.llvm_option().unwrap_or_default().to_owned();
            code.llvm_options.push(flag.origin.gives(option));
        }
        exporter.planned.code.insert(arch.to_string(), code);
        exporter.bitcode.extend(bitcode);
        let disassemblies = artifacts(planner, &link.disassemblies);
        exporter.disassemblies.extend(disassemblies);
    }
    exporter
}
