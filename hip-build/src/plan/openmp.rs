//! OpenMP target offload. Its device passes read what its first host pass wrote, so each file stays one clang call.

use camino::Utf8PathBuf;

use super::{Planner, link, pass, words};
use crate::base::error::{Error, Result};
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::sources::Source;
use crate::graph::{Listing, Role, Step, StepId};
use crate::toolchain::probe::CompilerProbe;

const PASS: &str = "openmp";

impl CompilerProbe {
    /// The folder of the compiler's OpenMP offload runtime.
    pub fn openmp_lib_dir(&self, target: &str) -> Result<Utf8PathBuf> {
        let lib = self
            .frontend
            .parent()
            .unwrap_or(&self.frontend)
            .with_file_name("lib");
        [lib.join(target), lib.clone()]
            .into_iter()
            .find(|dir| dir.join("libomptarget.so").exists())
            .ok_or_else(|| {
                Error::new(format!(
                    "`openmp-sources` needs libomptarget.so, which is not in {lib}"
                ))
                .help(format!(
                    "install ROCm's `openmp-extras`, or `libomp-{}-dev` on Debian and Ubuntu",
                    self.version.0
                ))
            })
    }
}

impl Planner<'_> {
    pub fn openmp(&mut self) -> Result<()> {
        let config = self.config;
        if config.openmp_sources().next().is_none() {
            return Ok(());
        }
        let runtime = self
            .inputs
            .survey
            .openmp_lib_dir(&config.package.target)?
            .join("libomptarget.devicertl.a");
        let mut link_flags = Vec::new();
        let mut objects = Vec::new();
        for source in config.openmp_sources() {
            let device_flags = self.openmp_device_flags(source)?;
            objects.push(self.openmp_compile(source, &device_flags)?);
            link_flags.extend(device_flags);
        }

        let output = self.output(None, PASS, "o");
        let mut flags = pass::merge_llvm_options(&link_flags)?;
        let shared = pass::flags(config, None, Some(&config.requested_archs[0].id))?;
        flags.extend(shared.into_iter().filter(|flag| {
            matches!(flag.kind, Kind::Linker(_))
                || flag.value_of("-O").or(flag.value_of("--target=")).is_some()
        }));
        let mut command = self.openmp_command();
        for flag in &flags {
            command.extend(match pass::llvm_option(flag) {
                // The linker wrapper generates the code, and takes its LLVM options from here.
                Some(option) => words(&["-mllvm", option]),
                None => flag.words(),
            });
        }
        command.extend(words(&["-r", "-o", output.as_str()]));
        command.extend(
            objects
                .iter()
                .map(|&id| self.plan.graph.steps[id].output.to_string()),
        );
        let reads: Vec<Utf8PathBuf> = Some(runtime)
            .into_iter()
            .filter(|path| path.exists())
            .collect();
        command.extend(reads.iter().map(Utf8PathBuf::to_string));
        let (subject, threads) = (config.name.clone(), link::DEFAULT_PARTITIONS);
        let step = Step {
            role: Role::Link,
            subject,
            pass: PASS.into(),
            command,
            output,
            reads,
            after: objects,
            threads,
            ..Step::default()
        };
        let id = self.plan.graph.add(step);
        self.route(id, flags);
        self.plan.openmp_object = Some(id);
        Ok(())
    }

    fn openmp_command(&self) -> Vec<String> {
        let mut command = [
            self.inputs.toolchain.command(),
            words(&["-fopenmp", "-Wno-unused-command-line-argument"]),
        ]
        .concat();
        command.extend(
            self.config
                .requested_archs
                .iter()
                .map(|arch| format!("--offload-arch={}", arch.id)),
        );
        command
    }

    /// One call serves every arch, so they must agree.
    fn openmp_device_flags(&self, source: &Source) -> Result<Vec<Flag>> {
        let mut per_arch = self
            .config
            .requested_archs
            .iter()
            .map(|arch| pass::flags(self.config, Some(source), Some(&arch.id)));
        let first = per_arch.next().transpose()?.unwrap_or_default();
        for other in per_arch {
            if !other?
                .iter()
                .map(|flag| &flag.kind)
                .eq(first.iter().map(|flag| &flag.kind))
            {
                return Err(Error::new(format!("{} is OpenMP, where one clang call serves all archs, but their flags differ", source.label))
                    .help("limit the per-arch override to HIP sources with `files`, or build the OpenMP sources as a separate unit"));
            }
        }
        Ok(first)
    }

    fn openmp_compile(&mut self, source: &Source, device_flags: &[Flag]) -> Result<StepId> {
        let mut flags = pass::flags(self.config, Some(source), None)?;
        let host_flags = flags.clone();
        let is_in = |list: &[Flag], flag: &Flag| {
            flag.scope == Scope::Both && list.iter().any(|other| other.kind == flag.kind)
        };
        flags.extend(
            device_flags
                .iter()
                .filter(|flag| {
                    matches!(flag.kind, Kind::Compiler(_) | Kind::Llvm(_))
                        && !is_in(&host_flags, flag)
                })
                .cloned(),
        );
        let is_c = source.path.extension() == Some("c");
        flags
            .retain(|flag| !(is_c && flag.value_of("-std=").is_some_and(|std| std.contains("++"))));

        let mut command = self.openmp_command();
        for (index, flag) in flags.iter().enumerate() {
            let side = if index < host_flags.len() {
                "-Xarch_host"
            } else {
                "-Xarch_device"
            };
            command.extend(match &flag.kind {
                _ if is_in(device_flags, flag) && index < host_flags.len() => flag.words(),
                // `-Xarch_*` takes one word.
                Kind::Llvm(option) => words(&[side, &format!("-mllvm={option}")]),
                _ => words(&[side, &flag.words().concat()]),
            });
        }
        let (file, output) = (
            self.config.package.argument(&source.path),
            self.output(Some(source), PASS, "o"),
        );
        command.extend(words(&["-x", if is_c { "c" } else { "c++" }, "-c", &file]));
        command.extend(pass::path_mapping(&command, &self.config.package));
        // Every pass appends to this list, where each would overwrite a depfile.
        let listing = format!("{output}{}", Step::LISTING);
        command.extend(words(&[
            "-o",
            output.as_str(),
            "-Xclang",
            "-header-include-file",
            "-Xclang",
            &listing,
            "-Xclang",
            "-sys-header-deps",
        ]));
        let id = self.plan.graph.add(Step {
            subject: source.label.clone(),
            pass: PASS.into(),
            command,
            output,
            reads: [std::slice::from_ref(&source.path), self.inputs.flag_files].concat(),
            listing: Some(Listing {
                is_plain: true,
                ..self.listing(&flags)
            }),
            ..Step::default()
        });
        self.route(id, flags);
        Ok(id)
    }
}
