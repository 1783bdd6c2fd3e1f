//! The device and host compiles of HIP sources.

use camino::{Utf8Path, Utf8PathBuf};

use super::shortcuts::{Goal, PlainCompile};
use super::{HostCheck, Planner, pass, words};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::config::flags::{Flag, Kind, Scope};
use crate::config::sources::Source;
use crate::config::target_id::TargetId;
use crate::graph::{Listing, Role, Step, StepId};

pub const HOST: &str = "host";

/// Some clangs ignore `-MF` on a device compile that links, so this goes to the frontend directly.
pub fn list_headers(output: &Utf8Path) -> Vec<String> {
    let listing = format!("{output}{}", Step::LISTING);
    words(&[
        "-Xclang",
        "-dependency-file",
        "-Xclang",
        &listing,
        "-Xclang",
        "-MT",
        "-Xclang",
        "x",
        "-Xclang",
        "-sys-header-deps",
    ])
}

impl Planner<'_> {
    pub fn device_compile(&mut self, index: usize, arch: &TargetId) -> Result<StepId> {
        let source = &self.config.sources[index];
        let mut flags = pass::flags(self.config, Some(source), Some(arch))?;
        let mut link_words = Vec::new();
        if self.config.rdc {
            flags.retain(|flag| matches!(flag.kind, Kind::Compiler(_) | Kind::Llvm(_)));
        } else {
            link_words = words(&["-Xoffload-linker", "--threads=1"]);
            link_words.extend(
                flags
                    .iter()
                    .filter(|flag| matches!(flag.kind, Kind::Linker(_)))
                    .flat_map(Flag::words),
            );
        }
        let output = self.output(
            Some(source),
            &arch.to_string(),
            if self.config.rdc { "bc" } else { "co" },
        );
        let id = self.compile(index, Some(arch), &flags, Goal::Code, link_words, output);
        // With LTO, the link inside the compile generates the code.
        if !self.config.rdc
            && flags
                .iter()
                .any(|flag| flag.value_of("-foffload-lto").is_some())
        {
            self.plan.graph.steps[id].threads = super::link::DEFAULT_PARTITIONS;
        }
        self.route(id, flags);
        Ok(id)
    }

    pub fn host_compile(&mut self, index: usize) -> Result<()> {
        let source = &self.config.sources[index];
        let flags = pass::flags(self.config, Some(source), None)?;
        let object = self.compile(
            index,
            None,
            &flags,
            Goal::Code,
            Vec::new(),
            self.output(Some(source), HOST, "o"),
        );
        self.plan.host_objects.push(object);

        let mut checked: Vec<Vec<String>> = vec![Vec::new()];
        for arch in &self.config.requested_archs {
            let defines = self.defines_for_arch_only(source, &arch.id);
            if checked.contains(&pass::compile_words(&defines)) {
                continue;
            }
            checked.push(pass::compile_words(&defines));
            let is_replaced = |flag: &&Flag| {
                defines
                    .iter()
                    .any(|define| pass::define_name(define) == pass::define_name(flag))
            };
            let with_defines: Vec<Flag> = flags
                .iter()
                .filter(|flag| !is_replaced(flag))
                .chain(&defines)
                .cloned()
                .collect();
            let output = self.output(Some(source), &format!("{HOST}-as-{}", arch.id), "o");
            let again = self.compile(index, None, &with_defines, Goal::Code, Vec::new(), output);
            let step = &mut self.plan.graph.steps[again];
            (step.role, step.may_fail, step.pass) = (
                Role::Examine,
                true,
                format!("{HOST} with {}'s defines", arch.id),
            );
            self.plan.host_checks.push(HostCheck {
                object,
                again,
                defines,
            });
        }
        self.route(object, flags);
        Ok(())
    }

    /// Has the frontend alone write the source's types. Another arch is asked only if it has defines of its own, since
    /// sizes and offsets are checked against every arch anyway.
    pub fn describe(&mut self, index: usize) -> Result<()> {
        let (source, mut asked) = (&self.config.sources[index], Vec::new());
        for arch in self.config.requested_archs.iter().map(|arch| &arch.id) {
            let defines = pass::compile_words(&self.defines_for_arch_only(source, arch));
            // An `arch-specific` kernel may be in any of them.
            if asked.contains(&defines) && self.config.arch_specific.is_empty() {
                continue;
            }
            asked.push(defines);
            let flags = pass::flags(self.config, Some(source), Some(arch))?;
            let mut ending = words(&["-S", "-emit-llvm", "-w", "-g0", "-ffile-compilation-dir=."]);
            for word in [
                "-disable-llvm-passes",
                "-debug-info-kind=standalone",
                "-dwarf-version=5",
            ] {
                ending.extend(words(&["-Xclang", word]));
            }
            let output = self.output(Some(source), &format!("types-{arch}"), "ll");
            let id = self.compile(index, Some(arch), &flags, Goal::Types, ending, output);
            self.plan.graph.steps[id].role = Role::Describe;
            self.plan.descriptions.push((index, id));
        }
        Ok(())
    }

    fn defines_for_arch_only(&self, source: &Source, arch: &TargetId) -> Vec<Flag> {
        let overrides = self
            .config
            .overrides
            .iter()
            .filter(|entry| entry.applies(Some(source), Some(arch)));
        let layers = overrides.map(|entry| (entry.is_per_arch(), &entry.flags));
        let mut defines = Vec::new();
        for (is_per_arch, flags) in std::iter::once((false, &self.config.flags)).chain(layers) {
            let wanted = |flag: &&Flag| {
                (is_per_arch || matches!(flag.scope, Scope::Arch(_))) && flag.reaches(Some(arch))
            };
            defines.extend(
                flags
                    .iter()
                    .filter(wanted)
                    .filter(|flag| pass::define_name(flag).is_some())
                    .cloned(),
            );
        }
        defines
    }

    /// The compiler and what selects the pass.
    pub fn pass_command(&self, arch: Option<&TargetId>) -> Vec<String> {
        let mut command = self.inputs.toolchain.command();
        match arch {
            Some(arch) => command.extend(words(&[
                "--cuda-device-only",
                "--no-gpu-bundle-output",
                &format!("--offload-arch={arch}"),
            ])),
            None => command.push("--cuda-host-only".into()),
        }
        command.extend(self.config.rdc.then(|| "-fgpu-rdc".into()));
        // Each pass sees flags meant for the other. The survey reports those that neither uses.
        command.push("-Wno-unused-command-line-argument".into());
        command
    }

    fn compile(
        &mut self,
        index: usize,
        arch: Option<&TargetId>,
        flags: &[Flag],
        goal: Goal,
        last_words: Vec<String>,
        output: Utf8PathBuf,
    ) -> StepId {
        let (package, source) = (&self.config.package, &self.config.sources[index]);
        let file = package.argument(&source.path);
        let cuid = format!(
            "-cuid={}",
            Digest::of_list([
                &package.name,
                &package.version,
                &self.config.name,
                &source.label
            ])
            .short()
        );
        let mut command = [
            self.pass_command(arch),
            pass::compile_words(flags),
            vec![cuid.clone()],
        ]
        .concat();
        // Before LLVM 22, the driver drops `-cuid` from a host-only compile, and `static` kernels get two names.
        if arch.is_none() && self.inputs.survey.version.0 < 22 {
            command.extend(["-Xclang".into(), cuid]);
        }
        command.extend(pass::path_mapping(
            &[&command[..], std::slice::from_ref(&file)].concat(),
            package,
        ));
        command.extend(words(&["-x", "hip", &file]));

        // A launcher's cache would not bring the list of headers back, so that gets a command of its own.
        let through_launcher = !self.config.launcher.is_empty();
        let prelude = through_launcher.then(|| {
            [
                command.clone(),
                words(&["-E", "-w", "-o", "/dev/null"]),
                list_headers(&output),
            ]
            .concat()
        });
        let up_to_source = command.clone();
        command.extend([words(&["-c"]), last_words].concat());
        let driver_command = command.clone();
        command.extend(words(&["-o", output.as_str()]));
        if !through_launcher {
            command.extend(list_headers(&output));
        }
        let id = self.plan.graph.add(Step {
            subject: source.label.clone(),
            pass: arch.map_or(HOST.into(), TargetId::to_string),
            command,
            prelude,
            output,
            reads: [std::slice::from_ref(&source.path), self.inputs.flag_files].concat(),
            listing: Some(self.listing(flags)),
            through_launcher,
            ..Step::default()
        });
        self.plan_shortcuts(&PlainCompile {
            step: id,
            source: index,
            arch,
            flags,
            goal,
            up_to_source,
        });
        self.plan.driver_commands.insert(id, driver_command);
        id
    }

    pub fn listing(&self, flags: &[Flag]) -> Listing {
        let mut search = crate::headers::include_dirs(flags, &self.config.package.dir);
        search.extend(self.inputs.survey.environment_includes.iter().cloned());
        Listing {
            is_plain: false,
            search,
        }
    }

    /// Compiles the code that registers a new-driver unit's kernels and variables.
    pub fn registration(&mut self) -> Result<()> {
        let text = include_str!("registration.c");
        let source = self.output(None, "registration", "c");
        let output = self.output(None, "registration", "o");
        let mut command = words(&[
            self.inputs.toolchain.compiler.as_str(),
            "-x",
            "c",
            "-O2",
            "-fPIC",
            "-c",
            source.as_str(),
        ]);
        command.extend(
            pass::compile_words(&pass::flags(self.config, None, None)?)
                .into_iter()
                .filter(|word| word.starts_with("--target=")),
        );
        command.extend(words(&["-o", output.as_str()]));
        let generated = vec![(source, text.to_owned())];
        let step = Step {
            subject: "registration code".into(),
            pass: HOST.into(),
            command,
            output,
            generated,
            ..Step::default()
        };
        self.plan.registration = Some(self.plan.graph.add(step));
        Ok(())
    }
}
