//! Groups sources into images, and plans the steps that make each image's code.
//!
//! Without RDC, each source is an image and its compiles give the code objects. With RDC, a link
//! for each arch gives them, and the unit is one image unless it has a module for each source.
//! Later stages see only images.

use super::compile::Compiled;
use super::link::{self, DeviceLink};
use super::planner::Planner;
use crate::base::error::{Error, Result};
use crate::base::os;
use crate::config::settings::{Origin, Output};
use crate::config::sources::Source;
use crate::graph::command::Value;
use crate::graph::{Step, StepId, Subject};
use crate::object::bundle;
use crate::protocol::step::{Pass, Role};
use crate::toolchain::{cures, runtime, tools};

/// Every runtime that loads a compressed bundle loads this version.
const COMPRESSED_BUNDLE_VERSION: &str = "2";

pub struct PlannedImage<'a> {
    pub sources: Vec<Compiled<'a>>,
    /// One for each arch.
    pub code_objects: Vec<StepId>,
    /// One for each arch if the code objects are linked from bitcode, and otherwise none.
    pub links: Vec<DeviceLink>,
    pub compressed: Option<StepId>,
    pub registration: Option<StepId>,
}

pub fn plan_all<'a>(
    planner: &mut Planner<'_>,
    sources: Vec<Compiled<'a>>,
) -> Result<Vec<PlannedImage<'a>>> {
    let config = planner.config;
    if config.is_one_image() && (!sources.is_empty() || config.has_other_device_code()) {
        return Ok(vec![linked(planner, sources)?]);
    }
    let mut images = Vec::new();
    for source in sources {
        if config.rdc {
            images.push(linked(planner, vec![source])?);
            continue;
        }
        images.push(PlannedImage {
            code_objects: source.device.clone(),
            links: Vec::new(),
            compressed: compress_if_asked(planner, &source.device)?,
            registration: None,
            sources: vec![source],
        });
    }
    Ok(images)
}

fn linked<'a>(planner: &mut Planner<'_>, sources: Vec<Compiled<'a>>) -> Result<PlannedImage<'a>> {
    let files: Vec<&Source> = sources.iter().map(|compiled| compiled.source).collect();
    let mut code_objects = Vec::new();
    let mut links = Vec::new();
    for (index, arch) in planner.archs().iter().enumerate() {
        let bitcode = sources.iter().map(|source| source.device[index]).collect();
        let (step, link) = link::plan(planner, arch, &files, bitcode)?;
        code_objects.push(step);
        links.push(link);
    }
    let compressed = compress_if_asked(planner, &code_objects)?;
    let mut registration = None;
    let has_lists = planner.capabilities.compiler.new_driver || planner.prebuilt.needs_registration;
    if has_lists && planner.config.output == Output::Static {
        registration = Some(compile_registration(planner));
    }
    Ok(PlannedImage {
        sources,
        code_objects,
        links,
        compressed,
        registration,
    })
}

fn compress_if_asked(planner: &mut Planner<'_>, code_objects: &[StepId]) -> Result<Option<StepId>> {
    let Some(origin) = &planner.config.compress else {
        return Ok(None);
    };
    check_compression(planner, origin)?;
    let mut targets = format!("-targets={}", bundle::HOST_ENTRY);
    for arch in planner.archs() {
        targets += &format!(",{}", bundle::device_entry(arch));
    }
    let frontend = &planner.capabilities.compiler.frontend;
    let mut command = tools::command(&frontend.with_file_name(cures::BUNDLER));
    command
        .args(["-type=o", "-compress"])
        .arg(format!("-bundle-align={}", bundle::ALIGNMENT))
        .arg(targets)
        .arg(format!("-input={}", os::NULL_DEVICE));
    for &step in code_objects {
        command.arg(planner.graph.output_of(step).with_prefix("-input="));
    }
    command.arg(Value::Output.with_prefix("-output="));
    command.environment.push((
        "COMPRESSED_BUNDLE_FORMAT_VERSION".into(),
        COMPRESSED_BUNDLE_VERSION.into(),
    ));
    let first = &planner.graph.steps[code_objects[0]];
    Ok(Some(planner.graph.add(Step {
        role: Role::Bundle,
        subject: first.subject.clone(),
        pass: Pass::AllArchs,
        command: Some(command),
        output: planner.beside_steps(first, "hipfb"),
        ..Step::default()
    })))
}

fn check_compression(planner: &Planner<'_>, asked_at: &Origin) -> Result<()> {
    let capabilities = planner.capabilities;
    let (hip, clang) = (capabilities.runtime_version, capabilities.compiler.version);
    if capabilities.quirks.can_compress_bundles && hip >= runtime::LOADS_COMPRESSED_BUNDLES {
        return Ok(());
    }
    let message = format!(
        "compressed bundles need ROCm 6.2 or newer, and this is HIP {hip} with clang {clang}"
    );
    Err(Error::new(message)
        .at(asked_at)
        .help("turn `compress` off, or use a newer ROCm"))
}

/// The code that registers the kernels and variables which the new driver's host objects list.
fn compile_registration(planner: &mut Planner<'_>) -> StepId {
    let source = planner.in_unit_dir("registration.c");
    let mut command = planner.host_c_compiler();
    command.arg(Value::Generated(
        source,
        include_str!("registration.c").into(),
    ));
    command.args(tools::output());
    planner.graph.add(Step {
        role: Role::Compile,
        subject: Subject::Source("registration code".into()),
        pass: Pass::Host,
        command: Some(command),
        output: planner.output(None, "registration", "o"),
        ..Step::default()
    })
}
