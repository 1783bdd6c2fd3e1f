//! Plans the built-in steps: verifying, generating bindings, and making the library or the module.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::image::PlannedImage;
use super::planner::Planner;
use super::result::Product;
use crate::base::digest::Digest;
use crate::config::export::{ArchCode, Export};
use crate::config::flags::Flag;
use crate::config::settings::Output;
use crate::graph::action::{Action, BuiltIn};
use crate::graph::command::Value;
use crate::graph::{Reuse, Step, StepId, Subject};
use crate::product::builtins::Builtins;
use crate::product::export::Exporter;
use crate::product::launchers::{GenerateBindings, Snapshot};
use crate::product::library::Archive;
use crate::product::module::{ModuleFiles, WriteModule};
use crate::product::parts::{Artifact, Image, Parts, Source, rust_file};
use crate::product::verify::{ArchSpecific, HostCheck, Verify};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::flags;

pub fn plan(
    planner: &mut Planner<'_>,
    images: &[PlannedImage<'_>],
    openmp_object: Option<StepId>,
) -> Product {
    let config = planner.config;
    let parts = Arc::new(Parts {
        package: config.package.clone(),
        name: config.name.clone(),
        output: config.output,
        archs: planner.archs().to_vec(),
        images: images.iter().map(|it| parts_of(planner, it)).collect(),
    });
    let verified = verify(planner, &parts, images);
    match config.output {
        Output::Static => library(planner, parts, images, openmp_object, &verified),
        Output::Module => module(planner, parts, &verified),
    }
}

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
    }
}

fn artifacts(planner: &Planner<'_>, steps: &[StepId]) -> Vec<Artifact> {
    steps.iter().map(|&step| planner.artifact(step)).collect()
}

fn as_inputs<'a>(artifacts: impl IntoIterator<Item = &'a Artifact>) -> Vec<Value> {
    let input = |artifact: &Artifact| Value::OutputOf(artifact.step, artifact.path.clone());
    artifacts.into_iter().map(input).collect()
}

fn add_step(
    planner: &mut Planner<'_>,
    role: Role,
    action: Arc<dyn Action>,
    inputs: Vec<Value>,
    output: Utf8PathBuf,
) -> Artifact {
    let program = planner.capabilities.script_identity;
    let id = planner.graph.add(Step {
        role,
        subject: Subject::Unit(planner.config.name.clone()),
        pass: Pass::AllArchs,
        action: Some(Arc::new(BuiltIn { action, program })),
        implicit_inputs: inputs,
        output,
        reuse: Reuse::ThisOutDir,
        ..Step::default()
    });
    planner.artifact(id)
}

fn imports(planner: &Planner<'_>) -> Vec<Export> {
    let imports = planner.config.imports.iter();
    imports.map(|import| import.value.clone()).collect()
}

fn verify(planner: &mut Planner<'_>, parts: &Arc<Parts>, images: &[PlannedImage<'_>]) -> Artifact {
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
        runtime_version: planner.capabilities.runtime_version,
    };
    let inputs = as_inputs(action.inputs());
    let output = planner.output(None, "verify", "txt");
    add_step(planner, Role::Verify, Arc::new(action), inputs, output)
}

fn describe_defines(defines: &[Flag]) -> String {
    let describe = |flag: &Flag| format!("`{}` ({})", flags::words(flag).concat(), flag.origin);
    let described: Vec<String> = defines.iter().map(describe).collect();
    described.join(", ")
}

/// `preamble` starts the Rust file.
fn bindings(
    planner: &mut Planner<'_>,
    parts: &Arc<Parts>,
    preamble: String,
    verified: &Artifact,
) -> Artifact {
    let snapshot = planner.config.bindings_snapshot.as_ref();
    let action = GenerateBindings {
        parts: parts.clone(),
        system_dirs: planner.system_dirs(),
        preamble,
        snapshot: snapshot.map(|given| Snapshot {
            name: given.value.clone(),
            latest: planner.in_unit_dir("snapshot.rs"),
        }),
    };
    let inputs = as_inputs(action.inputs().into_iter().chain([verified]));
    let output = planner.output(None, "aliases", "txt");
    add_step(planner, Role::Bindings, Arc::new(action), inputs, output)
}

fn library(
    planner: &mut Planner<'_>,
    parts: Arc<Parts>,
    images: &[PlannedImage<'_>],
    openmp_object: Option<StepId>,
    verified: &Artifact,
) -> Product {
    let config = planner.config;
    let mut aliases = None;
    if config.bindings {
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
    add_step(planner, Role::Archive, archive.clone(), inputs, path);
    Product::Library(archive)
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

pub fn public_files(planner: &Planner<'_>) -> Vec<Utf8PathBuf> {
    let (config, package) = (planner.config, &planner.config.package);
    let mut paths = Vec::new();
    if config.output == Output::Module {
        paths = module_files(planner).paths(&package.out_dir);
    }
    if config.output == Output::Module || config.bindings {
        paths.push(rust_file(package, &config.name));
    }
    paths
}

fn module_files(planner: &Planner<'_>) -> ModuleFiles {
    ModuleFiles {
        unit: planner.config.name.clone(),
        archs: planner.archs().to_vec(),
        has_code_objects: planner.config.code_objects,
    }
}

fn module(planner: &mut Planner<'_>, parts: Arc<Parts>, verified: &Artifact) -> Product {
    let config = planner.config;
    let files = module_files(planner);
    if config.bindings {
        bindings(planner, &parts, files.rust(), verified);
    }
    let bundle = config.package.out_dir.join(files.bundle());
    let action = WriteModule {
        parts,
        files,
        writes_rust: !config.bindings,
    };
    let inputs = as_inputs(action.inputs().into_iter().chain([verified]));
    let action = Arc::new(action);
    add_step(planner, Role::Bundle, action, inputs, bundle.clone());
    Product::Module(bundle)
}
