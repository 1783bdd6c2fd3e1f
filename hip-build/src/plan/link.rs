//! Device links and bundles.

use std::sync::Arc;

use super::{DeviceLink, Image, Planner, THIN_LTO_DIR, pass, words};
use crate::base::error::{Error, Result};
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::target_id::TargetId;
use crate::graph::action::Action;
use crate::graph::{Role, Step, StepId};
use crate::object::bundle;
use crate::toolchain::runtime;
use crate::toolchain::thin_lto::ThinLink;

/// How many code generation threads LLVM 22's driver asks of lld.
pub const DEFAULT_PARTITIONS: usize = 8;

impl Planner<'_> {
    /// Bitcode goes straight to lld: clang would link the device libraries and optimise it a second time.
    pub fn device_link(&mut self, arch: &TargetId, bitcode: Vec<StepId>) -> Result<StepId> {
        let config = self.config;
        let per_source = config
            .hip_sources()
            .map(|source| pass::flags(config, Some(source), Some(arch)))
            .collect::<Result<Vec<_>>>()?;
        let own_options = pass::merge_llvm_options(per_source.iter().flatten())?;
        for option in &own_options {
            let lacks = |flags: &Vec<Flag>| {
                !flags
                    .iter()
                    .any(|flag| pass::llvm_option(flag) == pass::llvm_option(option))
            };
            if per_source.iter().any(lacks) {
                self.warnings.push(format!(
                    "`{}` ({}) is set for some files, but applies to all in their RDC link; to keep it apart, build them as a separate unit",
                    pass::llvm_option(option).unwrap_or_default(),
                    option.origin
                ));
            }
        }

        let mut imported_bitcode = Vec::new();
        let mut imported_options = Vec::new();
        for import in &config.imports {
            let archs = Vec::from_iter(config.requested_archs.iter().map(|arch| arch.id.clone()));
            let code = import.value.code_for(arch, &archs, &import.origin)?;
            imported_bitcode.extend(code.bitcode.iter().cloned());
            let as_flag = |option: &crate::config::settings::Given| Flag {
                kind: Kind::Llvm(option.value.clone()),
                scope: Scope::Device,
                origin: option.origin.clone(),
            };
            imported_options.extend(code.llvm_options.iter().map(as_flag));
        }
        let mut flags = pass::merge_llvm_options(own_options.iter().chain(&imported_options))?;
        // A list is repeated whole for each source. Within one, a word may repeat for a reason.
        let mut origins = Vec::new();
        for source_flags in &per_source {
            let new: Vec<&Flag> = source_flags
                .iter()
                .filter(|flag| {
                    matches!(flag.kind, Kind::Linker(_)) && !origins.contains(&flag.origin)
                })
                .collect();
            origins.extend(new.iter().map(|flag| flag.origin.clone()));
            flags.extend(new.into_iter().cloned());
        }

        let line = &self.inputs.survey.links[arch];
        let output = self.output(None, &arch.to_string(), "co");
        let mut command = [line.before.clone(), words(&["--threads=1"])].concat();
        command.extend(flags.iter().map(|flag| match &flag.kind {
            Kind::Linker(word) => word.clone(),
            _ => format!(
                "-plugin-opt={}",
                pass::llvm_option(flag).unwrap_or_default()
            ),
        }));
        command.extend(words(&["-o", output.as_str()]));
        command.extend(
            bitcode
                .iter()
                .map(|&id| self.plan.graph.steps[id].output.to_string()),
        );
        command.extend(
            imported_bitcode
                .iter()
                .map(|path| config.package.argument(path)),
        );
        command.extend(line.after.iter().cloned());
        // The number of partitions shapes the code, so it stays the driver's, whatever the number of job tokens.
        let threads = command
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix("--lto-partitions=")?.parse().ok());
        let mut action: Option<Arc<dyn Action>> = None;
        if line.before.iter().any(|word| word == "-plugin-opt=thinlto") {
            let cache_dir = self
                .inputs
                .unit_dir
                .join(THIN_LTO_DIR)
                .join(arch.to_string().replace(':', "_"));
            let input_count = bitcode.len() + imported_bitcode.len();
            action = Some(Arc::new(ThinLink {
                command: command.clone(),
                cache_dir,
                input_count,
            }));
        }
        let step = self.plan.graph.add(Step {
            role: Role::Link,
            action,
            subject: config.name.clone(),
            pass: arch.to_string(),
            command,
            output,
            reads: [&imported_bitcode, self.inputs.flag_files].concat(),
            after: bitcode.clone(),
            threads: threads.unwrap_or(0),
            ..Step::default()
        });
        self.route(step, flags.clone());
        let shapes_the_link = |flag: &Flag| {
            ["-O", "-mwavefrontsize64", "-mcumode", "-foffload-lto"]
                .iter()
                .any(|option| flag.value_of(option).is_some())
        };
        self.route(
            step,
            pass::flags(config, None, Some(arch))?
                .into_iter()
                .filter(shapes_the_link),
        );
        if config.export {
            bitcode.iter().for_each(|&id| self.disassemble(id));
        }
        self.plan.links.push(DeviceLink {
            bitcode,
            llvm_options: own_options,
            imported_bitcode,
            flags,
        });
        Ok(step)
    }

    fn disassemble(&mut self, bitcode: StepId) {
        let Step {
            subject,
            pass,
            output: input,
            ..
        } = self.plan.graph.steps[bitcode].clone();
        let output = input.with_extension("ll");
        let mut command = words(&[
            self.inputs.toolchain.compiler.as_str(),
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-w",
            "-S",
        ]);
        command.extend(words(&[
            "-emit-llvm",
            "-Xclang",
            "-disable-llvm-passes",
            "-x",
            "ir",
            input.as_str(),
            "-o",
            output.as_str(),
        ]));
        let step = Step {
            role: Role::Examine,
            subject,
            pass,
            command,
            output,
            after: vec![bitcode],
            ..Step::default()
        };
        self.plan.disassemblies.push(self.plan.graph.add(step));
    }

    /// A plain bundle is a header in front of its code objects, and is written without a step.
    pub fn image(&mut self, code_objects: Vec<StepId>) -> Result<()> {
        let compressed = self
            .config
            .compress
            .is_some()
            .then(|| self.compress(&code_objects))
            .transpose()?;
        self.plan.images.push(Image {
            code_objects,
            compressed,
        });
        Ok(())
    }

    fn compress(&mut self, code_objects: &[StepId]) -> Result<StepId> {
        let (survey, installed) = (self.inputs.survey, runtime::version(self.inputs.toolchain));
        if let (Some(origin), true) = (
            &self.config.compress,
            survey.version.0 < 18 || installed < runtime::LOADS_COMPRESSED_BUNDLES,
        ) {
            return Err(Error::new(format!(
                "compressed bundles need ROCm 6.2 or newer, and this is HIP {installed} with clang {}",
                survey.version
            ))
            .at(origin)
            .help("turn `compress` off, or use a newer ROCm"));
        }
        let first = &self.plan.graph.steps[code_objects[0]];
        let output = first.output.with_extension("hipfb");
        let targets: String = self
            .config
            .requested_archs
            .iter()
            .map(|arch| format!(",{}", bundle::device_entry(&arch.id)))
            .collect();
        let bundler = survey.frontend.with_file_name("clang-offload-bundler");
        let mut command = words(&[
            bundler.as_str(),
            "-type=o",
            "-compress",
            &format!("-bundle-align={}", bundle::ALIGNMENT),
        ]);
        command.extend([
            format!("-targets={}{targets}", bundle::HOST_ENTRY),
            "-input=/dev/null".into(),
        ]);
        command.extend(
            code_objects
                .iter()
                .map(|&id| format!("-input={}", self.plan.graph.steps[id].output)),
        );
        command.push(format!("-output={output}"));
        Ok(self.plan.graph.add(Step {
            role: Role::Bundle,
            subject: first.subject.clone(),
            pass: "all archs".into(),
            command,
            // Every runtime that loads a compressed bundle loads this version.
            environment: vec![("COMPRESSED_BUNDLE_FORMAT_VERSION".into(), "2".into())],
            output,
            after: code_objects.to_vec(),
            ..Step::default()
        }))
    }
}
