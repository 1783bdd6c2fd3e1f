//! The RDC device link for one arch.
//!
//! Bitcode goes straight to lld. Through clang, it would be linked with the device libraries and
//! optimised a second time.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::planner::{Planner, THIN_LTO_DIR, as_file_name, built_in, unique_stem};
use super::{side_files, tracking};
use crate::base::error::Result;
use crate::config::flags::{Flag, Kind, Scope, WavefrontSize};
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::graph::command::{Command, Value};
use crate::graph::{Step, StepId};
use crate::product::signatures::{self, CompareSignatures};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::actions::link_inputs::LinkInputs;
use crate::toolchain::actions::thin_lto::ThinLink;
use crate::toolchain::link_line::{self, LinkLine};
use crate::toolchain::pass_flags::merge_llvm_options;
use crate::toolchain::tools;

/// How many threads LLVM 22's driver has lld generate code on.
pub const DEFAULT_PARTITIONS: usize = 8;
/// Keeps lld's other work within the step's one job slot.
pub const ONE_THREAD: &str = "--threads=1";

pub struct DeviceLink {
    /// The unit's own.
    pub bitcode: Vec<StepId>,
    /// The options that the unit's sources ask of any link that they join.
    pub llvm_options: Vec<Flag>,
    /// That of its device libraries, and of the units that it imports.
    pub imported_bitcode: Vec<Utf8PathBuf>,
    /// All the LLVM and linker options of this link.
    pub flags: Vec<Flag>,
    /// For an exporter: its own and its libraries' bitcode as text.
    pub disassemblies: Vec<StepId>,
}

/// `bitcode` has a step for each of `sources`. Returns the link's step, and what went into it.
pub fn plan(
    planner: &mut Planner<'_>,
    arch: &TargetId,
    sources: &[&Source],
    bitcode: Vec<StepId>,
) -> Result<(StepId, DeviceLink)> {
    let mut link = gather(planner, arch, sources, bitcode)?;
    let owner = match planner.config.is_one_image() {
        true => None,
        false => sources.first().copied(),
    };
    let line = &planner.capabilities.compiler.links[arch];
    let from_driver = line.options();
    let inputs = tracking::of_link(planner, &from_driver, &link.flags);
    let mut command = command(planner, line, &link);
    command.args(inputs.is_some().then(LinkInputs::option));
    // The number of partitions shapes the code, so it does not follow the number of job tokens.
    let linker_options = link.flags.iter().filter_map(Flag::linker_option);
    let own_partitions = linker_options.rev().find_map(link_line::partitions);
    let mut step = Step {
        role: Role::Link,
        subject: planner.subject(owner.map(|source| source.label.as_str())),
        pass: Pass::Device(arch.to_string()),
        command: Some(command),
        implicit_inputs: tracking::link_inputs(planner),
        output: planner.output(owner, &arch.to_string(), "co"),
        threads: own_partitions.or(line.partitions).unwrap_or(0),
        ..Step::default()
    };
    let own_options = link.flags.iter().filter_map(Flag::linker_option);
    let mut options = from_driver.iter().map(String::as_str).chain(own_options);
    if options.any(link_line::writes_side_files) {
        side_files::give_folder(planner, &mut step, owner);
    } else if line.is_thin_lto {
        planner.uses_thin_lto_dir = true;
        let mut dir = planner.in_unit_dir(THIN_LTO_DIR);
        dir.extend(owner.map(unique_stem));
        step.action = Some(Arc::new(ThinLink {
            cache_dir: dir.join(as_file_name(&arch.to_string())),
            input_count: link.bitcode.len() + link.imported_bitcode.len(),
        }));
    }
    let id = planner.graph.add(step);
    tracking::track_link(planner, id, inputs);
    planner.route(id, link.flags.clone());
    let shared = planner.flags(None, Some(arch))?;
    planner.route(id, shared.into_iter().filter(shapes_the_link_line));
    compare_signatures(planner, id, &link);
    if planner.config.export {
        for &bitcode in &link.bitcode {
            let compile = &planner.graph.steps[bitcode];
            let step = Step {
                subject: compile.subject.clone(),
                output: planner.beside_steps(compile, "ll"),
                ..disassemble(planner, planner.graph.output_of(bitcode), arch)
            };
            link.disassemblies.push(planner.graph.add(step));
        }
        for (index, path) in planner.prebuilt_bitcode(arch).iter().enumerate() {
            let step = Step {
                subject: planner.subject(None),
                output: planner.output(None, &format!("prebuilt-{index}-{arch}"), "ll"),
                ..disassemble(planner, Value::Input(path.clone()), arch)
            };
            link.disassemblies.push(planner.graph.add(step));
        }
    }
    Ok((id, link))
}

/// Adds that check to a link that has Rust code.
fn compare_signatures(planner: &mut Planner<'_>, link_step: StepId, link: &DeviceLink) {
    if !link
        .imported_bitcode
        .iter()
        .any(|it| signatures::is_rust(it))
    {
        return;
    }
    let (mut inputs, mut labelled) = (Vec::new(), Vec::new());
    for &id in &link.bitcode {
        let step = &planner.graph.steps[id];
        inputs.push(planner.graph.output_of(id));
        labelled.push((step.subject.to_string(), step.output.clone()));
    }
    for path in &link.imported_bitcode {
        inputs.push(Value::Input(path.clone()));
        let label = match signatures::is_rust(path) {
            true => "Rust".to_owned(),
            false => planner.config.package.label(path),
        };
        labelled.push((label, path.clone()));
    }
    let of_link = &planner.graph.steps[link_step];
    let action = Arc::new(CompareSignatures {
        arch: of_link.pass.to_string(),
        inputs: labelled,
    });
    let output = planner.beside_steps(of_link, "signatures.txt");
    let step = Step {
        role: Role::Verify,
        subject: of_link.subject.clone(),
        pass: of_link.pass.clone(),
        ..built_in(planner.capabilities.script_identity, action, inputs, output)
    };
    planner.graph.add(step);
}

/// Whether the driver turns this compiler flag into an option of lld.
fn shapes_the_link_line(flag: &Flag) -> bool {
    match flag.kind {
        Kind::OptLevel(_) | Kind::DeviceLto(_) => true,
        Kind::WavefrontSize(size) => size == WavefrontSize::Lanes64,
        _ => flag.other_value("-mcumode").is_some(),
    }
}

/// Collects the link's inputs and options from the unit's sources and from its imports.
fn gather(
    planner: &mut Planner<'_>,
    arch: &TargetId,
    sources: &[&Source],
    bitcode: Vec<StepId>,
) -> Result<DeviceLink> {
    let mut per_source = Vec::new();
    for source in sources {
        per_source.push(planner.flags(Some(source), Some(arch))?);
    }
    if sources.is_empty() {
        per_source.push(planner.flags(None, Some(arch))?);
    }
    let llvm_options = merge_llvm_options(per_source.iter().flatten(), planner.config)?;
    for option in &llvm_options {
        let has_it = |flags: &Vec<Flag>| {
            flags
                .iter()
                .any(|it| it.llvm_option() == option.llvm_option())
        };
        if !per_source.iter().all(has_it) {
            planner.warnings.push(format!(
                "`{}` ({}) is set for some files, but applies to all in their RDC link; to keep it \
                 apart, build them as a separate unit",
                option.llvm_option().unwrap_or_default(),
                option.origin
            ));
        }
    }

    let mut imported_bitcode = planner.prebuilt_bitcode(arch).to_vec();
    let mut imported_options = Vec::new();
    for import in &planner.config.imports {
        let export = &import.value;
        let code = export.code_for(arch, planner.archs(), &import.origin)?;
        imported_bitcode.extend_from_slice(&code.bitcode);
        for option in &code.llvm_options {
            let kind = Kind::Llvm(option.value.clone());
            imported_options.push(Flag::new(kind, Scope::Device, &option.origin));
        }
    }
    let mut flags =
        merge_llvm_options(llvm_options.iter().chain(&imported_options), planner.config)?;
    flags.extend(linker_options_once(&per_source));
    Ok(DeviceLink {
        bitcode,
        llvm_options,
        imported_bitcode,
        flags,
        disassemblies: Vec::new(),
    })
}

/// Each source has its own copy of a list of options. Copies are dropped by their origin, and not
/// by their text, since a word may be repeated within one list on purpose.
fn linker_options_once(per_source: &[Vec<Flag>]) -> Vec<Flag> {
    let mut options: Vec<Flag> = Vec::new();
    for flags in per_source {
        let from_earlier_sources = options.len();
        for flag in flags.iter().filter(|flag| flag.linker_option().is_some()) {
            let earlier = &options[..from_earlier_sources];
            if earlier.iter().all(|other| other.origin != flag.origin) {
                options.push(flag.clone());
            }
        }
    }
    options
}

fn command(planner: &Planner<'_>, line: &LinkLine, link: &DeviceLink) -> Command {
    let mut command = line.start.with([ONE_THREAD]);
    for flag in &link.flags {
        command.args(flag.linker_option());
        if let Some(option) = flag.llvm_option() {
            command.arg(format!("-plugin-opt={option}"));
        }
    }
    command.args(tools::output());
    for &step in &link.bitcode {
        command.arg(planner.graph.output_of(step));
    }
    for path in &link.imported_bitcode {
        command.arg(Value::Input(planner.argument(path)));
    }
    command.args(&line.end);
    command
}

/// The step lacks its subject and its output.
fn disassemble(planner: &Planner<'_>, bitcode: Value, arch: &TargetId) -> Step {
    let command = tools::disassemble(&planner.capabilities.toolchain.compiler, bitcode);
    Step {
        role: Role::Examine,
        pass: Pass::Device(arch.to_string()),
        command: Some(command),
        ..Step::default()
    }
}
