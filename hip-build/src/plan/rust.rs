//! The steps that make a unit's device crates into headers, and into bitcode for each arch.
//!
//! They are a graph of their own, which runs first. The headers then exist when the HIP sources are
//! scanned, and nothing about clang or the unit is in the key of `core`.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::planner::{self, as_file_name};
use crate::base::digest::Digest;
use crate::base::paths::Roots;
use crate::config::device_crates::DeviceCrates;
use crate::config::settings::Output;
use crate::config::target_id::TargetId;
use crate::config::{Config, cargo_toml, workspace};
use crate::graph::action::Action;
use crate::graph::command::{Command, Value};
use crate::graph::{Graph, Step, StepId, Subject};
use crate::product::rust_code::FitToUnit;
use crate::product::rust_headers::WriteHeaders;
use crate::product::signatures::RUST_BITCODE;
use crate::protocol::reference::Rebuild;
use crate::protocol::step::{Pass, Role};
use crate::toolchain::actions::tracked::Tracked;
use crate::toolchain::capabilities::Capabilities;
use crate::toolchain::rust::actions::{BuildCore, BuildCrates};
use crate::toolchain::rust::commands::Commands;
use crate::toolchain::rust::{RustCapabilities, root_package};
use crate::toolchain::tools;

#[derive(Default)]
pub struct RustPlan {
    pub graph: Graph,
    /// What joins each arch's link.
    pub bitcode: BTreeMap<TargetId, Utf8PathBuf>,
    /// The folders in the graph's own that it uses.
    pub dirs: Vec<Utf8PathBuf>,
    pub rebuilds: Vec<Rebuild>,
    /// One of the steps that run cargo.
    pub cargo_step: StepId,
}

pub fn plan(
    config: &Config,
    crates: &DeviceCrates,
    capabilities: &Capabilities,
    rust: &RustCapabilities,
) -> RustPlan {
    let planner = RustPlanner {
        config,
        crates,
        capabilities,
        rust,
    };
    planner.plan()
}

struct RustPlanner<'a> {
    config: &'a Config,
    crates: &'a DeviceCrates,
    capabilities: &'a Capabilities,
    rust: &'a RustCapabilities,
}

impl RustPlanner<'_> {
    fn plan(&self) -> RustPlan {
        let (crates, include_dir) = (self.crates, self.crates.include_dir().value);
        let mut plan = RustPlan::default();
        plan.graph.roots = Roots {
            dir: self.config.package.dir.clone(),
            out_dir: crates.dir.clone(),
        };
        plan.graph.on_demand_dir = crates.dir.join("unused");
        plan.graph.context = Digest::of(self.rust.rustc.description.as_bytes());
        plan.dirs.push(include_dir.clone());

        let (mut irs, mut inputs) = (Vec::new(), Vec::new());
        for arch in &self.capabilities.compiler.archs {
            let dir = crates.dir.join(as_file_name(&arch.to_string()));
            let compiled = self.compile(arch, &dir, &mut plan);
            plan.cargo_step = compiled;
            let ir = self.convert(arch, &dir, compiled, &mut plan);
            irs.push((arch.to_string(), plan.graph.steps[ir].output.clone()));
            inputs.push(plan.graph.output_of(ir));
            plan.dirs.push(dir);
        }
        inputs.push(plan.graph.output_of(plan.cargo_step));
        let action = WriteHeaders {
            built_by: plan.cargo_step,
            irs,
            crates: crates.crates.clone(),
            dir: include_dir,
            is_module: self.config.output != Output::Static,
        };
        plan.graph.add(Step {
            role: Role::Bindings,
            pass: Pass::AllArchs,
            ..self.built_in(Arc::new(action), inputs, crates.dir.join("headers.txt"))
        });
        plan
    }

    fn step(&self, arch: &TargetId, command: Command, output: Utf8PathBuf) -> Step {
        Step {
            role: Role::Compile,
            subject: Subject::Source(self.crates.label()),
            pass: Pass::Device(arch.to_string()),
            command: Some(command),
            output,
            ..Step::default()
        }
    }

    fn built_in(&self, action: Arc<dyn Action>, inputs: Vec<Value>, output: Utf8PathBuf) -> Step {
        Step {
            subject: Subject::Source(self.crates.label()),
            ..planner::built_in(self.capabilities.script_identity, action, inputs, output)
        }
    }

    /// Returns the step that gives rustc's bitcode.
    fn compile(&self, arch: &TargetId, dir: &Utf8Path, plan: &mut RustPlan) -> StepId {
        let commands = Commands {
            rust: self.rust,
            target: &self.rust.targets[arch],
            library_dir: dir.join("core"),
            package_dir: dir.join("package"),
        };
        let libraries = self.libraries(arch, &commands, &mut plan.graph);
        let (crates, package_dir) = (self.crates, &commands.package_dir);
        let source = root_package::source(crates, !self.rust.rustc.has_immediate_abort);
        let files = [
            (cargo_toml::FILE, root_package::manifest(crates)),
            (workspace::LOCK_FILE, crates.lock.clone()),
            (root_package::SOURCE_FILE, source),
        ];
        let (command, output) = (
            commands.build(),
            package_dir.join(root_package::BITCODE_FILE),
        );
        plan.rebuilds.push(Rebuild {
            subject: crates.label(),
            pass: Pass::Device(arch.to_string()),
            dir: package_dir.clone(),
            files: files.iter().map(|(name, _)| name.to_string()).collect(),
            output: root_package::BITCODE_FILE.to_owned(),
            command: command.words_without_output(),
            environment: command.environment.clone(),
        });
        let mut step = self.step(arch, command, output);
        let generated = files.map(|(name, text)| Value::Generated(package_dir.join(name), text));
        step.implicit_inputs.extend(generated);
        let extra_inputs = self.config.extra_inputs.iter().cloned();
        step.implicit_inputs.extend(extra_inputs.map(Value::Input));
        step.implicit_inputs
            .extend(libraries.map(|id| plan.graph.output_of(id)));
        step.action = Some(Arc::new(BuildCrates {
            package_dir: package_dir.clone(),
            lock: crates.lock.clone(),
            is_offline: crates.is_offline,
            tree: commands.tree(tools::DEVICE_TRIPLE),
            host_tree: commands.tree(&self.config.package.target),
            clean: commands.clean(),
            libraries,
            config_files: self.rust.config_files.clone(),
            cargo: self.rust.cargo_identity,
        }));
        plan.graph.add(step)
    }

    /// The steps of the two crates that every `no_std` one needs.
    fn libraries(
        &self,
        arch: &TargetId,
        commands: &Commands<'_>,
        graph: &mut Graph,
    ) -> [StepId; 2] {
        let library = |name: &str, command| Step {
            subject: Subject::Source(format!("Rust's {name}")),
            ..self.step(
                arch,
                command,
                commands.library_dir.join(format!("lib{name}.rlib")),
            )
        };
        let core = graph.add(Step {
            action: Some(Arc::new(BuildCore {
                list_processors: commands.rustc().with(["--print=target-cpus"]),
                processor: arch.processor.clone(),
                llvm: self.rust.rustc.llvm,
            })),
            ..library("core", commands.core())
        });
        let source = commands.library_dir.join("builtins.rs");
        let source = Value::Generated(source, root_package::BUILTINS.into());
        let builtins = Step {
            implicit_inputs: vec![graph.output_of(core)],
            ..library("compiler_builtins", commands.builtins(source))
        };
        [core, graph.add(builtins)]
    }

    /// Has the unit's clang read rustc's bitcode, and write it as the link wants it. Returns the
    /// step that gives it as text.
    fn convert(
        &self,
        arch: &TargetId,
        dir: &Utf8Path,
        from: StepId,
        plan: &mut RustPlan,
    ) -> StepId {
        let (graph, clang) = (&mut plan.graph, &self.capabilities.toolchain.compiler);
        let with_clang = |command, name: &str| Step {
            action: Some(Arc::new(Tracked {
                tool: Some(self.capabilities.identity),
                ..Tracked::default()
            })),
            ..self.step(arch, command, dir.join(name))
        };
        let command = tools::disassemble(clang, graph.output_of(from));
        let ir = graph.add(Step {
            role: Role::Examine,
            ..with_clang(command, "rustc.ll")
        });
        let action = Arc::new(FitToUnit {
            ir: graph.steps[ir].output.clone(),
            target: self.rust.targets[arch].clone(),
            has_exact_remainder: self.capabilities.quirks.has_exact_remainder,
        });
        let fitted = graph.add(Step {
            role: Role::Examine,
            pass: Pass::Device(arch.to_string()),
            ..self.built_in(action, vec![graph.output_of(ir)], dir.join("fitted.ll"))
        });
        let mut command = tools::convert_ir(clang, ["-c", "-O3"], graph.output_of(fitted));
        if self.capabilities.compiler.links[arch].is_thin_lto {
            command.arg("-flto=thin");
        }
        let bitcode = graph.add(Step {
            role: Role::Assemble,
            ..with_clang(command, RUST_BITCODE)
        });
        plan.bitcode
            .insert(arch.clone(), graph.steps[bitcode].output.clone());
        ir
    }
}
