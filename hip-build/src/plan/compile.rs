//! The device and host compiles of one HIP source.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::candidate::{self, Candidate, Goal, PlainCompile};
use super::descriptions::{self, Described};
use super::path_maps::Paths;
use super::planner::Planner;
use super::tracking::{self, TrackedCompile};
use super::{link, side_files};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::flags::{Flag, Kind};
use crate::config::settings::Output;
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::graph::command::{Arg, Command, Value};
use crate::graph::{Need, Reuse, Step, StepId, Subject};
use crate::protocol::step::{Pass, Role};
use crate::toolchain::actions::link_inputs::LinkInputs;
use crate::toolchain::actions::listed_compile::ListedCompile;
use crate::toolchain::{flags, link_line, pass_flags, tools};

/// The steps of one source.
pub struct Compiled<'a> {
    pub source: &'a Source,
    /// One for each arch. The output is bitcode with RDC, and a code object without.
    pub device: Vec<StepId>,
    /// A module has none.
    pub host: Option<StepId>,
    /// Host compiles with one arch's own defines, each with those defines.
    pub host_variants: Vec<(StepId, Vec<Flag>)>,
    /// With bindings, one for each arch.
    pub descriptions: Vec<StepId>,
}

/// `index` is the source's place among the HIP sources. Each compile that may take a shortcut is
/// added to `candidates`.
pub fn plan<'a>(
    planner: &mut Planner<'a>,
    index: usize,
    source: &'a Source,
    candidates: &mut Vec<Candidate<'a>>,
) -> Result<Compiled<'a>> {
    let (config, archs) = (planner.config, planner.archs());
    let mut passes = Passes {
        planner,
        index,
        source,
        candidates,
    };
    let mut compiled = Compiled {
        source,
        device: Vec::new(),
        host: None,
        host_variants: Vec::new(),
        descriptions: Vec::new(),
    };
    for arch in archs {
        compiled.device.push(passes.device(arch)?);
    }
    if config.output == Output::Static {
        compiled.host = Some(passes.host()?);
        compiled.host_variants = passes.host_variants()?;
    }
    if config.bindings {
        compiled.descriptions = passes.descriptions()?;
    }
    Ok(compiled)
}

struct Passes<'p, 'a> {
    planner: &'p mut Planner<'a>,
    index: usize,
    source: &'a Source,
    candidates: &'p mut Vec<Candidate<'a>>,
}

/// What sets one pass apart from the source's others.
struct Request<'r> {
    arch: Option<&'r TargetId>,
    flags: &'r [Flag],
    goal: Goal,
    /// They follow `-c`.
    last_args: Vec<Arg>,
    output: Utf8PathBuf,
}

impl Passes<'_, '_> {
    fn output(&self, purpose: &str, extension: &str) -> Utf8PathBuf {
        self.planner.output(Some(self.source), purpose, extension)
    }

    fn device(&mut self, arch: &TargetId) -> Result<StepId> {
        let mut flags = self.planner.flags(Some(self.source), Some(arch))?;
        let mut last_args = Vec::new();
        let mut threads = 0;
        let goal;
        let output;
        if self.planner.config.rdc {
            goal = Goal::Bitcode;
            output = self.output(&arch.to_string(), "bc");
            flags.retain(Flag::is_for_compile);
        } else {
            // The driver links the code object as part of the compile.
            goal = Goal::CodeObject;
            output = self.output(&arch.to_string(), "co");
            last_args.extend(["-Xoffload-linker".into(), link::ONE_THREAD.into()]);
            for flag in flags.iter().filter(|flag| flag.linker_option().is_some()) {
                last_args.extend(flags::args(flag));
            }
            // With LTO, that link generates the code.
            if flags.iter().any(|it| matches!(it.kind, Kind::DeviceLto(_))) {
                threads = link::DEFAULT_PARTITIONS;
            }
        }
        let id = self.add(Request {
            arch: Some(arch),
            flags: &flags,
            goal,
            last_args,
            output,
        });
        self.planner.graph.steps[id].threads = threads;
        self.planner.route(id, flags);
        Ok(id)
    }

    fn host(&mut self) -> Result<StepId> {
        let flags = self.planner.flags(Some(self.source), None)?;
        let id = self.add_host(&flags, "host");
        self.planner.route(id, flags);
        Ok(id)
    }

    fn add_host(&mut self, flags: &[Flag], purpose: &str) -> StepId {
        self.add(Request {
            arch: None,
            flags,
            goal: Goal::HostObject,
            last_args: Vec::new(),
            output: self.output(purpose, "o"),
        })
    }

    /// Each arch with the defines that it alone has, leaving out an arch that has the same as an
    /// earlier one.
    fn archs_by_own_defines(&self) -> Vec<(TargetId, Vec<Flag>)> {
        let mut distinct: Vec<(TargetId, Vec<Flag>)> = Vec::new();
        for arch in self.planner.archs() {
            let defines = pass_flags::defines_for_arch_only(self.planner.config, self.source, arch);
            let kinds = || defines.iter().map(|flag| &flag.kind);
            let is_same = |other: &[Flag]| other.iter().map(|flag| &flag.kind).eq(kinds());
            if !distinct.iter().any(|(_, other)| is_same(other)) {
                distinct.push((arch.clone(), defines));
            }
        }
        distinct
    }

    /// The host is compiled once, so it must not depend on a per-arch define. These compiles show
    /// whether it does.
    fn host_variants(&mut self) -> Result<Vec<(StepId, Vec<Flag>)>> {
        let mut variants = Vec::new();
        for (arch, defines) in self.archs_by_own_defines() {
            if defines.is_empty() {
                continue;
            }
            let mut flags = self.planner.flags(Some(self.source), None)?;
            // Each object would hold the name of its own side files, and so differ anyway.
            if self
                .planner
                .capabilities
                .resolved
                .hip(&flags, None)
                .writes_side_files()
            {
                break;
            }
            for define in &defines {
                flags.retain(|flag| flag.define_name() != define.define_name());
            }
            flags.extend_from_slice(&defines);
            let id = self.add_host(&flags, &format!("host-as-{arch}"));
            let step = &mut self.planner.graph.steps[id];
            step.role = Role::Examine;
            step.pass = Pass::HostWithDefinesOf(arch.to_string());
            step.need = Need::MayFail;
            variants.push((id, defines));
        }
        Ok(variants)
    }

    /// Has the front end alone write the source's types, for each arch.
    fn descriptions(&mut self) -> Result<Vec<StepId>> {
        let mut steps = Vec::new();
        let mut first = None;
        for arch in self.planner.archs() {
            let flags = self.planner.flags(Some(self.source), Some(arch))?;
            let request = Request {
                arch: Some(arch),
                flags: &flags,
                goal: Goal::Types,
                last_args: descriptions::args(),
                output: self.output(&format!("types-{arch}"), "ll"),
            };
            let id = self.add(request);
            let pass = self.planner.capabilities.resolved.hip(&flags, Some(arch));
            let own = Described {
                step: id,
                flags,
                pass,
            };
            descriptions::add(self.planner, &own, first.as_ref());
            first.get_or_insert(own);
            steps.push(id);
        }
        Ok(steps)
    }

    /// The compiler, its flags and the source, with nothing yet on how far to go.
    fn command_up_to_source(&self, request: &Request<'_>, paths: Paths<'_>) -> Command {
        let planner = &*self.planner;
        let (package, unit) = (&planner.config.package, &planner.config.name);
        // This ID pairs a source's host and device passes, and is the same in every checkout.
        let id = Digest::of_list([&package.name, &package.version, unit, &self.source.label]);
        let cuid = format!("-cuid={}", id.short());
        let mut command = planner.pass_command(request.arch);
        command
            .args(paths.maps(planner))
            .args(flags::compile_args(request.flags))
            .args(side_files::redirecting_flags(paths.pass))
            .arg(&cuid);
        if request.arch.is_none() && planner.capabilities.quirks.drops_cuid_from_host_pass {
            command.args(tools::for_frontend([cuid]));
        }
        let file = planner.argument(&self.source.path);
        command.args(["-x", "hip"]).arg(Value::Source(file));
        command
    }

    fn add(&mut self, request: Request<'_>) -> StepId {
        let Request {
            arch, flags, goal, ..
        } = request;
        let (config, capabilities) = (self.planner.config, self.planner.capabilities);
        let pass = capabilities.resolved.hip(flags, arch);
        let file = self.planner.argument(&self.source.path);
        let paths = Paths {
            flags,
            pass,
            source: Some(&file),
        };
        let up_to_source = self.command_up_to_source(&request, paths);
        let mut driver_command = up_to_source.with(["-c"]);
        driver_command.args(&request.last_args);
        let mut step = self.step(&request, paths, driver_command.with(tools::output()));

        let mut link = None;
        if goal == Goal::CodeObject {
            link = tracking::of_link(self.planner, &pass.link_words, flags);
        }
        // A launcher's cache would lack what these read or write.
        let suits_launcher = link.is_none()
            && goal != Goal::Types
            && !step.keeps_side_files
            && tracking::blind_spot(pass).is_none()
            && !tracking::has_assembly_in_a_define(pass, flags);
        let is_listed_first = pass.has_stages || !config.launcher.is_empty();
        if let Some(command) = &mut step.command {
            if link.is_some() {
                command.args(["-Xoffload-linker".into(), LinkInputs::option()]);
            }
            if suits_launcher {
                command.launcher = config.launcher.clone();
            }
            if !is_listed_first {
                command.args(tools::depfile());
            }
        }
        if is_listed_first {
            step.action = Some(Arc::new(ListedCompile {
                list_headers: tools::list_headers(&up_to_source),
                roots: config.package.roots(),
            }));
        }
        let is_plain_only = is_listed_first || step.keeps_side_files;
        let id = self.planner.graph.add(step);
        self.planner.driver_commands.insert(id, driver_command);

        let plain = PlainCompile {
            step: id,
            source: self.index,
            arch,
            flags,
            pass,
            goal,
            tracks_link: link.is_some(),
            is_plain_only,
            up_to_source: up_to_source.clone(),
        };
        self.candidates
            .extend(candidate::consider(self.planner, plain));
        let tracked = TrackedCompile {
            source: file,
            pass,
            flags,
            up_to_source: Some(up_to_source),
            is_exported: config.export && goal == Goal::Bitcode,
            link,
        };
        tracking::track_compile(self.planner, id, tracked);
        id
    }

    /// The step with its plain command and its known inputs, in the place where its output belongs.
    fn step(&self, request: &Request<'_>, paths: Paths<'_>, command: Command) -> Step {
        let planner = &*self.planner;
        let mut step = Step {
            role: Role::Compile,
            subject: Subject::Source(self.source.label.clone()),
            pass: pass_of(request.arch),
            command: Some(command),
            implicit_inputs: tracking::compile_inputs(planner, paths.pass),
            search: paths.pass.search.clone(),
            output: request.output.clone(),
            ..Step::default()
        };
        let mut writes_side_files = paths.pass.writes_side_files();
        if request.goal == Goal::CodeObject {
            let linker_files = planner.capabilities.linker_files.iter().cloned();
            step.implicit_inputs.extend(linker_files.map(Value::Input));
            let mut options = request.flags.iter().filter_map(Flag::linker_option);
            writes_side_files |= options.any(link_line::writes_side_files);
        }
        if paths.stay_in_output(planner) {
            step.reuse = Reuse::ThisOutDir;
        }
        if writes_side_files {
            side_files::give_folder(planner, &mut step, Some(self.source));
        }
        step
    }
}

fn pass_of(arch: Option<&TargetId>) -> Pass {
    arch.map_or(Pass::Host, |arch| Pass::Device(arch.to_string()))
}
